"""What a workload is, and the registry of them all."""

import asyncio
import itertools
import random
from collections import Counter
from collections.abc import Callable

from client import Client
from history import Op, Outcome, Violation
from world import World

WORKLOADS: dict[str, type["Workload"]] = {}


def register(workload: type["Workload"]) -> type["Workload"]:
    WORKLOADS[workload.name] = workload
    return workload


class Workload:
    """An instance is one episode: it takes new names, uses them, judges their history and deletes them."""

    # Its keys start with this and a colon.
    name: str
    # The settings of the rule for those keys, if they have one.
    rule: dict | None = None
    # What `keyfan migrate` may change in the rule. None stands for removing it.
    changes: tuple[dict | None, ...] = ()
    # How errors start that its commands may get, beyond those that any may.
    errors: dict[str, Outcome] = {}
    # How many episodes run at once.
    lanes = 2

    def __init__(self, world: World, dice: random.Random, number: int) -> None:
        self.world, self.dice = world, dice
        self.key = f"{self.name}:{number}"
        self.history: list[Op] = []

    async def play(self) -> None:
        """The part that puts load on the proxies. The lane's next episode starts after it."""
        raise NotImplementedError

    async def judge(self) -> None:
        """Raises a Violation, or cleans up. No failover can drop any more of what `play` did."""
        raise NotImplementedError

    @classmethod
    def full_rule(cls, change: dict) -> dict:
        return {"name": cls.name, "match": f"{cls.name}:*", **cls.rule, **change}

    def client(self) -> Client:
        return Client(self.dice.choice(self.world.proxies.servers), self.dice.choice((2, 3)), self.history, self.errors)

    async def once(self, op: Op) -> Op:
        with self.client() as client:
            await client.run(op)
        return op

    async def insist(self, make: Callable[[], Op]) -> Op:
        """Sends new operations until one is done. If none ever is, the key is stuck."""
        tries: list[Op] = []

        async def is_done() -> bool:
            tries.append(await self.once(make()))
            return tries[-1].is_done

        if not await self.world.eventually(is_done):
            shown = [op for op in self.history if op not in tries[3:-1]]
            raise Violation(f"{self.key} is stuck: {tries[-1].reply}", shown, (tries[-1],))
        return tries[-1]


async def run(workload: type[Workload], world: World, seed: int, outcomes: Counter[Outcome]) -> None:
    """Plays episodes until the world ends, and returns once all are judged."""
    numbers = itertools.count(1)

    async def finish(episode: Workload) -> None:
        # Some keys lie untouched through many faults.
        await world.rest(episode.dice.choice((2, 10, 30, 120)) * episode.dice.random())
        await world.losses.passed()
        async with world.judges:
            await episode.judge()
        outcomes.update(op.outcome for op in episode.history)

    async def lane(judges: asyncio.TaskGroup) -> None:
        while not world.is_ending:
            number = next(numbers)
            episode = workload(world, random.Random(f"{seed} {workload.name} {number}"), number)
            await world.rest(episode.dice.uniform(0, 2))
            await episode.play()
            judges.create_task(finish(episode))

    async with asyncio.TaskGroup() as tasks:
        for _ in range(workload.lanes):
            tasks.create_task(lane(tasks))
