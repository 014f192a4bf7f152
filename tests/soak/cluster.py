"""A Redis Cluster of three primaries with a replica each, and what an operator does to it."""

import asyncio
import math
import os
from binascii import crc_hqx
from contextlib import suppress
from dataclasses import dataclass

import wire
from history import now
from lab import Lab, Refused, Server, wait_until

SLOTS = 16384
SHARDS = 3

SETTINGS = {
    "bind": "127.0.0.1",
    "save": "",
    "cluster-enabled": "yes",
    "cluster-node-timeout": 3000,
    "cluster-require-full-coverage": "no",
    # Only the soak promotes replicas. A failover that a slow machine set off would lose writes unaccounted.
    "cluster-replica-no-failover": "yes",
    "cluster-allow-replica-migration": "no",
    "repl-diskless-sync-delay": 0,
    "repl-backlog-size": "32mb",
    "repl-ping-replica-period": 1,
}


def slot_of(name: str) -> int:
    tag, closed, _ = name.partition("{")[2].partition("}")
    return crc_hqx((tag if tag and closed else name).encode("latin-1"), 0) % SLOTS


@dataclass(eq=False)
class Shard:
    primary: Server
    replica: Server

    def swap(self) -> None:
        self.primary, self.replica = self.replica, self.primary

    async def replicate(self) -> None:
        """Returns once the replica has all that the primary has now."""
        goal = await self.primary.fields("INFO", "replication")

        async def has_caught_up() -> bool:
            state = await self.replica.fields("INFO", "replication")
            is_linked = state.get("master_link_status") == "up" and state["master_port"] == str(self.primary.port)
            return is_linked and int(state["slave_repl_offset"]) >= int(goal["master_repl_offset"])

        await wait_until(f"{self.replica.name} has caught up with {self.primary.name}", has_caught_up)

    async def promote(self, *how: str) -> None:
        """Asks again every few seconds, since an election may come to nothing."""
        tries = 0

        async def is_primary() -> bool:
            nonlocal tries
            if (await self.replica.call("ROLE"))[0] == "master":
                return True
            if tries % 70 == 0:
                await self.replica.call("CLUSTER", "FAILOVER", *how)
            tries += 1
            return False

        await wait_until(f"{self.replica.name} is a primary", is_primary)
        self.swap()


