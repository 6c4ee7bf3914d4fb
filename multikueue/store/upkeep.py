"""Keeps etcd from filling up, and brings it back when it has.

Compaction and defragmentation touch all of an etcd's users. So on one that holds anyone else's
keys, the hub only compacts history as old as kube-apiserver would.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import grpc
from aetcd import rpc

from multikueue.model.trouble import Trouble
from multikueue.store.etcd import Etcd, end_of
from multikueue.store.format import NUDGE_KEY, ROOT
from multikueue.store.members import Compacted, EtcdError, Member, Refused, describe
from multikueue.store.space import NEEDS_ROOT, Absent, Space

log = logging.getLogger(__name__)

HISTORY_SECONDS = 300.0
_ROUND_SECONDS = 1.0
_SLOW_CALL_SECONDS = 300.0

# A replica or a backup reads the whole store at one revision, and is at least this fast.
_READ_BYTES_PER_SECOND = 10 * 2**20


class Upkeep:
    def __init__(self, etcd: Etcd, history_seconds: float = HISTORY_SECONDS) -> None:
        self.space = Space(etcd)
        self._etcd = etcd
        self._history_seconds = history_seconds
        self._used_when_tended: int | None = None
        self._readers_done_at = 0.0
        self._revisions: deque[tuple[float, int]] = deque()
        """When etcd was seen at which revision, since the last compaction."""

    async def run(self, is_our_turn: Callable[[], bool]) -> None:
        """On every replica: a full etcd grants no lease, so there may be no leader to mend it."""
        trouble = Trouble()
        while True:
            started = time.monotonic()
            try:
                await self.tend(is_our_turn())
            except EtcdError as error:
                if not isinstance(error, Absent) and trouble.note(error):
                    log.warning("looking after etcd: %s", error)
            await asyncio.sleep(min(time.monotonic() - started, 5 * _ROUND_SECONDS))  # its rest
            self.space.stirred.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.space.stirred.wait(), _ROUND_SECONDS)

    async def tend(self, may_act: bool) -> None:
        statuses = await self.space.measure()
        revisions = [status.header.revision for status in statuses.values()]
        revision = max(revisions or [(await self._etcd.get(NUDGE_KEY))[1]])
        self._revisions.append((time.monotonic(), revision))
        if self._used_when_tended is None or not may_act:
            # Or each new leader would take all that is stored for growth, and compact under the
            # replicas that are still reading it.
            self._used_when_tended = self.space.used
        grown = self.space.has_grown(self._used_when_tended)
        is_pressed = self.space.is_pressed(self._used_when_tended)
        is_bloated = any(map(self.space.is_bloated, statuses.values()))
        if may_act and (is_pressed or is_bloated) and await self._is_ours_alone():
            await self._reclaim(revision, is_urgent=grown or bool(self.space.alarms))
        elif (old := self._take_old_revision()) and may_act:
            await self._compact(old)

    def _take_old_revision(self) -> int | None:
        """The newest that is past the history to keep, once in each fifth of that time."""
        oldest_kept, revision = time.monotonic() - self._history_seconds, None
        if self._revisions[0][0] <= oldest_kept - self._history_seconds / 5:
            while self._revisions and self._revisions[0][0] <= oldest_kept:
                _, revision = self._revisions.popleft()
        return revision

    async def _reclaim(self, revision: int, *, is_urgent: bool) -> None:
        if is_urgent or time.monotonic() >= self._readers_done_at:
            await self._compact(revision)
            self._readers_done_at = time.monotonic() + self.space.used / _READ_BYTES_PER_SECOND
        for member, status in (await self.space.measure()).items():
            if self.space.alarms or self.space.is_bloated(status):
                await self._defragment(member)  # one at a time, since it stops that member
        statuses = await self.space.measure()
        self._used_when_tended = self.space.used
        all_fit = all(status.dbSize < self.space.quota for status in statuses.values())
        if self.space.alarms and all_fit:
            await self.space.clear_alarms()
            log.info("etcd has room again, and its NOSPACE alarm is cleared")
            await self.space.measure()
        elif not self.space.alarms:
            # etcd counts pages as free only after later writes, which an idle hub never makes.
            nudge = rpc.PutRequest(key=NUDGE_KEY)
            await self._etcd.members.call(lambda m: m.kv.Put(nudge), seconds=_ROUND_SECONDS)

    async def _is_ours_alone(self) -> bool:
        try:
            before = await self._etcd.has_keys(b"\0", ROOT)
            return not before and not await self._etcd.has_keys(end_of(ROOT), b"\0")
        except Refused:  # its access rules keep the hub to its own keys
            return False

    async def _compact(self, revision: int) -> None:
        request = rpc.CompactionRequest(revision=revision, physical=True)
        try:
            with suppress(Compacted):  # someone else was first
                await self._etcd.members.call(
                    lambda m: m.kv.Compact(request), seconds=_SLOW_CALL_SECONDS, patience=10
                )
        except Refused as error:
            raise Refused(f"cannot compact: {error}; {NEEDS_ROOT}") from error
        while self._revisions and self._revisions[0][1] <= revision:
            self._revisions.popleft()

    async def _defragment(self, member: Member) -> None:
        log.info("defragmenting etcd at %s", member.url)
        try:
            await member.maintenance.Defragment(rpc.DefragmentRequest(), timeout=_SLOW_CALL_SECONDS)
        except grpc.aio.AioRpcError as error:
            raise EtcdError(f"cannot defragment {member.url}: {describe(error)}") from error
