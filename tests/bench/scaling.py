"""What one element's read or write costs as a split collection grows, and how long a whole hash takes to read."""

import random
import statistics
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import charts
from big_keys import COLLECTIONS, HASH, LIST, Client, Collection, Whole, digits, fill, wait_until_split
from lab import Failure, Lab, Stack
from sampling import Sample, measure, spread, table, take_turns
from wire import bulks, encode

SIZES = [100_000, 1_000_000]
HASH_SIZES = [*SIZES, 10_000_000]
# Commands to a sample: of those that the proxy pipelines, and of those that wait for the one before.
PIPELINED, ONE_BY_ONE = 30_000, 1_000
NAMES = [collection.name for collection in COLLECTIONS]


@dataclass(frozen=True)
class Load:
    """Commands with their replies. `n` is the number of an element, `other` another, and `index` its place in a list."""

    operations: int
    steps: dict[str, str]
    writes: bool = False

    @property
    def label(self) -> str:
        return ", ".join(command.split()[0] for command in self.steps)


def text(template: str) -> str:
    """A bulk reply of one character and a number."""
    return bulks(template.format(n=digits(0))).replace(digits(0), "{n}")


# Writes leave the size as it is.
LOADS = {
    "hash": [Load(PIPELINED, {"HGET {key} e{n}": text("v{n}")}), Load(PIPELINED, {"HSET {key} e{n} v{n}": ":0\r\n"}, True)],
    "set": [
        Load(PIPELINED, {"SISMEMBER {key} e{n}": ":1\r\n"}),
        Load(ONE_BY_ONE, {"SREM {key} e{n}": ":1\r\n", "SADD {key} e{n}": ":1\r\n"}, True),
    ],
    "zset": [
        Load(PIPELINED, {"ZSCORE {key} e{n}": text("1{n}")}),
        Load(PIPELINED, {"ZADD {key} 1{other} e{n}": ":0\r\n"}, True),
    ],
    "list": [
        Load(ONE_BY_ONE, {"LINDEX {key} {index}": text("e{n}")}),
        Load(ONE_BY_ONE, {"RPUSH {key} e{n}": ":{longer}\r\n", "LPOP {key}": text("e{n}")}, True),
    ],
}


class Subject:
    """One split key, and enough about its contents to foretell every reply."""

    def __init__(self, stack: Stack, client: Client, collection: Collection, size: int) -> None:
        self.collection = collection
        self.size = size
        self.key = f"{collection.name}:{size}"
        self._stack = stack
        self._client = client
        self._random = random.Random(size)
        self._first = 0  # A list's writes turn it round.
        print(f"filling {self.key}", file=sys.stderr)
        fill(client, collection, self.key, size)
        wait_until_split(stack, self.key)

    def _pick(self, writes: bool) -> int:
        if self.collection is LIST and writes:
            number, self._first = self._first, (self._first + 1) % self.size
            return number
        # Reads take the even elements, whose scores no write changes.
        return self._random.randrange(int(writes), self.size, 2)

    def _draw(self, load: Load, operations: int) -> Iterator[tuple[str, str]]:
        for _ in range(-(-operations // len(load.steps))):
            number = self._pick(load.writes)
            values = {"key": self.key, "n": digits(number), "other": digits(self._random.randrange(self.size))}
            values |= {"index": str((number - self._first) % self.size), "longer": str(self.size + 1)}
            for command, reply in load.steps.items():
                yield encode(command.format_map(values)), reply.format_map(values)

    def sample(self, load: Load, operations: int | None) -> Sample:
        commands, replies = zip(*self._draw(load, operations or load.operations))
        work = partial(self._client.expect, "".join(commands).encode(), "".join(replies).encode())
        return measure(self._stack, work, len(commands))

    def time_whole_reads(self, rounds: int) -> list[float]:
        """In nanoseconds for each element."""
        whole = Whole(self.collection, self.size)
        times = []
        for _ in range(rounds):
            start = time.perf_counter()
            whole.read(self._client, self.key)
            times.append((time.perf_counter() - start) * 1e9 / self.size)
            whole.check()
        return times


def report(samples: dict[tuple[str, int], list[Sample]], whole_reads: dict[int, list[float]], options: Namespace) -> None:
    rows = []
    costs: charts.Groups = {}
    for (label, size), own in samples.items():
        micros = [one.proxy_micros + one.redis_micros for one in own]
        costs.setdefault(label, {})[f"{size:,} elements"] = micros
        ratios = [cost / least for cost, least in zip(micros, next(iter(costs[label].values())))]
        proxy = statistics.median(one.proxy_micros for one in own)
        commands = statistics.median(one.redis_commands for one in own)
        rows.append([label, f"{size:,}", spread(micros, 1), spread(ratios), f"{proxy:.1f}", f"{commands:.1f}"])
    table(["Commands", "Elements", "CPU, µs", "Over the smallest", "The proxy's part, µs", "Redis commands"], rows)
    if whole_reads:
        table(["HGETALL of", "ns a field"], ([f"{size:,}", spread(times, 0)] for size, times in whole_reads.items()))
    of_hash = {load.label: costs[load.label] for load in LOADS["hash"] if load.label in costs}
    charts.bars(options, "scaling", "CPU of the proxy and Redis for one field of a split hash", "Microseconds", of_hash)


def run(names: list[str], options: Namespace) -> None:
    collections = [collection for collection in COLLECTIONS if collection.name in names]
    with Lab() as lab:
        stack = lab.stack(options.keyfan, [collection.rule(options.size) for collection in collections])
        client = Client(lab, stack.proxy)
        subjects = [
            Subject(stack, client, collection, round(size * options.size))
            for collection in collections
            for size in (HASH_SIZES if collection is HASH else SIZES)
        ]
        trials = {
            (load.label, subject.size): partial(subject.sample, load, options.operations)
            for collection in collections
            for load in LOADS[collection.name]
            for subject in subjects
            if subject.collection is collection
        }
        samples = take_turns(trials, options.rounds)
        whole_reads = {one.size: one.time_whole_reads(options.rounds) for one in subjects if one.collection is HASH}
        for subject in subjects:
            if (length := int(stack.proxy.call(subject.collection.length, subject.key))) != subject.size:
                raise Failure(f"{subject.key} ends with {length:,} elements")
    report(samples, whole_reads, options)
