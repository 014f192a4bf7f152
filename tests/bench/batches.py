"""Loads of several commands and of transactions, which native/batches.cpp sends."""

import resource
import subprocess
from collections import defaultdict
from dataclasses import dataclass, replace

from lab import Failure, Lab, Stack, pinned
from sampling import Sample, measure
from wire import request

ELEMENTS = 100_000


def multi(*commands: str) -> str:
    return " & ".join(["MULTI", *commands, "EXEC"])


@dataclass(frozen=True)
class Load:
    """Semicolons part its operations, and ampersands the commands of one. `@` stands for the start of a key."""

    commands: str
    start: str
    clients: int = 50
    depth: int = 1


class Generator:
    def __init__(self, lab: Lab, variants: int = ELEMENTS) -> None:
        hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
        self._arguments = pinned(lab.other_cpus, lab.compile("batches", "-lhiredis"))
        self._variants = variants
        self._serials: dict[int, int] = defaultdict(int)

    def send(self, stack: Stack, load: Load, seconds: float) -> tuple[int, int]:
        """Gives the number of operations, and the microseconds that they took."""
        operations = load.commands.replace("@", load.start).split(";")
        batches = b"\0".join(b"".join(request(*command.split()) for command in one.split("&")) for one in operations)
        port = stack.proxy.port
        numbers = port, load.clients, load.depth, int(seconds * 1e6), self._variants, self._serials[port]
        result = subprocess.run([*self._arguments, *map(str, numbers)], input=batches, capture_output=True)
        if result.returncode != 0:
            raise Failure(f"{load.commands[:80]}: {result.stderr.decode().strip()}")
        count, micros, self._serials[port] = map(int, result.stdout.split())
        return count, micros

    def sample(self, stack: Stack, load: Load, seconds: float) -> Sample:
        done: list[int] = []
        total = measure(stack, lambda: done.extend(self.send(stack, load, seconds)), 1)
        return Sample(*(figure / done[0] for figure in vars(replace(total, elapsed_micros=done[1])).values()))
