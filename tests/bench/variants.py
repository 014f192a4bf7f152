"""Compares the CPU that keyfan spends per operation under other commands, rules or threads with its own plain case."""

import statistics
from argparse import Namespace
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lab import Lab, Stack, wait_until
from load import numbered, repeat
from peers import SMALL
from sampling import Sample, measure, spread, table, take_turns, verdict

OPERATIONS = 400_000
ELEMENTS = SMALL.count  # The number of values that redis-benchmark puts in place of __rand_int__.
VALUE = SMALL.value
GET = f"GET {SMALL.key}"
SET = f"SET {SMALL.key} {VALUE}"


@dataclass(frozen=True)
class Scenario:
    name: str
    proxy: str  # Scenarios that agree in this share a proxy and a cluster, with the rules of them all.
    command: str
    fill: str  # Run first, often enough to write nearly every element.
    depth: int = 16
    elements: int = ELEMENTS  # How many of those that are filled the command uses.
    rule: str = ""  # Or several, with commas between them.
    threads: int = 1
    cores: int = 1
    scraped: bool = False  # `admin` is set, and /metrics is read every second.
    split_key: str = ""  # A hash that must be split before anything is measured, which shows that its rule is active.
    baseline: str = ""  # The scenario whose CPU this one's is divided by.
    target: float | None = None  # The highest acceptable ratio.


PLAIN_GET = Scenario("plain-get", "keyfan", GET, SET)


def start_stacks(lab: Lab, scenarios: list[Scenario], keyfan: Path) -> dict[str, Stack]:
    stacks = {}
    for scenario in scenarios:
        if scenario.proxy not in stacks:
            rules = sorted({other.rule for other in scenarios if other.rule and other.proxy == scenario.proxy})
            stacks[scenario.proxy] = lab.stack(keyfan, rules, scenario.threads, scenario.cores, scenario.scraped)
    return stacks


def is_split_by_a_write(stack: Stack, key: str) -> bool:
    stack.proxy.call("HSET", key, numbered("field:__rand_int__", 0), VALUE)
    return stack.nodes[0].call("TYPE", key) == "stream"


def prepare(lab: Lab, stack: Stack, scenario: Scenario) -> None:
    repeat(lab, stack.proxy, scenario.fill, scenario.depth, 8 * ELEMENTS, ELEMENTS)
    if scenario.split_key:
        wait_until(f"{scenario.split_key} is split", lambda: is_split_by_a_write(stack, scenario.split_key))
    repeat(lab, stack.proxy, scenario.command, scenario.depth, 4 * ELEMENTS, ELEMENTS)


def row(scenario: Scenario, samples: dict[str, list[Sample]]) -> list[str]:
    own = samples[scenario.name]
    ratios = [a.proxy_micros / b.proxy_micros for a, b in zip(own, samples.get(scenario.baseline, []))]
    return [
        f"`{scenario.name}`",
        spread([sample.proxy_micros for sample in own]),
        f"{spread(ratios)} of `{scenario.baseline}`" if ratios else "",
        verdict(ratios, scenario.target) if scenario.target else "",
        f"{statistics.median(sample.redis_micros for sample in own):.2f}",
        f"{statistics.median(sample.redis_commands for sample in own):.3f}",
    ]


def compare(scenarios: list[Scenario], options: Namespace) -> None:
    operations = options.operations or OPERATIONS
    with Lab() as lab:
        stacks = start_stacks(lab, scenarios, options.keyfan)
        trials = {}
        for scenario in scenarios:
            stack = stacks[scenario.proxy]
            prepare(lab, stack, scenario)
            work = partial(repeat, lab, stack.proxy, scenario.command, scenario.depth, operations, scenario.elements)
            trials[scenario.name] = partial(measure, stack, work, operations)
        samples = take_turns(trials, options.rounds)
    heads = ["Scenario", "Proxy µs/op", "Ratio", "Target", "Redis µs/op", "Redis commands/op"]
    table(heads, (row(scenario, samples) for scenario in scenarios))
