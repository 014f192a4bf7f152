"""How each of Redis's types holds cells: the commands that write and read them, and what their replies say."""

import random
from collections.abc import Iterable, Sequence

from history import Cells, Op
from wire import flat, pairs

# Under the workloads' rules, a key with more cells is big.
BIG = 16
PART_SIZE = 256
_CELL_SIZE = PART_SIZE // BIG


def _once(items: Iterable[tuple[object, object]]) -> Cells:
    cells: Cells = {}
    for cell, value in items:
        if int(cell) in cells:
            raise ValueError(f"cell {cell} is there twice")
        cells[int(cell)] = value
    return cells


def _number(text: str | None) -> int | None:
    return None if text is None else int(text)


def _padded(stamp: int, length: int) -> str:
    """A string that shows whether it is complete and of one write."""
    return f"{stamp}/{length}." * (length // 10 + 1)


def _stamp_of(text: str | None) -> int | None:
    if text is None:
        return None
    stamp, length = map(int, text.partition(".")[0].split("/"))
    if text != _padded(stamp, length):
        raise ValueError("the string is torn")
    return stamp


class Shape:
    """`put` takes a new stamp for each cell. A type that cannot hold one stores True."""

    # How many cells a key has, and how many one command writes.
    cells = 40
    width = 4
    # A cell is written once, and so a write that ran twice shows.
    is_append_only = False
    # A read of the whole key gives the cells in the order of their writes.
    is_ordered = False

    def put(self, key: str, stamps: dict[int, int]) -> Op:
        raise NotImplementedError

    def whole(self, key: str) -> Op:
        return self.get(key, range(self.cells))

    def get(self, key: str, cells: Sequence[int]) -> Op:
        return self.whole(key)

    def drop(self, key: str, cells: Sequence[int]) -> Op | None:
        return None

    def delete(self, key: str) -> Op:
        return Op([("DEL", key)], clears=True)

    def store(self, key: str, absent: str) -> Op:
        """Replaces the key by what it computes from the key itself, and so changes nothing."""
        raise NotImplementedError


class Hash(Shape):
    def put(self, key, stamps):
        return Op([("HSET", key, *(word for item in stamps.items() for word in item))], stamps)

    def whole(self, key):
        return Op([("HGETALL", key)], decode=lambda reply: _once((f, int(v)) for f, v in pairs(reply)), is_whole=True)

    def get(self, key, cells):
        command = ("HGET" if len(cells) == 1 else "HMGET", key, *cells)
        return Op([command], decode=lambda reply: dict(zip(cells, map(_number, flat(reply)), strict=True)))

    def drop(self, key, cells):
        return Op([("HDEL", key, *cells)], dict.fromkeys(cells))


class Set(Shape):
    def put(self, key, stamps):
        return Op([("SADD", key, *stamps)], dict.fromkeys(stamps, True))

    def whole(self, key):
        return Op([("SMEMBERS", key)], decode=lambda reply: _once((m, True) for m in reply), is_whole=True)

    def get(self, key, cells):
        command = ("SISMEMBER" if len(cells) == 1 else "SMISMEMBER", key, *cells)
        return Op([command], decode=lambda reply: {c: bool(n) or None for c, n in zip(cells, flat(reply), strict=True)})

    def drop(self, key, cells):
        return Op([("SREM", key, *cells)], dict.fromkeys(cells))

    def store(self, key, absent):
        return Op([("SUNIONSTORE", key, key, absent)])


class SortedSet(Shape):
    def put(self, key, stamps):
        return Op([("ZADD", key, *(word for cell, stamp in stamps.items() for word in (stamp, cell)))], stamps)

    def whole(self, key):
        command = ("ZREVRANGE", key, 0, self.cells - 1, "WITHSCORES")
        return Op([command], decode=lambda reply: _once((m, int(s)) for m, s in pairs(reply)), is_whole=True)

    def get(self, key, cells):
        command = ("ZSCORE" if len(cells) == 1 else "ZMSCORE", key, *cells)
        return Op([command], decode=lambda reply: dict(zip(cells, map(_number, flat(reply)), strict=True)))

    def drop(self, key, cells):
        return Op([("ZREM", key, *cells)], dict.fromkeys(cells))

    def store(self, key, absent):
        return Op([("ZUNIONSTORE", key, 2, key, absent)])


class Leaders(SortedSet):
    """Read only as `top` serves it."""

    get = Shape.get


class Counters(Shape):
    """A hash of counters. Each increment is its own power of four, so a sum says how often each one ran."""

    fields = BIG + 8
    cells = fields * 10
    width = 1
    is_append_only = True

    def put(self, key, stamps):
        (cell,) = stamps
        return Op([self._increment(key, cell % self.fields, 4 ** (cell // self.fields))], {cell: True})

    def whole(self, key):
        return Op([("HGETALL", key)], decode=lambda reply: self._digits(pairs(reply)), is_whole=True)

    def _increment(self, key, field, amount):
        return ("HINCRBY", key, field, amount)

    def _digits(self, sums):
        cells = {}
        for field, total in sums:
            for digit in range(self.cells // self.fields + 1):
                if (times := int(total or 0) >> 2 * digit & 3) > 1:
                    raise ValueError(f"the increment of {field} by {4**digit} ran {times} times")
                if times:
                    cells[digit * self.fields + int(field)] = True
        return cells


class StringCounters(Counters):
    """The same, with a key for each counter."""

    def whole(self, key):
        return Op([("MGET", *self._names(key))], decode=lambda reply: self._digits(enumerate(reply)), is_whole=True)

    def delete(self, key):
        return Op([("DEL", *self._names(key))], clears=True)

    def _increment(self, key, field, amount):
        return ("INCRBY", f"{key}-{field}", amount)

    def _names(self, key):
        return [f"{key}-{field}" for field in range(self.fields)]


class List(Shape):
    cells = 200
    is_append_only = is_ordered = True

    def put(self, key, stamps):
        return Op([("RPUSH", key, *stamps)], dict.fromkeys(stamps, True))

    def whole(self, key):
        return Op([("LRANGE", key, 0, -1)], decode=lambda reply: _once((e, True) for e in reply), is_whole=True)

    def drop(self, key, cells):
        return Op([("LREM", key, 1, cells[0])], {cells[0]: None})

    def pop(self, key: str, count: int) -> Op:
        return Op([("LPOP", key, count)], decode=lambda reply: _once((e, True) for e in reply or ()))


class Log(Shape):
    """A string that grows by APPEND."""

    cells = 200
    is_append_only = is_ordered = True

    def put(self, key, stamps):
        return Op([("APPEND", key, "".join(f"{cell:.>{_CELL_SIZE}}" for cell in stamps))], dict.fromkeys(stamps, True))

    def whole(self, key):
        def decode(text):
            return _once((text[at : at + _CELL_SIZE].lstrip("."), True) for at in range(0, len(text), _CELL_SIZE))

        return Op([("GET", key)], decode=lambda reply: decode(reply or ""), is_whole=True)


class Blob(Shape):
    """A string that is written and read whole, and is sometimes big."""

    cells = width = 1

    def put(self, key, stamps):
        value = _padded(stamps[0], random.Random(stamps[0]).randrange(5 * PART_SIZE))
        return Op([("SET", key, value, "KEEPTTL")], stamps)

    def get(self, key, cells):
        return Op([("GET", key)], decode=lambda reply: {0: _stamp_of(reply)})


class Bitmap(Shape):
    """A cell is 32 bits, of which SETBIT and GETBIT use the last."""

    def put(self, key, stamps):
        words = (word for cell in stamps for word in ("SET", "u32", self._offset(cell), 1))
        command = ("SETBIT", key, self._offset(*stamps) + 31, 1) if len(stamps) == 1 else ("BITFIELD", key, *words)
        return Op([command], dict.fromkeys(stamps, True))

    def whole(self, key):
        def decode(text):
            if any(byte != "\0" and (byte != "\1" or at % _CELL_SIZE != 3) for at, byte in enumerate(text)):
                raise ValueError("a bit is set that nobody wrote")
            return {cell: True for cell, byte in enumerate(text[3::_CELL_SIZE]) if byte == "\1"}

        return Op([("GET", key)], decode=lambda reply: decode(reply or ""), is_whole=True)

    def get(self, key, cells):
        words = (word for cell in cells for word in ("GET", "u32", self._offset(cell)))
        command = ("GETBIT", key, self._offset(*cells) + 31) if len(cells) == 1 else ("BITFIELD_RO", key, *words)
        return Op([command], decode=lambda reply: {c: bool(n) or None for c, n in zip(cells, flat(reply), strict=True)})

    def drop(self, key, cells):
        return Op([("SETBIT", key, self._offset(cells[0]) + 31, 0)], {cells[0]: None})

    def store(self, key, absent):
        return Op([("BITOP", "OR", key, key, absent)])

    def _offset(self, cell):
        return cell * _CELL_SIZE * 8


class Bloom(Shape):
    """Only an item that it denies says anything, since any other may be a false positive."""

    def __init__(self, *options: object) -> None:
        self._options = options

    def put(self, key, stamps):
        if self._options:
            command = ("BF.INSERT", key, *self._options, "ITEMS", *stamps)
        else:
            command = ("BF.ADD" if len(stamps) == 1 else "BF.MADD", key, *stamps)
        return Op([command], dict.fromkeys(stamps, True))

    def get(self, key, cells):
        command = ("BF.EXISTS" if len(cells) == 1 else "BF.MEXISTS", key, *cells)
        return Op([command], decode=lambda reply: {c: None for c, n in zip(cells, flat(reply), strict=True) if not n})


class Strings(Shape):
    """A key for each cell. Some values are too long to be packed."""

    cells = 12

    def put(self, key, stamps):
        words = [word for cell, stamp in stamps.items() for word in (f"{key}-{cell}", _padded(stamp, stamp % 90))]
        return Op([("SET" if len(stamps) == 1 else "MSET", *words)], stamps)

    def get(self, key, cells):
        command = ("GET" if len(cells) == 1 else "MGET", *(f"{key}-{cell}" for cell in cells))
        return Op([command], decode=lambda reply: dict(zip(cells, map(_stamp_of, flat(reply)), strict=True)))

    def drop(self, key, cells):
        return Op([("DEL", *(f"{key}-{cell}" for cell in cells))], dict.fromkeys(cells))

    def delete(self, key):
        return self.drop(key, range(self.cells))


class Twins(Shape):
    """Two hashes in one slot, which transactions keep equal."""

    cells = 8

    def put(self, key, stamps):
        return Op(self._on_both(key, Hash().put, stamps), stamps)

    def get(self, key, cells):
        def decode(reply):
            if reply[0] != reply[1]:
                raise ValueError("it shows half of a transaction")
            return Hash().get(key, cells).decode(reply[0])

        return Op(self._on_both(key, Hash().get, cells), decode=decode)

    def delete(self, key):
        return Op(self._on_both(key, Hash().delete), clears=True)

    def _on_both(self, key, make, *arguments):
        return [("MULTI",), *(make(f"{key}{{{key}}}{twin}", *arguments).commands[0] for twin in "ab"), ("EXEC",)]
