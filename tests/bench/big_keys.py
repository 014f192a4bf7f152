"""Big collections of each type: how to fill one quickly, and how to check the reply that holds all of it."""

import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from lab import Failure, Lab, Server, Stack, wait_until
from wire import bulks, encode

SPLIT_AT = 5000  # The default, which shrinks with --size.
BATCH = 100_000  # Elements whose numbers differ only in their last five digits.


@dataclass(frozen=True)
class Collection:
    """In the templates, `n` is the number of an element, in nine digits."""

    name: str
    strategy: str
    add: str
    added: str  # An element as `add` takes it.
    length: str
    whole: str
    given: str  # An element as `whole` gives it.
    is_ordered: bool

    def rule(self, size: float) -> str:
        settings = f"strategy: {self.strategy}, split_at: {round(SPLIT_AT * size)}"
        return f"{{name: {self.name}, match: '{self.name}:*', {settings}}}"


HASH = Collection("hash", "bucketed_hash", "HSET", "e{n} v{n}", "HLEN", "HGETALL {key}", "e{n} v{n}", False)
SET = Collection("set", "bucketed_set", "SADD", "e{n}", "SCARD", "SMEMBERS {key}", "e{n}", False)
ZSET = Collection("zset", "bucketed_zset", "ZADD", "1{n} e{n}", "ZCARD", "ZRANGE {key} 0 -1 WITHSCORES", "e{n} 1{n}", True)
LIST = Collection("list", "segmented_list", "RPUSH", "e{n}", "LLEN", "LRANGE {key} 0 -1", "e{n}", True)
COLLECTIONS = [HASH, SET, ZSET, LIST]


def digits(number: int) -> str:
    return f"{number:09}"


@cache
def first_batch(template: str) -> list[bytes]:
    element = bulks(template.format(n="####-----")).encode()
    return [element.replace(b"-----", b"%05d" % n) for n in range(BATCH)]


def batches(template: str, size: int) -> Iterator[tuple[int, bytes]]:
    """The first `size` elements in RESP: a number of words at a time, with that number."""
    for start in range(0, size, BATCH):
        some = first_batch(template)[: size - start]
        yield len(some) * len(template.split()), b"".join(some).replace(b"####", b"%04d" % (start // BATCH))


class Client:
    """Takes a reply of known length in one system call, so that reading costs next to no CPU."""

    def __init__(self, lab: Lab, server: Server) -> None:
        self._socket = lab.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def ask(self, request: bytes, start: bytes, reply: bytearray) -> None:
        """Fills `reply`, which must open with `start`: an error, being shorter, would never fill it."""
        self._socket.sendall(request)
        if not start.startswith(arrived := self._socket.recv(len(start), socket.MSG_PEEK)) or not arrived:
            raise Failure(f"{request[:60]!r} gave {self._socket.recv(200)!r} in place of {start!r}")
        if self._socket.recv_into(reply, len(reply), socket.MSG_WAITALL) != len(reply) or not reply.startswith(start):
            raise Failure(f"{request[:60]!r} gave {bytes(reply[:200])!r}, which is wrong or cut short")

    def expect(self, request: bytes, replies: bytes) -> None:
        """Sends one command or a pipeline. The proxy and Redis both go on reading while replies wait."""
        self._socket.sendall(request)
        done = 0
        while done < len(replies):
            if not (arrived := self._socket.recv(1 << 16)) or not replies.startswith(arrived, done):
                raise Failure(f"{request[:60]!r} gave {arrived[:200]!r} in place of {replies[done : done + 60]!r}")
            done += len(arrived)

    def hang_up(self) -> None:
        """Ends any wait of another thread."""
        self._socket.shutdown(socket.SHUT_RDWR)


class Whole:
    """The reply that holds all of a collection, and room to receive it."""

    def __init__(self, collection: Collection, size: int) -> None:
        self._collection = collection
        self._size = size
        self._header = b"*%d\r\n" % (size * len(collection.given.split()))
        self._expected = self._header + b"".join(text for _, text in batches(collection.given, size))
        self._reply = bytearray(self._expected)
        self._checked = self._expected

    def read(self, client: Client, key: str) -> None:
        client.ask(encode(self._collection.whole.format(key=key)).encode(), self._header, self._reply)

    def check(self) -> None:
        """Apart from `read`, since it takes far longer, unless the order is that of the last time."""
        if self._reply == self._checked:
            return
        reply, start = bytes(self._reply), len(self._header)
        width = (len(reply) - start) // self._size
        elements = (reply[at : at + width] for at in range(start, len(reply), width))
        if self._collection.is_ordered or self._header + b"".join(sorted(elements)) != self._expected:
            raise Failure(f"the whole {self._collection.name} came back with wrong elements")
        self._checked = reply


def storage_of(node: Server, key: str) -> str:
    """The state in the key's descriptor, or "plain"."""
    return node.call("XRANGE", key, "-", "+").split()[3] if node.call("TYPE", key) == "stream" else "plain"


def fill(client: Client, collection: Collection, key: str, size: int) -> None:
    total = 0
    for words, text in batches(collection.added, size):
        count = words // len(collection.added.split())
        total += count
        request = f"*{words + 2}\r\n{bulks(f'{collection.add} {key}')}".encode() + text
        client.expect(request, b":%d\r\n" % (total if collection is LIST else count))


def wait_until_split(stack: Stack, key: str) -> None:
    wait_until(f"{key} is split", lambda: is_at_rest(stack) and storage_of(stack.nodes[0], key) == "stable")


def is_at_rest(stack: Stack) -> bool:
    """Whether the proxy and the nodes use under a tenth of a core for a quarter of a second."""

    def cpu_seconds() -> float:
        return sum(server.cpu_seconds() for server in [stack.proxy, *stack.nodes])

    before = cpu_seconds()
    time.sleep(0.25)
    return cpu_seconds() - before < 0.025
