"""How much the autopilot spares the busiest of twelve primaries, when the keys' popularity follows a Zipf law.

The `twitter` workloads take their exponents, shares of writes and mean sizes from stat/2020Mar.md in
https://github.com/twitter/cache-trace, under CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/): Juncheng Yang,
Yao Yue and Rashmi Vinayak, "A large scale analysis of hundreds of in-memory cache clusters at Twitter", OSDI 2020.
They are draws from those figures, not the traces. Every kind of write becomes a SET, of keys as popular as those read.
"""

import random
import select
import statistics
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, cycle

from autopilot import DEPTH, SECONDS, WARM_SECONDS
from lab import Failure, Lab, Server, Stack
from load import CONNECTIONS, connect, pipe
from sampling import ratios_of, spread, table, take_turns, verdict_at_least
from wire import bulk, request

PRIMARIES = 12
KEYS = 100_000
DRAWS = 500_000  # They are sent in a circle, too long for that to make a rare key hot.
PATIENCE_SECONDS = 30
OFF, AUTOPILOT, ONLY_HOT = "autopilot: false", "The default", "only_hot"
RULES = {OFF: [], AUTOPILOT: [], ONLY_HOT: ["{name: all, match: '*', cache: {ttl: 1s, only_hot: true}}"]}

Batch = tuple[bytes, bytes]  # A pipeline of requests, and their replies.


@dataclass(frozen=True)
class Workload:
    name: str
    exponent: float
    write_share: float
    key_bytes: int
    value_bytes: int
    targets: tuple[float, float] | None = None  # Times fewer commands, by default and with only_hot.


WORKLOADS = [
    Workload("zipf-1.2", 1.2, 0, 16, 64, targets=(3, 10)),
    Workload("twitter-18", 2.0994, 0.02, 18, 37),
    Workload("twitter-52", 1.2117, 0.06, 20, 273),
    Workload("twitter-4", 1.1004, 0.07, 67, 2439),
    Workload("twitter-19", 0.735, 0.25, 42, 101),
]
NAMES = [workload.name for workload in WORKLOADS]


@dataclass(frozen=True)
class Sample:
    busiest: float  # That node's commands, for each request.
    thousands_a_second: float


def draw(workload: Workload, count: int, value: str) -> tuple[set[str], list[Batch]]:
    """The keys that were drawn, and the requests for them."""
    chance = random.Random(1)
    keys = [f"key:{rank:0{workload.key_bytes - 4}}" for rank in range(count)]
    weights = list(accumulate((rank + 1) ** -workload.exponent for rank in range(count)))
    chosen, found = chance.choices(keys, cum_weights=weights, k=DRAWS), bulk(value)
    batches, replies = [], {}
    for start in range(0, DRAWS, DEPTH):
        writes = tuple(chance.random() < workload.write_share for _ in range(DEPTH))
        if writes not in replies:  # Batches share them, or large values would fill the memory.
            replies[writes] = b"".join(b"+OK\r\n" if is_write else found for is_write in writes)
        commands = (("SET", key, value) if is_write else ("GET", key) for key, is_write in zip(chosen[start : start + DEPTH], writes))
        batches.append((b"".join(request(*command) for command in commands), replies[writes]))
    return set(chosen), batches


class Crowd(ExitStack):
    """Clients that each have one batch in flight, and check every byte of its replies."""

    def __init__(self, proxy: Server, batches: Iterator[Batch]) -> None:
        super().__init__()
        self._batches = batches
        self._poller = self.enter_context(select.epoll())
        self._clients = {}
        for _ in range(CONNECTIONS):
            client = self.enter_context(connect(proxy))
            self._clients[client.fileno()] = client
            self._poller.register(client, select.EPOLLIN)

    def run(self, seconds: float) -> int:
        """Returns the number of requests, once all are answered."""
        end, awaited, sent = time.monotonic() + seconds, {}, 0

        def send(number: int) -> None:
            nonlocal sent
            requests, awaited[number] = next(self._batches)
            self._clients[number].sendall(requests)
            sent += DEPTH

        for number in self._clients:
            send(number)
        while awaited:
            if not (events := self._poller.poll(PATIENCE_SECONDS)):
                raise Failure(f"no reply for {PATIENCE_SECONDS} s")
            for number, _ in events:
                expected, piece = awaited.pop(number, b""), self._clients[number].recv(1 << 16)
                if not piece or not expected.startswith(piece):
                    raise Failure(f"a pipeline was answered with {piece[:100]!r}, not {expected[:100]!r}")
                if rest := expected[len(piece) :]:
                    awaited[number] = rest
                elif time.monotonic() < end:
                    send(number)
        return sent


def sample(stack: Stack, batches: Iterator[Batch]) -> Sample:
    def commands() -> list[int]:
        return [node.figure("stats", "total_commands_processed") for node in stack.nodes]

    with Crowd(stack.proxy, batches) as crowd:
        crowd.run(WARM_SECONDS)
        before, began = commands(), time.monotonic()
        requests = crowd.run(SECONDS)
        seconds = time.monotonic() - began
        busiest = max(end - start for start, end in zip(before, commands()))
    return Sample(busiest / requests, requests / seconds / 1000)


def compare(lab: Lab, stacks: dict[str, Stack], workload: Workload, options: Namespace) -> Iterator[list[str]]:
    value = "v" * workload.value_bytes
    keys, batches = draw(workload, round(KEYS * options.size), value)
    for stack in stacks.values():
        pipe(lab, stack.proxy, (f"SET {key} {value}" for key in keys))
    samples = take_turns({name: partial(sample, stack, cycle(batches)) for name, stack in stacks.items()}, options.rounds)
    for stack in stacks.values():
        pipe(lab, stack.proxy, (f"DEL {key}" for key in keys))
    busiest = {name: [one.busiest for one in own] for name, own in samples.items()}
    targets = dict(zip([AUTOPILOT, ONLY_HOT], workload.targets or ()))
    for name, own in samples.items():
        fewer = ratios_of(busiest[OFF], busiest[name])
        judged = ["" if name == OFF else spread(fewer), verdict_at_least(fewer, targets[name]) if name in targets else ""]
        rate = statistics.median(one.thousands_a_second for one in own)
        yield [workload.name, name, f"{rate:,.0f}", f"{100 * statistics.median(busiest[name]):.2f}", *judged]


def run(names: list[str], options: Namespace) -> None:
    with Lab() as lab:
        stacks = {
            name: lab.stack(options.keyfan, rules, autopilot=name != OFF, primaries=PRIMARIES) for name, rules in RULES.items()
        }
        lab.keep_off_proxy()
        rows = [row for workload in WORKLOADS if workload.name in names for row in compare(lab, stacks, workload, options)]
    table(["Workload", "Setting", "Thousands a second", "Busiest node, commands in 100 requests", "Times fewer", "Target"], rows)
