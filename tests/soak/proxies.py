"""The keyfan processes: proxies, and runs of `keyfan migrate`."""

import asyncio
import json
import signal
from pathlib import Path

from cluster import Cluster
from lab import Failure, Lab, Process, Server, wait_until

THREADS = (1, 2, 1)


class Proxies:
    def __init__(self, lab: Lab, cluster: Cluster, binary: Path, rules: list[dict], transactions: str) -> None:
        self._home, self._binary = lab.home, binary
        self._seeds = [f"127.0.0.1:{node.port}" for node in cluster.nodes]
        self.rules = rules
        self.migrator: Process = lab.process("migrate")
        self.servers: list[Server] = []
        for number, threads in enumerate(THREADS):
            name, port = f"proxy{number}", lab.port()
            config = self._write(name, rules, listen=port, threads=threads, transactions=transactions)
            self.servers.append(lab.server(name, port, binary, "serve", "--config", config))

    def _write(self, name: str, rules: list[dict], **settings: object) -> Path:
        path = self._home / f"{name}.yaml"
        path.write_text(json.dumps({"cluster": {"seeds": self._seeds}, "rules": rules, **settings}, indent=1))
        return path

    async def start(self) -> None:
        await self.migrate(self.rules)
        await asyncio.gather(*(proxy.start() for proxy in self.servers))

    async def stop(self, proxy: Server) -> None:
        if status := await proxy.stop(signal.SIGTERM):
            raise Failure(f"{proxy.name} answered SIGTERM with status {status}:\n{proxy.last_words()}")

    def begin_migration(self, rules: list[dict]) -> None:
        self.migrator.spawn([self._binary, "migrate", "--prune", "--config", self._write("migrate", rules)])

    def check_migration(self) -> None:
        """Of one that has ended. It may give up amid faults, but not crash."""
        if self.migrator.status not in (0, 1):
            raise Failure(f"keyfan migrate ended with status {self.migrator.status}:\n{self.migrator.last_words()}")

    async def migrate(self, rules: list[dict]) -> None:
        """For a time without faults, when it must come to an end."""

        async def succeeds() -> bool:
            self.begin_migration(rules)
            await self.migrator.ended(300)
            self.check_migration()
            return self.migrator.status == 0

        try:
            await wait_until("keyfan migrate succeeds", succeeds)
        except Failure as failure:
            raise Failure(f"{failure}\n{self.migrator.last_words()}") from None
