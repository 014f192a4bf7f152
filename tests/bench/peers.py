"""The proxies that are compared, and the data behind them.

keyfan and Predixy stand before one three-node cluster. twemproxy cannot follow a cluster, so it gets three standalone
servers. Each peer runs with two sizes of buffer, since neither is its best for every workload.

keyfan keeps its default, the autopilot, wherever no key is hot. `Stack.reading` then proves that it absorbed nothing.
"""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from lab import NODES, Lab, Server, Stack, wait_until
from load import connect, exchange, numbered
from wire import bulk

KEYFAN = "keyfan"
OTHER_KEYFAN = "keyfan, --against"
TWEMPROXY_BUFFERS = {"2 KiB": 2 << 10, "64 KiB": 64 << 10}
PREDIXY_BUFFERS = {"4 KiB": 4 << 10, "64 KiB": 64 << 10}


@dataclass(frozen=True)
class Data:
    """Keys that all hold one value."""

    key: str  # With __rand_int__ for its number.
    count: int
    value: str
    is_hot: bool = False  # The autopilot would absorb its reads.

    def keys(self) -> list[str]:
        return [numbered(self.key, number) for number in range(self.count)]

    def store(self, proxy: Server) -> None:
        """Writes every key, and reads it back."""
        with connect(proxy) as connection:
            exchange(connection, (f"SET {key} {self.value}" for key in self.keys()), b"+OK\r\n")
            exchange(connection, (f"GET {key}" for key in self.keys()), bulk(self.value))


SMALL = Data("key:__rand_int__", 10_000, "v" * 64)
LARGE = Data("large:__rand_int__", 12, "v" * (1 << 20), is_hot=True)


@dataclass(frozen=True)
class Contestant:
    name: str
    nodes: list[Server]
    launch: Callable[[Lab], Server]

    def start(self, lab: Lab) -> Stack:
        proxy = self.launch(lab)
        wait_until(f"{self.name} serves", lambda: is_serving(proxy))
        return Stack(proxy, self.nodes)


def is_serving(proxy: Server) -> bool:
    with connect(proxy) as connection:
        connection.sendall(b"*2\r\n$3\r\nGET\r\n$6\r\nabsent\r\n")
        return connection.recv(100) == b"$-1\r\n"


def is_peer(name: str) -> bool:
    return name not in (KEYFAN, OTHER_KEYFAN)


def contestants(lab: Lab, options: Namespace, data: Data = SMALL) -> list[Contestant]:
    """Starts their Redis servers. keyfan comes first."""
    cluster, standalone = lab.cluster(), [lab.redis() for _ in range(NODES)]
    field = []
    for name, binary in [(KEYFAN, options.keyfan), (OTHER_KEYFAN, options.against)]:
        if binary:
            launch = partial(Lab.keyfan, binary=binary, nodes=cluster, rules=[], autopilot=not data.is_hot)
            field.append(Contestant(name, cluster, launch))
    for label, size in TWEMPROXY_BUFFERS.items():
        launch = partial(Lab.twemproxy, nodes=standalone, buffer_size=size)
        field.append(Contestant(f"twemproxy, {label}", standalone, launch))
    for label, size in PREDIXY_BUFFERS.items() if options.predixy else []:
        launch = partial(Lab.predixy, binary=options.predixy, nodes=cluster, buffer_size=size)
        field.append(Contestant(f"Predixy, {label}", cluster, launch))
    return field
