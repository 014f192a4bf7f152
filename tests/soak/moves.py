"""The workloads that move elements between two split keys in different slots.

Each key starts with a stock of its own, and an element moves at most once. It has two accounts: one is marked when it
has left home, and the other when it has arrived.
"""

from collections import Counter
from collections.abc import Iterable

from banks import STILL_RULED
from client import Client
from history import Cells, Op, Outcome, Violation
from ledger import Ledger, multi
from serial import Marks, Transfer
from shapes import BIG
from wire import Command
from workload import register
from workloads import LISTS, RECUT, SETS

# More than an episode moves, and enough to leave a key big.
STOCK = 2 * BIG
SIDES = (0, 1)
ELEMENTS = range(2 * STOCK)


def _home(element: int) -> int:
    return element // STOCK


def _stock(side: int) -> range:
    return ELEMENTS[side * STOCK :][:STOCK]


def _account(element: int, side: int) -> int:
    return 2 * element + side


def _marks(side: int, found: Iterable[int | str], asked: Iterable[int] = ELEMENTS) -> Cells:
    counts = Counter(map(int, found))
    if any(element not in ELEMENTS or (_home(element) == side and count > 1) for element, count in counts.items()):
        raise ValueError("it has an element that nobody put there")
    return {_account(e, side): Marks({1: 1 - counts[e] if _home(e) == side else counts[e]}) for e in asked}


class Moves(Ledger):
    add: str

    def whole(self, side: int) -> Command:
        raise NotImplementedError

    def makers(self, element: int) -> list[Op]:
        raise NotImplementedError

    async def open(self) -> bool:
        self.keys = [f"{self.key}-{side}" for side in SIDES]
        self._moves: list[Op] = []
        starts = range(0, len(ELEMENTS), BIG // 2)
        fills = [Op([(self.add, self.keys[_home(at)], *ELEMENTS[at : at + BIG // 2])]) for at in starts]
        with self.client() as client:
            await client.run(*fills)
        return all(op.is_done and not self.world.losses.may_drop(op.start, op.end) for op in fills)

    def audit(self) -> Op:
        return Op(multi(*map(self.whole, SIDES)), decode=lambda reply: _marks(0, reply[0]) | _marks(1, reply[1]))

    def transfers(self) -> list[Transfer]:
        return [
            Transfer(f"the move of {element}", {_account(element, side): 1 for side in SIDES}, self.makers(element))
            for element in ELEMENTS
        ]


@register
class SetMoves(Moves):
    """Clients often race for one member, which only one may win."""

    name, rule, changes, add = "set-moves", SETS, STILL_RULED, "SADD"

    def whole(self, side: int) -> Command:
        return ("SMEMBERS", self.keys[side])

    def glances(self) -> list[Op]:
        def glance(side: int) -> Op:
            def decode(reply: list[int]) -> Cells:
                return _marks(side, [e for e, is_there in zip(ELEMENTS, reply, strict=True) if is_there])

            return Op([("SMISMEMBER", self.keys[side], *ELEMENTS)], decode=decode)

        return list(map(glance, SIDES))

    async def trade(self, client: Client) -> None:
        is_rival = self._moves and self.dice.random() < 0.3
        member = self._moves[-1].commands[0][3] if is_rival else self.dice.choice(ELEMENTS)
        home = _home(member)

        def decode(reply: int) -> Cells | None:
            return None if reply else _marks(home, [], asked=[member])

        self._moves.append(op := Op([("SMOVE", self.keys[home], self.keys[1 - home], member)], decode=decode))
        await client.run(op)

    def makers(self, element: int) -> list[Op]:
        return [op for op in self._moves if op.commands[0][3] == element and op.reply != 0]


@register
class ListMoves(Moves):
    """From the head of either list to the tail of the other."""

    name, rule, changes, add = "list-moves", LISTS, tuple(filter(None, RECUT)), "RPUSH"

    def whole(self, side: int) -> Command:
        return ("LRANGE", self.keys[side], 0, -1)

    def glances(self) -> list[Op]:
        """Outside a transaction a range is not of one moment, so these only have to be answered."""
        return [Op([("LINDEX", key, 0)]) for key in self.keys]

    async def trade(self, client: Client) -> None:
        side = self.dice.choice(SIDES)

        def decode(reply: str) -> None:
            if _home(int(reply)) != side:
                raise ValueError("that element is not at the head")

        self._moves.append(op := Op([("LMOVE", self.keys[side], self.keys[1 - side], "LEFT", "RIGHT")], decode=decode))
        await client.run(op)

    def makers(self, element: int) -> list[Op]:
        return [op for op in self._moves if op.reply == str(element)] + self._unanswered(_home(element))

    def transfers(self) -> list[Transfer]:
        transfers = super().transfers()
        for element in ELEMENTS:
            transfers[element].follows = transfers[_home(element) * STOCK : element]
        return transfers

    def check_further(self, sure: list[Transfer]) -> None:
        moved = {min(transfer.legs) // 2 for transfer in sure}
        answered = {int(op.reply) for op in self._moves if op.is_done}
        for side in SIDES:
            if len(unclaimed := moved.intersection(_stock(side)) - answered) > len(self._unanswered(side)):
                raise Violation(f"{self.key}: too few commands can have moved {sorted(unclaimed)}", self.history)
            for audit in (op for op in self.history if op.seen):
                found = [e for e in map(int, audit.reply[side]) if _home(e) == side or e in moved]
                if found != sorted(found, key=lambda e: (_home(e) != side, e)):
                    raise Violation(f"{self.keys[side]} is out of order", self.history, (audit,))

    def _unanswered(self, side: int) -> list[Op]:
        return [op for op in self._moves if op.outcome is Outcome.UNKNOWN and op.commands[0][1] == self.keys[side]]
