"""The CPU that one element's read or write costs, in a split collection and in one ten times its size."""

import random
import statistics
import sys
from argparse import Namespace
from dataclasses import dataclass
from functools import partial

from lab import Failure, Lab, Stack, wait_until, wait_until_steady
from load import pipe
from sampling import Sample, measure, spread, take_turns

SIZES = [100_000, 1_000_000]
SPLIT_AT = 5000  # The default, which shrinks with the sizes.
OPERATIONS = 50_000
FILLED_AT_ONCE = 100


@dataclass(frozen=True)
class Collection:
    """In the templates, `n` is the number of an element and `other` is another number."""

    name: str
    strategy: str
    add: str
    element: str
    length: str
    read: list[str]
    write: list[str]  # Changes the collection, but leaves its size.


COLLECTIONS = [
    Collection("hash", "bucketed_hash", "HSET", "e{n} v{n}", "HLEN", ["HGET {key} e{n}"], ["HSET {key} e{n} v{other}"]),
    Collection(
        "set", "bucketed_set", "SADD", "e{n}", "SCARD", ["SISMEMBER {key} e{n}"], ["SREM {key} e{n}", "SADD {key} e{n}"]
    ),
    Collection("zset", "bucketed_zset", "ZADD", "{n} e{n}", "ZCARD", ["ZSCORE {key} e{n}"], ["ZADD {key} {other} e{n}"]),
    Collection("list", "segmented_list", "RPUSH", "e{n}", "LLEN", ["LINDEX {key} {n}"], ["RPUSH {key} e{n}", "LPOP {key}"]),
]
NAMES = [collection.name for collection in COLLECTIONS]


def fill(lab: Lab, stack: Stack, collection: Collection, key: str, size: int) -> None:
    print(f"filling {key}", file=sys.stderr)
    batches = (range(size)[start : start + FILLED_AT_ONCE] for start in range(0, size, FILLED_AT_ONCE))
    elements = (" ".join(collection.element.format(n=n) for n in batch) for batch in batches)
    pipe(lab, stack.proxy, (f"{collection.add} {key} {some}" for some in elements))

    def descriptor() -> str:
        return stack.nodes[0].call("XRANGE", key, "-", "+")

    wait_until(f"{key} is split", lambda: stack.nodes[0].call("TYPE", key) == "stream" and " stable " in descriptor())
    wait_until_steady(f"{key} has stopped moving", lambda: (descriptor(), stack.stored_names()))


def draw(templates: list[str], key: str, size: int, operations: int) -> list[str]:
    numbers = random.Random(size)
    picks = ((numbers.randrange(size), numbers.randrange(size)) for _ in range(-(-operations // len(templates))))
    return [template.format(key=key, n=n, other=other) for n, other in picks for template in templates]


def sample(lab: Lab, stack: Stack, templates: list[str], key: str, size: int, operations: int) -> Sample:
    commands = draw(templates, key, size, operations)
    return measure(stack, partial(pipe, lab, stack.proxy, commands), len(commands))


def report(sizes: list[int], samples: dict[tuple[str, int], list[Sample]]) -> None:
    row = "{:<18} {:>20} {:>20}  {:<20} {}"
    print(row.format("proxy and Redis", *(f"us/op at {size:,}" for size in sizes), "ratio", "commands/op"))
    for label in dict.fromkeys(label for label, _ in samples):
        both = [samples[label, size] for size in sizes]
        small, large = ([one.proxy_micros + one.redis_micros for one in own] for own in both)
        costs = (f"{statistics.median(micros):.2f}" for micros in (small, large))
        commands = ", ".join(f"{statistics.median(one.redis_commands for one in own):.2f}" for own in both)
        print(row.format(label, *costs, spread([b / a for a, b in zip(small, large)]), commands))


def run(names: list[str], options: Namespace) -> None:
    collections = [collection for collection in COLLECTIONS if collection.name in names]
    sizes = [round(size * options.size) for size in SIZES]
    operations = options.operations or OPERATIONS
    split_at = round(SPLIT_AT * options.size)
    rules = [f"{{name: {c.name}, match: '{c.name}:*', strategy: {c.strategy}, split_at: {split_at}}}" for c in collections]
    keys = [(collection, f"{collection.name}:{size}", size) for collection in collections for size in sizes]
    with Lab() as lab:
        nodes = lab.cluster()
        stack = Stack(lab.keyfan(options.keyfan, nodes, rules), nodes)
        trials = {}
        for collection, key, size in keys:
            fill(lab, stack, collection, key, size)
            for templates in (collection.read, collection.write):
                label = ", ".join(template.split()[0] for template in templates)
                trials[label, size] = partial(sample, lab, stack, templates, key, size, operations)
        samples = take_turns(trials, options.rounds)
        for collection, key, size in keys:
            if (length := int(stack.proxy.call(collection.length, key))) != size:
                raise Failure(f"{key} ends with {length:,} elements")
    report(sizes, samples)
