"""What workloads and faults share: the servers, the timeline, and the pace of the run."""

import asyncio
import itertools
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime

from cluster import Cluster
from history import Losses, Op, now
from lab import PATIENCE, Server
from proxies import Proxies

# Seconds for which faults alone may explain that a key does not answer. After that they are held back.
SUSPICION = 20


class World:
    def __init__(self, cluster: Cluster, proxies: Proxies) -> None:
        self.cluster, self.proxies = cluster, proxies
        self.losses = Losses()
        self.timeline: list[str] = []
        self.stamps = itertools.count(1)
        # The names that clients are using now, for faults to aim at.
        self.busy: Counter[str] = Counter()
        # Keeps the load even when all episodes end at once.
        self.judges = asyncio.Semaphore(16)
        # For each workload, those that were judged to have happened.
        self.transfers: Counter[str] = Counter()
        # For each hot workload, whether each look found its key absorbed.
        self.absorbed: defaultdict[str, list[bool]] = defaultdict(list)
        # The flushes and evictions, each of which empties every key.
        self.wipes: list[Op] = []
        self.faults_so_far = 0
        self.is_ending = False
        self._alarm = asyncio.Event()
        self._ending = asyncio.Event()
        self._transferring: defaultdict[Server, asyncio.Event] = defaultdict(asyncio.Event)
        self._faults = 0
        self._suspects = 0

    def note(self, event: str) -> None:
        """With the time of the histories, and that of the logs."""
        self.timeline.append(f"{now():9.3f}  {datetime.now().time().isoformat('milliseconds')}  {event}")

    def end(self) -> None:
        self.note("the load ends")
        self.is_ending = True
        self._ending.set()
        self._alarm.set()

    def alarm(self) -> None:
        """Wakes the light sleepers, so that much happens during a fault."""
        if not self.is_ending:
            self._alarm.set()
            self._alarm = asyncio.Event()

    async def rest(self, seconds: float, lightly: bool = False) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await (self._alarm if lightly else self._ending).wait()

    def note_transfer(self, proxy: Server) -> None:
        self._transferring.pop(proxy, asyncio.Event()).set()

    async def next_transfer(self, proxy: Server) -> None:
        """Returns as a client sends one to that proxy, or after a second."""
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await self._transferring[proxy].wait()

    @asynccontextmanager
    async def fault(self) -> AsyncIterator[None]:
        while self._suspects:
            await asyncio.sleep(0.1)
        self.faults_so_far += 1
        self._faults += 1
        yield
        self._faults -= 1

    async def eventually(self, condition: Callable[[], Awaitable[bool]]) -> bool:
        """False only if it stays so for a long time without any fault."""

        async def holds_within(seconds: float) -> bool:
            deadline = now() + seconds
            while not await condition():
                if now() > deadline:
                    return False
                await asyncio.sleep(0.5)
            return True

        if await holds_within(SUSPICION):
            return True
        self._suspects += 1
        try:
            while self._faults:
                await asyncio.sleep(0.1)
            return await holds_within(PATIENCE)
        finally:
            self._suspects -= 1
