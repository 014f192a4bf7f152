"""The life of a key: it starts small, grows old, and is then split by clients that write and read it at once."""

import asyncio
import time

from checker import Promise, check_cells, check_order
from history import Op, time_of
from shapes import BIG, Shape
from workload import Workload


class Life(Workload):
    shape: Shape
    promise = Promise()
    # What may befall the key amid its clients: each names a method that gives an operation.
    events: tuple[str, ...] = ("delete", "expire")

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        # The first cells are written only once, and so are old when the key is moved.
        self._old = min(BIG - 4, self.shape.cells // 3)
        self._used = 0
        self._may_expire = False

    async def play(self) -> None:
        with self.client() as client:
            await client.run(*map(self.put, iter(lambda: self._new_cells(self._old), [])))
        event = self.dice.choice((None, *self.events))
        for burst in (None, event):
            await self.world.rest(self.dice.uniform(1, 6), lightly=self.dice.random() < 0.7)
            await self._burst(burst)

    async def judge(self) -> None:
        self._check()
        await self.insist(lambda: self.shape.whole(self.key))
        self._check()
        await self.insist(lambda: self._write() or self.shape.whole(self.key))
        await self.insist(lambda: self.shape.delete(self.key))
        await self.insist(lambda: self.shape.whole(self.key))
        self._check()

    def put(self, cells: list[int]) -> Op:
        return self.shape.put(self.key, {cell: next(self.world.stamps) for cell in cells})

    def delete(self) -> Op:
        return self.shape.delete(self.key)

    def store(self) -> Op:
        return self.shape.store(self.key, f"absent:{self.key}")

    def expire(self) -> Op:
        """Mostly sooner than the other proxies' leases end."""
        millis = self.dice.choice((10, 50, 200, 1200))
        if self.dice.random() < 0.5:
            op = Op([("PEXPIRE", self.key, millis)], clears=True, due=lambda ran: ran + millis / 1000)
        else:
            date = time.time() + millis / 1000
            op = Op([("PEXPIREAT", self.key, int(date * 1000))], clears=True, due=lambda ran: max(ran, time_of(date)))

        def decode(reply: object) -> None:
            op.clears = reply == 1

        op.decode = decode
        return op

    def _check(self) -> None:
        check_cells(self.key, self.history, self.promise, self.world.losses)
        for read in self.history if self.shape.is_ordered else ():
            check_order(self.key, self.history, read.seen or (), (read,))

    async def _burst(self, event: str | None) -> None:
        self._may_expire = event == "expire"
        self.world.busy[self.key] += 1
        await asyncio.gather(self._chatter(), self._chatter(), self._strike(event))
        del self.world.busy[self.key]

    async def _chatter(self) -> None:
        with self.client() as client:
            for _ in range(5):
                await client.run(*(op for _ in range(self.dice.randint(1, 3)) for op in self._steps()))
                await asyncio.sleep(self.dice.uniform(0, 0.2))

    async def _strike(self, event: str | None) -> None:
        with self.client() as client:
            await asyncio.sleep(self.dice.uniform(0, 0.2))
            # A STORE changes nothing, and so can race many writes.
            for _ in range({None: 0, "store": 25}.get(event, 1)):
                await client.run(getattr(self, event)(), self.shape.get(self.key, self._some_cells(0)))

    def _steps(self) -> list[Op]:
        roll = self.dice.random()
        if roll < 0.1:
            return [self.shape.whole(self.key)]
        if roll < 0.35:
            return [self.shape.get(self.key, self._some_cells(0))]
        # A key that is emptied loses its TTL, which the checker does not follow.
        if roll < 0.45 and not self._may_expire and (drop := self.shape.drop(self.key, self._some_cells(self._old))):
            return [drop]
        if not (write := self._write()):
            return []
        if roll < 0.8:
            return [write]
        # The read must show the write before it, and not the one after it.
        cells = list(write.writes)
        after = self._write() if self.shape.is_append_only else self.put(cells[-1:])
        return [write, self.shape.get(self.key, cells), *filter(None, [after])]

    def _write(self) -> Op | None:
        is_new = self.shape.is_append_only or (self._used < self.shape.cells and self.dice.random() < 0.6)
        cells = self._new_cells(self.shape.cells) if is_new else self._some_cells(self._old)
        return self.put(cells) if cells else None

    def _width(self) -> int:
        return self.dice.choice((1, self.dice.randint(1, self.shape.width)))

    def _new_cells(self, limit: int) -> list[int]:
        first, self._used = self._used, min(limit, self._used + self._width())
        return list(range(first, self._used))

    def _some_cells(self, first: int) -> list[int]:
        cells = range(first, max(self._used, first + 1))
        return self.dice.sample(cells, min(len(cells), self._width()))
