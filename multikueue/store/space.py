"""How full etcd is, from what its members tell and what the hub has written since."""

import asyncio
import logging
import re
import time
from contextlib import suppress
from typing import Any

import aiohttp
import grpc
from aetcd import rpc

from multikueue.store.etcd import Etcd
from multikueue.store.members import EtcdError, Member

log = logging.getLogger(__name__)

_STATUS_SECONDS = 1.0
_QUOTA_READ_EVERY_SECONDS = 60.0
_ETCD_DEFAULT_QUOTA = 2 * 2**30
_QUOTA_METRIC = re.compile(r"^etcd_server_quota_backend_bytes (\d\S*)$", re.MULTILINE)
NEEDS_ROOT = "give the hub's user the role root, or else look after etcd's space yourself"

# One small write can copy several large neighbours, which matters under a small quota.
_MOST_SLACK_BYTES = 8 * 2**20

# Shares of the room: the quota less that slack.
_COMPACT_EARLY_AT = 0.5
_REFUSE_AT = 0.8
_START_AGAIN_AT = 0.85
_START_NONE_AT = 0.9
_DEFRAGMENT_AT = 0.9
_WORTH_RECLAIMING = 0.05

# A value takes up whole pages in etcd's file, beside its key and the tree above it.
_DISK_BYTES_PER_BYTE = 2


class Absent(EtcdError):
    """No member answers, which the replica itself reports."""


class Space:
    def __init__(self, etcd: Etcd) -> None:
        self._etcd = etcd
        self.quota = _ETCD_DEFAULT_QUOTA
        self._quota_due = 0.0
        self.used = 0
        self.kept = 0
        """Bytes that what is stored is expected to grow by."""
        self.alarms: list[Any] = []
        self._file_size = 0
        self._written_at = (0, 0)
        """Bytes, at the last two measures. etcd's sizes lag, so count on from the earlier."""
        self.stirred = asyncio.Event()
        """Set when so much has been written that it is time to measure again."""
        self._is_blind = False

    def shortage(self, uncommitted_bytes: int) -> str | None:
        """Why nothing new should be stored now."""
        unmeasured = self._etcd.bytes_written - self._written_at[0] + uncommitted_bytes
        unmeasured *= _DISK_BYTES_PER_BYTE
        if unmeasured > _WORTH_RECLAIMING * self._room:
            self.stirred.set()
        if self.alarms:
            return "etcd is full, and has raised its NOSPACE alarm"
        if (used := self.used + unmeasured) + self._heeded > _REFUSE_AT * self._room:
            kept = f", and {self._heeded >> 20} kept for results" if self._heeded >> 20 else ""
            return f"etcd is nearly full ({used >> 20} of {self.quota >> 20} MiB{kept})"
        if self._file_size + unmeasured > (_DEFRAGMENT_AT + _WORTH_RECLAIMING) * self._room:
            return "etcd's file is nearly full until it is defragmented"
        return None

    def is_out(self, *, was: bool) -> bool:
        """Whether what is left must be saved for the jobs that run, and for deletes."""
        return self.used > (_START_AGAIN_AT if was else _START_NONE_AT) * self._room

    def is_pressed(self, used_before: int) -> bool:
        """Whether history should go before it is old."""
        taken = self.used + self._heeded
        is_short = bool(self.alarms) or taken > _REFUSE_AT * self._room
        is_half_full = taken > _COMPACT_EARLY_AT * self._room
        return is_short or (is_half_full and self.has_grown(used_before))

    def has_grown(self, used_before: int) -> bool:
        return self.used - used_before > _WORTH_RECLAIMING * self._room

    async def clear_alarms(self) -> None:
        for alarm in self.alarms:
            await self._alarm(rpc.AlarmRequest.DEACTIVATE, alarm.memberID)

    @property
    def _heeded(self) -> int:
        return 0 if self._is_blind else self.kept

    @property
    def _room(self) -> int:
        return self.quota - min(_MOST_SLACK_BYTES, self.quota // 4)

    async def measure(self) -> dict[Member, Any]:
        """The status of each member that answers. None does if the hub may not ask."""
        members, written = self._etcd.members, self._etcd.bytes_written
        alarms = (await self._alarm(rpc.AlarmRequest.GET)).alarms if self.alarms else []
        asked = (
            m.maintenance.Status(rpc.StatusRequest(), timeout=_STATUS_SECONDS) for m in members.all
        )
        answers = await asyncio.gather(*asked, return_exceptions=True)
        replies = zip(members.all, answers, strict=True)
        statuses = {m: reply for m, reply in replies if not isinstance(reply, BaseException)}
        if not statuses and any(map(_is_denial, answers)):
            self._go_blind(written)
            return {}
        if not statuses:
            raise Absent("no member tells its size")
        if not self.alarms and any("NOSPACE" in e for s in statuses.values() for e in s.errors):
            alarms = (await self._alarm(rpc.AlarmRequest.GET)).alarms
        self.alarms = [alarm for alarm in alarms if alarm.alarm == rpc.NOSPACE]
        if self.alarms or time.monotonic() >= self._quota_due:
            await self._read_quota(next(iter(statuses)))
        self.used = max(status.dbSizeInUse for status in statuses.values())
        self._file_size = max(status.dbSize for status in statuses.values())
        self._written_at = self._written_at[1], written
        return statuses

    def _go_blind(self, written: int) -> None:
        """Early 3.6 tells only root. To go on counting bytes would soon refuse every job."""
        self.used, self._file_size, self.alarms = 0, 0, []
        self._written_at = written, written
        if not self._is_blind:
            self._is_blind = True
            log.warning("etcd does not tell the hub its size; %s", NEEDS_ROOT)

    async def _read_quota(self, member: Member) -> None:
        """Before 3.6 only its metrics tell. Behind a proxy that hides them, the default stands."""
        with suppress(aiohttp.ClientError, TimeoutError):
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as http,
                http.get(f"{member.url}/metrics", ssl=member.tls, allow_redirects=False) as reply,
            ):
                if found := _QUOTA_METRIC.search(await reply.text(errors="replace")):
                    self.quota = int(float(found[1])) or _ETCD_DEFAULT_QUOTA
                self._quota_due = time.monotonic() + _QUOTA_READ_EVERY_SECONDS

    def is_bloated(self, status: Any) -> bool:
        """The quota applies to the file, which only defragmentation shrinks."""
        size, spare = status.dbSize, status.dbSize - status.dbSizeInUse
        return bool(size > _DEFRAGMENT_AT * self._room and spare > _WORTH_RECLAIMING * self._room)

    async def _alarm(self, action: int, member_id: int = 0) -> Any:
        request = rpc.AlarmRequest(action=action, memberID=member_id, alarm=rpc.NOSPACE)
        return await self._etcd.members.call(lambda m: m.maintenance.Alarm(request))


def _is_denial(answer: object) -> bool:
    denied = grpc.StatusCode.PERMISSION_DENIED
    return isinstance(answer, grpc.aio.AioRpcError) and answer.code() == denied
