"""What the rules cost: each figure stands beside that of the same key, or the same proxy, under no rule."""

import random
import statistics
import subprocess
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from charts import bars
from conversation import Conversation
from lab import Failure, Lab, Server, Stack, wait_until, wait_until_steady
from load import pipe
from sampling import Sample, measure, spread, table, take_turns
from wire import bulk, request

NAMES = ["rule-commands", "split-memory"]

ELEMENTS = 100_000
VALUE = "v" * 32
SIDES = ["plain", "ruled"]  # Each key starts with one.
TAGS = 1000
KEYS_A_TAG = 100  # These fill one bucket, as `expected_keys` keys without tags would fill them all.


@dataclass(frozen=True)
class Kind:
    strategy: str
    write: str  # Of element {number} to {key}.


KINDS = {
    "hash": Kind("bucketed_hash", "HSET {key} field:{number} " + VALUE),
    "set": Kind("bucketed_set", "SADD {key} member:{number}"),
    "zset": Kind("bucketed_zset", "ZADD {key} {number} member:{number}"),
    "list": Kind("segmented_list", "RPUSH {key} item:{number}"),
}


def rule(name: str, settings: str) -> str:
    return f"{{name: {name}, match: 'ruled:{name}*', {settings}}}"


def fill(lab: Lab, stack: Stack, key: str, kind: Kind, elements: int) -> None:
    pipe(lab, stack.proxy, (kind.write.format(key=key, number=number) for number in range(elements)))


def wait_until_split(stack: Stack, keys: list[str]) -> None:
    for key in keys:
        wait_until(f"{key} is split", lambda: stack.nodes[0].call("TYPE", key) == "stream")
    wait_until_steady("the keys have stopped moving", stack.stored_names)


def elements_for(options: Namespace) -> int:
    return max(10_000, round(ELEMENTS * options.size))  # Fewer might not be split.


Exchange = tuple[bytes, bytes]  # Requests, and their replies.


@dataclass(frozen=True)
class Command:
    name: str
    exchange: Callable[[str], Exchange]  # For one of SIDES.
    exchanges: int  # In a sample.
    depth: int = 1


def packed_key(side: str, tag: int, number: int) -> str:
    return f"{side}:packed{{{tag}}}{number}"


def commands_for(elements: int, tags: int) -> list[Command]:
    chance = random.Random(1)
    whole = request(*(word for number in range(elements) for word in (f"field:{number}", VALUE)))

    def gets(depth: int, side: str) -> Exchange:
        keys = (packed_key(side, chance.randrange(tags), chance.randrange(KEYS_A_TAG)) for _ in range(depth))
        return b"".join(request("GET", key) for key in keys), bulk(VALUE) * depth

    return [
        Command("HLEN, split", lambda side: (request("HLEN", f"{side}:hash"), b":%d\r\n" % elements), 300),
        Command("HGETALL, split", lambda side: (request("HGETALL", f"{side}:hash"), whole), 3),
        Command("SET, replicated", lambda side: (request("SET", f"{side}:copied", VALUE), b"+OK\r\n"), 1000),
        Command("GET, packed", partial(gets, 1), 2000),
        Command("GET, packed, 16 at once", partial(gets, 16), 1000, depth=16),
    ]


def is_rearranged(received: bytes, expected: bytes) -> bool:
    """Whether two arrays of fields and values, none with a line end in it, differ in order alone."""

    def pairs(frame: bytes) -> list[tuple[bytes, ...]]:
        return sorted(zip(*[iter(frame.split(b"\r\n")[1:])] * 4))

    return expected.startswith(b"*") and pairs(received) == pairs(expected)


def time_command(stack: Stack, command: Command, side: str, count: int) -> tuple[float, Sample]:
    """The median wait for an exchange in microseconds, and the cost of one command."""
    exchanges = [command.exchange(side) for _ in range(count)]
    waits = []

    def work() -> None:
        for requests, replies in exchanges:
            sent = time.perf_counter()
            received = client.ask(requests, len(replies))
            waits.append((time.perf_counter() - sent) * 1e6)
            if received != replies and not is_rearranged(bytes(received), replies):
                raise Failure(f"{command.name} got a wrong reply, which starts {bytes(received[:80])!r}")

    with Conversation(stack.proxy) as client:
        cost = measure(stack, work, count * command.depth)
    return statistics.median(waits), cost


def rule_commands(lab: Lab, options: Namespace) -> None:
    elements, tags = elements_for(options), max(1, round(TAGS * options.size))
    rules = [
        rule("hash", "strategy: bucketed_hash"),
        rule("copied", "strategy: replicated"),
        rule("packed", f"strategy: packed_strings, expected_keys: {16384 * KEYS_A_TAG}"),
    ]
    stack = lab.stack(options.keyfan, rules)
    for side in SIDES:
        fill(lab, stack, f"{side}:hash", KINDS["hash"], elements)
        keys = (packed_key(side, tag, number) for tag in range(tags) for number in range(KEYS_A_TAG))
        pipe(lab, stack.proxy, (f"SET {key} {VALUE}" for key in keys))
    wait_until_split(stack, ["ruled:hash"])

    lab.keep_off_proxy()
    commands = commands_for(elements, tags)
    trials = {
        (command.name, side): partial(time_command, stack, command, side, options.operations or command.exchanges)
        for command in commands
        for side in SIDES
    }
    samples = take_turns(trials, options.rounds)
    rows = []
    waits: dict[str, dict[str, list[float]]] = {command.name: {} for command in commands}
    for (name, side), own in samples.items():
        waits[name][side] = [wait for wait, _ in own]
        costs = zip(*((cost.proxy_micros, cost.redis_micros, cost.redis_commands) for _, cost in own))
        rows.append([name, side, spread(waits[name][side], 0), *(f"{statistics.median(c):,.1f}" for c in costs)])
    table(["Command", "Key", "Wait, µs", "Proxy µs/op", "Redis µs/op", "Redis commands/op"], rows)
    bars(options, "costs", "What the rules cost: the wait for a reply", "Microseconds", waits, log=True)


def stored_bytes(node: Server) -> int:
    """Of all the node's keys, keyfan's own among them."""
    questions = "".join(f"MEMORY USAGE '{name}' SAMPLES 0\n" for name in node.call("KEYS", "*").split())
    answers = subprocess.run(["redis-cli", "-p", str(node.port)], input=questions, capture_output=True, text=True)
    return sum(map(int, answers.stdout.split()))


def split_memory(lab: Lab, options: Namespace) -> None:
    elements = elements_for(options)
    stack = lab.stack(options.keyfan, [rule(name, f"strategy: {kind.strategy}") for name, kind in KINDS.items()])

    def bytes_an_element(key: str, kind: Kind) -> float:
        before = sum(map(stored_bytes, stack.nodes))
        fill(lab, stack, key, kind, elements)
        if key.startswith("ruled"):
            wait_until_split(stack, [key])
        return (sum(map(stored_bytes, stack.nodes)) - before) / elements

    rows = []
    for name, kind in KINDS.items():
        plain, split = (bytes_an_element(f"{side}:{name}", kind) for side in SIDES)
        rows.append([name, f"{plain:.1f}", f"{split:.1f}", f"{split / plain:.2f}"])
    table(["Type", "Plain, bytes an element", "Split, bytes an element", "Ratio"], rows)


def run(names: list[str], options: Namespace) -> None:
    for name, trial in zip(NAMES, [rule_commands, split_memory]):
        if name in names:
            with Lab() as lab:
                trial(lab, options)
