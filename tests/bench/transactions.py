"""How much slower transactions, scripts and commands of several elements are under a rule than under none."""

import hashlib
import statistics
from argparse import Namespace
from dataclasses import dataclass
from functools import partial

from batches import ELEMENTS, Generator, Load, multi
from lab import Failure, Lab, Stack, wait_until
from load import numbered, pipe
from sampling import spread, table, take_turns, verdict

SECONDS = 0.7  # Of a sample.
RULES = [
    "{name: small, match: 'small:*', strategy: auto}",
    "{name: split, match: 'split:*', strategy: bucketed_hash}",
    "{name: packed, match: 'packed:*', strategy: packed_strings, expected_keys: 1000000}",
]
COUNT = "if redis.call('EXISTS', KEYS[1]) == 1 then return redis.call('INCRBY', KEYS[1], ARGV[1]) end"
SWAP = "local old = redis.call('HGET', KEYS[1], ARGV[1]) redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) return old"
FIELD = "f:__rand_int__"
COUNTER = "@:__rand_int__"


def script(text: str) -> str:
    return "EVALSHA " + hashlib.sha1(text.encode()).hexdigest()


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    load: Load
    baseline: Load
    target: float | None = None


def under_rule(name: str, title: str, commands: str, start: str, target: float | None) -> Row:
    return Row(name, title, Load(commands, start), Load(commands, "plain"), target)


def pipelined(name: str, title: str, commands: str, baseline: str, start: str) -> Row:
    return Row(name, title, Load(commands, start, clients=1, depth=32), Load(baseline, start, clients=1, depth=32))


SMALL_MULTI = multi("INCR @:{7}:__rand_int__", "GET @:{7}:__rand_int__")
TWO_FIELDS = f"HSET @:hash {FIELD} v {FIELD} v"
ROWS = [
    under_rule("small-multi", "MULTI on small keys", SMALL_MULTI, "small", 2),
    under_rule("small-script", "A script on a small key", f"{script(COUNT)} 1 {COUNTER} 1", "small", 2),
    under_rule("packed-multi", "MULTI on a packed key", multi(f"INCR {COUNTER}"), "packed", None),
    under_rule("packed-script", "A script on a packed key", f"{script(COUNT)} 1 {COUNTER} 1", "packed", None),
    under_rule("element-script", "A script on one field of a split hash", f"{script(SWAP)} 1 @:hash {FIELD} v", "split", 3),
    under_rule("hset-expire", "MULTI of HSET and EXPIRE on a split hash", multi(f"HSET @:hash {FIELD} v", "EXPIRE @:hash 9999"), "split", 4),
    under_rule("two-fields", "HSET of two fields of a split hash", TWO_FIELDS, "split", 15),
    under_rule("two-parts", "MULTI of two parts", multi(f"HSET @:hash {FIELD} v", f"HSET @:hash {FIELD} v"), "split", 15),
    Row("crowd", "That HSET with 1,000 clients, against 10", Load(TWO_FIELDS, "split", 1000), Load(TWO_FIELDS, "split", 10), 1),
    pipelined("pipelined-hmget", "HMGET of two fields against one, pipelined", f"HMGET @:hash {FIELD} {FIELD}", f"HMGET @:hash {FIELD}", "split"),
    pipelined("pipelined-multi", "MULTI of INCR against INCR, pipelined", multi("INCR @:n"), "INCR @:n", "plain"),
]
NAMES = [row.name for row in ROWS]


def fill(lab: Lab, stack: Stack, start: str) -> None:
    for text in (COUNT, SWAP):
        stack.proxy.call("SCRIPT", "LOAD", text)
    if start in ("plain", "split"):
        pipe(lab, stack.proxy, (numbered(f"HSET {start}:hash {FIELD} v", number) for number in range(ELEMENTS)))
    if start == "split":
        wait_until("the hash is spread", lambda: min(int(node.call("DBSIZE")) for node in stack.nodes) > 15)
    else:
        pipe(lab, stack.proxy, (numbered(f"SET {start}:__rand_int__ 1", number) for number in range(ELEMENTS)))


def run(names: list[str], options: Namespace) -> None:
    rows = [row for row in ROWS if row.name in names]
    with Lab() as lab:
        generator = Generator(lab)
        stacks = {}
        for start in {load.start for row in rows for load in (row.load, row.baseline)}:
            stacks[start] = lab.stack(options.keyfan, [rule for rule in RULES if start in rule])
            fill(lab, stacks[start], start)

        loads = dict.fromkeys(load for row in rows for load in (row.load, row.baseline))
        trials = {load: partial(generator.sample, stacks[load.start], load, SECONDS) for load in loads}
        take_turns(trials, 1)
        samples = take_turns(trials, options.rounds)
        if "split" in stacks and stacks["split"].owner("split:hash").call("TYPE", "split:hash") != "stream":
            raise Failure("the hash was made whole")

    def cells(row: Row) -> list[str]:
        own, baseline = samples[row.load], samples[row.baseline]
        ratios = [a.elapsed_micros / b.elapsed_micros for a, b in zip(own, baseline)]
        rates = (f"{statistics.median(1000 / one.elapsed_micros for one in each):.1f}" for each in (own, baseline))
        return [row.title, *rates, spread(ratios), verdict(ratios, row.target) if row.target else ""]

    table(["Load", "Thousands a second", "Its baseline's", "Times slower", "Target"], map(cells, rows))
