# shellcheck shell=bash disable=SC2034 # ./dev uses the lists.
# What ./dev needs, and how it is installed. An entry is a Debian 12 package and, after a colon, the
# program, header or path by which an existing installation of any origin is recognised.

# Version 22 is the first that skips system headers, where older ones spend most of their time.
clang_tidy=${CLANG_TIDY:-clang-tidy-22}

build_packages=(
  g++:c++ cmake:cmake ninja-build:ninja ccache:ccache pkg-config:pkg-config
  libboost1.81-dev:boost/asio/any_completion_handler.hpp libhiredis-dev:hiredis/hiredis.h
  libspdlog-dev:spdlog/spdlog.h libyaml-cpp-dev:yaml-cpp/yaml.h libssl-dev:openssl/sha.h libxxhash-dev:xxhash.h libcli11-dev:CLI/CLI.hpp
)
redis_packages=(redis-server:redis-server redis-tools:redis-cli)
test_packages=(catch2:catch2/catch.hpp mold:mold openssl:openssl)
fuzz_packages=(clang-22:clang++-22 libclang-rt-22-dev:/usr/lib/llvm-22/lib/clang/22/include/fuzzer/FuzzedDataProvider.h)
lint_packages=(
  clang-format:clang-format "clang-tidy-22:$clang_tidy" shellcheck:shellcheck python3:python3 pyflakes3:pyflakes3
  nodejs:node
)
bench_packages=(iproute2:tc linux-perf:perf nutcracker:nutcracker python3:python3)
podman_packages=(
  podman:podman runc:runc netavark:/usr/lib/podman/netavark aardvark-dns:/usr/lib/podman/aardvark-dns
  iptables:iptables iproute2:ip mmdebstrap:mmdebstrap ccache:ccache
)

# What is not a Debian package is installed here, for every clone to share.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/keyfan

PATH=$PATH:/usr/sbin # Debian keeps nutcracker there.

is_installed() {
  case $1 in
    *.h | *.hpp) printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | c++ -E -x c++ - &>/dev/null ;;
    /*) [[ -e $1 ]] ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

# need ENTRY...: installs the missing ones, or exits with their names.
need() {
  local entry missing=() as_root=()
  for entry in "$@"; do
    is_installed "${entry#*:}" || missing+=("${entry%%:*}")
  done
  if [[ ${#missing[@]} -eq 0 ]]; then return; fi

  if [[ $EUID -ne 0 ]]; then as_root=(sudo); fi
  if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-apt-get}" >/dev/null; then
    echo "dev: install these packages (Debian's names), then run this again: ${missing[*]}" >&2
    exit 1
  fi
  echo "dev: installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# need_conda NAME PACKAGE...: puts conda-forge's PACKAGEs first on PATH, for what Debian 12 has too old.
need_conda() {
  local prefix
  prefix=$cache/$1-$(cksum <<<"$*" | cut -d' ' -f1)
  if [[ ! -f $prefix/complete ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "dev: install micromamba, or ${*:2}, then run this again" >&2
      exit 1
    fi
    echo "dev: installing ${*:2}" >&2
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" >&2
    touch "$prefix/complete"
  fi
  PATH=$prefix/bin:$PATH
}

# Installs the client libraries, and points PATH, NODE_PATH and $client_python at them. Debian 12's redis-py is
# from before RESP3, so a current one is used where micromamba can install it.
need_clients() {
  if command -v micromamba >/dev/null; then
    need_conda python python=3.12 redis-py=7.4.0 celery=5.6.3 kombu=5.6.2
    client_python=python3
  else
    need python3-redis:/usr/lib/python3/dist-packages/redis python3-celery:/usr/lib/python3/dist-packages/celery
    client_python=/usr/bin/python3
  fi

  need nodejs:node npm:npm
  local prefix
  prefix=$cache/node-$(cksum <tests/clients/package-lock.json | cut -d' ' -f1)
  if [[ ! -f $prefix/complete ]]; then
    echo "dev: installing the packages of tests/clients/package.json" >&2
    mkdir -p "$prefix"
    cp tests/clients/package{,-lock}.json "$prefix"
    npm ci --prefix "$prefix" --omit optional --ignore-scripts --no-audit --no-fund --loglevel error >&2
    touch "$prefix/complete"
  fi
  export NODE_PATH=$prefix/node_modules
}
