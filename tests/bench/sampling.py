"""CPU samples, taken in rounds.

Each round runs every trial once, so that a change in the machine's speed touches all alike. Ratios are
taken within a round; tables show medians, with the lowest and highest in brackets.
"""

import statistics
import sys
import time
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from lab import Stack

Name = TypeVar("Name", bound=Hashable)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    """Per operation."""

    proxy_micros: float
    redis_micros: float
    redis_commands: float
    elapsed_micros: float


def measure(stack: Stack, work: Callable[[], None], operations: int) -> Sample:
    def counters() -> tuple[float, float, float]:
        return (
            stack.proxy.cpu_seconds() * 1e6,
            sum(node.cpu_seconds() for node in stack.nodes) * 1e6,
            stack.total("stats", "total_commands_processed"),
        )

    before, began = counters(), time.monotonic()
    work()
    elapsed = (time.monotonic() - began) * 1e6
    return Sample(*((end - start) / operations for start, end in zip(before, counters())), elapsed / operations)


def take_turns(trials: dict[Name, Callable[[], Result]], rounds: int) -> dict[Name, list[Result]]:
    samples: dict[Name, list[Result]] = {name: [] for name in trials}
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr)
        for name in trials if number % 2 == 0 else reversed(trials):
            samples[name].append(trials[name]())
    return samples


def spread(values: list[float], decimals: int = 2) -> str:
    median, low, high = (f"{pick(values):,.{decimals}f}" for pick in (statistics.median, min, max))
    return f"{median} [{low}, {high}]"


def verdict(values: list[float], highest: float) -> str:
    return f"{highest:,}, {'met' if statistics.median(values) <= highest else 'MISSED'}"


def verdict_at_least(values: list[float], lowest: float) -> str:
    return f"{lowest:,}, {'met' if statistics.median(values) >= lowest else 'MISSED'}"


def ratios_of(values: Iterable[float], baselines: Iterable[float]) -> list[float]:
    return [value / baseline for value, baseline in zip(values, baselines)]


def table(heads: list[str], rows: Iterable[list[str]]) -> None:
    """Prints Markdown."""
    lines = [f"| {' | '.join(cells)} |" for cells in (heads, *rows)]
    print(lines[0], "|---" * len(heads) + "|", *lines[1:], "", sep="\n", flush=True)
