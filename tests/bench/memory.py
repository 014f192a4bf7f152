"""The memory that Redis needs for each of many tiny strings, plain and under packed_strings."""

import sys
from argparse import Namespace
from pathlib import Path

from lab import Failure, Lab, wait_until_steady
from load import pipe

NAMES = ["packing"]
SIZES = [1_000_000, 10_000_000]
VALUE = "abcdefgh"
TARGET = 25  # Bytes a packed key.


def bytes_a_key(keyfan: Path, count: int, packed: bool) -> float:
    print(f"writing {count:,} {'packed' if packed else 'plain'} keys", file=sys.stderr)
    rule = f"{{name: users, match: 'user.*', strategy: packed_strings, expected_keys: {count}}}"
    numbers = range(100_000_000, 1_000_000_000, 900_000_000 // count)[:count]  # Nine digits each.
    with Lab() as lab:
        stack = lab.stack(keyfan, [rule] if packed else [])
        before = stack.total("memory", "used_memory")
        pipe(lab, stack.proxy, (f"SET user.{number} {VALUE}" for number in numbers))
        # A node that is growing its table of keys holds the old one too.
        wait_until_steady("the nodes' memory is steady", lambda: stack.total("memory", "used_memory") >> 20)
        grown = stack.total("memory", "used_memory") - before
        if (stored := int(stack.proxy.call("DBSIZE"))) != count:
            raise Failure(f"{stored:,} keys are stored, of {count:,}")
    return grown / count


def run(_names: list[str], options: Namespace) -> None:
    counts = [round(size * options.size) for size in SIZES]
    results = [[bytes_a_key(options.keyfan, count, packed) for packed in (False, True)] for count in counts]
    row = "{:>12} {:>17} {:>17} {:>6}  {}"
    print(row.format("keys", "plain, bytes/key", "packed, bytes/key", "ratio", "").rstrip())
    for count, (plain, packed) in zip(counts, results):
        verdict = f"target {TARGET} bytes {'met' if packed < TARGET else 'MISSED'}"
        print(row.format(f"{count:,}", f"{plain:.1f}", f"{packed:.1f}", f"{packed / plain:.2f}", verdict))
