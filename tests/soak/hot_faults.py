"""The faults of `--hot`, which aim at the autopilot's copies. Some would wreck the other workloads."""

import asyncio
import itertools
import random
from collections.abc import Iterator
from contextlib import contextmanager

import faults
import wire
from cluster import slot_of
from history import Op, Outcome, now
from lab import wait_until
from world import World


@contextmanager
def _wipe(world: World, name: str) -> Iterator[None]:
    """Notes a write that empties every key."""
    world.note(f"every primary loses its keys to {name}")
    world.wipes.append(op := Op([(name,)], clears=True, start=now(), outcome=Outcome.UNKNOWN))
    yield
    op.end, op.outcome = now(), Outcome.DONE


async def _configure(world: World, *settings: object) -> None:
    for shard in world.cluster.shards:
        await shard.primary.call("CONFIG", "SET", *settings)


async def flush(world: World, dice: random.Random) -> None:
    how = dice.choice(("SYNC", "ASYNC"))
    with _wipe(world, f"FLUSHALL {how}"):
        for shard in world.cluster.shards:
            await shard.primary.call("FLUSHALL", how)


async def evict(world: World, dice: random.Random) -> None:
    async def is_empty() -> bool:
        return not any([await shard.primary.call("DBSIZE") for shard in world.cluster.shards])

    policy = dice.choice(("allkeys-lru", "allkeys-random"))
    with _wipe(world, f"eviction by {policy}"):
        await _configure(world, "maxmemory-policy", policy, "maxmemory", 1)
        await wait_until("every key is evicted", is_empty)
        await _configure(world, "maxmemory-policy", "noeviction", "maxmemory", 0)


async def fill_tracking_tables(world: World, dice: random.Random) -> None:
    """Another client's keys keep pushing those of the proxies out."""
    cluster, deadline = world.cluster, now() + dice.uniform(1.5, 3)
    world.note("the tracking tables are full")
    await _configure(world, "tracking-table-max-keys", dice.choice((1, 10)))
    while now() < deadline:
        for shard in cluster.shards:
            tag = next(tag for tag in map(str, itertools.count()) if cluster.owner_of(tag) is shard)
            reads = [("GET", f"{{{tag}}}{number}") for number in range(50)]
            await wire.call_all(shard.primary.port, [("CLIENT", "TRACKING", "ON"), *reads])
        await asyncio.sleep(0.2)
    await _configure(world, "tracking-table-max-keys", 1_000_000)


async def drop_connections(world: World, _: random.Random) -> None:
    world.note("the primaries drop their clients")
    for shard in world.cluster.shards:
        await shard.primary.call("CLIENT", "KILL", "TYPE", "normal")


async def move_hot_slots(world: World, dice: random.Random) -> None:
    """There and back, so that a node which has tracked a key gets it again, changed. Atomically if the servers can."""
    cluster, dice = world.cluster, random.Random(dice.random())
    homes = {slot: cluster.owners[slot] for slot in map(slot_of, world.busy)}
    away = {slot: dice.choice([shard for shard in cluster.shards if shard is not homes[slot]]) for slot in homes}
    for targets in (away, homes):
        for slot, target in targets.items():
            how = "atomically" if cluster.atomic_migration else "key by key"
            world.note(f"slot {slot} moves {how} from {cluster.owners[slot].primary.name} to {target.primary.name}")
            if cluster.atomic_migration:
                await cluster.move_atomically(slot, slot, target)
            else:
                await cluster.move_key_by_key(slot, target, pause=0)
            await cluster.settle()
        await asyncio.sleep(0.3)


LANES: dict[str, list[faults.Fault]] = {
    "cluster": faults.LANES["cluster"] + 2 * [flush, evict, fill_tracking_tables, drop_connections, move_hot_slots],
    "proxies": faults.LANES["proxies"],
}
