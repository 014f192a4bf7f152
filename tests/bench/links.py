"""How often one hot value of 1 MB can be read when each primary has a link of 1 Gbit/s."""

import os
import random
import statistics
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from charts import bars
from conversation import Conversation
from lab import Lab, Stack
from load import CONNECTIONS
from network import LinkedLab, NotPermitted
from sampling import ratios_of, spread, table, take_turns, verdict, verdict_at_least
from wire import bulk, request

NAMES = ["hot-value", "hot-value-autopilot"]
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
AUTOPILOT_TARGET = 10  # Times the reads of `autopilot: false`.
FETCHED_TARGET = 1  # Percent.


@dataclass(frozen=True)
class Sample:
    reads_a_second: float
    proxy_micros: float
    fetched_percent: float  # The bytes that the nodes sent, against those that the clients got.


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


def sent_by(stack: Stack, moment: float) -> int:
    time.sleep(max(0, moment - time.monotonic()))
    return stack.total("stats", "total_net_output_bytes")


def sample(lab: Lab, stack: Stack, key: str, reply: bytes, clients: int) -> Sample:
    start = time.monotonic() + WARM_SECONDS
    end = start + SECONDS
    before = stack.proxy.cpu_seconds()
    with ThreadPoolExecutor(clients) as pool:
        readers = [pool.submit(read_until, lab, stack, key, reply, end) for _ in range(clients)]
        sent_before, sent_after = sent_by(stack, start), sent_by(stack, end)
    times = [moment for reader in readers for moment in reader.result()]
    counted = sum(start <= moment < end for moment in times)
    proxy_micros = (stack.proxy.cpu_seconds() - before) * 1e6 / len(times)
    return Sample(counted / SECONDS, proxy_micros, 100 * (sent_after - sent_before) / (counted * len(reply)))


def trial(lab: Lab, stack: Stack, key: str, clients: int = CONNECTIONS) -> Callable[[], Sample]:
    value = random.Random(1).randbytes(VALUE_BYTES)  # DUMP would compress anything regular.
    with Conversation(stack.proxy) as client:
        client.expect(request("SET", key, value), b"+OK\r\n")
    return partial(sample, lab, stack, key, bulk(value), clients)


def under_rules(lab: Lab, options: Namespace) -> None:
    rules = [f"{{name: {scenario.name}, match: {scenario.name}, {scenario.setting}}}" for scenario in RULED]
    stack = lab.stack(options.keyfan, rules)
    samples = take_turns({scenario.name: trial(lab, stack, scenario.name) for scenario in [PLAIN, *RULED]}, options.rounds)
    rates = {name: [sample.reads_a_second for sample in own] for name, own in samples.items()}
    rows = []
    for scenario in [PLAIN, *RULED]:
        ratios = ratios_of(rates[scenario.name], rates[PLAIN.name])
        judged = [spread(ratios), verdict_at_least(ratios, scenario.target)] if scenario.target else ["", ""]
        proxy = statistics.median(sample.proxy_micros for sample in samples[scenario.name])
        rows.append([scenario.name, spread(rates[scenario.name], 0), *judged, f"{proxy:,.0f}"])
    table(["Rule", "Reads a second", "Ratio", "Target", "Proxy µs/read"], rows)
    bars(options, "links", "One hot value of 1 MB", "Reads a second", {"Three primaries, at 1 Gbit/s each": rates})


def under_autopilot(lab: Lab, options: Namespace) -> None:
    stacks = {is_on: lab.stack(options.keyfan, [], autopilot=is_on) for is_on in (False, True)}
    crowds = [CONNECTIONS, 1]
    trials = {(clients, is_on): trial(lab, stacks[is_on], "hot", clients) for clients in crowds for is_on in stacks}
    samples = take_turns(trials, options.rounds)
    rows = []
    for clients in crowds:
        off, on = ([sample.reads_a_second for sample in samples[clients, is_on]] for is_on in stacks)
        ratios, fetched = ratios_of(on, off), [sample.fetched_percent for sample in samples[clients, True]]
        reads = [spread(off, 0), spread(on, 0), spread(ratios), verdict_at_least(ratios, AUTOPILOT_TARGET)]
        rows.append([str(clients), *reads, spread(fetched, 4), verdict(fetched, FETCHED_TARGET)])
    table(["Clients", "Reads a second, off", "With the autopilot", "Ratio", "Target", "% of bytes from Redis", "Target"], rows)


def run(names: list[str], options: Namespace) -> None:
    for name, compare in zip(NAMES, [under_rules, under_autopilot]):
        if name in names:
            with LinkedLab() as lab:
                try:
                    lab.isolate()
                except NotPermitted:
                    print("links: skipped. Its network namespaces need root, or CAP_SYS_ADMIN and CAP_NET_ADMIN.")
                    return
                compare(lab, options)
