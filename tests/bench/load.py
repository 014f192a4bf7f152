"""Ways to send commands. Each fails on an error reply, so that no error is ever counted as work."""

import socket
import subprocess
from collections.abc import Iterable
from itertools import islice

from lab import Failure, Lab, Server, pinned
from wire import encode

CONNECTIONS = 50
COMMANDS_AT_ONCE = 100_000
EXCHANGED_AT_ONCE = 200


def repeat(lab: Lab, server: Server, command: str, depth: int, operations: int, variants: int, database: int = 0) -> None:
    """One command from many connections, with one of `variants` numbers in place of __rand_int__."""
    options = ["-p", server.port, "-c", CONNECTIONS, "-P", depth, "-n", operations, "-r", variants, "--dbnum", database, "-q"]
    arguments = pinned(lab.other_cpus, "redis-benchmark", *options, *command.split())
    result = subprocess.run(arguments, capture_output=True, text=True)
    if result.returncode != 0:
        raise Failure(f"redis-benchmark failed on {command}: {result.stderr.strip()}")


def pipe(lab: Lab, server: Server, commands: Iterable[str]) -> None:
    """Any commands, in order, as a pipeline on one connection."""
    arguments = pinned(lab.other_cpus, "redis-cli", "-p", server.port, "--pipe")
    rest = iter(commands)
    while batch := "".join(map(encode, islice(rest, COMMANDS_AT_ONCE))):
        result = subprocess.run(arguments, input=batch.encode(), capture_output=True)
        if result.returncode != 0:
            raise Failure(f"redis-cli --pipe failed: {(result.stderr + result.stdout)[:300].decode().strip()}")


def numbered(command: str, number: int) -> str:
    """The command as `repeat` sends it when it draws this number."""
    return command.replace("__rand_int__", f"{number:012}")


def connect(server: Server) -> socket.socket:
    return socket.create_connection((server.host, server.port), timeout=30)


def exchange(connection: socket.socket, commands: Iterable[str], reply: bytes) -> None:
    """Each command must get exactly `reply`. Unlike `pipe` this needs no ECHO, which twemproxy lacks."""
    rest = iter(commands)
    while batch := list(islice(rest, EXCHANGED_AT_ONCE)):
        expected = reply * len(batch)
        try:
            connection.sendall("".join(map(encode, batch)).encode())
            while expected and (piece := connection.recv(len(expected))) and expected.startswith(piece):
                expected = expected[len(piece) :]
        except OSError as error:
            raise Failure(f"{batch[0][:40]}: {error}") from error
        if expected:
            raise Failure(f"{batch[0][:40]} was answered with {piece[:100]!r}, not {expected[:100]!r}")
