"""How much more a cluster can serve of one big hash once that is split, judged by its busiest node's CPU."""

import statistics
from argparse import Namespace
from functools import partial

from batches import ELEMENTS, Generator, Load
from big_keys import wait_until_split
from lab import Lab, Stack
from load import numbered, pipe
from sampling import ratios_of, spread, table, take_turns, verdict_at_least

RULE = "{name: hash, match: hash, strategy: bucketed_hash}"
PRIMARIES = (3, 6, 12)
WRITE = "HSET hash f:__rand_int__ v"
SECONDS = 1
TARGET = 0.8
NAMES = ["gain"]


def per_cpu_second(generator: Generator, stack: Stack, clients: int) -> float:
    before = [node.cpu_seconds() for node in stack.nodes]
    count, _ = generator.send(stack, Load(f"HGET hash f:__rand_int__; {WRITE}", "", clients, 16), SECONDS)
    return count / max(node.cpu_seconds() - start for node, start in zip(stack.nodes, before))


def run(_: list[str], options: Namespace) -> None:
    with Lab() as lab:
        generator = Generator(lab)
        trials = {}
        for primaries, rules in [(PRIMARIES[0], []), *((count, [RULE]) for count in PRIMARIES)]:
            stack = lab.stack(options.keyfan, rules, autopilot=True, primaries=primaries)
            pipe(lab, stack.proxy, (numbered(WRITE, number) for number in range(ELEMENTS)))
            if rules:
                wait_until_split(stack, "hash")
            # As on a cluster that is sized for its load, each node has as many clients.
            trials[primaries, bool(rules)] = partial(per_cpu_second, generator, stack, 20 * primaries)
        rates = take_turns(trials, options.rounds)

    def cells(primaries: int, is_split: bool) -> list[str]:
        own = rates[primaries, is_split]
        linear = ratios_of(own, (rate * primaries / PRIMARIES[0] for rate in rates[PRIMARIES[0], True]))
        judged = [spread(linear), verdict_at_least(linear, TARGET)] if primaries > PRIMARIES[0] else ["", ""]
        over_plain = spread(ratios_of(own, rates[PRIMARIES[0], False]))
        return [str(primaries), "Yes" if is_split else "No", f"{statistics.median(own) / 1000:,.0f}", over_plain, *judged]

    heads = ["Primaries", "Split", "Thousand operations a CPU second", "Times unsplit", "Share of linear", "Target"]
    table(heads, (cells(*case) for case in rates))
