"""One hub leads at a time: the one whose claim on the leader key stands."""

import asyncio
import logging
from contextlib import suppress

from multikueue.model.errors import Problem
from multikueue.store.etcd import Claim, Etcd, EtcdError
from multikueue.store.format import LEADER_KEY

log = logging.getLogger(__name__)

LEASE_SECONDS = 4


class Deposed(Problem):
    def __init__(self) -> None:
        super().__init__("this hub lost its leader lease")


async def campaign(etcd: Etcd, identity: str) -> Claim:
    """Waits to lead. No two live processes may share an `identity`."""
    while True:
        lease = await etcd.grant(LEASE_SECONDS)
        claim = await etcd.claim(LEADER_KEY, identity.encode(), lease)
        if claim.lease == lease:
            return claim
        if claim.holder == identity.encode():
            # Our own, from before a crash. Ending it also fences any commit still on its way.
            await etcd.revoke(claim.lease)
        else:
            log.info("standing by while %s leads", claim.holder.decode())
            await etcd.until_changed(claim)


async def keep_leading(etcd: Etcd, claim: Claim) -> None:
    """Ends only by raising. Safety does not rest on it: each commit checks the claim."""
    while await etcd.renew(claim.lease):
        await asyncio.sleep(LEASE_SECONDS / 4)
    raise Deposed


async def resign(etcd: Etcd, claim: Claim) -> None:
    with suppress(EtcdError):  # the lease then runs out by itself
        await etcd.revoke(claim.lease, seconds=1)
