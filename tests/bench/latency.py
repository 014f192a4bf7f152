"""The latency of GET at a fixed rate, through each proxy and straight to the cluster's nodes."""

import random
import statistics
import subprocess
from argparse import Namespace
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import charts
from lab import Failure, Lab, Server, Stack, pinned
from load import CONNECTIONS
from peers import KEYFAN, SMALL, contestants
from sampling import spread, table, take_turns

NAMES = ["fixed-rate"]
RATE = 10_000  # Requests a second. A sample lasts one.
WARM_UP = 500  # Requests that are not counted, since they meet connections that a server has yet to accept.
DIRECT = "No proxy"


@dataclass(frozen=True)
class Percentiles:
    """In microseconds."""

    p50: float
    p99: float


def sample(lab: Lab, driver: Path, stack: Stack, requests: list[tuple[Server, str]]) -> Percentiles:
    plan = "".join(f"{server.port} {key}\n" for server, key in requests)
    arguments = pinned(lab.other_cpus, driver, RATE, CONNECTIONS, SMALL.value)
    with stack.reading(len(requests)):
        result = subprocess.run(arguments, input=plan, capture_output=True, text=True)
        if result.returncode != 0:
            raise Failure(f"the paced load failed: {result.stderr.strip()}")
    micros = sorted(int(line) / 1000 for line in result.stdout.split()[WARM_UP:])
    return Percentiles(micros[len(micros) // 2], micros[len(micros) * 99 // 100])


def report(samples: dict[str, list[Percentiles]], options: Namespace) -> None:
    p50 = {name: [one.p50 for one in own] for name, own in samples.items()}
    p99 = {name: [one.p99 for one in own] for name, own in samples.items()}

    def cells(name: str, figures: dict[str, list[float]]) -> list[str]:
        added = statistics.median(a - b for a, b in zip(figures[name], figures[DIRECT]))
        return [spread(figures[name], 0), "" if name == DIRECT else f"{added:,.0f}"]

    heads = [f"At {RATE:,} GETs a second", "p50, µs", "Added", "p99, µs", "Added"]
    table(heads, ([name, *cells(name, p50), *cells(name, p99)] for name in samples))
    title = f"Latency at {RATE:,} GETs a second (less is better)"
    charts.bars(options, "latency", title, "Microseconds", {"p50": p50, "p99": p99}, log=True)


def run(_names: list[str], options: Namespace) -> None:
    keys = random.Random(1).choices(SMALL.keys(), k=WARM_UP + (options.operations or RATE))
    with Lab() as lab:
        driver = lab.compile("paced_gets")
        stacks = {contestant.name: contestant.start(lab) for contestant in contestants(lab, options)}
        trials = {}
        for name, stack in stacks.items():
            SMALL.store(stack.proxy)
            trials[name] = partial(sample, lab, driver, stack, [(stack.proxy, key) for key in keys])
        cluster = stacks[KEYFAN]
        trials[DIRECT] = partial(sample, lab, driver, cluster, [(cluster.owner(key), key) for key in keys])
        report(take_turns(trials, options.rounds), options)
