# shellcheck shell=bash
# The assertions of the tests that are shell scripts.

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

passed=0
# check WHAT EXPECTED COMMAND...: COMMAND must print EXPECTED within a minute.
check() {
  local deadline=$((SECONDS + 60)) got
  until got=$("${@:3}") && [[ $got == "$2" ]]; do
    if ((SECONDS > deadline)); then fail "$1: expected '$2', got '$got'"; fi
    sleep 0.5
  done
  echo "ok: $1"
  passed=$((passed + 1))
}
