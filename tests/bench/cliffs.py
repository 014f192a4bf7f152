"""How many times slower a load is under a default rule than under none, for 50 clients and for one pipeline."""

import statistics
from argparse import Namespace
from dataclasses import dataclass
from functools import partial

from batches import ELEMENTS, Generator, Load, multi
from big_keys import storage_of, wait_until_split
from lab import Failure, Lab, Stack
from load import numbered, pipe
from sampling import Sample, spread, table, take_turns, verdict

SECONDS = 0.4  # Of a sample.
CROWDS = (10, 1000)
N = "__rand_int__"
SAME = "__one_rand__"
STRING_BYTES = 1 << 20


@dataclass(frozen=True)
class Data:
    """What lies under one rule. A `big` one is the key `@`, and stays split."""

    settings: str
    fill: str = ""
    big: bool = True
    count: int = ELEMENTS


SMALL = Data("strategy: auto", big=False)
PACKED = Data("strategy: packed_strings, expected_keys: 1000000", big=False)
HASH = Data("strategy: bucketed_hash", f"HSET @ f:{N} v")
SET = Data("strategy: bucketed_set", f"SADD @ m:{N}")
LIST = Data("strategy: segmented_list", f"RPUSH @ e:{N}")
ZSET = Data("strategy: bucketed_zset", f"ZADD @ 1{N} m:{N}")
STRING = Data("strategy: chunked_string", "APPEND @ " + "x" * 4096, count=2 * STRING_BYTES // 4096)


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    data: Data
    commands: str
    target: float | None
    in_crowd: bool = False


ROWS = [
    Row("small-expire", "Small keys: HSET and EXPIRE", SMALL, f"HSET @:{SAME} f v; EXPIRE @:{SAME} 9999", 2),
    Row("small-del", "Small keys: HSET and DEL", SMALL, f"HSET @:{SAME} f v; DEL @:{SAME}", 2),
    Row("small-set", "Small keys: SET", SMALL, f"SET @:{N} v", 2),
    Row("small-exec", "Small keys: MULTI", SMALL, multi(f"INCR @:{{7}}:{N}", f"GET @:{{7}}:{N}"), 2),
    Row("packed-setex", "Packed SETEX", PACKED, f"SETEX @:{N} 9999 v", 3),
    Row("packed-incr", "Packed INCR", PACKED, f"INCR @:{N}", 3),
    Row("hdel", "HDEL and HSET", HASH, f"HDEL @ f:{SAME}; HSET @ f:{SAME} v", 3),
    Row("srem", "SREM and SADD", SET, f"SREM @ m:{SAME}; SADD @ m:{SAME}", 3),
    Row("expire", "HSET and EXPIRE", HASH, f"HSET @ f:{N} v; EXPIRE @ 9999", 3, in_crowd=True),
    Row("rpop", "LPUSH and RPOP", LIST, f"LPUSH @ e:{N}; RPOP @", 4),
    Row("ltrim", "LPUSH and LTRIM", LIST, f"LPUSH @ e:{N}; LTRIM @ 0 {ELEMENTS - 1}", 4),
    Row("hlen", "HLEN", HASH, "HLEN @", 4),
    Row("top-ten", "A top ten", ZSET, "ZREVRANGE @ 0 9 WITHSCORES", 4),
    Row("zrevrank", "ZREVRANK", ZSET, f"ZREVRANK @ m:{N}", 10),
    Row("zpopmin", "ZADD and ZPOPMIN", ZSET, f"ZADD @ 1{N} m:__new_item__; ZPOPMIN @", 10),
    Row("window", "ZADD and ZREMRANGEBYSCORE", ZSET, "ZADD @ 1__new_item__ m:__new_item__; ZREMRANGEBYSCORE @ -inf 1__old_item__", 10),
    Row("hmget", "HMGET of ten fields", HASH, "HMGET @" + f" f:{N}" * 10, 10),
    Row("append", "APPEND", STRING, "APPEND @ 0123456789", 10, in_crowd=True),
    Row("set-big", "SET of 1 MiB", STRING, "SET @ " + "x" * STRING_BYTES, None, in_crowd=True),
]
NAMES = [row.name for row in ROWS]


def prepare(lab: Lab, options: Namespace, row: Row, rules: list[str]) -> Stack:
    stack = lab.stack(options.keyfan, rules, autopilot=True)
    pipe(lab, stack.proxy, (numbered(row.data.fill.replace("@", "k"), n) for n in range(row.data.count) if row.data.fill))
    if rules and row.data.big:
        wait_until_split(stack, "k")
    return stack


def compare(row: Row, options: Namespace) -> dict[tuple[bool, int], list[Sample]]:
    """By whether there is a rule, and the number of clients."""
    with Lab() as lab:
        generator = Generator(lab)
        stacks = [prepare(lab, options, row, rules) for rules in ([], [f"{{name: r, match: 'k*', {row.data.settings}}}"])]
        shapes = [(ruled, clients) for clients in ((50, 1) if row.target else ()) for ruled in (False, True)]
        shapes += [(True, clients) for clients in CROWDS if row.in_crowd]
        trials = {}
        for ruled, clients in shapes:
            load = Load(row.commands, "k", clients, 1 if clients > 1 else 32)
            trials[ruled, clients] = partial(generator.sample, stacks[ruled], load, SECONDS)
            generator.sample(stacks[ruled], load, 1.2 if clients == 50 else SECONDS)  # The autopilot takes a second.
        samples = take_turns(trials, options.rounds)
        if row.data.big and storage_of(stacks[True].owner("k"), "k") == "plain":
            raise Failure(f"{row.title}: the key was made whole")
        return samples


def ratios(own: list[Sample], baseline: list[Sample]) -> list[float]:
    return [a.elapsed_micros / b.elapsed_micros for a, b in zip(own, baseline)]


def thousands(samples: list[Sample]) -> str:
    return f"{statistics.median(1000 / one.elapsed_micros for one in samples):.3g}"


def costs(samples: list[Sample]) -> str:
    proxy, redis = (statistics.median(each) for each in zip(*((one.proxy_micros, one.redis_micros) for one in samples)))
    return f"{proxy:.3g} + {redis:.3g}"


def run(names: list[str], options: Namespace) -> None:
    results = {row: compare(row, options) for row in ROWS if row.name in names}
    for clients, head, factor in ((50, "50 clients", 1), (1, "One pipeline of 32", 2)):
        lines = []
        for row, samples in results.items():
            if row.target:
                own, baseline = samples[True, clients], samples[False, clients]
                slower = ratios(own, baseline)
                lines.append([row.title, thousands(baseline), thousands(own), costs(own), spread(slower), verdict(slower, factor * row.target)])
        table([head, "No rule, thousands a second", "Under the rule", "Its proxy + Redis µs", "Times slower", "Target"], lines)
    few, many = ((True, clients) for clients in CROWDS)
    crowds = [
        [row.title, thousands(samples[few]), thousands(samples[many]), spread(ratios(samples[few], samples[many]))]
        for row, samples in results.items()
        if row.in_crowd
    ]
    if crowds:
        table(["On one split key", "10 clients, thousands a second", "1,000 clients", "Times the throughput"], crowds)
