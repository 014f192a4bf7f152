"""The CPU that a one-thread proxy spends per operation, for keyfan and its peers."""

import math
import statistics
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import charts
from lab import Lab, Stack
from load import connect, exchange, numbered, repeat
from peers import KEYFAN, LARGE, OTHER_KEYFAN, SMALL, Data, contestants, is_peer
from sampling import Sample, measure, spread, table, take_turns, verdict
from variants import PLAIN_GET, VALUE, Scenario, compare
from wire import bulk

Results = dict[str, list[Sample]]  # By contestant.


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    depth: int
    warm_up: int  # Operations. They grow the proxy's pools, and their rate sets the length of its samples.
    target: float  # The highest acceptable ratio to the best peer.
    data: Data = SMALL
    keys: int = 1
    seconds: int = 1  # Of a sample.

    def command(self) -> str:
        return ("GET" if self.keys == 1 else "MGET") + f" {self.data.key}" * self.keys

    def reply(self) -> bytes:
        return (b"" if self.keys == 1 else b"*%d\r\n" % self.keys) + bulk(self.data.value) * self.keys


WORKLOADS = [
    Workload("get-1", "GET, no pipeline", depth=1, warm_up=6_000, target=0.8),
    Workload("get-16", "GET, depth 16", depth=16, warm_up=40_000, target=0.55),
    Workload("get-64", "GET, depth 64", depth=64, warm_up=64_000, target=0.5),
    Workload("mget-20", "MGET of 20 keys across slots", depth=1, warm_up=3_000, target=0.7, keys=20),
    Workload("get-1mib", "GET of 1 MiB", depth=1, warm_up=150, target=0.8, data=LARGE, seconds=2),
]

HSET = f"HSET hash:1 field:__rand_int__ {VALUE}"
HASH_RULE = "{name: hashes, match: 'hash:*', strategy: bucketed_hash, split_at: 0, buckets: 16}"
SPLIT_HSET = Scenario("hset", "keyfan", HSET, HSET, rule=HASH_RULE, split_key="hash:1", baseline="plain-get", target=1.3)
SPLIT_HASH = [replace(SPLIT_HSET, name="hget", command="HGET hash:1 field:__rand_int__"), SPLIT_HSET]
NAMES = [scenario.name for scenario in (*WORKLOADS, *SPLIT_HASH)]


def sample(lab: Lab, stack: Stack, workload: Workload, operations: int) -> Sample:
    """redis-benchmark stops at an error but takes a nil, so the nodes' count of hits must show every read."""
    work = partial(repeat, lab, stack.proxy, workload.command(), workload.depth, operations, workload.data.count)
    with stack.reading(operations * workload.keys):
        return measure(stack, work, operations)


def race(data: Data, workloads: list[Workload], options: Namespace) -> dict[Workload, Results]:
    with Lab() as lab:
        stacks = {contestant.name: contestant.start(lab) for contestant in contestants(lab, options, data)}
        for stack in stacks.values():
            data.store(stack.proxy)
        outcome = {}
        for workload in workloads:
            trials = {}
            for name, stack in stacks.items():
                with connect(stack.proxy) as connection:
                    exchange(connection, [numbered(workload.command(), 0)], workload.reply())
                pace = sample(lab, stack, workload, workload.warm_up).elapsed_micros
                pipelines = math.ceil((options.operations or workload.seconds * 1e6 / pace) / workload.depth)
                trials[name] = partial(sample, lab, stack, workload, pipelines * workload.depth)
            outcome[workload] = take_turns(trials, options.rounds)
    return outcome


def proxy_micros(samples: list[Sample]) -> list[float]:
    return [one.proxy_micros for one in samples]


def redis_micros(samples: list[Sample]) -> list[float]:
    return [one.redis_micros for one in samples]


def thousands_a_second(samples: list[Sample]) -> list[float]:
    return [1000 / one.elapsed_micros for one in samples]


def ratios(results: Results, name: str, baseline: str) -> list[float]:
    return [a / b for a, b in zip(proxy_micros(results[name]), proxy_micros(results[baseline]))]


def summary(workload: Workload, results: Results) -> list[str]:
    best = min(filter(is_peer, results), key=lambda name: statistics.median(proxy_micros(results[name])))
    to_best = ratios(results, KEYFAN, best)
    cells = [workload.title, spread(proxy_micros(results[KEYFAN])), best, spread(proxy_micros(results[best]))]
    cells += [spread(to_best), verdict(to_best, workload.target)]
    return cells + ([spread(ratios(results, KEYFAN, OTHER_KEYFAN))] if OTHER_KEYFAN in results else [])


def report(outcome: dict[Workload, Results], options: Namespace) -> None:
    heads = ["Workload", "keyfan, µs/op", "Best peer", "Its µs/op", "Ratio", "Target"]
    table(heads + (["Ratio to --against"] if options.against else []), (summary(*item) for item in outcome.items()))

    def medians(head: str, figure: Callable[[list[Sample]], list[float]]) -> None:
        rows = (
            [workload.title, *(charts.number(statistics.median(figure(own))) for own in results.values())]
            for workload, results in outcome.items()
        )
        table([head, *next(iter(outcome.values()))], rows)

    medians("Proxy µs/op", proxy_micros)
    medians("Redis µs/op", redis_micros)
    medians("Thousand ops/s", thousands_a_second)

    # The workloads' costs differ a thousandfold, so each is drawn against keyfan's.
    groups = {
        workload.title: {name: ratios(results, name, KEYFAN) for name in results} for workload, results in outcome.items()
    }
    charts.bars(options, "speed", "Proxy CPU for each operation (less is better)", "Multiples of keyfan's", groups)


def run(names: list[str], options: Namespace) -> None:
    if workloads := [workload for workload in WORKLOADS if workload.name in names]:
        outcome = {}
        for data in dict.fromkeys(workload.data for workload in workloads):
            outcome |= race(data, [workload for workload in workloads if workload.data == data], options)
        report(outcome, options)
    if scenarios := [scenario for scenario in SPLIT_HASH if scenario.name in names]:
        compare([PLAIN_GET, *scenarios], options)
