"""What the cache saves, and what it costs to look for hot keys."""

import random
import signal
import subprocess
import time
from argparse import Namespace
from dataclasses import replace
from itertools import accumulate

import variants
from lab import Failure, Lab, Stack, wait_until
from load import pipe, repeat
from sampling import spread
from variants import PLAIN_GET

CACHE_RULE = "{name: cached, match: 'cached:*', cache: {ttl: 1s}}"
CACHED_GET = variants.Scenario(
    "cached-get",
    "keyfan",
    "GET cached:__rand_int__",
    f"SET cached:__rand_int__ {variants.VALUE}",
    rule=CACHE_RULE,
    baseline="plain-get",
    target=0.6,
)
HOT_GET = replace(CACHED_GET, name="cached-get-100", elements=100)
NAMES = ["cached-get", "zipf", "sketch"]

OPERATIONS = 800_000
ZIPF_KEYS = 100_000
ZIPF_EXPONENT = 0.99
WRITE_SHARE = 0.01
SKETCH_KEYS = 200_000
SKETCH_TARGET = 3  # Percent.
SAMPLES_A_SECOND = 1999


def zipf(lab: Lab, stack: Stack, options: Namespace, operations: int) -> None:
    keys = [f"cached:{rank}" for rank in range(max(1, round(ZIPF_KEYS * options.size)))]
    weights = list(accumulate((rank + 1) ** -ZIPF_EXPONENT for rank in range(len(keys))))
    pipe(lab, stack.proxy, (f"SET {key} {variants.VALUE}" for key in keys))
    chance = random.Random(1)
    hits, rates = [], []
    for _ in range(options.rounds):
        chosen = chance.choices(keys, cum_weights=weights, k=operations)
        commands = [f"SET {key} {variants.VALUE}" if chance.random() < WRITE_SHARE else f"GET {key}" for key in chosen]
        gets = sum(command.startswith("GET") for command in commands)
        before, start = stack.calls("get"), time.monotonic()
        pipe(lab, stack.proxy, commands)
        rates.append(operations / (time.monotonic() - start) / 1000)
        hits.append(100 * (1 - (stack.calls("get") - before) / max(gets, 1)))
    print(f"zipf: {spread(hits)} % of GETs never reached Redis, at {spread(rates)} thousand commands a second")


def sketch_share(lab: Lab, stack: Stack, operations: int) -> float:
    """The percentage of the proxy's CPU time that perf finds in the sketches' functions, or in what they call."""
    data = lab.directory / "perf.data"
    data.unlink(missing_ok=True)
    sampling = ["-e", "cpu-clock", "-F", str(SAMPLES_A_SECOND), "--call-graph", "dwarf,2048", "-N", "-o", data]
    with subprocess.Popen(["perf", "record", "-q", *sampling, "-p", str(stack.proxy.pid)]) as perf:
        try:
            wait_until("perf records", lambda: perf.poll() is not None or (data.exists() and data.stat().st_size > 0))
            if perf.poll() is not None:
                raise Failure("perf cannot sample the proxy: set kernel.perf_event_paranoid to 2 or less")
            before = stack.proxy.cpu_seconds()
            repeat(lab, stack.proxy, PLAIN_GET.command, PLAIN_GET.depth, operations, SKETCH_KEYS)
            seconds = stack.proxy.cpu_seconds() - before
        finally:
            perf.send_signal(signal.SIGINT)
    script = ["perf", "script", "-i", data, "-F", "period,ip,sym", "--no-inline"]
    stacks = subprocess.run(script, capture_output=True, text=True).stdout.strip().split("\n\n")
    if not any("keyfan::" in frames for frames in stacks):
        raise Failure("perf found none of keyfan's functions: use a binary that is not stripped")
    nanoseconds = sum(int(frames.split()[0]) for frames in stacks if "keyfan::hot::Sketch" in frames)
    return 100 * nanoseconds / 1e9 / seconds


def sketch(lab: Lab, stack: Stack, options: Namespace, operations: int) -> None:
    keys = (f"SET key:{number:012} {variants.VALUE}" for number in range(round(SKETCH_KEYS * min(options.size, 1))))
    pipe(lab, stack.proxy, keys)
    shares = sorted(sketch_share(lab, stack, operations) for _ in range(options.rounds))
    verdict = "met" if shares[len(shares) // 2] <= SKETCH_TARGET else "MISSED"
    print(f"sketch: {spread(shares)} % of the proxy's CPU; target {SKETCH_TARGET} {verdict}")


def run(names: list[str], options: Namespace) -> None:
    if "cached-get" in names:
        variants.compare([PLAIN_GET, HOT_GET, CACHED_GET], options)
    for name, trial, rules in [("zipf", zipf, [CACHE_RULE]), ("sketch", sketch, [])]:
        if name in names:
            with Lab() as lab:
                stack = lab.stack(options.keyfan, rules)
                trial(lab, stack, options, options.operations or OPERATIONS)