class Cluster:
    def __init__(self, lab: Lab) -> None:
        self._bus_ports: dict[Server, int] = {}
        self.nodes = [self._node(lab, f"node{number}") for number in range(2 * SHARDS)]
        self.shards = [Shard(*pair) for pair in zip(self.nodes[:SHARDS], self.nodes[SHARDS:])]
        self.ids: dict[Server, str] = {}
        self.owners = [self.shards[slot * SHARDS // SLOTS] for slot in range(SLOTS)]
        # The subcommand of CLUSTER that migrates slots atomically, if the servers have one.
        self.atomic_migration: str | None = None
        # When the latest migration key by key ended.
        self.moves_keys_until = -math.inf

    def _node(self, lab: Lab, name: str) -> Server:
        port, bus_port = lab.port(), lab.port()
        own = {"port": port, "cluster-port": bus_port}
        own |= {"cluster-config-file": f"{name}.conf", "dbfilename": f"{name}.rdb"}
        flags = [word for setting, value in (SETTINGS | own).items() for word in (f"--{setting}", value)]
        node = lab.server(name, port, os.environ.get("REDIS_SERVER") or "redis-server", *flags)
        self._bus_ports[node] = bus_port
        return node

    def owner_of(self, name: str) -> Shard:
        return self.owners[slot_of(name)]

    async def start(self) -> None:
        await asyncio.gather(*(node.start() for node in self.nodes))
        for epoch, node in enumerate(self.nodes, 1):
            self.ids[node] = await node.call("CLUSTER", "MYID")
            await node.call("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for shard in self.shards:
            first = self.owners.index(shard)
            await shard.primary.call("CLUSTER", "ADDSLOTSRANGE", first, first + self.owners.count(shard) - 1)
        for index, node in enumerate(self.nodes):
            for earlier in self.nodes[:index]:
                await node.call("CLUSTER", "MEET", "127.0.0.1", earlier.port, self._bus_ports[earlier])
        for shard in self.shards:
            primary = self.ids[shard.primary]
            await wait_until("the nodes meet", lambda: shard.replica.call("CLUSTER", "REPLICATE", primary))
        await self.settle()
        subcommands = {line.split()[0] for line in await self.nodes[0].call("CLUSTER", "HELP")}
        self.atomic_migration = min(subcommands & {"MIGRATION", "MIGRATESLOTS"}, default=None)

    async def settle(self) -> None:
        """Returns once every node sees the cluster as it is meant to be, and the replicas are in step."""
        for node in self.nodes:
            await wait_until(f"{node.name} agrees with the other nodes", lambda: self._agrees(node))
        for shard in self.shards:
            await shard.replicate()

    async def _agrees(self, node: Server) -> bool:
        rows = {row[0]: row for row in map(str.split, (await node.call("CLUSTER", "NODES")).splitlines())}
        flags = {flag for row in rows.values() for flag in row[2].split(",")}
        if set(rows) != set(self.ids.values()) or flags & {"fail", "fail?"}:
            return False
        for shard in self.shards:
            ranges = [word.split("-") for word in rows[self.ids[shard.primary]][8:] if not word.startswith("[")]
            owners = [owner for ends in ranges for owner in self.owners[int(ends[0]) : int(ends[-1]) + 1]]
            followed = rows[self.ids[shard.replica]][3]
            if owners != [shard] * self.owners.count(shard) or followed != self.ids[shard.primary]:
                return False
        return (await node.fields("CLUSTER", "INFO"))["cluster_state"] == "ok"

    async def move_key_by_key(self, slot: int, target: Shard, pause: float) -> None:
        source = self.owners[slot]
        giver, taker = source.primary, target.primary
        self.moves_keys_until = math.inf
        await taker.call("CLUSTER", "SETSLOT", slot, "IMPORTING", self.ids[giver])
        await giver.call("CLUSTER", "SETSLOT", slot, "MIGRATING", self.ids[taker])
        while names := await giver.call("CLUSTER", "GETKEYSINSLOT", slot, 100):
            for name in names:
                await giver.call("MIGRATE", "127.0.0.1", taker.port, name.encode("latin-1"), 0, 60_000)
                await asyncio.sleep(pause / len(names))
            pause = 0
        others = [shard.primary for shard in self.shards if shard not in (source, target)]
        for node in (taker, giver, *others):
            await node.call("CLUSTER", "SETSLOT", slot, "NODE", self.ids[taker])
        self.owners[slot] = target
        self.moves_keys_until = now()
        await self.announce(target)

    async def announce(self, shard: Shard) -> None:
        """Waits until the other primaries know an epoch that this one has raised without a vote."""
        epoch = int((await shard.primary.fields("CLUSTER", "INFO"))["cluster_my_epoch"])

        async def is_known() -> bool:
            views = [await other.primary.fields("CLUSTER", "INFO") for other in self.shards]
            return all(int(view["cluster_current_epoch"]) >= epoch for view in views)

        await wait_until(f"the primaries know the epoch of {shard.primary.name}", is_known)

    async def move_atomically(self, first: int, last: int, target: Shard) -> None:
        """The slots must have one owner."""
        giver, taker = self.owners[first].primary, target.primary
        if self.atomic_migration == "MIGRATION":
            asked, request = taker, ("IMPORT", first, last)
        else:
            asked, request = giver, ("SLOTSRANGE", first, last, "NODE", self.ids[taker])

        async def has_moved() -> bool:
            ranges = await taker.call("CLUSTER", "SLOTS")
            if any(start <= first <= end and owner[1] == taker.port for start, end, owner, *_ in ranges):
                return True
            # Refused while the migration is under way, and so a second try only if that has failed.
            await asked.call("CLUSTER", self.atomic_migration, *request)
            return False

        await wait_until(f"slots {first} to {last} have moved", has_moved)
        self.owners[first : last + 1] = [target] * (last + 1 - first)

    async def split_keys(self) -> set[str]:
        """Some of them, if a node is away. A split key's own name holds a stream."""
        names = set()
        for shard in self.shards:
            with suppress(*wire.GONE, Refused):
                names.update((await shard.primary.call("SCAN", 0, "COUNT", 1_000_000, "TYPE", "stream"))[1])
        return names

    async def stored(self) -> dict[str, Server]:
        """Every name that does not expire by itself, with its node."""
        found = {}
        for shard in self.shards:
            names = await shard.primary.call("KEYS", "*")
            ttls = await wire.call_all(shard.primary.port, [("PTTL", name) for name in names])
            found |= {name: shard.primary for name, ttl in zip(names, ttls) if ttl == -1}
        return found
