"""One hub leads at a time: the one whose claim on the leader key stands."""

import asyncio
import logging
from contextlib import aclosing, suppress

import msgspec

from multikueue.store.etcd import Claim, Etcd
from multikueue.store.format import LEADER_KEY
from multikueue.store.members import EtcdError

log = logging.getLogger(__name__)

LEASE_SECONDS = 4
_LOOK_SECONDS = 0.5
_LEADER_LOOK_SECONDS = 2.0  # its renewals are steady calls too


class Deposed(EtcdError):
    def __init__(self) -> None:
        super().__init__("this hub lost its leader lease")


class Candidate(msgspec.Struct, frozen=True):
    name: str
    """No two live processes may share one."""
    url: str
    """Where the other replicas reach it."""


class Election:
    def __init__(self, etcd: Etcd, name: str) -> None:
        self.rival: Candidate | None = None
        """The other replica that leads, as far as `observe` has seen."""
        self.trouble: str | None = "this hub has not reached etcd yet"
        """Why `observe` cannot tell who leads."""
        self._etcd = etcd
        self._name = name
        self._changed = asyncio.Event()

    async def observe(self) -> None:
        """For ever. Its steady calls also move the watches off an etcd member that hangs."""
        async with asyncio.TaskGroup() as tasks:
            change: asyncio.Task[None] | None = None
            while True:
                try:
                    claim, revision = await self._etcd.standing(LEADER_KEY)
                except EtcdError as error:
                    self._see(None, str(error))
                    await asyncio.sleep(_LOOK_SECONDS)
                    continue
                self._see(claim, None)
                if change is None or change.done():
                    change = tasks.create_task(self._until_changed(revision))
                pause = _LEADER_LOOK_SECONDS if claim and not self.rival else _LOOK_SECONDS
                await asyncio.wait([change], timeout=pause)

    async def until_replaced(self, rival: Candidate) -> None:
        while self.rival == rival:
            await self._changed.wait()

    async def campaign(self, url: str) -> Claim:
        """Waits to lead, while `observe` runs."""
        holder = msgspec.json.encode(Candidate(self._name, url))
        while True:
            while self.rival:
                await self._changed.wait()
            lease = await self._etcd.grant(LEASE_SECONDS)
            claim = await self._etcd.claim(LEADER_KEY, holder, lease)
            self._see(claim, None)
            if claim.lease == lease:
                return claim
            if self.rival is None:
                # Our own, from before a crash. Ending it also fences any commit still on its way.
                await self._etcd.revoke(claim.lease)

    async def keep_leading(self, claim: Claim) -> None:
        """Ends only by raising. Safety does not rest on it: commits and reads check the claim.

        No renewal waits for the last. An answer takes a dozen turns of the event loop, which add
        up to the whole lease on a hub that is busy and short of CPU.
        """
        async with asyncio.TaskGroup() as renewals:
            while True:
                renewals.create_task(self._renew(claim))
                await asyncio.sleep(LEASE_SECONDS / 4)

    async def resign(self, claim: Claim) -> None:
        with suppress(EtcdError):  # the lease then runs out by itself
            await self._etcd.revoke(claim.lease, seconds=1)

    async def _renew(self, claim: Claim) -> None:
        if not await self._etcd.renew(claim.lease):
            raise Deposed

    async def _until_changed(self, revision: int) -> None:
        try:
            async with aclosing(self._etcd.watch(LEADER_KEY, revision)) as changes:
                await anext(changes)
        except EtcdError:  # the next look will do in its place
            await asyncio.sleep(_LOOK_SECONDS)

    def _see(self, claim: Claim | None, trouble: str | None) -> None:
        holder = msgspec.json.decode(claim.holder, type=Candidate) if claim else None
        rival = holder if holder and holder.name != self._name else None
        self.trouble = trouble
        if rival != self.rival:
            if rival:
                log.info("standing by while %s leads", rival.url)
            self.rival = rival
            self._changed.set()
            self._changed.clear()
