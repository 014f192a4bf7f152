#!/usr/bin/env bash
# Runs a three-node Redis Cluster and keyfan in front of it, on the addresses in config/keyfan.yaml.
# The data lives in a temporary directory and goes when this script ends.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

proxy_port=6380
admin_port=9180
node_ports=(7000 7001 7002)
bus_offset=10000

fail() {
  echo "dev: $*" >&2
  exit 1
}

is_listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }
require_free() {
  if is_listening "$1"; then fail "port $1 is busy, and $2 needs it; stop what listens there and try again"; fi
}
cluster_is_ok() { [[ $(redis-cli -p "$1" cluster info) == *cluster_state:ok* ]]; }

# wait_for WHAT PID COMMAND...: fails once process PID has ended, or after a minute.
wait_for() {
  local deadline=$((SECONDS + 60))
  until "${@:3}"; do
    if ! kill -0 "$2" 2>/dev/null || ((SECONDS > deadline)); then fail "$1 did not start"; fi
    sleep 0.1
  done
}

require_free "$proxy_port" keyfan
require_free "$admin_port" "keyfan's status page"
for port in "${node_ports[@]}"; do
  require_free "$port" "a Redis node"
  require_free $((port + bus_offset)) "the Redis cluster bus"
done

data=$(mktemp -d)
pids=()
stop() {
  trap '' INT TERM HUP
  # Last started, first stopped: keyfan drains while the cluster is still up.
  for ((i = ${#pids[@]} - 1; i >= 0; i--)); do
    kill "${pids[i]}" 2>/dev/null || true
    wait "${pids[i]}" || true
  done
  rm -rf "$data"
}
trap stop EXIT
trap 'exit 0' INT TERM HUP

echo "Starting Redis on ports ${node_ports[*]}"
for port in "${node_ports[@]}"; do
  "${REDIS_SERVER:-redis-server}" --bind 127.0.0.1 --port "$port" --dir "$data" --save '' \
    --cluster-enabled yes --cluster-config-file "nodes-$port.conf" --loglevel warning >"$data/$port.log" &
  pids+=($!)
  (wait_for "Redis on port $port" $! is_listening "$port") || fail "its log says: $(<"$data/$port.log")"
done
redis-cli --cluster create "${node_ports[@]/#/127.0.0.1:}" --cluster-yes >"$data/create.log" ||
  fail "the cluster did not form: $(<"$data/create.log")"
for port in "${node_ports[@]}"; do wait_for "the cluster" "${pids[0]}" cluster_is_ok "$port"; done

build/keyfan serve --config config/keyfan.yaml &
proxy=$!
pids+=("$proxy")
wait_for keyfan "$proxy" is_listening "$proxy_port"

cat <<END

keyfan is ready on 127.0.0.1:$proxy_port. In another terminal, try:

  redis-cli -p $proxy_port MSET a 1 b 2 c 3                       # keys in three slots
  redis-cli -p $proxy_port HSET demo:cart:1 apples 3              # split once it is big
  redis-cli -p $proxy_port SETBIT demo:active:today 4000000000 1  # a far bit costs one part
  redis-cli -p $proxy_port SET demo:banner:home hello             # read from copies on every node
  build/keyfan explain --config config/keyfan.yaml HGET demo:cart:1 apples

The status page is at http://127.0.0.1:$admin_port/. Ctrl-C stops everything.
END
wait "$proxy"
