"""The processes of a benchmark: Redis servers, a cluster, keyfan and its peers, all on loopback."""

import os
import random
import re
import socket
import subprocess
import tempfile
import threading
import time
from binascii import crc_hqx
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

NODES = 3


class Failure(Exception):
    """The benchmark cannot give a result that means anything."""


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"timed out waiting until {what}")
        time.sleep(0.05)


def wait_until_steady(what: str, reading: Callable[[], object]) -> None:
    """Returns once two readings, two seconds apart, agree."""

    def is_steady() -> bool:
        before = reading()
        time.sleep(2)
        return reading() == before

    wait_until(what, is_steady)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def scraping(port: int) -> Iterator[None]:
    """Reads /metrics every second meanwhile."""
    ended = threading.Event()

    def scrape() -> None:
        while not ended.wait(1):
            with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
                connection.request("GET", "/metrics")
                if b"keyfan_requests_total" not in connection.getresponse().read():
                    raise Failure(f"port {port} gave no metrics")

    with ThreadPoolExecutor(1) as pool:
        scraper = pool.submit(scrape)
        try:
            yield
        finally:
            ended.set()
        scraper.result()


def pinned(cpus: list[int], *arguments: object) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cpus)), *map(str, arguments)]


@dataclass(frozen=True)
class Server:
    port: int
    pid: int
    host: str = "127.0.0.1"

    def call(self, *words: object) -> str:
        """The reply as redis-cli prints it. Follows redirects; an error reply is a Failure."""
        arguments = ["redis-cli", "-c", "-e", "-h", self.host, "-p", str(self.port), *map(str, words)]
        result = subprocess.run(arguments, capture_output=True, text=True)
        if result.returncode != 0:
            raise Failure(f"{words[0]} on port {self.port}: {(result.stdout + result.stderr).strip()}")
        return result.stdout.strip()

    def cpu_seconds(self) -> float:
        """User and system time of all threads, from the scheduler's count in nanoseconds."""
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def resident_bytes(self) -> int:
        """The process's own memory in RAM: no files, and not what the kernel keeps for its sockets."""
        lines = Path(f"/proc/{self.pid}/smaps_rollup").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Anonymous:"))

    def figure(self, section: str, name: str) -> int:
        """A number from INFO."""
        fields = dict(line.split(":", 1) for line in self.call("INFO", section).splitlines() if ":" in line)
        return int(fields[name])


