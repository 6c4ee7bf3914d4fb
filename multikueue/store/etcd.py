"""The few etcd calls that the hub makes. aetcd's own client has no TLS and one endpoint.

Each is safe to repeat, so that `Members.call` may send it to several members.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import grpc
from aetcd import rpc

from multikueue.store.members import (
    CALL_SECONDS,
    NEEDS_LEADER,
    Compacted,
    Member,
    Members,
    Refused,
    open_members,
)

Changes = Mapping[bytes, bytes | None]
"""By key. None is a delete."""

# etcd takes 128 operations and 1.5 MiB in a transaction. Two are left for the hub's bookkeeping.
TRANSACTION_KEYS = 126
TRANSACTION_BYTES = 2**20

# Each page costs etcd a walk over all the keys that remain, so pages are as large as is safe.
_FIRST_PAGE_KEYS, _MOST_PAGE_KEYS = 64, 10_000
_PAGE_BYTES = 16 * 2**20
_PAGE_PATIENCE_SECONDS = 2.0
_REWATCH_SECONDS = 0.1


@dataclass(frozen=True)
class Claim:
    """A key that one holder created. Its revision tells it from any later claim."""

    key: bytes
    holder: bytes
    lease: int
    revision: int


@asynccontextmanager
async def connect(
    urls: Sequence[str], *, ca: Path | None, cert: Path | None, key: Path | None
) -> AsyncIterator["Etcd"]:
    async with open_members(urls, ca=ca, cert=cert, key=key) as members:
        yield Etcd(members)


def end_of(prefix: bytes) -> bytes:
    return prefix[:-1] + bytes([prefix[-1] + 1])


class Etcd:
    def __init__(self, members: Members) -> None:
        self.members = members
        self.bytes_written = 0

    async def get(self, key: bytes) -> tuple[bytes | None, int]:
        """Its value, and the revision that etcd had reached."""
        claim, revision = await self.standing(key)
        return claim.holder if claim else None, revision

    async def standing(self, key: bytes) -> tuple[Claim | None, int]:
        """The claim on it, and the revision that etcd had reached."""
        reply = await self._range(rpc.RangeRequest(key=key))
        return _claim_in(reply), reply.header.revision

    async def has_keys(self, start: bytes, end: bytes) -> bool:
        request = rpc.RangeRequest(key=start, range_end=end, count_only=True)
        return bool((await self._range(request)).count)

    async def scan(self, prefix: bytes, revision: int) -> AsyncIterator[tuple[bytes, bytes]]:
        start, limit = prefix, _FIRST_PAGE_KEYS
        while True:
            page = rpc.RangeRequest(
                key=start, range_end=end_of(prefix), limit=limit, revision=revision
            )
            reply = await self._range(page, patience=_PAGE_PATIENCE_SECONDS)
            for pair in reply.kvs:
                yield pair.key, pair.value
            if not reply.more:
                return
            start = reply.kvs[-1].key + b"\0"
            limit = min(4 * limit, limit * _PAGE_BYTES // reply.ByteSize() + 1, _MOST_PAGE_KEYS)

    async def swap(
        self,
        key: bytes,
        old: bytes | None,
        new: bytes,
        changes: Changes,
        *,
        holding: Claim | None = None,
        clearing: bytes | None = None,
    ) -> int | None:
        """If `key` is `old` and the claim stands, makes it `new`, with all of the `changes`.

        `clearing` is a prefix to delete. Returns a revision at which this was the last swap, or
        None if it was refused. A repeat finds `new` there, so no one else may write that value.
        """
        request = rpc.TxnRequest(compare=[_created_at(key, 0) if old is None else _is(key, old)])
        request.failure.add().request_range.key = key
        if holding:
            request.compare.append(_created_at(holding.key, holding.revision))
            request.failure.add().request_range.key = holding.key
        if clearing:
            everything = rpc.DeleteRangeRequest(key=clearing, range_end=end_of(clearing))
            request.success.add(request_delete_range=everything)
        for changed, value in {**changes, key: new}.items():
            operation = request.success.add()
            if value is None:
                operation.request_delete_range.key = changed
            else:
                operation.request_put.key = changed
                operation.request_put.value = value
        self.bytes_written += request.ByteSize()
        reply = await self._transact(request)
        if not reply.succeeded:
            found, *claims = (_claim_in(each.response_range) for each in reply.responses)
            if found is None or found.holder != new or claims not in ([], [holding]):
                return None
        return int(reply.header.revision)

    async def claim(self, key: bytes, holder: bytes, lease: int = 0) -> Claim:
        """Creates `key` unless it exists, and returns whichever claim then stands."""
        request = rpc.TxnRequest(
            compare=[_created_at(key, 0)],
            success=[rpc.RequestOp(request_put=rpc.PutRequest(key=key, value=holder, lease=lease))],
            failure=[rpc.RequestOp(request_range=rpc.RangeRequest(key=key))],
        )
        reply = await self._transact(request)
        found = None if reply.succeeded else _claim_in(reply.responses[0].response_range)
        return found or Claim(key, holder, lease, reply.header.revision)

    async def ensure(self, key: bytes, value: bytes) -> bytes:
        """The value that was there first. It reads before it writes, as a full etcd needs."""
        return (await self.get(key))[0] or (await self.claim(key, value)).holder

    async def watch(self, prefix: bytes, after: int) -> AsyncGenerator[tuple[int, Changes], None]:
        """Each later revision with its changes, until it raises `Compacted`.

        It follows the current member, so something else must make calls to notice one that hangs.
        """
        while True:
            switched = self.members.switched
            call = self.members.current.watches.Watch(metadata=NEEDS_LEADER)
            wanted = rpc.WatchCreateRequest(
                key=prefix, range_end=end_of(prefix), start_revision=after + 1
            )
            reading = asyncio.ensure_future(_first_reply(call, wanted))
            try:
                while reply := await _unless(switched, reading):
                    if reply.compact_revision:
                        raise Compacted(f"etcd has compacted revision {after + 1}")
                    if reply.canceled:
                        raise Refused(f"etcd refuses a watch: {reply.cancel_reason}")
                    for revision, events in groupby(reply.events, lambda e: e.kv.mod_revision):
                        after = revision
                        yield after, {e.kv.key: None if e.type else e.kv.value for e in events}
                    reading = asyncio.ensure_future(call.read())
            finally:
                reading.cancel()
                reading.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
                call.cancel()
            await asyncio.wait([switched], timeout=_REWATCH_SECONDS)

    async def grant(self, seconds: int) -> int:
        request = rpc.LeaseGrantRequest(TTL=seconds)
        reply = await self.members.call(
            lambda m: m.leases.LeaseGrant(request, metadata=NEEDS_LEADER)
        )
        return int(reply.ID)

    async def renew(self, lease: int) -> bool:
        """False means that the lease has expired."""

        async def send(member: Member) -> bool:
            requests = iter([rpc.LeaseKeepAliveRequest(ID=lease)])
            call = member.leases.LeaseKeepAlive(requests, metadata=NEEDS_LEADER)
            return any([reply.TTL > 0 async for reply in call])

        return await self.members.call(send)

    async def revoke(self, lease: int, *, seconds: float = CALL_SECONDS) -> None:
        request = rpc.LeaseRevokeRequest(ID=lease)
        with suppress(Refused):  # it is gone already
            await self.members.call(
                lambda m: m.leases.LeaseRevoke(request, metadata=NEEDS_LEADER), seconds=seconds
            )

    async def _range(self, request: Any, **pace: float) -> Any:
        return await self.members.call(lambda m: m.kv.Range(request, metadata=NEEDS_LEADER), **pace)

    async def _transact(self, request: Any) -> Any:
        return await self.members.call(lambda m: m.kv.Txn(request, metadata=NEEDS_LEADER))


async def _first_reply(call: Any, wanted: Any) -> Any:
    with suppress(asyncio.InvalidStateError):  # the call has failed already, as the read will tell
        await call.write(rpc.WatchRequest(create_request=wanted))
    return await call.read()


async def _unless(switched: asyncio.Future[None], reading: asyncio.Future[Any]) -> Any:
    """The reply, or something false if the stream has ended or is on the wrong member."""
    await asyncio.wait([switched, reading], return_when=asyncio.FIRST_COMPLETED)
    with suppress(grpc.aio.AioRpcError):
        return reading.done() and reading.result()
    return None


def _claim_in(reply: Any) -> Claim | None:
    return next((Claim(kv.key, kv.value, kv.lease, kv.create_revision) for kv in reply.kvs), None)


def _created_at(key: bytes, revision: int) -> object:
    return rpc.Compare(
        key=key, target=rpc.Compare.CREATE, result=rpc.Compare.EQUAL, create_revision=revision
    )


def _is(key: bytes, value: bytes) -> object:
    return rpc.Compare(key=key, target=rpc.Compare.VALUE, result=rpc.Compare.EQUAL, value=value)
