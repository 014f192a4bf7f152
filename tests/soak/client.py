"""A client that pipelines operations to one proxy, and notes what became of each."""

import asyncio
import itertools
import math

import wire
from history import Op, Outcome, Violation, now
from lab import PATIENCE, Server

# The errors of docs/reference/guarantees.md, and those of a full node. Any other fails the soak.
ERRORS = {
    "TRYAGAIN ": Outcome.NOT_RUN,
    "CLUSTERDOWN ": Outcome.NOT_RUN,
    "EXECABORT ": Outcome.NOT_RUN,
    "ERR keyfan does not know the command's outcome": Outcome.UNKNOWN,
    "OOM ": Outcome.UNKNOWN,
}
# How the refusal ends of what would make a key whole on a full node.
NO_ROOM = "its node lacks the room under `maxmemory`"

_numbers = itertools.count(1)


class Client:
    """Appends to `history` whatever it sends. An operation for which it finds no proxy stays NOT_RUN."""

    def __init__(self, proxy: Server, protocol: int, history: list[Op], errors: dict[str, Outcome]) -> None:
        self.proxy, self._protocol, self._history = proxy, protocol, history
        self._errors = ERRORS | errors
        self._connection: wire.Connection | None = None
        self._names = ("", "")

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self._hang_up()

    async def run(self, *ops: Op) -> None:
        try:
            async with asyncio.timeout(PATIENCE):
                if not self._connection:
                    await self._connect()
                await self._exchange(ops)
        except TimeoutError:
            raise Violation(f"{self.proxy.name} gave no reply in {PATIENCE} s", self._history, ops) from None
        except wire.GONE:
            self._hang_up()

    async def _connect(self) -> None:
        self._connection = await wire.Connection.open(self.proxy.port)
        self._connection.send([("HELLO", self._protocol)])
        if isinstance(reply := await self._connection.receive(), wire.Error):
            raise ConnectionError(reply)
        self._names = f"{self.proxy.name}.{self.proxy.starts}", f"resp{self._protocol}#{next(_numbers)}"

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    async def _exchange(self, ops: tuple[Op, ...]) -> None:
        for op in ops:
            op.proxy, op.connection = self._names
            op.number, op.start, op.end, op.outcome = next(_numbers), now(), math.inf, Outcome.UNKNOWN
        self._history += ops
        self._connection.send([command for op in ops for command in op.commands])
        for op in ops:
            replies = [await self._connection.receive() for _ in op.commands]
            op.end, op.reply = now(), replies[-1]
            self._judge(op)

    def _judge(self, op: Op) -> None:
        if isinstance(op.reply, wire.Error):
            outcomes = [outcome for start, outcome in self._errors.items() if op.reply.startswith(start)]
            outcomes += [Outcome.NOT_RUN] * op.reply.endswith(NO_ROOM)
            if not outcomes:
                raise Violation(f"an error that nothing explains: {op.reply}", self._history, (op,))
            op.outcome = outcomes[0]
            return
        if op.reply is None and op.commands[-1] == ("EXEC",):
            op.outcome = Outcome.NOT_RUN
            return
        op.outcome = Outcome.DONE
        try:
            if errors := [leaf for leaf in wire.flat(op.reply) if isinstance(leaf, wire.Error)]:
                # BF.MADD and its like give an error for each item.
                if not all(error.startswith(tuple(self._errors)) for error in errors):
                    raise ValueError(errors)
                op.outcome = Outcome.UNKNOWN
            elif op.decode:
                op.seen = op.decode(op.reply)
        except (ValueError, TypeError) as error:
            raise Violation(f"a reply that nothing explains: {error}", self._history, (op,)) from None
