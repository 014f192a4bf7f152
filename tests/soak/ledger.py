"""What all workloads of transfers do: clients transfer and audit at once, and the history must be serializable."""

import asyncio

from client import Client
from history import Op, Outcome
from serial import Judge, Transfer
from wire import Command
from workload import Workload


def multi(*commands: Command) -> list[Command]:
    return [("MULTI",), *commands, ("EXEC",)]


class Ledger(Workload):
    # A full node refuses a transfer whole.
    errors = {"OOM ": Outcome.NOT_RUN}
    lanes = 1
    # The keys that hold the accounts.
    keys: list[str]

    async def open(self) -> bool:
        """Fills the keys. False if faults have left them unfit."""
        raise NotImplementedError

    async def trade(self, client: Client) -> None:
        """Sends a transfer."""
        raise NotImplementedError

    def audit(self) -> Op:
        """Reads every account in one transaction."""
        raise NotImplementedError

    def glances(self) -> list[Op]:
        """Reads outside a transaction, which between them meet every account."""
        raise NotImplementedError

    def transfers(self) -> list[Transfer]:
        raise NotImplementedError

    def check_further(self, sure: list[Transfer]) -> None:
        """For what marks do not tell."""

    async def play(self) -> None:
        self._is_open = await self.open()
        for _ in range(2 * self._is_open):
            await self.world.rest(self.dice.uniform(0.5, 3), lightly=True)
            self.world.busy.update(self.keys)
            await asyncio.gather(self._trader(), self._trader(), self._trader(), self._auditor())
            for key in self.keys:
                del self.world.busy[key]

    async def judge(self) -> None:
        if self._is_open:
            # A single command must get past a dead proxy's locks by itself.
            for place in range(len(self.glances())):
                await self.insist(lambda: self.glances()[place])
            last = await self.insist(self.audit)
            transfers = self.transfers()
            sure = Judge(self.key, self.history, last, self.world.losses).check(transfers)
            self.check_further(sure)
            self.world.transfers[self.name] += len(sure)
        for key in self.keys:
            await self.insist(lambda: Op([("DEL", key)]))

    async def _trader(self) -> None:
        with self.client() as client:
            for _ in range(5):
                self.world.note_transfer(client.proxy)
                await self.trade(client)
                await asyncio.sleep(self.dice.choice((0, self.dice.uniform(0, 0.3))))

    async def _auditor(self) -> None:
        with self.client() as client:
            for _ in range(8):
                await client.run(self.audit() if self.dice.random() < 0.5 else self.dice.choice(self.glances()))
                await asyncio.sleep(self.dice.choice((0, self.dice.uniform(0, 0.2))))
