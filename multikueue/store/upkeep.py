"""Keeps etcd from filling up, and brings it back when it has.

Compaction and defragmentation touch all of an etcd's users. So on one that holds anyone else's
keys, the hub only compacts history as old as kube-apiserver would.
"""

import asyncio
import logging
import re
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp
import grpc
from aetcd import rpc

from multikueue.store.etcd import Etcd, end_of
from multikueue.store.format import NUDGE_KEY, ROOT
from multikueue.store.members import Compacted, EtcdError, Member, Refused, describe

log = logging.getLogger(__name__)

HISTORY_SECONDS = 300.0
_ROUND_SECONDS = 1.0
_QUOTA_READ_EVERY_SECONDS = 60.0
_SLOW_CALL_SECONDS = 300.0
_ETCD_DEFAULT_QUOTA = 2 * 2**30
_QUOTA_METRIC = re.compile(r"^etcd_server_quota_backend_bytes (\d\S*)$", re.MULTILINE)
_NEEDS_ROOT = "give the hub's user the role root, or else look after etcd's space yourself"

# One small write can copy several large neighbours, which matters under a small quota.
_MOST_SLACK_BYTES = 8 * 2**20

# Shares of the room: the quota less that slack.
_COMPACT_EARLY_AT = 0.5
_REFUSE_AT = 0.8
_DEFRAGMENT_AT = 0.9
_WORTH_RECLAIMING = 0.05

# A value takes up whole pages in etcd's file, beside its key and the tree above it.
_DISK_BYTES_PER_BYTE = 2

# A replica or a backup reads the whole store at one revision, and is at least this fast.
_READ_BYTES_PER_SECOND = 10 * 2**20


class _Absent(EtcdError):
    """No member answers, which the replica itself reports."""