@dataclass(frozen=True)
class Stack:
    proxy: Server
    nodes: list[Server]

    def owner(self, key: str) -> Server:
        """Of the key's slot, in a cluster that `Lab.cluster` made."""
        tag, closed, _ = key.partition("{")[2].partition("}")
        slot = crc_hqx((tag if tag and closed else key).encode(), 0) % 16384
        return next(node for index, node in enumerate(self.nodes) if slot < 16384 * (index + 1) // len(self.nodes))

    def total(self, section: str, name: str) -> int:
        return sum(node.figure(section, name) for node in self.nodes)

    def calls(self, command: str) -> int:
        counts = (re.search(rf"cmdstat_{command}:calls=(\d+)", node.call("INFO", "commandstats")) for node in self.nodes)
        return sum(int(count[1]) for count in counts if count)

    @contextmanager
    def reading(self, keys: int) -> Iterator[None]:
        """Fails unless Redis finds and sends that many keys meanwhile, but for one in 10,000: those may be absorbed by chance."""

        def fetched() -> int:
            return self.total("stats", "keyspace_hits") - self.calls("touch")  # The check of a copy is a hit too.

        before = fetched()
        yield
        if (found := fetched() - before) < keys - keys // 10_000:
            raise Failure(f"Redis sent only {found:,} of {keys:,} keys: the rest were missing, or absorbed by the proxy")

    def stored_names(self) -> int:
        return sum(int(node.call("DBSIZE")) for node in self.nodes)


class Lab(ExitStack):
    """Stops what it started on exit. Proxies get the last CPU; Redis and the load get the others."""

    def __init__(self) -> None:
        super().__init__()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="keyfan-bench-")))
        self.cpus = sorted(os.sched_getaffinity(0))
        self.proxy_cpus = self.cpus[-1:]
        self.other_cpus = self.cpus[:-1] or self.cpus
        # Below the range of outgoing connections, and apart from the tests' ports.
        self._ports = iter(random.sample(range(18000, 20000), 2000))

    def redis(self, *options: object) -> Server:
        port = self._free_port()
        binary = os.environ.get("REDIS_SERVER", "redis-server")
        return self._start(port, self.other_cpus, binary, "--bind", "127.0.0.1", "--port", port, "--save", "", *options)

    def cluster(self, size: int = NODES) -> list[Server]:
        nodes: list[Server] = []
        bus_ports = [self._free_port() for _ in range(size)]
        for index, bus_port in enumerate(bus_ports):
            node = self.redis("--cluster-enabled", "yes", "--cluster-port", bus_port)
            node.call("CLUSTER", "ADDSLOTSRANGE", 16384 * index // size, 16384 * (index + 1) // size - 1)
            for earlier, earlier_bus_port in zip(nodes, bus_ports):
                node.call("CLUSTER", "MEET", earlier.host, earlier.port, earlier_bus_port)
            nodes.append(node)
        wait_until("the cluster forms", lambda: all("cluster_state:ok" in n.call("CLUSTER", "INFO") for n in nodes))
        return nodes

    def keyfan(
        self,
        binary: Path,
        nodes: list[Server],
        rules: list[str],
        threads: int = 1,
        cores: int = 1,
        environment: Sequence[str] = (),
        scraped: bool = False,
        autopilot: bool = False,
    ) -> Server:
        """Runs on the last `cores` CPUs, with the NAME=VALUE items of `environment`.

        The autopilot is off unless asked for, since it would absorb the work that most suites mean to measure.
        """
        port = self._free_port()
        admin = self._free_port() if scraped else None
        config = self.directory / "keyfan.yaml"
        config.write_text(
            f"listen: 127.0.0.1:{port}\n"
            f"threads: {threads}\n"
            f"cluster: {{seeds: [{nodes[0].host}:{nodes[0].port}]}}\n"
            f"rules: [{', '.join(rules)}]\n"
            + (f"admin: {admin}\n" if admin else "")
            + ("" if autopilot else "autopilot: false\n")
        )
        proxy = self._start(port, self.cpus[-cores:], binary, "serve", "--config", config, environment=environment)
        if admin:
            self.enter_context(scraping(admin))
        return proxy

    def stack(
        self,
        binary: Path,
        rules: list[str],
        threads: int = 1,
        cores: int = 1,
        scraped: bool = False,
        autopilot: bool = False,
        primaries: int = NODES,
    ) -> Stack:
        """A new cluster, and keyfan before it."""
        nodes = self.cluster(primaries)
        return Stack(self.keyfan(binary, nodes, rules, threads, cores, scraped=scraped, autopilot=autopilot), nodes)

    def twemproxy(self, nodes: list[Server], buffer_size: int) -> Server:
        port = self._free_port()
        config = self.directory / "twemproxy.yaml"
        config.write_text(
            "bench:\n"
            f"  listen: 127.0.0.1:{port}\n"
            "  redis: true\n"
            "  hash: fnv1a_64\n"
            "  distribution: modula\n"
            "  servers:\n" + "".join(f"    - 127.0.0.1:{node.port}:1\n" for node in nodes)
        )
        stats = ["--stats-addr", "127.0.0.1", "--stats-port", self._free_port()]
        files = ["--conf-file", config, "--output", "log", "--pid-file", "pid"]
        return self._start(port, self.proxy_cpus, "nutcracker", "--mbuf-size", buffer_size, *files, *stats)

    def predixy(self, binary: Path, nodes: list[Server], buffer_size: int) -> Server:
        """With no latency monitors and no log of requests, which its sample configuration has."""
        port = self._free_port()
        config = self.directory / "predixy.conf"
        config.write_text(
            f"Bind 127.0.0.1:{port}\n"
            "WorkerThreads 1\n"
            f"BufSize {buffer_size}\n"
            "LogVerbSample 0\n"
            "LogDebugSample 0\n"
            "LogInfoSample 0\n"
            "ClusterServerPool {\n"
            "  Servers {\n" + "".join(f"    + 127.0.0.1:{node.port}\n" for node in nodes) + "  }\n"
            "}\n"
        )
        return self._start(port, self.proxy_cpus, binary, config)

    def compile(self, name: str, *flags: str) -> Path:
        """Builds native/NAME.cpp, an instrument for which Python is too slow."""
        source, output = Path(__file__).with_name("native") / f"{name}.cpp", self.directory / name
        result = subprocess.run(["c++", "-std=c++20", "-O2", source, *flags, "-o", output], capture_output=True)
        if result.returncode != 0:
            raise Failure(f"{source} did not compile:\n{result.stderr.decode()}")
        return output

    def keep_off_proxy(self) -> None:
        """Moves this thread, and those that it starts, to the other CPUs until the lab ends."""
        self.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, self.other_cpus)

    def _free_port(self) -> int:
        return next(port for port in self._ports if not is_listening(port))

    def _start(self, port: int, cpus: list[int], *arguments: object, environment: Sequence[str] = ()) -> Server:
        home = self.directory / str(port)
        home.mkdir()
        with open(home / "log", "a") as log:
            process = subprocess.Popen(pinned(cpus, "env", *environment, *arguments), cwd=home, stdout=log, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        wait_until(f"{arguments[0]} listens", lambda: process.poll() is not None or is_listening(port))
        if process.poll() is not None:
            raise Failure(f"{arguments[0]} did not start:\n{(home / 'log').read_text()}")
        return Server(port, process.pid)
