"""Hot requests with no rule, which the autopilot must absorb, beside writers that go straight to the nodes."""

import asyncio
import itertools
import math
from contextlib import suppress

from checker import CLOCK_SLACK, Promise, check_cells
from client import Client
from history import Cells, Op, Outcome, Violation, now
from lab import Failure, Server
from wire import Command, Error
from workload import Workload, register

NODE_ERRORS = {"MOVED ": Outcome.NOT_RUN, "ASK ": Outcome.NOT_RUN, "LOADING ": Outcome.NOT_RUN, "": Outcome.UNKNOWN}
# One pipeline of this many makes a request hot, however slow the machine.
BURST = 100
# Each client's requests a second, which are twice what keeps one hot, and the seconds between its pipelines.
RATE, GAP = 260, 0.06


class Hot(Workload):
    """Clients of two proxies repeat one request, until it is absorbed and for some seconds more."""

    lanes = 1
    # As KEYFAN HOTKEYS ABSORBED names it.
    way: str

    def request(self) -> Op:
        raise NotImplementedError

    def keep(self, pipeline: list[Op]) -> None:
        """Adds to the history what is worth judging."""
        self.history += pipeline

    async def write(self) -> None:
        """One step of the client that bypasses keyfan."""
        raise NotImplementedError

    async def play(self) -> None:
        first, second = self.dice.sample(self.world.proxies.servers, 2)
        self._is_over = self._was_absorbed = False
        self._written = asyncio.Event()
        # A write to the slot waits until any handover of it is complete.
        await self.insist(lambda: Op([("DEL", f"{{{self.key}}}:absent")]))
        self.history.clear()
        self._aim_at(self.world.cluster.owner_of(self.key).primary)
        self.world.busy[self.key] += 1
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_writing())
            for proxy in (first, first, second):
                tasks.create_task(self._repeat(proxy))
            if not await self.world.eventually(lambda: self._is_absorbed(first)):
                raise Failure(f"{first.name} does not absorb {self.key} as {self.way}")
            self._was_absorbed = True
            for _ in range(self.dice.randint(6, 16)):
                await self.world.rest(0.5)
                if not self.world.is_ending:
                    self.world.absorbed[self.name].append(await self._is_absorbed(self.dice.choice((first, second))))
            self._is_over = True
        del self.world.busy[self.key]

    async def _is_absorbed(self, proxy: Server) -> bool:
        with Client(proxy, 2, [], {}) as client:
            await client.run(op := Op([("KEYFAN", "HOTKEYS", "ABSORBED", "COUNT", 100)]))
        return op.is_done and any(
            (key, way) == (self.key, self.way) and (commands or size) for key, _, way, commands, size, _ in op.reply
        )

    async def _repeat(self, proxy: Server) -> None:
        sent: list[Op] = []
        began = now()
        with Client(proxy, self.dice.choice((2, 3)), sent, self.errors) as client:
            while not self._is_over:
                # A slow machine sends longer pipelines.
                depth = min(max(8, int(RATE * (now() - began))), BURST) if self._was_absorbed else BURST
                began = now()
                await client.run(*(self.request() for _ in range(depth)))
                self.keep(sent)
                sent.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(self.dice.uniform(0.5, 1.5) * GAP * (1 if self._was_absorbed else 3)):
                        await self._written.wait()

    async def _keep_writing(self) -> None:
        while not self._is_over:
            await self.write()
            # A long pause leaves a copy to meet a fault with no write to end it.
            await asyncio.sleep(self.dice.choice((0.002, 0.05, 0.1, 0.3, 1)))

    def wake_clients(self) -> None:
        """A stale reply is likeliest right after a change."""
        self._written.set()
        self._written = asyncio.Event()

    def _aim_at(self, node: Server) -> None:
        self._node, self._node_starts = node, node.starts

    async def bypass(self, command: Command, **meaning: object) -> Op:
        """Stays with a node until that sends it on, as a cluster client does.

        A node that hands over its slots serves reads until it hears that they are taken. So a writer that hurried
        ahead to the new owner would make plain reads stale too.
        """
        if self._node.starts != self._node_starts:
            # A deposed primary that comes back may take writes before it learns of its fate.
            self._aim_at(self.world.cluster.owner_of(self.key).primary)
        node, asking = self._node, []
        for _ in range(4):
            with Client(node, 2, self.history, NODE_ERRORS) as client:
                await client.run(op := Op([*asking, command], **meaning))
            if op.end == math.inf:
                self._aim_at(self.world.cluster.owner_of(self.key).primary)
            if not (isinstance(op.reply, Error) and op.reply.startswith(("MOVED ", "ASK "))):
                break
            node = next(each for each in self.world.cluster.nodes if op.reply.endswith(f":{each.port}"))
            asking = [("ASKING",)] if op.reply.startswith("ASK ") else []
            if not asking:
                self._aim_at(node)
        return op

    def wipes(self) -> list[Op]:
        began = min(op.start for op in self.history)
        return [wipe for wipe in self.world.wipes if wipe.end > began]