class Upkeep:
    def __init__(self, etcd: Etcd, history_seconds: float = HISTORY_SECONDS) -> None:
        self._etcd = etcd
        self._history_seconds = history_seconds
        self._quota = _ETCD_DEFAULT_QUOTA
        self._quota_due = 0.0
        self._used = 0
        self._alarms: list[Any] = []
        self._file_size = 0
        self._written_at = (0, 0)
        """Bytes, at the last two measures. etcd's sizes lag, so count on from the earlier."""
        self._used_after_compaction = 0
        self._readers_done_at = 0.0
        self._revisions: deque[tuple[float, int]] = deque()
        """When etcd was seen at which revision, since the last compaction."""
        self._stirred = asyncio.Event()
        self._is_blind = False

    def shortage(self, uncommitted_bytes: int) -> str | None:
        """Why nothing new should be stored now."""
        unmeasured = self._etcd.bytes_written - self._written_at[0] + uncommitted_bytes
        unmeasured *= _DISK_BYTES_PER_BYTE
        if unmeasured > _WORTH_RECLAIMING * self._room:
            self._stirred.set()
        if self._alarms:
            return "etcd is full, and has raised its NOSPACE alarm"
        if (used := self._used + unmeasured) > _REFUSE_AT * self._room:
            return f"etcd is nearly full ({used >> 20} of {self._quota >> 20} MiB)"
        if self._file_size + unmeasured > (_DEFRAGMENT_AT + _WORTH_RECLAIMING) * self._room:
            return "etcd's file is nearly full until it is defragmented"
        return None

    @property
    def quota(self) -> int:
        return self._quota

    @property
    def _room(self) -> int:
        return self._quota - min(_MOST_SLACK_BYTES, self._quota // 4)

    async def run(self, is_our_turn: Callable[[], bool]) -> None:
        """On every replica: a full etcd grants no lease, so there may be no leader to mend it."""
        reported = ""
        while True:
            started = time.monotonic()
            try:
                await self.tend(is_our_turn())
            except EtcdError as error:
                if str(error) != reported and not isinstance(error, _Absent):
                    reported = str(error)
                    log.warning("looking after etcd: %s", error)
            await asyncio.sleep(min(time.monotonic() - started, 5 * _ROUND_SECONDS))  # its rest
            self._stirred.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), _ROUND_SECONDS)

    async def tend(self, may_act: bool) -> None:
        statuses = await self._measure()
        revisions = [status.header.revision for status in statuses.values()]
        revision = max(revisions or [(await self._etcd.get(NUDGE_KEY))[1]])
        self._revisions.append((time.monotonic(), revision))
        is_short = bool(self._alarms) or self._used > _REFUSE_AT * self._room
        grown = self._used - self._used_after_compaction > _WORTH_RECLAIMING * self._room
        is_pressed = is_short or (grown and self._used > _COMPACT_EARLY_AT * self._room)
        is_bloated = any(map(self._is_bloated, statuses.values()))
        if may_act and (is_pressed or is_bloated) and await self._is_ours_alone():
            await self._reclaim(revision, is_urgent=grown or bool(self._alarms))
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
            self._readers_done_at = time.monotonic() + self._used / _READ_BYTES_PER_SECOND
        for member, status in (await self._measure()).items():
            if self._alarms or self._is_bloated(status):
                await self._defragment(member)  # one at a time, since it stops that member
        statuses = await self._measure()
        self._used_after_compaction = self._used
        if self._alarms and all(status.dbSize < self._quota for status in statuses.values()):
            for alarm in self._alarms:
                await self._alarm(rpc.AlarmRequest.DEACTIVATE, alarm.memberID)
            log.info("etcd has room again, and its NOSPACE alarm is cleared")
            await self._measure()
        elif not self._alarms:
            # etcd counts pages as free only after later writes, which an idle hub never makes.
            nudge = rpc.PutRequest(key=NUDGE_KEY)
            await self._etcd.members.call(lambda m: m.kv.Put(nudge), seconds=_ROUND_SECONDS)

    async def _measure(self) -> dict[Member, Any]:
        """The status of each member that answers. None does if the hub may not ask."""
        members, written = self._etcd.members, self._etcd.bytes_written
        alarms = (await self._alarm(rpc.AlarmRequest.GET)).alarms if self._alarms else []
        asked = (
            m.maintenance.Status(rpc.StatusRequest(), timeout=_ROUND_SECONDS) for m in members.all
        )
        answers = await asyncio.gather(*asked, return_exceptions=True)
        replies = zip(members.all, answers, strict=True)
        statuses = {m: reply for m, reply in replies if not isinstance(reply, BaseException)}
        if not statuses and any(map(_is_denial, answers)):
            self._go_blind(written)
            return {}
        if not statuses:
            raise _Absent("no member tells its size")
        if not self._alarms and any("NOSPACE" in e for s in statuses.values() for e in s.errors):
            alarms = (await self._alarm(rpc.AlarmRequest.GET)).alarms
        self._alarms = [alarm for alarm in alarms if alarm.alarm == rpc.NOSPACE]
        if self._alarms or time.monotonic() >= self._quota_due:
            await self._read_quota(next(iter(statuses)))
        self._used = max(status.dbSizeInUse for status in statuses.values())
        self._file_size = max(status.dbSize for status in statuses.values())
        self._written_at = self._written_at[1], written
        return statuses

    def _go_blind(self, written: int) -> None:
        """Early 3.6 tells only root. To go on counting bytes would soon refuse every job."""
        self._used, self._file_size, self._alarms = 0, 0, []
        self._written_at = written, written
        if not self._is_blind:
            self._is_blind = True
            log.warning("etcd does not tell the hub its size; %s", _NEEDS_ROOT)

    async def _read_quota(self, member: Member) -> None:
        """Before 3.6 only its metrics tell. Behind a proxy that hides them, the default stands."""
        with suppress(aiohttp.ClientError, TimeoutError):
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as http,
                http.get(f"{member.url}/metrics", ssl=member.tls, allow_redirects=False) as reply,
            ):
                if found := _QUOTA_METRIC.search(await reply.text(errors="replace")):
                    self._quota = int(float(found[1])) or _ETCD_DEFAULT_QUOTA
                self._quota_due = time.monotonic() + _QUOTA_READ_EVERY_SECONDS

    def _is_bloated(self, status: Any) -> bool:
        """The quota applies to the file, which only defragmentation shrinks."""
        size, spare = status.dbSize, status.dbSize - status.dbSizeInUse
        return bool(size > _DEFRAGMENT_AT * self._room and spare > _WORTH_RECLAIMING * self._room)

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
            raise Refused(f"cannot compact: {error}; {_NEEDS_ROOT}") from error
        while self._revisions and self._revisions[0][1] <= revision:
            self._revisions.popleft()

    async def _defragment(self, member: Member) -> None:
        log.info("defragmenting etcd at %s", member.url)
        try:
            await member.maintenance.Defragment(rpc.DefragmentRequest(), timeout=_SLOW_CALL_SECONDS)
        except grpc.aio.AioRpcError as error:
            raise EtcdError(f"cannot defragment {member.url}: {describe(error)}") from error

    async def _alarm(self, action: int, member_id: int = 0) -> Any:
        request = rpc.AlarmRequest(action=action, memberID=member_id, alarm=rpc.NOSPACE)
        return await self._etcd.members.call(lambda m: m.maintenance.Alarm(request))


def _is_denial(answer: object) -> bool:
    denied = grpc.StatusCode.PERMISSION_DENIED
    return isinstance(answer, grpc.aio.AioRpcError) and answer.code() == denied
