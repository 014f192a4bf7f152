"""What the Python programs that run under one wide rule share. Their arguments are PORT NODE_PORT."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

PORT, NODE_PORT = int(sys.argv[1]), sys.argv[2]
THREADS, ROUNDS = 8, 50


def stored_type(key):
    """As the cluster has it, past the proxy. A split key is a stream there, and a packed one is absent."""
    return subprocess.check_output(["redis-cli", "-c", "-p", NODE_PORT, "TYPE", key], text=True).split()[-1]


def until_split(key):
    deadline = time.monotonic() + 60
    while stored_type(key) != "stream":
        assert time.monotonic() < deadline, f"{key} was not split"
        time.sleep(0.02)


def race(step, rounds=ROUNDS):
    """Calls step(n) for each n below THREADS * rounds, from several threads, and returns the results by n."""
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(step, range(THREADS * rounds)))
