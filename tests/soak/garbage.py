"""The last check: once every key is deleted, the janitors must leave nothing behind.

docs/internals/format.md has the names.
"""

import re
import time

import wire
from lab import PATIENCE, Failure, wait_until
from world import World

_SCAN_TURN = "keyfan:janitor:scan"
_PART = re.compile(r"keyfan:\d+:\{\d+\}:([0-9a-f]{16}):")
_TICKET = re.compile(r"keyfan:lock:\{\d+\}:[^:]+")
_LASTING = ("keyfan:record", "keyfan:scripts:loaded", "keyfan:scripts:evaluated")


async def check(world: World, waits_for_scan: bool) -> None:
    """Some names go only with the janitors' scan, which takes minutes.

    Those are a dead proxy's used tickets, parts whose index entry a failover has dropped, and the undo list of a lock
    that a failover has brought back on a retired part.
    """
    left: list[str] = []
    began = time.time() * 1000

    async def is_clean() -> bool:
        # A failover may have undone a DEL, and a write of unknown outcome may have come late.
        for name in await world.proxies.servers[0].call("KEYS", "*"):
            await world.proxies.servers[0].call("DEL", name)
        if waits_for_scan:
            # Without this, the next scan may be ten minutes away.
            await world.cluster.owner_of(_SCAN_TURN).primary.call("DEL", _SCAN_TURN)
        left[:] = await _leftovers(world, began, waits_for_scan)
        return not left

    try:
        await wait_until("the garbage is gone", is_clean, patience=300 if waits_for_scan else PATIENCE, pause=1)
    except Failure as failure:
        raise Failure("\n  ".join([f"{failure}; {len(left)} left:", *left[:40]])) from None


async def _leftovers(world: World, began: float, with_strays: bool) -> list[str]:
    """Leaves out fences that were not due when the check began, since they stay for half a minute."""
    stored = await world.cluster.stored()
    index: dict[str, str] = {}
    for name, node in stored.items():
        if name.startswith("keyfan:index:") and not name.endswith(":due"):
            index |= wire.pairs(await node.call("HGETALL", name))
    resting = {id for id, entry in index.items() if entry.split()[1] == "fenced" and int(entry.split()[2]) > began}
    left = [f"index entry {id}: {entry}" for id, entry in index.items() if id not in resting]
    for name, node in stored.items():
        if part := _PART.match(name):
            may_stay = part[1] in resting if part[1] in index else not with_strays
            may_stay &= not name.endswith(":changed")  # It must expire.
        elif _TICKET.fullmatch(name):
            may_stay = not with_strays and await node.call("GET", name) not in ("open", "void")
        else:
            may_stay = name in _LASTING or name.startswith("keyfan:index:")
        if not may_stay:
            left.append(f"{name} on {node.name}, a {await node.call('TYPE', name)}")
    return left
