"""Runs clients through proxies and a cluster under seeded faults, and checks docs/reference/guarantees.md.

SEED chooses the faults and the commands, though not how they interleave. REDIS_SERVER names the nodes' binary.
"""

import argparse
import asyncio
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import banks
import faults
import garbage
import hot
import hot_faults
import moves
import workload
import workloads
from cluster import Cluster
from history import Outcome, now
from lab import Failure, Lab
from proxies import Proxies
from world import World

# The modules that register workloads.
SUITES = (workloads, banks, moves, hot)
USUAL_RUN = 60
# Seconds from which a run is worth waiting for the slowest janitor.
LONG_RUN = 300


def default_seed() -> int:
    """From the commit, so that CI tries new faults with each one, and the same ones when it is run again."""
    try:
        command = ["git", "-C", Path(__file__).parent, "rev-parse", "HEAD"]
        head = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return 1
    return int(head[:7], 16)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev test soak", description=__doc__)
    parser.add_argument("seconds", nargs="?", type=int, default=USUAL_RUN, help="of load (default: %(default)s)")
    parser.add_argument("--keyfan", type=Path, required=True, help="its binary (./dev passes $KEYFAN or its own build)")
    parser.add_argument("--seed", type=int, default=os.environ.get("SEED") or default_seed(), help="default: $SEED")
    parser.add_argument("--only", nargs="+", choices=workload.WORKLOADS, metavar="WORKLOAD", help="default: all")
    parser.add_argument("--hot", action="store_true", help="only hot keys and no rules, with flushes and eviction too")
    parser.add_argument("--transactions", choices=("strict", "relaxed"), default="strict", help="relaxed must fail")
    parser.add_argument("--keep", action="store_true", help="keep the logs even if it passes")
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("SECONDS must be positive")
    if options.hot:
        names = [name for name, each in workload.WORKLOADS.items() if issubclass(each, hot.Hot)]
        options.only = options.only or names
        if not set(options.only) <= set(names):
            parser.error(f"--hot runs only {', '.join(names)}")
    if not (found := shutil.which(options.keyfan.absolute()) or shutil.which(options.keyfan)):
        parser.error(f"{options.keyfan} is not a program")
    options.keyfan = Path(found).resolve()
    return options


async def soak(world: World, options: argparse.Namespace) -> str:
    """Gives a summary."""
    await world.cluster.start()
    await world.proxies.start()
    outcomes: Counter[Outcome] = Counter()
    split: set[str] = set()
    world.note("the load starts")
    async with asyncio.TaskGroup() as tasks:
        for name in options.only or workload.WORKLOADS:
            tasks.create_task(workload.run(workload.WORKLOADS[name], world, options.seed, outcomes))
        for lane, kinds in (hot_faults if options.hot else faults).LANES.items():
            tasks.create_task(faults.run(lane, kinds, world, options.seed))
        asyncio.get_running_loop().call_later(options.seconds, world.end)
        while not world.is_ending:
            await world.rest(2)
            split |= await world.cluster.split_keys()
    world.note("every key is judged")
    world.note(f"transfers: {dict(world.transfers)}")
    if not (split and world.transfers.total()) and not options.only and options.seconds >= USUAL_RUN:
        raise Failure("no key was split, or no transfer made, so the run shows nothing")
    shares = {name: sum(looks) / len(looks) for name, looks in sorted(world.absorbed.items())}
    absorbed = ", ".join(f"{name} {share:.0%}" for name, share in shares.items()) or "none"
    if options.hot and options.seconds >= USUAL_RUN and min(shares.values(), default=0) < 1 / 5:
        raise Failure(f"too little was absorbed for the run to show much: {absorbed}")
    await world.proxies.migrate(world.proxies.rules)
    await garbage.check(world, waits_for_scan=options.seconds >= LONG_RUN)
    world.note("no garbage is left")
    for proxy in world.proxies.servers:
        await world.proxies.stop(proxy)
    counts = ", ".join(f"{outcomes[outcome]} {outcome.value}" for outcome in Outcome)
    work = f"{len(split)} split keys, {world.transfers.total()} transfers"
    return f"{world.faults_so_far} faults, {work}; absorbed: {absorbed}; operations: {counts}"


async def watched(lab: Lab, world: World, options: argparse.Namespace) -> str:
    async with asyncio.TaskGroup() as tasks:
        watcher = tasks.create_task(lab.watch())
        summary = await soak(world, options)
        watcher.cancel()
    lab.check_logs()
    return summary


def first_of(error: BaseException) -> BaseException:
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def main() -> int:
    options = parse_options()
    os.environ.setdefault("ASAN_OPTIONS", "quarantine_size_mb=16")
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    print(f"soak: {options.seconds} s with SEED={options.seed}", flush=True)
    lab = Lab(Path(tempfile.mkdtemp(prefix="keyfan-soak-")))
    cluster = Cluster(lab)
    rules = [each.full_rule({}) for each in workload.WORKLOADS.values() if each.rule and not options.hot]
    world = World(cluster, Proxies(lab, cluster, options.keyfan, rules, options.transactions))
    try:
        summary = asyncio.run(watched(lab, world, options))
    except Exception as errors:
        error = first_of(errors)
        cause = str(error) if isinstance(error, Failure) else "".join(traceback.format_exception(error))
        (lab.home / "failure.txt").write_text(cause + "\n")
        print(*world.timeline, "", cause, "", sep="\n")
        print(f"soak: FAILED after {now():.0f} s with SEED={options.seed}: {cause.splitlines()[0]}")
        options.keep = True
        return 1
    else:
        print(f"soak: passed after {now():.0f} s: {summary}")
        return 0
    finally:
        lab.close()
        if options.keep:
            (lab.home / "timeline.txt").write_text("\n".join(world.timeline) + "\n")
            print(f"soak: the logs are in {lab.home}")
        else:
            shutil.rmtree(lab.home)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
