"""Measures the CPU that a one-thread proxy spends per operation, for keyfan and for twemproxy.

keyfan stands before a three-node cluster, twemproxy before three standalone servers. Each round runs
every scenario once, so that a change in the machine's speed touches all alike. Ratios are taken
within a round; the table shows medians, with the lowest and highest in brackets.
"""

import argparse
import signal
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from lab import NODES, Failure, Lab, Server, pinned, wait_until

ELEMENTS = 10_000  # The number of values that redis-benchmark puts in place of __rand_int__.
CONNECTIONS = 50
VALUE = "v" * 32


@dataclass(frozen=True)
class Scenario:
    name: str
    proxy: str
    command: str
    fill: str  # Run first, often enough to write nearly every element.
    depth: int = 16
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


@dataclass(frozen=True)
class Stack:
    proxy: Server
    nodes: list[Server]


@dataclass(frozen=True)
class Sample:
    """Per operation."""

    proxy_micros: float
    redis_micros: float
    redis_commands: float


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


def send_load(lab: Lab, stack: Stack, command: str, depth: int, operations: int) -> None:
    """redis-benchmark stops at the first error reply, so no error is ever counted as work."""
    options = ["-p", stack.proxy.port, "-c", CONNECTIONS, "-P", depth, "-n", operations, "-r", ELEMENTS, "-q"]
    arguments = pinned(lab.other_cpus, "redis-benchmark", *options, *command.split())
    result = subprocess.run(arguments, capture_output=True, text=True)
    if result.returncode != 0:
        raise Failure(f"redis-benchmark failed on {command}: {result.stderr.strip()}")


def prepare(lab: Lab, stack: Stack, scenario: Scenario) -> None:
    send_load(lab, stack, scenario.fill, scenario.depth, 8 * ELEMENTS)
    if scenario.split_key:
        node = stack.nodes[0]
        wait_until(f"{scenario.split_key} is split", lambda: node.call("TYPE", scenario.split_key) == "stream")
    send_load(lab, stack, scenario.command, scenario.depth, 4 * ELEMENTS)


def measure(lab: Lab, stack: Stack, scenario: Scenario, operations: int) -> Sample:
    def counters() -> tuple[float, float, float]:
        return (
            stack.proxy.cpu_seconds() * 1e6,
            sum(node.cpu_seconds() for node in stack.nodes) * 1e6,
            sum(node.commands_run() for node in stack.nodes),
        )

    before = counters()
    send_load(lab, stack, scenario.command, scenario.depth, operations)
    return Sample(*((end - start) / operations for start, end in zip(before, counters())))


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} [{min(values):.2f}, {max(values):.2f}]"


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


def main() -> None:
    names = [scenario.name for scenario in SCENARIOS]
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(names)} (default: all)")
    parser.add_argument("--rounds", type=int, default=7, help="default: %(default)s")
    parser.add_argument("--operations", type=int, default=800_000, help="per sample (default: %(default)s)")
    parser.add_argument("--keyfan", type=Path, default=Path(__file__).resolve().parents[2] / "build" / "keyfan")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(names):
        parser.error(f"no scenario is called {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    if min(options.rounds, options.operations) < 1:
        parser.error("--rounds and --operations must be positive")

    scenarios = with_baselines(options.scenarios or names)
    samples: dict[str, list[Sample]] = {scenario.name: [] for scenario in scenarios}
    with Lab() as lab:
        stacks = start_stacks(lab, scenarios, options.keyfan.resolve())
        for scenario in scenarios:
            prepare(lab, stacks[scenario.proxy], scenario)
        for number in range(options.rounds):
            print(f"round {number + 1} of {options.rounds}", file=sys.stderr)
            for scenario in scenarios if number % 2 == 0 else reversed(scenarios):
                samples[scenario.name].append(measure(lab, stacks[scenario.proxy], scenario, options.operations))
    report(scenarios, samples)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except Failure as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
