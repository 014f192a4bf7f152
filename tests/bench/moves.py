"""The longest wait of a write while `keyfan migrate` splits a big hash, reshapes it and makes it plain."""

import socket
import subprocess
import sys
import time
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from lab import Failure, Lab, Server, pinned
from load import pipe
from sampling import spread
from wire import encode

FIELDS = 500_000
FILLED_AT_ONCE = 100
KEY = "moved:hash"
PAUSE = 0.001  # Between a reply and the next write.
IDLE_SECONDS = 3
NAMES = ["hash-moves"]


@dataclass(frozen=True)
class Move:
    label: str
    buckets: int  # 0 is no rule.

    def rules(self) -> list[str]:
        # A smaller --size must not leave the hash plain.
        rule = f"{{name: moved, match: 'moved:*', strategy: bucketed_hash, split_at: 100, buckets: {self.buckets}}}"
        return [rule] if self.buckets else []


MOVES = [Move("split into 256 buckets", 256), Move("reshaped to 64", 64), Move("made plain", 0)]


class Writer:
    """Increments fields all over the hash, one at a time, and checks every reply."""

    def __init__(self, lab: Lab, proxy: Server, fields: int) -> None:
        self._socket = lab.enter_context(socket.create_connection(("127.0.0.1", proxy.port)))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = lab.enter_context(self._socket.makefile("rb"))
        self._fields = fields
        self.counts: dict[int, int] = {}
        self._sent = 0

    def write(self) -> float:
        """Gives the wait in milliseconds."""
        self._sent += 1
        field = self._sent * 7919 % self._fields
        start = time.perf_counter()
        self._socket.sendall(encode(f"HINCRBY {KEY} e{field} 1").encode())
        reply = self._replies.readline().decode().strip()
        wait = time.perf_counter() - start
        self.counts[field] = self.counts.get(field, 0) + 1
        if reply != f":{self.counts[field]}":
            raise Failure(f"HINCRBY of e{field} gave {reply} in place of {self.counts[field]}")
        time.sleep(PAUSE)
        return wait * 1000


def migrate(lab: Lab, binary: Path, node: Server, move: Move, writer: Writer) -> tuple[float, float]:
    """Gives the longest wait of a write in milliseconds, and the run's length in seconds."""
    config = lab.directory / "migrate.yaml"
    config.write_text(f"cluster: {{seeds: [127.0.0.1:{node.port}]}}\nrules: [{', '.join(move.rules())}]\n")
    arguments = pinned(lab.other_cpus, binary, "migrate", "--config", config, *([] if move.buckets else ["--prune"]))
    log = lab.directory / "migrate.log"
    start, longest = time.monotonic(), 0.0
    with open(log, "w") as output:
        process = subprocess.Popen(arguments, stdout=output, stderr=output)
    lab.callback(process.wait)
    lab.callback(process.kill)
    while process.poll() is None:
        longest = max(longest, writer.write())
    if process.returncode != 0:
        raise Failure(f"keyfan migrate failed:\n{log.read_text()}")
    stored = node.call("XRANGE", KEY, "-", "+") if node.call("TYPE", KEY) == "stream" else "plain"
    if (f"/0-{move.buckets - 1}/" if move.buckets else "plain") not in stored:
        raise Failure(f"the hash was not {move.label}: {stored}")
    return longest, time.monotonic() - start


def one_round(options: Namespace, fields: int) -> dict[str, tuple[float, float]]:
    with Lab() as lab:
        nodes = lab.cluster()
        # It learns the rule from the record, as a proxy does whose file has not been changed yet.
        proxy = lab.keyfan(options.keyfan, nodes, [])
        batches = (range(fields)[start : start + FILLED_AT_ONCE] for start in range(0, fields, FILLED_AT_ONCE))
        pipe(lab, proxy, (f"HSET {KEY} " + " ".join(f"e{n} 0" for n in batch) for batch in batches))
        writer = Writer(lab, proxy, fields)
        end, idle = time.monotonic() + IDLE_SECONDS, 0.0
        while time.monotonic() < end:
            idle = max(idle, writer.write())
        results = {"no move": (idle, float(IDLE_SECONDS))}
        for move in MOVES:
            print(move.label, file=sys.stderr)
            results[move.label] = migrate(lab, options.keyfan, nodes[0], move, writer)
        values = nodes[0].call("HVALS", KEY).split()
        if len(values) != fields or sum(map(int, values)) != sum(writer.counts.values()):
            raise Failure("the plain hash lacks fields or writes")
    return results


def run(_names: list[str], options: Namespace) -> None:
    fields = round(FIELDS * options.size)
    rounds = [one_round(options, fields) for _ in range(options.rounds)]
    row = "{:<28} {:<28} {}"
    print(row.format(f"a hash of {fields:,} fields", "longest write, ms", "run, s"))
    for label in rounds[0]:
        print(row.format(label, *(spread([one[label][column] for one in rounds]) for column in (0, 1))))
