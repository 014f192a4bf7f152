"""The faults. Each mends what it broke before it returns.

They come in lanes, which run side by side: one fault of the cluster, one of a proxy and one `keyfan migrate` at a time.
"""

import asyncio
import random
import signal
from collections.abc import Awaitable, Callable

from cluster import SLOTS, Shard, slot_of
from history import now
from lab import Server
from workload import WORKLOADS
from world import World

Fault = Callable[[World, random.Random], Awaitable[None]]
Harm = Callable[[World, Shard], Awaitable[None]]

LANES: dict[str, list[Fault]] = {"cluster": [], "proxies": [], "rules": []}

# Seconds from a primary's death to the promotion. No cluster detects a failure sooner.
DETECTION = 1.5


def fault(lane: str, weight: int = 1) -> Callable[[Fault], Fault]:
    def register(function: Fault) -> Fault:
        LANES[lane] += [function] * weight
        return function

    return register


async def run(lane: str, kinds: list[Fault], world: World, seed: int) -> None:
    """Deals from a shuffled deck, so that a short run meets most kinds."""
    dice, deck = random.Random(f"{seed} {lane}"), []
    await world.rest(3)
    while not world.is_ending:
        deck = deck or dice.sample(kinds, len(kinds))
        async with world.fault():
            await deck.pop()(world, dice)
            if lane == "cluster":
                await world.cluster.settle()
                world.note("the cluster is sound")
        await world.rest(dice.uniform(0.5, 2) if lane == "cluster" else dice.uniform(1, 5))


async def _amid_transfer(world: World, dice: random.Random) -> Server:
    """Gives a proxy that is likely to be between two steps of one."""
    proxy = dice.choice(world.proxies.servers)
    await world.next_transfer(proxy)
    await asyncio.sleep(0.001 * 30 ** dice.random())
    return proxy


@fault("proxies", weight=3)
async def kill_proxy(world: World, dice: random.Random) -> None:
    proxy = await _amid_transfer(world, dice)
    world.note(f"{proxy.name} is killed")
    await proxy.stop()
    await proxy.start()


@fault("proxies")
async def restart_proxy(world: World, dice: random.Random) -> None:
    proxy = dice.choice(world.proxies.servers)
    world.note(f"{proxy.name} is restarted")
    await world.proxies.stop(proxy)
    await proxy.start()


@fault("proxies", weight=3)
async def freeze_proxy(world: World, dice: random.Random) -> None:
    """Past a lease, a timeout, or the deadline of a move."""
    proxy, seconds = await _amid_transfer(world, dice), dice.choice((0.5, 1.5, 1.5, 3, 3, 11))
    world.note(f"{proxy.name} is frozen for {seconds} s")
    await proxy.freeze(seconds)


@fault("rules")
async def migrate(world: World, dice: random.Random) -> None:
    """Changes or removes some rules, and restores all others. Some runs are killed."""
    ruled = [workload for workload in WORKLOADS.values() if workload.rule]
    changed = {w.name: dice.choice(w.changes) for w in dice.sample([w for w in ruled if w.changes], 7)}
    rules = [w.full_rule(change) for w in ruled if (change := changed.get(w.name, {})) is not None]
    world.note(f"keyfan migrate starts, with {changed}")
    world.proxies.begin_migration(rules)
    migrator, deadline = world.proxies.migrator, now() + dice.choice((dice.uniform(3, 12), 40, 40))
    while migrator.status is None and now() < deadline and not world.is_ending:
        await asyncio.sleep(0.1)
    if migrator.status is None:
        world.note("keyfan migrate is killed")
        await migrator.stop()
    else:
        world.note(f"keyfan migrate has ended with status {migrator.status}")
        world.proxies.check_migration()


async def _cut_off(world: World, shard: Shard) -> None:
    """The replica stays in the cluster, but cannot log in to its primary."""
    world.note(f"{shard.replica.name} is cut off from its primary {shard.primary.name}")
    await shard.replica.call("CONFIG", "SET", "masterauth", "wrong")
    await shard.replica.call("CLIENT", "KILL", "TYPE", "master")


async def _hold_back(world: World, shard: Shard) -> None:
    """The replica stays connected, but applies nothing."""
    world.note(f"{shard.replica.name} lags behind its primary {shard.primary.name}")
    await shard.replica.call("CLIENT", "PAUSE", 600_000, "WRITE")


async def _mend(shard: Shard) -> None:
    await shard.replica.call("CONFIG", "SET", "masterauth", "")
    await shard.replica.call("CLIENT", "UNPAUSE")


