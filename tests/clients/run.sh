#!/usr/bin/env bash
# run.sh PROGRAM PORT [ARGUMENT...]: runs a program of this folder with the client libraries, which it installs
# if they are missing. Those for queues and caches use the database TEST_DATABASE, if it is set.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/packages.sh
source scripts/packages.sh

mkdir -p "$cache"
{
  flock 9 # Several tests start at once.
  need_clients
} 9>"$cache/clients.lock"

case $1 in
  *.py) exec "$client_python" -B "tests/clients/$1" "${@:2}" ;;
  *.js) exec node "tests/clients/$1" "${@:2}" ;;
  *.php) exec php "tests/clients/$1" "${@:2}" ;;
  *.rb) exec ruby "tests/clients/$1" "${@:2}" ;;
esac
echo "run.sh: $1 is not Python, JavaScript, PHP or Ruby" >&2
exit 2
