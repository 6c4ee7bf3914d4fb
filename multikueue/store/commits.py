"""Group commit: whatever is staged while one transaction is in flight goes in the next."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from multikueue.store.election import Deposed
from multikueue.store.etcd import Claim, Etcd, EtcdError
from multikueue.store.format import FORMAT_VERSION, HEAD_KEY, Head

# etcd takes 128 operations and 1.5 MiB in a transaction. One operation is the head.
_GROUP_KEYS = 127
_GROUP_BYTES = 2**20


@dataclass
class _Group:
    sequence: int
    changes: dict[bytes, bytes | None] = field(default_factory=dict)
    size: int = 0
    waiters: list[asyncio.Future[None]] = field(default_factory=list)


class Commits:
    """Changes commit in the order staged. After one failure none does, and the owner reloads."""

    def __init__(self, etcd: Etcd, claim: Claim, head: Head, on_commit: Callable[[int], None]):
        self.sequence = head.sequence
        self._etcd = etcd
        self._claim = claim
        self._hub_id = head.hub_id
        self._on_commit = on_commit
        self._queued: deque[_Group] = deque()
        self._has_work = asyncio.Event()
        self._closed = False

    def stage(self, key: bytes, value: bytes | None) -> None:
        """Queues change number `sequence + 1`."""
        size = len(key) + len(value or b"")
        group = self._open_group()
        if len(group.changes) >= _GROUP_KEYS or (group.size and group.size + size > _GROUP_BYTES):
            self._queued.append(group := _Group(self.sequence))
        group.changes[key] = value
        group.size += size
        self.sequence = group.sequence = self.sequence + 1

    def barrier(self) -> asyncio.Future[None]:
        """Done once all that is staged is committed, and this hub has led since the call."""
        waiter = asyncio.get_running_loop().create_future()
        if self._closed:
            _interrupt(waiter)
        else:
            self._open_group().waiters.append(waiter)
        return waiter

    async def run(self) -> None:
        """Ends only by raising."""
        group = _Group(self.sequence)
        try:
            while True:
                await self._has_work.wait()
                group = self._queued.popleft()
                if not self._queued:
                    self._has_work.clear()
                await self._commit(group)
        finally:
            self._closed = True
            for waiter in (w for g in (group, *self._queued) for w in g.waiters if not w.done()):
                _interrupt(waiter)

    async def _commit(self, group: _Group) -> None:
        head = Head(FORMAT_VERSION, self._hub_id, group.sequence)
        group.changes[HEAD_KEY] = msgspec.json.encode(head)
        if not await self._etcd.write(group.changes, holding=self._claim):
            raise Deposed
        self._on_commit(group.sequence)
        for waiter in group.waiters:
            if not waiter.done():
                waiter.set_result(None)

    def _open_group(self) -> _Group:
        if not self._queued:
            self._queued.append(_Group(self.sequence))
            self._has_work.set()
        return self._queued[-1]


def _interrupt(waiter: asyncio.Future[None]) -> None:
    message = "the hub lost etcd or its lease, and the change may or may not be stored"
    waiter.set_exception(EtcdError(message))
    waiter.exception()  # its owner may be cancelled before it looks, which is no fault to log
