"""The workloads: a key's life under every strategy and under none, queues, and renames."""

import asyncio
import math

import shapes
from checker import Promise, check_order
from history import Cells, Op, Outcome, Violation
from life import Life
from shapes import BIG, PART_SIZE
from workload import Workload, register

HASHES = {"strategy": "bucketed_hash", "split_at": BIG, "buckets": 5}
SETS = HASHES | {"strategy": "bucketed_set"}
SORTED_SETS = HASHES | {"strategy": "bucketed_zset"}
LISTS = {"strategy": "segmented_list", "split_at": BIG, "segment": 4}
STRINGS = {"strategy": "chunked_string", "part_size": PART_SIZE}
PACKED = {"strategy": "packed_strings", "expected_keys": 1000}
REPLICATED = {"strategy": "replicated", "copies": 3, "max_stale": "2s"}

REBUCKETED = ({"buckets": 3}, {"buckets": 8}, None)
RECUT = ({"segment": 7}, None)
RECHUNKED = ({"part_size": PART_SIZE * 3 // 2}, None)
REPACKED = ({"expected_keys": 2_000_000}, None)

WITH_STORE = ("delete", "expire", "store")
# Seconds for which a proxy may serve a reply from its memory.
KEPT = 1


@register
class PlainHash(Life):
    """The plain workloads are the control: what they lose, Redis has lost."""

    name, shape = "plain-hash", shapes.Hash()


@register
class PlainSet(Life):
    name, shape, events = "plain-set", shapes.Set(), WITH_STORE


@register
class PlainCounters(Life):
    name, shape, events = "plain-counters", shapes.StringCounters(), ("delete",)


@register
class Transactions(Life):
    name, shape, events = "transactions", shapes.Twins(), ("delete",)


@register
class Hash(Life):
    name, shape, rule, changes, lanes = "hash", shapes.Hash(), HASHES, REBUCKETED, 6


@register
class Counters(Life):
    name, shape, rule, changes = "counters", shapes.Counters(), HASHES, REBUCKETED


@register
class Set(Life):
    name, shape, rule, changes, lanes = "set", shapes.Set(), SETS, REBUCKETED, 4
    events = WITH_STORE


@register
class SortedSet(Life):
    name, shape, rule, changes, lanes = "zset", shapes.SortedSet(), SORTED_SETS, REBUCKETED, 4
    events, promise = WITH_STORE, Promise(shows_changing_cells=False)


@register
class List(Life):
    name, shape, rule, changes, lanes = "list", shapes.List(), LISTS, RECUT, 4


@register
class Blob(Life):
    name, shape, rule, changes = "blob", shapes.Blob(), STRINGS, RECHUNKED


@register
class Log(Life):
    name, shape, rule, changes = "log", shapes.Log(), STRINGS, RECHUNKED


@register
class Bitmap(Life):
    name, shape, rule, changes = "bitmap", shapes.Bitmap(), STRINGS | {"strategy": "sharded_bitmap"}, RECHUNKED
    events = WITH_STORE


@register
class Bloom(Life):
    name, shape, rule = "bloom", shapes.Bloom(), {"strategy": "sharded_bloom", "part_size": 4096, "shards": 6}


@register
class GrowingBloom(Life):
    name, rule = "growing-bloom", {"strategy": "sharded_bloom", "part_size": 4096}
    shape = shapes.Bloom("CAPACITY", BIG, "ERROR", 0.001, "EXPANSION", 200)


@register
class Packed(Life):
    name, shape, rule, changes, events = "packed", shapes.Strings(), PACKED, REPACKED, ("delete",)


@register
class PackedCounters(Life):
    name, shape, rule, changes, events = "packed-counters", shapes.StringCounters(), PACKED, REPACKED, ("delete",)


@register
class Grouped(Life):
    name, shape, events = "grouped", shapes.Strings(), ("delete",)
    rule = {"strategy": "grouped_strings", "match": "grouped:*-*"}


@register
class ReplicatedHash(Life):
    name, shape, rule, changes = "replicated-hash", shapes.Hash(), REPLICATED, ({"copies": 5}, None)
    promise = Promise(is_monotonic=False)


@register
class ReplicatedBlob(ReplicatedHash):
    name, shape = "replicated-blob", shapes.Blob()


@register
class CachedBlob(Life):
    name, shape, rule, promise = "cached-blob", shapes.Blob(), {"cache": {"ttl": f"{KEPT}s"}}, Promise(lag=KEPT)


@register
class CachedHash(Life):
    name, shape, rule, changes = "cached-hash", shapes.Hash(), HASHES | CachedBlob.rule, REBUCKETED
    promise = Promise(lag=KEPT)


@register
class Top(Life):
    name, shape, changes = "top", shapes.Leaders(), REBUCKETED
    rule = SORTED_SETS | {"top": {"size": shape.cells, "refresh": f"{KEPT}s"}}
    promise = Promise(lag=KEPT, shows_changing_cells=False)


@register
class Queue(Workload):
    """Producers and consumers on one list: each element arrives once, and in order."""

    name, shape, rule, changes = "queue", shapes.List(), LISTS, RECUT

    async def play(self) -> None:
        self._next = 0
        await self._produce(12)
        await self.world.rest(self.dice.uniform(1, 6), lightly=True)
        self.world.busy[self.key] += 1
        await asyncio.gather(self._produce(8), self._produce(8), self._consume(), self._consume())
        del self.world.busy[self.key]

    async def _produce(self, rounds: int) -> None:
        with self.client() as client:
            for _ in range(rounds):
                await client.run(self._push(), self._push())
                await asyncio.sleep(self.dice.uniform(0, 0.15))

    def _push(self) -> Op:
        first, self._next = self._next, self._next + self.dice.randint(1, 3)
        return self.shape.put(self.key, dict.fromkeys(range(first, self._next)))

    async def _consume(self) -> None:
        with self.client() as client:
            for _ in range(8):
                await client.run(*(self.shape.pop(self.key, self.dice.randint(1, 3)) for _ in range(2)))
                await asyncio.sleep(self.dice.uniform(0, 0.15))

    async def judge(self) -> None:
        rest = await self.insist(lambda: self.shape.whole(self.key))
        takers = [op for op in self.history if op.seen is not None]
        pushes = {cell: op for op in self.history for cell in op.writes if op.outcome is not Outcome.NOT_RUN}
        lasting = [op for op in takers if op is rest or not self._may_be_dropped(op)]
        arrived = {cell: op for op in takers for cell in op.seen}
        if unsent := arrived.keys() - pushes.keys():
            raise Violation(f"{self.key}: nobody pushed {unsent}", self.history)
        for op in lasting:
            if twice := [cell for cell in op.seen if any(cell in other.seen for other in lasting if other is not op)]:
                raise Violation(f"{self.key}: {twice} arrived twice", self.history, (op,))
        for connection in {op.connection for op in lasting}:
            own = tuple(op for op in lasting if op.connection == connection)
            check_order(self.key, self.history, [cell for op in own for cell in op.seen], own)
        owed = {cell for cell, op in pushes.items() if op.is_done and not self._may_be_dropped(op)}
        missing = sorted(owed - arrived.keys())
        unanswered = [op.commands[0] for op in self.history if op.outcome is Outcome.UNKNOWN]
        if len(missing) > sum(words[2] for words in unanswered if words[0] == "LPOP"):
            raise Violation(f"{self.key}: {missing} never arrived", self.history)
        await self.insist(lambda: self.shape.delete(self.key))

    def _may_be_dropped(self, op: Op) -> bool:
        return self.world.losses.may_drop(op.start, op.end)


class Rename(Workload):
    """A value, big or small, takes a name that is free or in use. Whatever interrupts that, one name has it whole."""

    shape: shapes.Shape
    errors = {"ERR no such key": Outcome.NOT_RUN, "ERR keyfan could not rename": Outcome.UNKNOWN}

    async def play(self) -> None:
        self._target = self.dice.choice((f"{self.key}:new", f"renamed:{self.key}"))
        self._rename = None
        await self._fill(self.key, self.dice.choice((BIG // 2, 2 * BIG, 2 * BIG)))
        await self._fill(self._target, self.dice.choice((0, 2 * BIG)))
        await self.world.rest(1)
        await self.world.losses.passed()
        if any(op.outcome is Outcome.UNKNOWN for op in self.history):
            return  # That write may yet change either value.
        self._value, self._replaced = await self._read_both()
        await self.world.rest(self.dice.uniform(0, 5), lightly=True)
        self._rename = await self.once(Op([("RENAME", self.key, self._target)]))
        if self._rename.is_done:
            await self.insist(lambda: self.shape.whole(self._target))
            if self.history[-1].seen != self._value and not self._may_be_dropped():
                raise Violation(f"{self._target} lacks the value of {self.key}", self.history, (self.history[-1],))

    async def _fill(self, key: str, cells: int) -> None:
        stamps = [{cell: next(self.world.stamps) for cell in range(at, at + 4)} for at in range(0, cells, 4)]
        with self.client() as client:
            await client.run(*(self.shape.put(key, some) for some in stamps))

    async def _read_both(self) -> list[Cells]:
        return [(await self.insist(lambda: self.shape.whole(key))).seen for key in (self.key, self._target)]

    def _may_be_dropped(self) -> bool:
        return self.world.losses.may_drop(self._rename.start, self._rename.end if self._rename.is_done else math.inf)

    async def _has_settled(self) -> bool:
        before, after = [self._value, self._replaced], [{}, self._value]
        allowed = {Outcome.DONE: [after], Outcome.NOT_RUN: [before], Outcome.UNKNOWN: [before, after]}
        found = await self._read_both()
        # A failover of the source's node alone leaves the value under both names.
        dropped = [before, [self._value, self._value]] if self._may_be_dropped() else []
        return found in allowed[self._rename.outcome] + dropped

    async def judge(self) -> None:
        if self._rename and not await self.world.eventually(self._has_settled):
            shown = self.history[: self.history.index(self._rename) + 4] + self.history[-2:]
            raise Violation(f"{self.key} is neither renamed nor as it was", shown, (self._rename,))
        for key in (self.key, self._target):
            await self.insist(lambda: self.shape.delete(key))


@register
class RenameHash(Rename):
    name, shape, rule, changes = "rename-hash", shapes.Hash(), HASHES, REBUCKETED


@register
class RenameList(Rename):
    name, shape, rule, changes = "rename-list", shapes.List(), LISTS, RECUT


@register
class RenameString(Rename):
    name, shape, rule, changes = "rename-string", shapes.Log(), STRINGS, RECHUNKED
