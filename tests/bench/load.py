"""Ways to send commands. Each fails on an error reply, so that no error is ever counted as work."""

import subprocess
from collections.abc import Iterable
from itertools import islice

from lab import Failure, Lab, Server, pinned

CONNECTIONS = 50
COMMANDS_AT_ONCE = 100_000


def repeat(lab: Lab, server: Server, command: str, depth: int, operations: int, variants: int) -> None:
    """One command from many connections, with one of `variants` numbers in place of __rand_int__."""
    options = ["-p", server.port, "-c", CONNECTIONS, "-P", depth, "-n", operations, "-r", variants, "-q"]
    arguments = pinned(lab.other_cpus, "redis-benchmark", *options, *command.split())
    result = subprocess.run(arguments, capture_output=True, text=True)
    if result.returncode != 0:
        raise Failure(f"redis-benchmark failed on {command}: {result.stderr.strip()}")


def encode(command: str) -> str:
    words = command.split()
    return f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)


def pipe(lab: Lab, server: Server, commands: Iterable[str]) -> None:
    """Any commands, in order, as a pipeline on one connection."""
    arguments = pinned(lab.other_cpus, "redis-cli", "-p", server.port, "--pipe")
    rest = iter(commands)
    while batch := "".join(map(encode, islice(rest, COMMANDS_AT_ONCE))):
        result = subprocess.run(arguments, input=batch.encode(), capture_output=True)
        if result.returncode != 0:
            raise Failure(f"redis-cli --pipe failed: {(result.stderr + result.stdout)[:300].decode().strip()}")
