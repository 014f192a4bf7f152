"""Where a balance is kept, and how it tells which transfers made it.

Each transfer on an account has its own power of five. So a balance's digits, from -2 to 2, say how often each one ran.
"""

from dataclasses import dataclass

from serial import Marks
from wire import Command

# A score holds that many exactly.
DIGITS = 22


def amount_of(mark: int) -> int:
    """A mark is a digit's place, counted from 1, and negative for the payer."""
    return 5 ** (mark - 1) if mark > 0 else -amount_of(-mark)


def marks_in(balance: str | int | None) -> Marks:
    rest, marks = int(balance or 0), Marks()
    for place in range(1, DIGITS + 1):
        digit = (rest + 2) % 5 - 2
        rest = (rest - digit) // 5
        if digit:
            marks[place if digit > 0 else -place] = abs(digit)
    if rest:
        raise ValueError(f"no transfers add up to {balance}")
    return marks


@dataclass(frozen=True)
class Account:
    """A string."""

    key: str

    def get(self) -> Command:
        return ("GET", self.key)

    def add(self, amount: int) -> Command:
        return ("INCRBY", self.key, amount)

    def set(self, balance: int) -> Command:
        return ("SET", self.key, balance)

    def pad(self, names: list[str]) -> Command | None:
        """Adds other elements to its key, if that can have any."""
        return None


@dataclass(frozen=True)
class Field(Account):
    name: str

    def get(self) -> Command:
        return ("HGET", self.key, self.name)

    def add(self, amount: int) -> Command:
        return ("HINCRBY", self.key, self.name, amount)

    def set(self, balance: int) -> Command:
        return ("HSET", self.key, self.name, balance)

    def pad(self, names: list[str]) -> Command:
        return ("HSET", self.key, *(word for name in names for word in (name, 0)))


@dataclass(frozen=True)
class Score(Account):
    name: str

    def get(self) -> Command:
        return ("ZSCORE", self.key, self.name)

    def add(self, amount: int) -> Command:
        return ("ZINCRBY", self.key, amount, self.name)

    def set(self, balance: int) -> Command:
        return ("ZADD", self.key, balance, self.name)

    def pad(self, names: list[str]) -> Command:
        return ("ZADD", self.key, *(word for name in names for word in (0, name)))
