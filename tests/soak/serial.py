"""Judges a history of transfers and audits: they must have run one at a time, each between its request and its reply.

A transfer leaves a mark of its own on each of its accounts, and an operation's `seen` counts the marks on every account
that it read. So it came after the transfers that it shows and before the others, and an order exists unless those
demands form a circle.

A failover may drop a transfer that its replica had not received. It must drop all of it, unless that replica lagged.
"""

import graphlib
import math
from collections import Counter
from dataclasses import dataclass, field

from history import Losses, Op, Outcome, Violation, Window

Marks = Counter[int]


@dataclass(eq=False)
class Transfer:
    name: str
    # The mark for each account.
    legs: dict[int, int]
    # The operations that have made it, or may have.
    makers: list[Op]
    # Those that cannot have come after it, unless a failover dropped them.
    follows: list["Transfer"] = field(default_factory=list)

    def counts_in(self, op: Op) -> dict[int, int]:
        """How often its mark is on each of its accounts that the operation read."""
        return {account: op.seen[account][mark] for account, mark in self.legs.items() if account in op.seen}


class Judge:
    """`last` is an audit of every account, sent after all else, and after any failover that could drop that."""

    def __init__(self, key: str, ops: list[Op], last: Op, losses: Losses) -> None:
        self._key, self._ops, self._last, self._losses = key, ops, last, losses
        self._readers = [op for op in ops if op.seen is not None]
        # For each operation, those that must have come before it, and why.
        self._earlier: dict[Op, dict[Op, str]] = {op: {} for op in ops if op.is_done}

    def check(self, transfers: list[Transfer]) -> list[Transfer]:
        """Gives those that have happened once, and that no failover has touched."""
        known = {leg for transfer in transfers for leg in transfer.legs.items()}
        for op in self._readers:
            if strange := {(account, mark) for account, marks in op.seen.items() for mark in +marks} - known:
                raise self._violation(f"no transfer explains these accounts' marks: {sorted(strange)}", op)
        sure = {transfer: op for transfer in transfers if (op := self._place(transfer))}
        for transfer, op in sure.items():
            for other in transfer.follows:
                if other in sure:
                    self._earlier[op][sure[other]] = f"{other.name} comes before {transfer.name}"
        self._check_order()
        return list(sure)

    def _place(self, transfer: Transfer) -> Op | None:
        """Orders it among its readers. Gives the operation that stands for it, if it is sure."""
        makers = [op for op in transfer.makers if op.outcome is not Outcome.NOT_RUN]
        done = [op for op in makers if op.is_done]
        witnesses = [op for op in self._readers if any(transfer.counts_in(op).values())]
        if witnesses and not makers:
            message = f"{transfer.name} is shown, but was refused or never sent"
            raise self._violation(message, *transfer.makers, witnesses[0])
        if not witnesses and not done:
            return None
        start = min(op.start for op in makers)
        failovers = self._losses.striking(start, min(op.end for op in done + witnesses))
        if len(makers) == 1 and all(transfer.counts_in(self._last).values()):
            failovers = []
        elif len(makers) > 1 and failovers:
            # It may have been made again, and dropped again.
            failovers = self._losses.striking(start, max(op.end if op.is_done else math.inf for op in makers))
        lasting = [op for op in done if not failovers or not self._losses.striking(op.start, op.end)]
        if len(lasting) > 1:
            raise self._violation(f"{transfer.name} was made twice", *lasting)
        if lasting and not all(transfer.counts_in(self._last).values()):
            raise self._violation(f"{transfer.name} was acknowledged, and all or part is lost", *lasting, self._last)

        if len(makers) == 1 or (done and not failovers):
            own = (done or makers)[0]
        else:
            own = Op([(transfer.name,)], start=start, outcome=Outcome.UNKNOWN)
        self._earlier.setdefault(own, {})
        for reader in self._readers:
            if counts := transfer.counts_in(reader):
                past = [window for window in failovers if window.struck <= reader.end]
                self._check_sight(transfer, makers, reader, counts, past)
                self._order(transfer, own, reader, any(counts.values()), past)
                if len(makers) == 1 and failovers and reader.start > failovers[-1].struck:
                    self._check_remains(transfer, own, reader, counts)
        return None if failovers else own

    def _check_sight(
        self, transfer: Transfer, makers: list[Op], reader: Op, counts: dict[int, int], past: list[Window]
    ) -> None:
        may_be_torn = any(window.is_lagging for window in past)
        if max(counts.values()) > (len(makers) if may_be_torn else 1):
            raise self._violation(f"{transfer.name} was applied twice", *makers, reader)
        if len(set(counts.values())) > 1 and not may_be_torn and self._is_isolated(reader):
            raise self._violation(f"half of {transfer.name} is shown", *makers, reader)
        if reader in makers and not all(counts.values()):
            raise self._violation(f"the reply to {transfer.name} does not show it", reader)

    def _check_remains(self, transfer: Transfer, own: Op, reader: Op, counts: dict[int, int]) -> None:
        """What a failover has left of it stays, and what it has dropped does not come back."""
        kept = transfer.counts_in(self._last)
        for account, count in counts.items():
            if count > kept[account] or (count < kept[account] and own.is_done and own.end < reader.start):
                raise self._violation(f"{transfer.name} changed after the failover", own, reader, self._last)

    def _order(self, transfer: Transfer, own: Op, reader: Op, is_shown: bool, past: list[Window]) -> None:
        if reader is own or not self._is_isolated(reader):
            return
        if is_shown:
            self._earlier[reader][own] = f"the next shows {transfer.name}"
        elif not past:
            if own.is_done and own.is_sent_before(reader):
                raise self._violation(f"{transfer.name} was overtaken on its connection", own, reader)
            # Outside a transaction, a read of several parts need not be ordered with a write to one element.
            if len(transfer.legs) > 1 or len(reader.commands) > 1 or (own.is_done and own.end < reader.start):
                self._earlier[own][reader] = f"it does not show {transfer.name}"

    def _is_isolated(self, reader: Op) -> bool:
        """A replica that lagged may lack the locks of an operation that was under way."""
        windows = self._losses.striking(reader.start, reader.end)
        return not any(window.is_lagging and window.struck <= reader.end for window in windows)

    def _check_order(self) -> None:
        for op, earlier in self._earlier.items():
            for other in self._earlier:
                if other.is_done and other.end < op.start:
                    earlier[other] = "it was answered before the next was sent"
        try:
            graphlib.TopologicalSorter(self._earlier).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1]
            steps = [f" {op}\n    {self._earlier[later][op]}" for op, later in zip(circle, circle[1:])]
            message = "\n".join(["no order explains these, of which each must come before the next", *steps])
            raise self._violation(message, *circle) from None

    def _violation(self, message: str, *marked: Op) -> Violation:
        return Violation(f"{self._key}: {message}", self._ops, marked)
