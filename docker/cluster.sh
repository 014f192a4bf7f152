#!/usr/bin/env bash
# The Redis Cluster of compose.yaml. NODES holds the host names of its nodes.
#   cluster.sh node NAME   runs one node, with its data in the current directory
#   cluster.sh form        creates the cluster unless it exists, and waits until it serves
set -euo pipefail
read -ra nodes <<<"${NODES:?}"

address_of() { getent ahostsv4 "$1" | awk 'NR == 1 { print $1 }'; }

# retry_until DEADLINE COMMAND...: DEADLINE counts seconds from this script's start.
retry_until() {
  until "${@:2}"; do
    if ((SECONDS >= $1)); then return 1; fi
    sleep 0.2
  done
}

# Redis finds its peers by the addresses in nodes.conf, and new containers have new ones. An old address
# may even belong to another node now, from which a replica would copy the wrong data. So each is looked
# up by the host name beside it before Redis starts. A peer that is down gives its own when it returns;
# until then it has a loopback address on which nothing listens.
update_addresses() {
  local name address
  for name in "${nodes[@]}"; do
    address=$(retry_until 15 address_of "$name") || address=127.0.0.2
    sed -i -E "s/ [0-9.]*(:[0-9]+@[0-9]+,${name}[, ])/ $address\1/" nodes.conf
  done
}

node() {
  if [[ -s nodes.conf ]]; then update_addresses; fi
  exec redis-server --bind "$(address_of "$1")" 127.0.0.1 --protected-mode no --appendonly yes --save '' \
    --cluster-enabled yes --cluster-node-timeout 5000 --cluster-announce-hostname "$1"
}

answers() { [[ $(redis-cli -h "$1" PING 2>&1) == PONG ]]; }

# The node serves, knows every node by name, and as a replica has its primary's data.
is_ready() {
  [[ $(redis-cli -h "$1" CLUSTER INFO) == *cluster_state:ok* ]] &&
    [[ $(redis-cli -h "$1" CLUSTER NODES | grep -cE '@[0-9]+,[^, ]') -eq ${#nodes[@]} ]] &&
    [[ $(redis-cli -h "$1" INFO replication) != *master_link_status:down* ]]
}

fail() {
  echo "$1; see: docker compose logs $2" >&2
  exit 1
}

form() {
  local name addresses=() exists=false
  for name in "${nodes[@]}"; do
    retry_until 120 answers "$name" || fail "$name does not answer" "$name"
    addresses+=("$(address_of "$name"):6379")
    if [[ $(redis-cli -h "$name" CLUSTER INFO) != *cluster_slots_assigned:0* ]]; then exists=true; fi
  done
  if ! $exists; then redis-cli --cluster create "${addresses[@]}" --cluster-replicas 1 --cluster-yes; fi
  for name in "${nodes[@]}"; do
    retry_until 240 is_ready "$name" || fail "$name did not join the cluster" "$name"
    redis-cli -h "$name" CLUSTER SAVECONFIG >/dev/null # With the host names, which update_addresses needs.
  done
  echo "The cluster is ready."
}

"$@"
