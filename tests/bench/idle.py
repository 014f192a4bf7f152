"""What proxies with no clients cost the cluster."""

import time
from argparse import Namespace

from lab import Lab, Server, wait_until
from load import pipe
from sampling import table

RULES = [
    "{name: hash, match: 'hash:*', strategy: bucketed_hash, split_at: 0}",
    "{name: copied, match: 'copied:*', strategy: replicated}",
    "{name: cached, match: 'cached:*', cache: {ttl: 1s}}",
]
# How many of the rules, the split keys, and the proxies. Among 500 keys the janitor goes round within the minute.
CASES = [(0, 0, 1), (3, 0, 1), (3, 500, 1), (3, 5000, 1), (3, 50_000, 20)]
SETTLING_SECONDS = 70  # Until the fences of the splits have gone.
SECONDS = 60
NAMES = ["idle"]


def split_keys(lab: Lab, proxy: Server, nodes: list[Server], count: int) -> None:
    def all_are_split(keys: set[str]) -> bool:
        """A proxy that has many keys to judge passes over some, until they are written again."""
        pages = (node.call("SCAN", 0, "MATCH", "hash:*", "COUNT", 10**9, "TYPE", "stream") for node in nodes)
        left = keys.difference(*(page.split() for page in pages))
        pipe(lab, proxy, (f"HSET {key} field value" for key in left))
        return not left

    for first in range(0, count, 5000):
        keys = {f"hash:{number}" for number in range(first, min(count, first + 5000))}
        wait_until("the hashes are split", lambda: all_are_split(keys))


def counters(proxies: list[Server], nodes: list[Server]) -> tuple[float, ...]:
    commands = sum(node.figure("stats", "total_commands_processed") for node in nodes)
    return commands, *(100 * sum(server.cpu_seconds() for server in group) for group in (nodes, proxies))


def run(_: list[str], options: Namespace) -> None:
    """Each case has its own cluster, so that all wait through the same minutes."""
    with Lab() as lab:
        cases = {}
        for rules, keys, count in CASES:
            nodes, keys = lab.cluster(), round(keys * options.size)
            proxies = [lab.keyfan(options.keyfan, nodes, RULES[:rules]) for _ in range(count)]
            split_keys(lab, proxies[0], nodes, keys)
            cases[str(rules), f"{keys:,}", str(count)] = proxies, nodes
        time.sleep(SETTLING_SECONDS)
        before = {name: counters(*case) for name, case in cases.items()}
        time.sleep(SECONDS)
        rows = [
            [*name, *(f"{(end - start) / SECONDS:,.2f}" for start, end in zip(before[name], counters(*case)))]
            for name, case in cases.items()
        ]
    table(["Rules", "Split keys", "Proxies", "Redis commands a second", "Redis, % of a core", "Proxies, % of a core"], rows)
