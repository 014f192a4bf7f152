"""How often one hot value of 1 MB can be read when each primary has a link of 1 Gbit/s."""

import os
import random
import statistics
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from charts import bars
from conversation import Conversation
from lab import Lab, Stack
from load import CONNECTIONS
from network import LinkedLab, NotPermitted
from sampling import spread, table, take_turns
from wire import bulk, request

NAMES = ["hot-value"]
VALUE_BYTES = 1_000_000
WARM_SECONDS = 1  # Copies expire between a key's turns, and TCP's windows shrink.
SECONDS = 5  # With the default max_stale, copies are renewed in that time.


@dataclass(frozen=True)
class Scenario:
    name: str  # Also its key.
    setting: str
    target: float | None  # The lowest acceptable ratio.


PLAIN = Scenario("no rule", "", None)
RULED = [
    Scenario("replicated", "strategy: replicated", 2.7),
    Scenario("chunked_string", "strategy: chunked_string", 2.2),
    Scenario("cache", "cache: {ttl: 1s}", 6),
]


@dataclass(frozen=True)
class Sample:
    reads_a_second: float
    proxy_micros: float


def read_until(lab: Lab, stack: Stack, key: str, reply: bytes, end: float) -> list[float]:
    """When each reply came."""
    os.sched_setaffinity(0, lab.other_cpus)
    get = request("GET", key)
    times: list[float] = []
    with Conversation(stack.proxy) as client:
        while time.monotonic() < end:
            client.expect(get, reply)
            times.append(time.monotonic())
    return times


def sample(lab: Lab, stack: Stack, key: str, reply: bytes, seconds: float) -> Sample:
    start = time.monotonic() + WARM_SECONDS
    end = start + seconds
    before = stack.proxy.cpu_seconds()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        readers = [pool.submit(read_until, lab, stack, key, reply, end) for _ in range(CONNECTIONS)]
    times = [moment for reader in readers for moment in reader.result()]
    counted = sum(start <= moment < end for moment in times)
    return Sample(counted / seconds, (stack.proxy.cpu_seconds() - before) * 1e6 / len(times))


def report(samples: dict[str, list[Sample]], options: Namespace) -> None:
    rates = {name: [sample.reads_a_second for sample in own] for name, own in samples.items()}
    rows = []
    for scenario in [PLAIN, *RULED]:
        ratios = [own / plain for own, plain in zip(rates[scenario.name], rates[PLAIN.name])]
        verdict = ["", ""]
        if target := scenario.target:
            verdict = [spread(ratios), f"{target}, {'met' if statistics.median(ratios) >= target else 'MISSED'}"]
        proxy = statistics.median(sample.proxy_micros for sample in samples[scenario.name])
        rows.append([scenario.name, spread(rates[scenario.name], 0), *verdict, f"{proxy:,.0f}"])
    table(["Rule", "Reads a second", "Ratio", "Target", "Proxy µs/read"], rows)
    bars(options, "links", "One hot value of 1 MB", "Reads a second", {"Three primaries, at 1 Gbit/s each": rates})


def run(_names: list[str], options: Namespace) -> None:
    value = random.Random(1).randbytes(VALUE_BYTES)  # DUMP would compress anything regular.
    rules = [f"{{name: {scenario.name}, match: {scenario.name}, {scenario.setting}}}" for scenario in RULED]
    with LinkedLab() as lab:
        try:
            lab.isolate()
        except NotPermitted:
            print("links: skipped. Its network namespaces need root, or CAP_SYS_ADMIN and CAP_NET_ADMIN.")
            return
        stack = lab.stack(options.keyfan, rules)
        trials = {}
        for scenario in [PLAIN, *RULED]:
            with Conversation(stack.proxy) as client:
                client.expect(request("SET", scenario.name, value), b"+OK\r\n")
            trials[scenario.name] = partial(sample, lab, stack, scenario.name, bulk(value), SECONDS)
        report(take_turns(trials, options.rounds), options)
