"""A lab whose Redis servers each lie behind a slow link.

The proxy and the load share one new network namespace, and each server has another, so the machine's own network
gains no device, address or route. The namespaces have no names: they end with their last process, even after kill -9.
"""

import ctypes
import errno
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from lab import Failure, Lab, Server

CLONE_NEWNET = 0x40000000
SHAPE = "tbf rate 1gbit burst 256kb latency 50ms"
SUBNET = "10.0.0"

libc = ctypes.CDLL(None, use_errno=True)


class NotPermitted(Exception):
    """This process may not make a network namespace, or set one up."""


def checked(result: int) -> None:
    if result != 0:
        cause = ctypes.get_errno()
        raise NotPermitted if cause == errno.EPERM else Failure(f"cannot change namespace: {os.strerror(cause)}")


def configure(*commands: str) -> None:
    for command in commands:
        result = subprocess.run(command.split(), capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
        if os.strerror(errno.EPERM) in result.stderr:
            raise NotPermitted
        if result.returncode != 0:
            raise Failure(f"{command}: {result.stderr.strip()}")


@contextmanager
def new_namespace() -> Iterator[str]:
    """Holds this thread, and all that it starts, in a new namespace. Gives a path to the one that it left."""
    with open("/proc/thread-self/ns/net") as outer:
        checked(libc.unshare(CLONE_NEWNET))
        try:
            configure("ip link set lo up")
            yield f"/proc/{os.getpid()}/fd/{outer.fileno()}"
        finally:
            checked(libc.setns(outer.fileno(), CLONE_NEWNET))


class LinkedLab(Lab):
    """Call `isolate` before starting anything."""

    def isolate(self) -> None:
        self.enter_context(new_namespace())
        configure("ip link add name hub type bridge", f"ip address add {SUBNET}.1/24 dev hub", "ip link set hub up")
        self._numbers = iter(range(2, 255))

    def redis(self, *options: object) -> Server:
        number = next(self._numbers)
        host, link = f"{SUBNET}.{number}", f"link{number}"
        with new_namespace() as hub:
            configure(
                f"ip link add name uplink type veth peer name {link} netns {hub}",
                f"ip address add {host}/24 dev uplink",
                "ip link set uplink up",
                f"tc qdisc add dev uplink root {SHAPE}",
            )
            server = super().redis(*options, "--bind", host, "127.0.0.1", "--protected-mode", "no")
        configure(f"ip link set {link} master hub up", f"tc qdisc add dev {link} root {SHAPE}")
        return replace(server, host=host)