class HotValue(Hot):
    """No read may be older than a write that was acknowledged before it was sent."""

    # How often the value repeats its stamp of 8 digits.
    repeats: int

    def request(self) -> Op:
        return Op([("GET", self.key)], decode=self._decode, is_whole=True)

    def _value(self, stamp: int) -> str:
        return f"{stamp:08}" * self.repeats

    def _decode(self, reply: object) -> Cells:
        if reply is None:
            return {}
        if reply != self._value(stamp := int(reply[:8])):
            raise ValueError("nobody wrote this value")
        return {0: stamp}

    def keep(self, pipeline: list[Op]) -> None:
        """Reads that were sent together and show the same are as one."""
        self.history += {str(op.seen): op for op in reversed(pipeline)}.values()

    async def write(self) -> None:
        stamp = next(self.world.stamps)
        await self.bypass(("SET", self.key, self._value(stamp)), writes={0: stamp})
        self.wake_clients()
        if (throw := self.dice.random()) < 0.1:
            await self._expire(self.dice.choice((20, 100, 300)))
        elif throw < 0.15:
            await asyncio.sleep(0.1)
            await self.bypass(("DEL", self.key), clears=True)
            self.wake_clients()

    async def _expire(self, millis: int) -> None:
        """The operation lasts until the key is due. Nothing but the proxies touches the key before then."""
        op = await self.bypass(("PEXPIRE", self.key, millis), clears=True)
        if not op.is_done:
            return
        await asyncio.sleep(millis / 1000 + CLOCK_SLACK)
        # MIGRATE adds the time that it takes to a TTL.
        if self.world.cluster.moves_keys_until > op.start:
            op.outcome = Outcome.UNKNOWN
        op.end = now()
        self.wake_clients()
        await asyncio.sleep(0.1)

    async def judge(self) -> None:
        await self.insist(self.request)
        check_cells(self.key, self.history + self.wipes(), Promise(is_monotonic=False), self.world.losses)
        await self.insist(lambda: Op([("DEL", self.key)]))


@register
class HotSmall(HotValue):
    name, way, repeats = "hot-small", "shared reads", 1


@register
class HotLarge(HotValue):
    name, way, repeats = "hot-large", "checked copy", 256


@register
class HotCounter(Hot):
    """Each increment owns the numbers that it passed, and they rise with time."""

    name, way = "hot-counter", "combined counter"

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self._words = self.dice.choice((("INCRBY", self.key), ("HINCRBY", self.key, "field")))

    def request(self) -> Op:
        return Op([(*self._words, self.dice.randint(1, 3))])

    async def write(self) -> None:
        await self.bypass(self.request().commands[0])

    async def judge(self) -> None:
        last = await self.insist(self.request)
        wipes = self.wipes()
        # An era is the time between two wipes.
        eras: dict[int, list[Op]] = {}
        for op in self.history:
            is_amid_wipe = any(wipe.start < op.end and op.start < wipe.end for wipe in wipes)
            if op.is_done and not is_amid_wipe and not self.world.losses.may_drop(op.start, op.end):
                eras.setdefault(sum(wipe.end <= op.start for wipe in wipes), []).append(op)
        for era in eras.values():
            self._check_numbers(sorted(era, key=lambda op: op.reply))
        most = sum(op.commands[-1][-1] for op in self.history if op.outcome is not Outcome.NOT_RUN)
        if last.reply > most:
            raise Violation(f"{self.key} has reached {last.reply}, but at most {most} were added", [last])
        await self.insist(lambda: Op([("DEL", self.key)]))

    def _check_numbers(self, rising: list[Op]) -> None:
        for lower, higher in itertools.pairwise(rising):
            if higher.reply - higher.commands[-1][-1] < lower.reply:
                raise Violation(f"{self.key}: {lower.reply} was counted twice", [lower, higher])
        youngest, latest = rising[0], {}
        for op in rising:
            for lower in (youngest, latest.get(op.connection, op)):
                if op.end < lower.start or op.is_sent_before(lower):
                    raise Violation(f"{self.key}: a later increment got a lower number", [lower, op])
            youngest, latest[op.connection] = max(youngest, op, key=lambda each: each.start), op
