"""CPU samples, taken in rounds.

Each round runs every trial once, so that a change in the machine's speed touches all alike. Ratios are
taken within a round; tables show medians, with the lowest and highest in brackets.
"""

import statistics
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from lab import Stack


@dataclass(frozen=True)
class Sample:
    """Per operation."""

    proxy_micros: float
    redis_micros: float
    redis_commands: float


def measure(stack: Stack, work: Callable[[], None], operations: int) -> Sample:
    def counters() -> tuple[float, float, float]:
        return (
            stack.proxy.cpu_seconds() * 1e6,
            sum(node.cpu_seconds() for node in stack.nodes) * 1e6,
            stack.total("stats", "total_commands_processed"),
        )

    before = counters()
    work()
    return Sample(*((end - start) / operations for start, end in zip(before, counters())))


def take_turns(trials: dict[Hashable, Callable[[], Sample]], rounds: int) -> dict[Hashable, list[Sample]]:
    samples: dict[Hashable, list[Sample]] = {name: [] for name in trials}
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr)
        for name in trials if number % 2 == 0 else reversed(trials):
            samples[name].append(trials[name]())
    return samples


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} [{min(values):.2f}, {max(values):.2f}]"
