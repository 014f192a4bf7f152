"""A pipelined connection in RESP2 or RESP3, whose replies look the same in both."""

import asyncio
from collections.abc import Sequence

Command = Sequence[object]

# What a server that dies or is not there raises.
GONE = (OSError, asyncio.IncompleteReadError)


class Error(str):
    """An error reply."""


def encode(command: Command) -> bytes:
    words = [word if isinstance(word, bytes) else str(word).encode() for word in command]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)


def flat(reply: object) -> list:
    """The leaves of a reply. RESP3 nests pairs that RESP2 does not."""
    return [leaf for item in reply for leaf in flat(item)] if isinstance(reply, list) else [reply]


def pairs(reply: object) -> list[tuple]:
    leaves = flat(reply)
    return list(zip(leaves[::2], leaves[1::2], strict=True))


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def open(cls, port: int) -> "Connection":
        return cls(*await asyncio.open_connection("127.0.0.1", port))

    def close(self) -> None:
        self._writer.close()

    def send(self, commands: Sequence[Command]) -> None:
        self._writer.write(b"".join(map(encode, commands)))

    async def receive(self) -> object:
        """Strings come as Latin-1 text, doubles as strings, booleans as numbers, and maps as flat lists."""
        line = (await self._reader.readuntil(b"\r\n"))[:-2].decode("latin-1")
        kind, rest = line[:1], line[1:]
        if kind == "_" or line in ("$-1", "*-1"):
            return None
        match kind:
            case "+" | ",":
                return rest
            case "-":
                return Error(rest)
            case ":":
                return int(rest)
            case "#":
                return int(rest == "t")
            case "$":
                return (await self._reader.readexactly(int(rest) + 2))[:-2].decode("latin-1")
            case "*" | "~" | "%":
                return [await self.receive() for _ in range(int(rest) * (2 if kind == "%" else 1))]
        raise ValueError(f"no reply starts with {line[:80]!r}")


async def call_all(port: int, commands: Sequence[Command]) -> list:
    """On a connection of their own."""
    connection = await Connection.open(port)
    try:
        connection.send(commands)
        return [await connection.receive() for _ in commands]
    finally:
        connection.close()
