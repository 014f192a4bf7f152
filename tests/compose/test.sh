#!/usr/bin/env bash
# Runs docker/compose.yaml as a project of its own, and removes it afterwards.
# With --no-build, KEYFAN_IMAGE names an image that is already built.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

export KEYFAN_IMAGE=${KEYFAN_IMAGE:-keyfan-test} KEYFAN_PORT=${KEYFAN_PORT:-16380}
export KEYFAN_ADMIN_PORT=${KEYFAN_ADMIN_PORT:-19180} PROMETHEUS_PORT=${PROMETHEUS_PORT:-19090}
unset REDISCLI_AUTH
scratch=$(mktemp -d)
program=(docker compose)
if ! docker compose version &>/dev/null; then program=(docker-compose); fi
files=(--file docker/compose.yaml)

compose() { "${program[@]}" --project-name keyfan-test --progress quiet "${files[@]}" "$@"; }
# shellcheck disable=SC2120 # Without arguments, it reads commands from its input.
keyfan() { timeout 60 redis-cli -p "$KEYFAN_PORT" "$@" 2>&1; }
in_container() { compose exec -T "$@" </dev/null; }

finish() {
  if [[ $? -ne 0 ]]; then compose logs --tail 20 >&2; fi
  compose --profile prometheus down --volumes
  rm -rf "$scratch"
}
trap finish EXIT

# shellcheck source=tests/check.sh
source tests/check.sh

count_nodes() { in_container redis-1 redis-cli CLUSTER NODES | grep -v fail | grep -c "$1.* connected"; }
write_keys() { seq 200 | sed 's/.*/SET key:& &/' | keyfan | grep -c OK; }
sum_keys() { seq 200 | sed 's/.*/GET key:&/' | keyfan | awk '{ sum += $1 } END { print sum }'; }
write_cart() { { printf 'HSET demo:cart:1' && seq 6000 | sed 's/.*/ f& &/' | tr -d '\n' && echo; } | keyfan; }
stored_type() { in_container redis-1 redis-cli -c TYPE "$1"; }

http() { curl --silent --noproxy '*' --max-time 10 "$@"; }
status_of() { http --output /dev/null --write-out '%{http_code}' "127.0.0.1:$KEYFAN_ADMIN_PORT$1"; }
page_type() { http --output /dev/null --write-out '%{content_type}' "127.0.0.1:$KEYFAN_ADMIN_PORT/" | cut -d';' -f1; }
prometheus() { http "127.0.0.1:$PROMETHEUS_PORT/api/v1/$1" "${@:2}"; }
value_of() { prometheus query --data-urlencode "query=$1" | sed -nE 's/.*"value":\[[0-9.]+,"([^"]*)"\].*/\1/p'; }
count_working_alerts() { prometheus 'rules?type=alert' | grep -o '"health":"ok"' | wc -l; }
count_services() { compose --profile prometheus ps --services | grep -cx "$1" || true; }

check_data() {
  check "plain keys are there" 20100 sum_keys
  check "the split hash is there" 6000 keyfan HLEN demo:cart:1
  check "the far bit is there" 1 keyfan GETBIT demo:active:today 4000000000
  check "the replicated key is there" hello keyfan GET demo:banner:home
}

check_cluster() {
  check "three primaries" 3 count_nodes master
  check "three replicas" 3 count_nodes slave
}

# Gives node N the address that node N + SHIFT has with a SHIFT of 0.
up_with_addresses() {
  local n
  for n in {1..6}; do export "ADDRESS_$n=172.30.63.$((100 + (n + $1) % 6))"; done
  compose up --detach --no-build
  check "redis-1 is at $ADDRESS_1" "$ADDRESS_1" in_container redis-1 hostname -i
}

compose --profile prometheus down --volumes
if [[ ${1:-} != --no-build ]]; then compose build; fi

echo "A first start, of the file as it is"
compose up --detach --no-build
check "keyfan answers on the published port" PONG keyfan PING
check "it runs as its own user" keyfan in_container keyfan id -un
check "the health check passes" "" in_container keyfan keyfan-health
check "the health check fails where nothing listens" 1 \
  in_container --env KEYFAN_PORT=1 keyfan bash -c 'keyfan-health; echo $?'
check_cluster
check "plain keys are written" 200 write_keys
check "a big hash is written" 6000 write_cart
check "the mounted rule splits it" stream stored_type demo:cart:1
check "a far bit is set" 0 keyfan SETBIT demo:active:today 4000000000 1
check "a replicated key is set" OK keyfan SET demo:banner:home hello
check_data
check "the status page is published" text/html page_type
check "on loopback only" "127.0.0.1:$KEYFAN_ADMIN_PORT" compose port keyfan 9180
check "keyfan is ready" 200 status_of /readyz
check "Prometheus does not run without its profile" 0 count_services prometheus

echo "With Prometheus"
compose --profile prometheus up --detach --no-build --no-recreate
check "it scrapes keyfan" 1 value_of 'up{job="keyfan"}'
check "it has the traffic of the rule" 1 value_of 'count({job="keyfan",rule="demo-carts"}) > bool 0'
check "it evaluates every alert" "$(grep -c 'alert:' docker/prometheus/alerts.yaml)" count_working_alerts

echo "Down, and up in another subnet"
compose --profile prometheus down
files+=(--file tests/compose/addresses.yaml --file tests/compose/bare.yaml)
up_with_addresses 0
check_data
check "a second proxy, given only a seed, reads the split hash" 6000 in_container bare redis-cli -p 6380 HLEN demo:cart:1

echo "Down, and up with a password, no status page, and each node at another's address"
compose down
export CONFIG_WITH_PASSWORD=$scratch/config
cp -r config "$scratch"
sed 's/^# password:/password:/; /^admin:/d' config/container.yaml >"$CONFIG_WITH_PASSWORD/container.yaml"
files+=(--file tests/compose/password.yaml)
up_with_addresses 1
check "a client without the password is refused" "NOAUTH Authentication required." keyfan GET key:1
check "the health check passes" "" in_container keyfan keyfan-health
export REDISCLI_AUTH='a secret'
check_cluster
check_data

echo "A primary stops, and returns"
compose stop redis-2
check_data
compose start redis-2
check_cluster

echo "$passed passed, 0 failed"
