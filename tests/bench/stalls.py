"""Another client's longest GET while a big key is read whole and deleted, under a rule and under none."""

import itertools
import random
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import charts
from big_keys import COLLECTIONS, Client, Collection, Whole, fill, is_at_rest, wait_until_split
from lab import Lab, Server, Stack, wait_until
from sampling import spread, table, verdict
from wire import request

ELEMENTS = 1_000_000
BITMAP_BYTES = 512 << 20
BLOCK = 1 << 20
TARGET = 0.1
PAUSE = 0.0005  # After a GET on each node.
IDLE_SECONDS = 0.5
AFTERMATH_SECONDS = 0.05  # The probe goes on for this long, since memory is freed after the reply.
NAMES = [f"{name}-stall" for name in [*(collection.name for collection in COLLECTIONS), "bitmap"]]

PLAIN, RULED, IDLE = "No rule", "Under a rule", "Nothing going on"
Waits = dict[str, list[float]]


class Scene:
    """A client that works on the big key, and one that reads a small key of every node in turn."""

    def __init__(self, lab: Lab, stack: Stack) -> None:
        self.lab = lab
        self.stack = stack
        self._thread = lab.enter_context(ThreadPoolExecutor(1))
        self.worker = Client(lab, stack.proxy)
        lab.callback(self.worker.hang_up)
        self._probe = Client(lab, stack.proxy)
        small_keys: dict[Server, str] = {}
        for key in (f"small:{number}" for number in itertools.count()):
            small_keys[stack.owner(key)] = key
            stack.proxy.call("SET", key, "value")
            if len(small_keys) == len(stack.nodes):
                break
        self._gets = [request("GET", key) for key in small_keys.values()]

    def longest_get(self, work: Callable[[], None]) -> float:
        """In milliseconds."""

        def work_and_linger() -> None:
            work()
            time.sleep(AFTERMATH_SECONDS)

        wait_until("the nodes are at rest", partial(is_at_rest, self.stack))
        longest = 0.0
        working = self._thread.submit(work_and_linger)
        while not working.done():
            for get in self._gets:
                start = time.perf_counter()
                self._probe.expect(get, b"$5\r\nvalue\r\n")
                longest = max(longest, time.perf_counter() - start)
            time.sleep(PAUSE)
        working.result()
        return longest * 1000

    def compare(self, rounds: int, trial: Callable[[str], float], keys: dict[str, str]) -> Waits:
        waits: Waits = {PLAIN: [], RULED: [], IDLE: []}
        for _ in range(rounds):
            for series, key in keys.items():
                waits[series].append(trial(key))
            waits[IDLE].append(self.longest_get(partial(time.sleep, IDLE_SECONDS)))
        return waits


def collection_waits(scene: Scene, collection: Collection, options: Namespace) -> Waits:
    size = round(ELEMENTS * options.size)
    whole = Whole(collection, size)
    # All three share a slot, so that each trial starts from a copy that the node makes by itself.
    original, plain, ruled = (f"{prefix}:{{{collection.name}}}" for prefix in ("original", "plain", collection.name))
    node = scene.stack.owner(original)
    fill(Client(scene.lab, node), collection, original, size)

    def read_and_delete(key: str) -> None:
        whole.read(scene.worker, key)
        scene.worker.expect(request("DEL", key), b":1\r\n")

    def trial(key: str) -> float:
        node.call("COPY", original, key)
        if key == ruled:
            # A write that changes nothing has the proxy look at the key's size.
            if collection.name == "list":
                scene.stack.proxy.call("RPUSH", key, scene.stack.proxy.call("RPOP", key))
            else:
                scene.stack.proxy.call(collection.add, key, *collection.added.format(n="0" * 9).split())
            wait_until_split(scene.stack, key)
        longest = scene.longest_get(partial(read_and_delete, key))
        whole.check()
        return longest

    waits = scene.compare(options.rounds, trial, {PLAIN: plain, RULED: ruled})
    node.call("DEL", original)
    return waits


def bitmap_waits(scene: Scene, options: Namespace) -> Waits:
    blocks = max(1, round(BITMAP_BYTES * min(options.size, 1) / BLOCK))
    block = random.Random(1).randbytes(BLOCK)
    keys = {PLAIN: "plain:bitmap", RULED: "bitmap:1"}
    for key in keys.values():
        # From the end, so that the string gets its full length at once.
        for offset in reversed(range(0, blocks * BLOCK, BLOCK)):
            scene.worker.expect(request("SETRANGE", key, str(offset), block), b":%d\r\n" % (blocks * BLOCK))
    wait_until_split(scene.stack, keys[RULED])
    count = b":%d\r\n" % (blocks * int.from_bytes(block, "big").bit_count())

    def trial(key: str) -> float:
        return scene.longest_get(partial(scene.worker.expect, request("BITCOUNT", key), count))

    return scene.compare(options.rounds, trial, keys)


def report(results: dict[str, Waits], options: Namespace) -> None:
    rows = []
    for name, waits in results.items():
        ratios = [ruled / plain for plain, ruled in zip(waits[PLAIN], waits[RULED])]
        figures = [spread(waits[PLAIN], 0), spread(waits[RULED], 1), spread(waits[IDLE], 1), spread(ratios)]
        rows.append([name, *figures, verdict(ratios, TARGET)])
    table(["Longest GET, ms", PLAIN, RULED, IDLE, "Ratio", "Target"], rows)
    charts.bars(options, "stalls", "Another client's longest GET during work on a big key", "Milliseconds", results)


def run(names: list[str], options: Namespace) -> None:
    rules = [collection.rule(options.size) for collection in COLLECTIONS]
    rules.append("{name: bitmap, match: 'bitmap:*', strategy: sharded_bitmap}")
    results: dict[str, Waits] = {}
    with Lab() as lab:
        stack = lab.stack(options.keyfan, rules)
        lab.keep_off_proxy()
        scene = Scene(lab, stack)
        for collection in COLLECTIONS:
            if f"{collection.name}-stall" in names:
                print(collection.name, file=sys.stderr)
                results[collection.name] = collection_waits(scene, collection, options)
        if "bitmap-stall" in names:
            print("bitmap", file=sys.stderr)
            results["bitmap"] = bitmap_waits(scene, options)
    report(results, options)
