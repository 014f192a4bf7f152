#!/usr/bin/env bash
# Runs test.sh on a Debian 12 with no Docker engine and no image registry: Podman serves Docker's API in a
# network namespace of its own, and the base images are made from Debian's packages. Needs root.
# Images stay in ~/.cache/keyfan/podman, so that a second run only compiles what has changed.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
# shellcheck source=scripts/packages.sh
source scripts/packages.sh

if [[ $EUID -ne 0 ]]; then
  echo "dev: no Docker engine answers; start one, or run this as root to use Podman instead" >&2
  exit 1
fi
need "${podman_packages[@]}"
if ! docker compose version &>/dev/null; then need_conda compose docker-compose; fi

home=$cache/podman
run=$(mktemp -d)
namespace=keyfan-compose-$$
service=
stop() {
  if [[ -n $service ]]; then { kill "$service" && wait "$service"; } || true; fi
  ip netns delete "$namespace" 2>/dev/null || true
  rm -rf "$run"
}
trap stop EXIT
mkdir -p "$home"

export CONTAINERS_CONF=$home/containers.conf CONTAINERS_STORAGE_CONF=$home/storage.conf
cat >"$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=4096:4096"]
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
[network]
network_backend = "netavark"
network_config_dir = "$home/networks"
END
cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$home/storage"
runroot = "/run/keyfan-podman"
END

export BASE_IMAGE=localhost/keyfan-debian REDIS_IMAGE=localhost/keyfan-redis KEYFAN_IMAGE=localhost/keyfan
export PROMETHEUS_IMAGE=localhost/keyfan-prometheus
build() { podman build --network host --format docker --layers "$@"; }

if ! podman image exists "$BASE_IMAGE"; then
  need_debian_root
  podman import --change "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" \
    "$debian_root" "$BASE_IMAGE"
fi
build --tag "$REDIS_IMAGE" --build-arg "BASE_IMAGE=$BASE_IMAGE" --file tests/compose/redis.Dockerfile tests/compose
build --tag "$PROMETHEUS_IMAGE" --build-arg "BASE_IMAGE=$BASE_IMAGE" --file tests/compose/prometheus.Dockerfile tests/compose
# With the compiler cache of ./dev build.
compiler_cache=$(ccache --get-config cache_dir)
mkdir -p "$compiler_cache"
build --tag "$KEYFAN_IMAGE" --build-arg "BASE_IMAGE=$BASE_IMAGE" --file docker/Dockerfile \
  --volume "$compiler_cache:/ccache" --build-arg CCACHE_DIR=/ccache .

ip netns add "$namespace"
ip -n "$namespace" link set lo up
inside=(nsenter "--net=/run/netns/$namespace") # Unlike `ip netns exec`, it leaves the cgroups mounted.
export DOCKER_HOST=unix://$run/podman.sock
"${inside[@]}" podman system service --time 0 "$DOCKER_HOST" &
service=$!
until [[ -S $run/podman.sock ]]; do
  kill -0 "$service"
  sleep 0.1
done
"${inside[@]}" tests/compose/test.sh --no-build
