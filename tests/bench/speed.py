"""The CPU that a one-thread proxy spends per operation, for keyfan and for twemproxy.

keyfan stands before a three-node cluster, twemproxy before three standalone servers.
"""

import statistics
from argparse import Namespace
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lab import NODES, Lab, Stack, wait_until
from load import repeat
from sampling import Sample, measure, spread, take_turns

OPERATIONS = 800_000
ELEMENTS = 10_000  # The number of values that redis-benchmark puts in place of __rand_int__.
VALUE = "v" * 32


@dataclass(frozen=True)
class Scenario:
    name: str
    proxy: str
    command: str
    fill: str  # Run first, often enough to write nearly every element.
    depth: int = 16
    elements: int = ELEMENTS  # How many of those that are filled the command uses.
    rule: str = ""
    split_key: str = ""  # Must be split before anything is measured.
    baseline: str = ""  # The scenario whose CPU this one's is divided by.
    target: float | None = None  # The highest acceptable ratio.


GET = "GET key:__rand_int__"
SET = f"SET key:__rand_int__ {VALUE}"
HGET = "HGET hash:1 field:__rand_int__"
HSET = f"HSET hash:1 field:__rand_int__ {VALUE}"
HASH_RULE = "{name: hashes, match: 'hash:*', strategy: bucketed_hash, split_at: 0, buckets: 16}"

SCENARIOS = [
    Scenario("twemproxy-get", "twemproxy", GET, SET),
    Scenario("get", "keyfan", GET, SET, baseline="twemproxy-get", target=1.0),
    Scenario("hget", "keyfan", HGET, HSET, rule=HASH_RULE, split_key="hash:1", baseline="get", target=1.3),
    Scenario("hset", "keyfan", HSET, HSET, rule=HASH_RULE, split_key="hash:1", baseline="get", target=1.3),
]
NAMES = [scenario.name for scenario in SCENARIOS]


def with_baselines(names: list[str]) -> list[Scenario]:
    """In table order, where a baseline comes before the rows that use it."""
    wanted = set(names)
    for scenario in reversed(SCENARIOS):
        if scenario.name in wanted:
            wanted.add(scenario.baseline)
    return [scenario for scenario in SCENARIOS if scenario.name in wanted]


def start_stacks(lab: Lab, scenarios: list[Scenario], keyfan: Path) -> dict[str, Stack]:
    stacks = {}
    proxies = {scenario.proxy for scenario in scenarios}
    if "twemproxy" in proxies:
        nodes = [lab.redis() for _ in range(NODES)]
        stacks["twemproxy"] = Stack(lab.twemproxy(nodes), nodes)
    if "keyfan" in proxies:
        nodes = lab.cluster()
        rules = sorted({scenario.rule for scenario in scenarios if scenario.rule})
        stacks["keyfan"] = Stack(lab.keyfan(keyfan, nodes, rules), nodes)
    return stacks


def prepare(lab: Lab, stack: Stack, scenario: Scenario) -> None:
    repeat(lab, stack.proxy, scenario.fill, scenario.depth, 8 * ELEMENTS, ELEMENTS)
    if scenario.split_key:
        node = stack.nodes[0]
        wait_until(f"{scenario.split_key} is split", lambda: node.call("TYPE", scenario.split_key) == "stream")
    repeat(lab, stack.proxy, scenario.command, scenario.depth, 4 * ELEMENTS, ELEMENTS)


def report(scenarios: list[Scenario], samples: dict[str, list[Sample]]) -> None:
    row = "{:<15} {:>5}  {:<20} {:>11} {:>11}  {}"
    print(row.format("scenario", "depth", "proxy us/op", "Redis us/op", "commands/op", "proxy CPU ratio"))
    for scenario in scenarios:
        own = samples[scenario.name]
        verdict = ""
        if scenario.baseline:
            ratios = [a.proxy_micros / b.proxy_micros for a, b in zip(own, samples[scenario.baseline])]
            verdict = f"{spread(ratios)} of {scenario.baseline}"
            if scenario.target is not None:
                met = statistics.median(ratios) <= scenario.target
                verdict += f"; target {scenario.target} {'met' if met else 'MISSED'}"
        proxy = spread([sample.proxy_micros for sample in own])
        redis = f"{statistics.median(sample.redis_micros for sample in own):.2f}"
        commands = f"{statistics.median(sample.redis_commands for sample in own):.3f}"
        print(row.format(scenario.name, scenario.depth, proxy, redis, commands, verdict).rstrip())


def run(names: list[str], options: Namespace) -> None:
    compare(with_baselines(names), options)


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
        report(scenarios, take_turns(trials, options.rounds))
