"""A client for large or binary replies. It knows each beforehand, and so checks every byte without parsing any."""

from contextlib import closing

from lab import Failure, Server
from load import connect


class Conversation(closing):
    def __init__(self, server: Server) -> None:
        self._socket = connect(server)
        self._buffer = bytearray()
        super().__init__(self._socket)

    def __enter__(self) -> "Conversation":
        return self

    def ask(self, requests: bytes, size: int) -> bytearray:
        """The next `size` bytes of replies, which last until the next call. It stops short at an error."""
        if len(self._buffer) != size:
            self._buffer = bytearray(size)
        self._socket.sendall(requests)
        room = memoryview(self._buffer)
        while room:
            try:
                received = self._socket.recv_into(room)
            except TimeoutError:
                received = 0
            room = room[received:]
            if received == 0 or self._buffer.startswith(b"-"):
                raise Failure(f"{requests[:80]!r} got only {bytes(self._buffer[:size - len(room)][:200])!r}")
        return self._buffer

    def expect(self, requests: bytes, replies: bytes) -> None:
        if (received := self.ask(requests, len(replies))) != replies:
            raise Failure(f"{requests[:80]!r} got a wrong reply, which starts {bytes(received[:80])!r}")
