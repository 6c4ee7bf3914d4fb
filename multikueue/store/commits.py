"""Group commit: whatever is staged while one transaction is in flight goes in the next."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from multikueue.store.election import Deposed
from multikueue.store.etcd import TRANSACTION_BYTES, TRANSACTION_KEYS, Claim
from multikueue.store.follower import Follower
from multikueue.store.format import AS_PUT, HEAD_KEY, JOURNAL_KEY, Journal
from multikueue.store.members import EtcdError

_LAST_COMMITS_SECONDS = 1.0
# After a run of commits that were closer than this, only one that is urgent goes sooner.
PACE_SECONDS, RUN_OF_COMMITS = 0.05, 8


@dataclass
class _Group:
    staged: Journal = field(default_factory=list)
    size: int = 0
    due: asyncio.Event = field(default_factory=asyncio.Event)
    waiters: list[asyncio.Future[None]] = field(default_factory=list)


class Commits:
    """One term's changes, which commit in the order staged. After one failure none does."""

    def __init__(self, follower: Follower, on_commit: Callable[[int], None]) -> None:
        self._follower = follower
        self._on_commit = on_commit
        self._queued: deque[_Group] = deque()
        self._open: _Group | None = None
        self._uncommitted = 0
        self._rested_at = -math.inf
        self._has_work = asyncio.Event()
        self._ending: str | None = None

    @property
    def sequence(self) -> int:
        """The number of the last change that was staged."""
        return self._follower.head.sequence + self._uncommitted

    @property
    def waiting_bytes(self) -> int:
        """Of the changes that are not yet committed."""
        return sum(group.size for group in self._queued)

    @property
    def is_gathering(self) -> bool:
        """Whether a change would now join a commit that is to come anyway."""
        return self._open is not None

    def stage(self, key: bytes, value: bytes | None) -> None:
        """Queues change number `sequence + 1`."""
        size = 2 * len(key) + len(value or b"")
        group = self._open_group()
        if len(group.staged) >= TRANSACTION_KEYS or group.size + size > TRANSACTION_BYTES:
            self._open = None if group.staged else group
            group.due.set()
            group = self._open_group()
        group.staged.append((key, value))
        group.size += size
        self._uncommitted += 1

    def barrier(self, *, urgent: bool = True) -> asyncio.Future[None]:
        """Done once all that is staged is committed, and this hub has led since the call."""
        waiter = asyncio.get_running_loop().create_future()
        if self._ending:
            self._interrupt(waiter)
            return waiter
        group = self._open_group()
        group.waiters.append(waiter)
        if urgent:
            group.due.set()
        return waiter

    async def run(self, claim: Claim) -> None:
        """Ends only by raising. Then `close` it."""
        while True:
            await self._has_work.wait()
            await self._keep_pace(self._queued[0])
            await self._commit_next(claim)

    async def finish(self, claim: Claim) -> None:
        """After `run` was cancelled, so that a clean stop leaves no client in doubt of a write."""
        with suppress(EtcdError, TimeoutError):
            async with asyncio.timeout(_LAST_COMMITS_SECONDS):
                while self._queued:
                    await self._commit_next(claim)

    def close(self, why: str) -> None:
        """Every barrier fails from now on."""
        self._ending = why
        for waiter in (w for group in self._queued for w in group.waiters if not w.done()):
            self._interrupt(waiter)

    async def _keep_pace(self, group: _Group) -> None:
        """A commit costs as much as many changes, so a busy hub lets statuses gather."""
        loop = asyncio.get_running_loop()
        if not group.due.is_set() and self._rested_at > loop.time():
            alarm = loop.call_at(self._rested_at, group.due.set)
            await group.due.wait()
            alarm.cancel()
        now = loop.time()
        earliest = max(self._rested_at, now - (RUN_OF_COMMITS - 1) * PACE_SECONDS)
        self._rested_at = min(earliest, now) + PACE_SECONDS

    async def _commit_next(self, claim: Claim) -> None:
        group = self._queued[0]
        if group is self._open:
            self._open = None
        if group.staged:
            await self._write(group.staged, claim)
        elif (await self._follower.etcd.standing(claim.key))[0] != claim:
            raise Deposed
        self._queued.popleft()
        if not self._queued:
            self._has_work.clear()
        for waiter in group.waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def _write(self, staged: Journal, claim: Claim) -> None:
        follower, changes = self._follower, dict(staged)
        journal = [(key, AS_PUT if v and v is changes[key] else v) for key, v in staged]
        changes[JOURNAL_KEY] = msgspec.msgpack.encode(journal)
        head = replace(follower.head, sequence=follower.head.sequence + len(staged))
        old, new = map(msgspec.json.encode, (follower.head, head))
        revision = await follower.etcd.swap(HEAD_KEY, old, new, changes, holding=claim)
        if revision is None:
            raise Deposed
        follower.head, follower.revision = head, revision
        self._uncommitted -= len(staged)
        self._on_commit(head.sequence)

    def _open_group(self) -> _Group:
        if self._open is None:
            self._open = _Group()
            self._queued.append(self._open)
            self._has_work.set()
        return self._open

    def _interrupt(self, waiter: asyncio.Future[None]) -> None:
        waiter.set_exception(EtcdError(self._ending))
        waiter.exception()  # its owner may be cancelled before it looks, which is no fault to log
