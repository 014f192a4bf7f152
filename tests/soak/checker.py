"""Judges the history of one key, cell by cell.

A read must show a write that had begun, and that no later write had certainly replaced. So one rule finds a write that
is lost, a stale reply, a refused write that ran, and a connection's commands out of order.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from history import Losses, Op, Outcome, Violation

# Seconds by which the nodes' clock, in whole milliseconds, may differ from the history's.
CLOCK_SLACK = 0.02


@dataclass(frozen=True)
class Promise:
    """Where a rule's page promises less than Redis does."""

    # Seconds for which a write through another proxy may go unseen.
    lag: float = 0
    # Once a read has shown a write that is still unacknowledged, so do all later ones.
    is_monotonic: bool = True
    # A read of the whole key shows even the cells that are rewritten meanwhile.
    shows_changing_cells: bool = True


@dataclass(eq=False)
class Write:
    """One operation's effect on one cell, which came between `start` and `end`."""

    op: Op
    value: object
    start: float
    end: float

    @classmethod
    def of(cls, op: Op, cell: int) -> "Write":
        start, end = op.start, op.end if op.is_done else math.inf
        if op.due:
            start, end = op.due(start) - CLOCK_SLACK, op.due(end) + CLOCK_SLACK
        return cls(op, op.writes.get(cell), start, end)

    def precedes(self, op: Op, start: float) -> bool:
        return self.end < start or (self.op.is_done and not self.op.due and self.op.is_sent_before(op))


def check_cells(key: str, ops: list[Op], promise: Promise, losses: Losses) -> None:
    reads = sorted((op for op in ops if op.seen is not None), key=lambda op: op.end)
    for cell in {cell for op in ops for cell in (*op.writes, *(op.seen or ()))}:
        touching = [op for op in ops if op.clears or cell in op.writes]
        writes = [Write(Op([]), None, -math.inf, -math.inf)]
        writes += [Write.of(op, cell) for op in touching if op.outcome is not Outcome.NOT_RUN]
        for read in reads:
            is_shown = read.is_whole or cell in read.seen
            if is_shown and not _explain(read, read.seen.get(cell), writes, promise, losses):
                shown = [op for op in ops if op not in touching and _bears_on(op, cell)]
                message = f"{key}: cell {cell} was read as {read.seen.get(cell)}, which is lost, stale or out of order"
                raise Violation(message, touching + shown, (read,))


def _bears_on(op: Op, cell: int) -> bool:
    """Of an operation that does not write the cell: it reads it, or names no cell at all."""
    return op.is_whole or cell in (op.seen or ()) or not (op.writes or op.decode)


def _explain(read: Op, value: object, writes: list[Write], promise: Promise, losses: Losses) -> bool:
    def must_show(write: Write) -> bool:
        lag = promise.lag if write.op.proxy != read.proxy or write.op.due else 0
        ran_until = write.op.end if write.op.is_done else write.end
        return write.precedes(read, read.start - lag) and not losses.may_drop(write.op.start, ran_until, by=read.end)

    begun = [write for write in writes if write.start < read.end and not read.is_sent_before(write.op)]
    if value is None and read.is_whole and not promise.shows_changing_cells:
        if any(write.end >= read.start - promise.lag for write in begun):
            return True
    certain = [write for write in begun if must_show(write)]
    sources = [
        write
        for write in begun
        if write.value == value and not any(write.precedes(later.op, later.start) for later in certain)
    ]
    if len(sources) == 1 and promise.is_monotonic and not promise.lag:
        sources[0].end = min(sources[0].end, read.end)
    return bool(sources)


def check_order(key: str, ops: list[Op], cells: Iterable[int], shown_by: tuple[Op, ...]) -> None:
    """Cells that were appended once each must come in the order of their writes."""
    writers = {cell: (op, place) for op in ops for place, cell in enumerate(op.writes) if op.writes[cell]}
    earlier: dict[str, tuple[Op, int]] = {}
    for cell in cells:
        op, place = writers[cell]
        for other, other_place in earlier.values():
            is_before = op.end < other.start or op.is_sent_before(other)
            if (op.is_done and is_before) or (op is other and place < other_place):
                raise Violation(f"{key}: cell {cell} comes after one that was added later", ops, (op, other, *shown_by))
        earlier[op.connection] = op, place
