"""The memory that a proxy holds for each idle client."""

import resource
import socket
import struct
from argparse import Namespace
from functools import partial

import charts
from lab import Failure, Lab
from load import connect, exchange
from peers import SMALL, Contestant, contestants, is_peer
from sampling import spread, table, take_turns, verdict
from wire import bulk

NAMES = ["idle-clients"]
CLIENTS = 10_000  # Also keyfan's default max_clients.
SPARE_FILES = 200
MOST_ROUNDS = 3  # Memory hardly varies.
TARGET = 2048  # Bytes a client.
RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # Or the ports would be taken for a minute after each sample.


def allow_open_files(count: int) -> None:
    """For this process, and those that it starts from now on."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < count:
        raise Failure(f"idle-clients needs {count:,} open files, but `ulimit -Hn` is {hard:,}: raise it, or lower --size")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))


def bytes_a_client(contestant: Contestant, clients: int) -> float:
    """In a new process, which has no freed memory to use again."""
    keys = SMALL.keys()[:clients]
    with Lab() as lab:
        stack = contestant.start(lab)
        proxy = stack.proxy
        with connect(proxy) as connection:
            for key in keys[:100]:  # Connects the proxy to every node.
                exchange(connection, [f"GET {key}"], bulk(SMALL.value))
        before = proxy.resident_bytes()
        with stack.reading(len(keys)):
            for key in keys:
                connection = lab.enter_context(connect(proxy))
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
                exchange(connection, [f"GET {key}"], bulk(SMALL.value))
        return (proxy.resident_bytes() - before) / len(keys)


def run(_names: list[str], options: Namespace) -> None:
    clients = round(CLIENTS * min(options.size, 1))
    allow_open_files(clients + SPARE_FILES)
    with Lab() as lab:
        field = contestants(lab, options)
        for contestant in field:
            with Lab() as filling:
                SMALL.store(contestant.start(filling).proxy)
        trials = {contestant.name: partial(bytes_a_client, contestant, clients) for contestant in field}
        samples = take_turns(trials, min(options.rounds, MOST_ROUNDS))
    rows = ([name, spread(own, 0), "" if is_peer(name) else verdict(own, TARGET)] for name, own in samples.items())
    table([f"With {clients:,} idle clients", "Bytes a client", "Target"], rows)
    groups = {f"{clients:,} clients": samples}
    charts.bars(options, "idle-clients", "Proxy memory for each idle client (less is better)", "Bytes", groups)
