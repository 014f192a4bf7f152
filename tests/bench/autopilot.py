"""What the autopilot saves on one hot request, and what it costs where there is none."""

import math
import statistics
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from conversation import Conversation
from costs import KINDS, SIDES, elements_for, fill, rule, wait_until_split
from lab import Failure, Lab, Stack
from load import CONNECTIONS, repeat
from peers import SMALL, Data
from sampling import Sample, measure, ratios_of, spread, table, take_turns, verdict, verdict_at_least
from wire import request

NAMES = ["hot-counter", "hot-split-key", "nothing-hot"]

SECONDS = 1  # Of a sample.
WARM_SECONDS = 1  # The autopilot lets go of a request between its turns, and takes it up within this time.
DEPTH = 16
COUNTER_TARGET = 10  # Times fewer commands.
SPLIT_TARGET = 4  # Times slower.
CPU_TARGET = 1.03
COLD = Data(SMALL.key, 100_000, SMALL.value)  # --size does not scale it, since fewer keys would be hot.
COLD_LOADS = {
    "GET, no pipeline": (f"GET {COLD.key}", 1),
    "GET, depth 16": (f"GET {COLD.key}", DEPTH),
    "INCR, depth 16": ("INCR count:__rand_int__", DEPTH),
}


def off_and_on(lab: Lab, options: Namespace, rules: list[str]) -> dict[bool, Stack]:
    return {is_on: lab.stack(options.keyfan, rules, autopilot=is_on) for is_on in (False, True)}


def warm_up(send: Callable[[int], None], depth: int) -> int:
    """Returns the number of operations that then fill a sample."""
    burst = operations = CONNECTIONS * depth
    end = time.monotonic() + WARM_SECONDS
    while (began := time.monotonic()) < end:
        send(operations)
        rate = operations / (time.monotonic() - began)
        operations = burst * math.ceil(rate * WARM_SECONDS / 3 / burst)
    return burst * math.ceil(rate * SECONDS / burst)


def sender(lab: Lab, stack: Stack, command: str, depth: int, variants: int = 1) -> Callable[[int], None]:
    return partial(repeat, lab, stack.proxy, command, depth, variants=variants)


def hot_counter(lab: Lab, options: Namespace) -> None:
    def sample(stack: Stack) -> Sample:
        send = sender(lab, stack, "INCR counter", DEPTH)
        fitting = warm_up(send, DEPTH)
        operations, before = options.operations or fitting, int(stack.nodes[0].call("GET", "counter"))
        result = measure(stack, partial(send, operations), operations)
        if (counted := int(stack.nodes[0].call("GET", "counter")) - before) < operations:
            raise Failure(f"{operations:,} increments raised the counter by {counted:,}")
        return result

    trials = {is_on: partial(sample, stack) for is_on, stack in off_and_on(lab, options, []).items()}
    off, on = take_turns(trials, options.rounds).values()
    fewer = ratios_of(*([one.redis_commands for one in own] for own in (off, on)))
    rates = (spread([1000 / one.elapsed_micros for one in own], 0) for own in (off, on))
    heads = ["One counter", "Thousands a second, off", "With the autopilot", "Times fewer commands", "Target"]
    table(heads, [[f"INCR, depth {DEPTH}", *rates, spread(fewer, 1), verdict_at_least(fewer, COUNTER_TARGET)]])


def hot_split_key(lab: Lab, options: Namespace) -> None:
    elements, kinds = elements_for(options), ["hash", "zset"]
    best = request(*(word for n in range(elements - 1, elements - 11, -1) for word in (f"member:{n}", str(n))))
    reads = {"HLEN": ("HLEN {}:hash", b":%d\r\n" % elements), "The top ten": ("ZREVRANGE {}:zset 0 9 WITHSCORES", best)}
    stacks = off_and_on(lab, options, [rule(kind, f"strategy: {KINDS[kind].strategy}") for kind in kinds])
    for stack in stacks.values():
        for side in SIDES:
            for kind in kinds:
                fill(lab, stack, f"{side}:{kind}", KINDS[kind], elements)
    for stack in stacks.values():
        wait_until_split(stack, [f"ruled:{kind}" for kind in kinds])

    def sample(stack: Stack, command: str, reply: bytes) -> float:
        send = sender(lab, stack, command, 1)
        fitting = warm_up(send, 1)
        operations = options.operations or fitting
        result = measure(stack, partial(send, operations), operations)
        with Conversation(stack.proxy) as client:
            client.expect(request(*command.split()), reply)
        return result.elapsed_micros

    trials = {
        (title, is_on, side): partial(sample, stack, command.format(side), reply)
        for title, (command, reply) in reads.items()
        for is_on, stack in stacks.items()
        for side in SIDES
    }
    micros = take_turns(trials, options.rounds)
    rows = []
    for title in reads:
        for is_on in stacks:
            plain, split = (micros[title, is_on, side] for side in SIDES)
            rates = (f"{1000 / statistics.median(own):.1f}" for own in (plain, split))
            slower = ratios_of(split, plain)
            rows.append([title, "on" if is_on else "off", *rates, spread(slower), verdict(slower, SPLIT_TARGET) if is_on else ""])
    table([f"{CONNECTIONS} clients", "Autopilot", "Thousands a second, unsplit", "Split", "Times slower", "Target"], rows)


def nothing_hot(lab: Lab, options: Namespace) -> None:
    stacks = off_and_on(lab, options, [])
    for stack in stacks.values():
        COLD.store(stack.proxy)
    rows = []
    for title, (command, depth) in COLD_LOADS.items():
        senders = {is_on: sender(lab, stack, command, depth, COLD.count) for is_on, stack in stacks.items()}
        fitting = min(warm_up(send, depth) for send in senders.values())
        operations = options.operations or fitting
        trials = {is_on: partial(measure, stacks[is_on], partial(senders[is_on], operations), operations) for is_on in stacks}
        off, on = take_turns(trials, options.rounds).values()
        cpu = ratios_of(*([one.proxy_micros for one in own] for own in (on, off)))
        # The clock decides which sample gets each of the few commands that an idle proxy sends.
        commands = [round(ratio, 3) for ratio in ratios_of(*([one.redis_commands for one in own] for own in (on, off)))]
        rows.append([title, spread(cpu, 3), verdict(cpu, CPU_TARGET), spread(commands, 3), verdict(commands, 1)])
    table(["No hot request", "Proxy CPU, on over off", "Target", "Redis commands, on over off", "Target"], rows)


def run(names: list[str], options: Namespace) -> None:
    for name, trial in zip(NAMES, [hot_counter, hot_split_key, nothing_hot]):
        if name in names:
            with Lab() as lab:
                trial(lab, options)