async def _lose_primary(world: World, dice: random.Random, harm: Harm | None) -> None:
    shard = dice.choice(world.cluster.shards)
    with world.losses.window(is_lagging=harm is not None) as window:
        await shard.replicate()
        if harm:
            await harm(world, shard)
        world.alarm()
        await asyncio.sleep(dice.uniform(1.5, 3.5) if harm else dice.uniform(0.1, 0.6))
        await _amid_transfer(world, dice)
        world.note(f"the primary {shard.primary.name} is killed: writes since {window.start:.3f} may be lost")
        window.struck = now()
        await shard.primary.stop()
        if harm:
            # What the replica has received and not applied goes with the connection.
            await shard.replica.call("CLIENT", "KILL", "TYPE", "master")
            await _mend(shard)
        await asyncio.sleep(DETECTION)
        await shard.promote("TAKEOVER")
    world.note(f"{shard.primary.name} has taken over")
    await world.cluster.announce(shard)
    await shard.replica.start()


@fault("cluster", weight=2)
async def fail_over_to_cut_off_replica(world: World, dice: random.Random) -> None:
    await _lose_primary(world, dice, _cut_off)


@fault("cluster")
async def fail_over_to_lagging_replica(world: World, dice: random.Random) -> None:
    await _lose_primary(world, dice, _hold_back)


@fault("cluster")
async def fail_over_unplanned(world: World, dice: random.Random) -> None:
    await _lose_primary(world, dice, None)


@fault("cluster")
async def fail_over_as_planned(world: World, dice: random.Random) -> None:
    shard = dice.choice(world.cluster.shards)
    world.note(f"{shard.primary.name} hands over to {shard.replica.name}")
    world.alarm()
    await shard.promote()


@fault("cluster")
async def trouble_replica(world: World, dice: random.Random) -> None:
    shard, harm = dice.choice(world.cluster.shards), dice.choice((_cut_off, _hold_back))
    await harm(world, shard)
    await asyncio.sleep(dice.uniform(1, 3))
    await _mend(shard)


@fault("cluster")
async def freeze_node(world: World, dice: random.Random) -> None:
    shard, role, seconds = dice.choice(world.cluster.shards), dice.choice(("primary", "replica")), dice.choice((1, 2.5))
    world.note(f"the {role} {getattr(shard, role).name} is frozen for {seconds} s")
    await getattr(shard, role).freeze(seconds)


@fault("cluster")
async def restart_node(world: World, dice: random.Random) -> None:
    """A primary saves its data first, and so loses nothing. A replica is killed."""
    shard = dice.choice(world.cluster.shards)
    if dice.random() < 0.6:
        world.note(f"the primary {shard.primary.name} is restarted")
        await shard.primary.call("CONFIG", "SET", "shutdown-on-sigterm", "save")
        await shard.primary.stop(signal.SIGTERM)
        await shard.primary.start()
    else:
        world.note(f"the replica {shard.replica.name} is killed and started again")
        await shard.replica.stop()
        await shard.replica.start()


@fault("cluster")
async def fill_node(world: World, dice: random.Random) -> None:
    node = dice.choice(world.cluster.shards).primary
    world.note(f"{node.name} is full")
    await node.call("CONFIG", "SET", "maxmemory", 1)
    await asyncio.sleep(dice.uniform(1, 3))
    await node.call("CONFIG", "SET", "maxmemory", 0)


@fault("cluster")
async def reshard_key_by_key(world: World, dice: random.Random) -> None:
    """Takes slots that matter: those of keys in use, of stored names, and of the index."""
    cluster, deadline = world.cluster, now() + 3
    # A number of throws that depends on the machine's speed must not shift the lane's later faults.
    dice = random.Random(dice.random())
    while now() < deadline:
        stored = slot_of(await dice.choice(cluster.shards).primary.call("RANDOMKEY") or "")
        busy = [slot_of(name) for name in world.busy] or [stored]
        slot = dice.choice((dice.choice(busy), dice.choice(busy), stored, 512 * dice.randrange(32)))
        target = dice.choice([shard for shard in cluster.shards if shard is not cluster.owners[slot]])
        world.note(f"slot {slot} moves key by key from {cluster.owners[slot].primary.name} to {target.primary.name}")
        await cluster.move_key_by_key(slot, target, pause=dice.uniform(0, 0.4))


@fault("cluster")
async def reshard_atomically(world: World, dice: random.Random) -> None:
    cluster = world.cluster
    if not cluster.atomic_migration:
        return await reshard_key_by_key(world, dice)
    source = max(cluster.shards, key=cluster.owners.count)
    target = min((shard for shard in cluster.shards if shard is not source), key=cluster.owners.count)
    owned = [slot for slot in range(SLOTS) if cluster.owners[slot] is source]
    first = last = owned[int(dice.random() * len(owned))]
    while last < min(first + 1500, SLOTS - 1) and cluster.owners[last + 1] is source:
        last += 1
    world.note(f"slots {first} to {last} move atomically from {source.primary.name} to {target.primary.name}")
    world.alarm()
    await cluster.move_atomically(first, last, target)
