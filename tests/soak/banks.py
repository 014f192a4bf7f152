"""The workloads that transfer amounts between accounts: by MULTI, under WATCH and in scripts."""

from collections.abc import Callable, Iterable

from accounts import DIGITS, Account, Field, Score, amount_of, marks_in
from client import Client
from history import Cells, Op
from ledger import Ledger, multi
from serial import Transfer
from shapes import BIG
from wire import Command, flat
from workload import register
from workloads import HASHES, PACKED, REBUCKETED, REPACKED

ANY_TYPE = {"strategy": "auto", "split_at": BIG}
# Without its rule, a transaction across slots would be refused.
STILL_RULED = tuple(filter(None, REBUCKETED))
ACCOUNTS = range(6)

# These answer with balances as text, which Lua would round as numbers.
ON_STRINGS = """
local balances = {}
for i, key in ipairs(KEYS) do
  redis.call('INCRBY', key, ARGV[i])
  balances[i] = redis.call('GET', key)
end
return balances"""
ON_FIELD = "redis.call('HINCRBY', KEYS[1], ARGV[1], ARGV[2]) return redis.call('HGET', KEYS[1], ARGV[1])"
ON_FIELDS = """
redis.call('HINCRBY', KEYS[1], ARGV[1], ARGV[3])
redis.call('HINCRBY', KEYS[1], ARGV[2], ARGV[4])
return redis.call('HMGET', KEYS[1], ARGV[1], ARGV[2])"""

Legs = dict[int, int]


def _balances(numbers: Iterable[int]) -> Callable[[object], Cells]:
    return lambda reply: dict(zip(numbers, map(marks_in, flat(reply)), strict=True))


