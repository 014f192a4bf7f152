"""How often keyfan calls the allocator for a request that passes through, in the steady state."""

import sys
from argparse import Namespace
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lab import Failure, Lab, Server, Stack
from load import repeat
from peers import KEYFAN, OTHER_KEYFAN, SMALL
from sampling import spread, table, take_turns
from variants import GET, SET

MOST_ROUNDS = 3  # Counts hardly vary.


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    command: str
    depth: int
    operations: int
    reads: int = 1  # Keys, for each operation.


WORKLOADS = [
    Workload("allocations-get-1", "GET, no pipeline", GET, 1, 20_000),
    Workload("allocations-get-16", "GET, depth 16", GET, 16, 160_000),
    Workload("allocations-set", "SET, depth 16", SET, 16, 160_000, reads=0),
    Workload("allocations-mget", "MGET of 20 keys across slots", "MGET" + f" {SMALL.key}" * 20, 1, 8_000, reads=20),
]
NAMES = [workload.name for workload in WORKLOADS]


class CountedProxy:
    def __init__(self, lab: Lab, binary: Path, nodes: list[Server], library: Path, name: str) -> None:
        self._lab = lab
        self._file = lab.directory / f"allocations of {name}"
        self._file.write_bytes(bytes(8))
        environment = [f"LD_PRELOAD={library}", f"ALLOCATION_COUNT={self._file}"]
        self._stack = Stack(lab.keyfan(binary, nodes, [], environment=environment, autopilot=True), nodes)
        SMALL.store(self._stack.proxy)
        if self._count() == 0:
            raise Failure(f"no allocation of {binary} was counted: it must use glibc's allocator, linked dynamically")

    def per_request(self, workload: Workload, operations: int) -> float:
        """The difference of two runs leaves out what the clients' connections cost."""
        short = operations // 4 + 1
        self._during(workload, short + operations)  # Grows the pools.
        return (self._during(workload, short + operations) - self._during(workload, short)) / operations

    def _during(self, workload: Workload, operations: int) -> int:
        """The lesser of two runs leaves out work that comes only every few seconds."""
        counts = []
        for _ in range(2):
            with self._stack.reading(operations * workload.reads):
                before = self._count()
                repeat(self._lab, self._stack.proxy, workload.command, workload.depth, operations, SMALL.count)
                counts.append(self._count() - before)
        return min(counts)

    def _count(self) -> int:
        return int.from_bytes(self._file.read_bytes(), sys.byteorder)


def run(names: list[str], options: Namespace) -> None:
    workloads = [workload for workload in WORKLOADS if workload.name in names]
    binaries = {KEYFAN: options.keyfan} | ({OTHER_KEYFAN: options.against} if options.against else {})
    with Lab() as lab:
        library, nodes = lab.compile("count_allocations", "-shared", "-fPIC"), lab.cluster()
        proxies = {name: CountedProxy(lab, binary, nodes, library, name) for name, binary in binaries.items()}
        trials = {
            (workload, name): partial(proxy.per_request, workload, options.operations or workload.operations)
            for workload in workloads
            for name, proxy in proxies.items()
        }
        samples = take_turns(trials, min(options.rounds, MOST_ROUNDS))
    rows = ([workload.title, *(spread(samples[workload, name], 3) for name in binaries)] for workload in workloads)
    table(["Allocations a request", *binaries], rows)
