"""What clients asked and were told, and when a failover may have dropped writes.

A value is seen as numbered cells, such as the fields of a hash. An absent cell holds None.
"""

import asyncio
import enum
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lab import Failure
from wire import Command

Cells = dict[int, object]

_BEGINNING, _BEGINNING_DATE = time.monotonic(), time.time()


def now() -> float:
    return time.monotonic() - _BEGINNING


def time_of(date: float) -> float:
    """On the scale of `now`."""
    return date - _BEGINNING_DATE


class Outcome(enum.Enum):
    DONE = "done"
    NOT_RUN = "not run"
    # It may have run, whole or in part, and may still do so at any later time.
    UNKNOWN = "unknown"


@dataclass(eq=False)
class Op:
    """A command, or a transaction, with its meaning. A client fills in the rest as it sends it."""

    commands: list[Command]
    writes: Cells = field(default_factory=dict)
    # It empties every cell that it does not write.
    clears: bool = False
    # For one that sets an expiry: from the time at which it runs to that at which it takes effect.
    due: Callable[[float], float] | None = None
    # From the reply to the cells that it shows. Raises ValueError for a reply that no history explains.
    decode: Callable[[object], Cells] | None = None
    # The cells that the reply does not show are absent.
    is_whole: bool = False

    proxy: str = ""
    connection: str = ""
    number: int = 0
    start: float = math.inf
    end: float = math.inf
    outcome: Outcome = Outcome.NOT_RUN
    reply: object = None
    seen: Cells | None = None

    @property
    def is_done(self) -> bool:
        return self.outcome is Outcome.DONE

    def is_sent_before(self, other: "Op") -> bool:
        return self.connection == other.connection and self.number < other.number

    def __str__(self) -> str:
        request = "; ".join(" ".join(_cut(word, 40) for word in command) for command in self.commands)
        times = f"{self.start:8.3f} {self.end:8.3f}"
        return f"{times}  {self.proxy} {self.connection}  {_cut(request, 160)} -> {_cut(repr(self.reply), 240)}"


def _cut(value: object, length: int) -> str:
    text = str(value)
    return text if len(text) <= length else f"{text[:length]}…({len(text)})"


class Violation(Failure):
    """A broken promise, with the operations that show it."""

    def __init__(self, message: str, ops: list[Op], marked: tuple[Op, ...] = ()) -> None:
        lines = [f"{'>' if op in marked else ' '}{op}" for op in sorted(ops, key=lambda op: (op.start, op.number))]
        super().__init__("\n".join([message, "     sent answered", *lines]))


@dataclass
class Window:
    """The replica had everything at `start`, its primary died at `struck`, and it had taken over by `end`."""

    start: float
    # The replica was not keeping up, so it may have a part of a transaction.
    is_lagging: bool
    struck: float = math.inf
    end: float = math.inf


class Losses:
    """The times at which an acknowledged write may be one of a failover's last, unreplicated ones."""

    def __init__(self) -> None:
        self._windows: list[Window] = []
        self._closed = asyncio.Event()
        self._closed.set()

    @contextmanager
    def window(self, is_lagging: bool) -> Iterator[Window]:
        """The caller must see the replica catch up before it harms anything."""
        self._windows.append(window := Window(now(), is_lagging))
        self._closed.clear()
        yield window
        window.end = now()
        self._closed.set()

    async def passed(self) -> None:
        """Afterwards, no failover can take what has been acknowledged and is still there."""
        await self._closed.wait()

    def may_drop(self, start: float, end: float, by: float = math.inf) -> bool:
        """Whether a write between those times may be gone at the time `by`."""
        return any(start < window.end and window.start < end and window.struck <= by for window in self._windows)

    def striking(self, start: float, end: float) -> list[Window]:
        """Those whose dead primary may have been alone in having a write between those times."""
        return [window for window in self._windows if start < window.struck and window.start < end]