class Bank(Ledger):
    # Each names a method that makes a transfer.
    ways: tuple[str, ...] = ("by_multi",)

    def account(self, number: int) -> Account:
        raise NotImplementedError

    async def open(self) -> bool:
        self._accounts = [self.account(number) for number in ACCOUNTS]
        self._free = [set(range(1, DIGITS + 1)) for _ in ACCOUNTS]
        holders = {account.key: account for account in self._accounts}
        self.keys = list(holders)
        paddings = [[f"pad{batch}.{each}" for each in range(BIG // 2)] for batch in range(4)]
        commands = [account.pad(names) for account in holders.values() for names in paddings]
        with self.client() as client:
            await client.run(*(Op([command]) for command in commands if command))
        return True

    async def trade(self, client: Client) -> None:
        payer, payee = self.dice.sample(ACCOUNTS, 2)
        if place := min(self._free[payer] & self._free[payee], default=None):
            self._free[payer].remove(place)
            self._free[payee].remove(place)
            await getattr(self, self.dice.choice(self.ways))(client, {payer: -place, payee: place})

    def audit(self) -> Op:
        return Op(multi(*(account.get() for account in self._accounts)), decode=_balances(ACCOUNTS))

    def glances(self) -> list[Op]:
        glances = []
        for key in self.keys:
            numbers = [number for number in ACCOUNTS if self._accounts[number].key == key]
            reads = [self._accounts[number].get() for number in numbers]
            several = ("HMGET" if reads[0][0] == "HGET" else "ZMSCORE", key, *(read[-1] for read in reads))
            glances.append(Op([several] if len(reads) > 1 else reads, decode=_balances(numbers)))
        return glances

    def transfers(self) -> list[Transfer]:
        return [Transfer(f"the transfer {op.writes}", op.writes, [op]) for op in self.history if op.writes]

    async def by_multi(self, client: Client, legs: Legs) -> None:
        await self._send(client, multi(*self._additions(legs)), legs)

    async def by_multi_with_ttl(self, client: Client, legs: Legs) -> None:
        """The TTL outlasts any soak."""
        op = Op(multi(*self._additions(legs), ("EXPIRE", self._accounts[min(legs)].key, 1_000_000)), legs)
        op.decode = lambda reply: _balances(legs)(reply[:-1])
        await client.run(op)

    async def by_watch(self, client: Client, legs: Legs) -> None:
        """It writes what it has computed, so a WATCH that misses a write loses that."""
        accounts = {number: self._accounts[number] for number in legs}
        watch = Op([("WATCH", *{account.key for account in accounts.values()})])
        reads = {number: Op([account.get()], decode=_balances([number])) for number, account in accounts.items()}
        await client.run(watch, *reads.values())
        if not all(op.is_done for op in (watch, *reads.values())):
            return await client.run(Op([("UNWATCH",)]))
        balances = {number: int(reads[number].reply or 0) + amount_of(mark) for number, mark in legs.items()}
        commands = multi(*(accounts[number].set(balance) for number, balance in balances.items()))
        await client.run(Op(commands, legs, decode=lambda _: _balances(legs)(list(balances.values()))))

    async def by_script(self, client: Client, legs: Legs) -> None:
        accounts, amounts = [self._accounts[number] for number in legs], map(amount_of, legs.values())
        if isinstance(accounts[0], Field):
            script = ON_FIELDS if len(legs) > 1 else ON_FIELD
            command = ("EVAL", script, 1, accounts[0].key, *(account.name for account in accounts), *amounts)
        else:
            command = ("EVAL", ON_STRINGS, len(legs), *(account.key for account in accounts), *amounts)
        await self._send(client, [command], legs)

    async def by_deposit(self, client: Client, legs: Legs) -> None:
        """One leg alone, as a single command, which takes no lock but must respect others'."""
        leg = dict([legs.popitem()])
        await self._send(client, self._additions(leg), leg)

    async def by_scripted_deposit(self, client: Client, legs: Legs) -> None:
        await self.by_script(client, dict([legs.popitem()]))

    def _additions(self, legs: Legs) -> list[Command]:
        return [self._accounts[number].add(amount_of(mark)) for number, mark in legs.items()]

    async def _send(self, client: Client, commands: list[Command], legs: Legs) -> None:
        after = [self.dice.choice(self.glances())] if self.dice.random() < 0.2 else []
        await client.run(Op(commands, legs, decode=_balances(legs)), *after)


@register
class PlainBank(Bank):
    """The control: strings in one slot, under no rule."""

    name, ways = "plain-bank", ("by_multi", "by_watch", "by_script", "by_deposit")

    def account(self, number: int) -> Account:
        return Account(f"{self.key}{{{self.key}}}{number}")


@register
class SmallBank(PlainBank):
    name, rule = "small-bank", ANY_TYPE


@register
class PackedBank(PlainBank):
    name, rule, changes = "packed-bank", PACKED, REPACKED


@register
class KeysBank(Bank):
    """Strings across slots."""

    name, rule, ways = "keys-bank", ANY_TYPE, ("by_multi", "by_multi", "by_watch", "by_watch", "by_deposit")

    def account(self, number: int) -> Account:
        return Account(f"{self.key}-{number}")


@register
class HashBank(Bank):
    """One hash, which stays split."""

    name, rule, changes = "hash-bank", HASHES, REBUCKETED
    ways = ("by_multi", "by_multi", "by_multi", "by_multi_with_ttl", "by_deposit", "by_scripted_deposit")

    def account(self, number: int) -> Account:
        return Field(self.key, f"account{number}")


@register
class WholeBank(HashBank):
    """One split hash, which a script or a WATCH makes whole amid transactions."""

    name, ways = "whole-bank", (*["by_multi"] * 10, "by_script", "by_watch")


@register
class HashesBank(HashBank):
    """Split hashes across slots."""

    name, changes = "hashes-bank", STILL_RULED

    def account(self, number: int) -> Account:
        return Field(f"{self.key}-{number // 2}", f"account{number}")


@register
class MixedBank(Bank):
    """A split hash, a split sorted set and strings."""

    name, rule, ways = "mixed-bank", ANY_TYPE, ("by_multi", "by_multi", "by_multi", "by_deposit")

    def account(self, number: int) -> Account:
        if number < 4:
            return (Field, Score)[number // 2](f"{self.key}-{number // 2}", f"account{number}")
        return Account(f"{self.key}-{number}")
