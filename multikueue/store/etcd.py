"""The few etcd calls that the hub makes. aetcd's own client has no TLS and one endpoint."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import grpc
from aetcd import rpc

from multikueue.model.errors import Problem

_CALL_SECONDS = 10.0
_PAGE_KEYS = 1000


class EtcdError(Problem):
    """A call failed. If it was a write, its outcome is unknown."""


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
    """Connects to the first member that has a quorum behind it."""
    failures = []
    for url in urls:
        async with _channel(url, ca, cert, key) as channel:
            etcd = Etcd(url, channel)
            try:
                await etcd.get(b"/")
            except EtcdError as error:
                failures.append(str(error))
                continue
            yield etcd
            return
    raise EtcdError("; ".join(failures))


def _channel(url: str, ca: Path | None, cert: Path | None, key: Path | None) -> grpc.aio.Channel:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise Problem(f"{url!r} is not an etcd URL such as https://10.0.0.1:2379")
    options = [
        ("grpc.max_receive_message_length", -1),
        ("grpc.enable_http_proxy", 0),
        ("grpc.use_local_subchannel_pool", 1),  # or a new channel inherits the last one's backoff
    ]
    if parts.scheme == "http":
        return grpc.aio.insecure_channel(parts.netloc, options)
    try:
        roots, chain, secret = (p.read_bytes() if p else None for p in (ca, cert, key))
    except OSError as error:
        raise Problem(f"cannot read etcd's TLS files: {error}") from error
    credentials = grpc.ssl_channel_credentials(roots, secret, chain)
    return grpc.aio.secure_channel(parts.netloc, credentials, options)


class Etcd:
    def __init__(self, url: str, channel: grpc.aio.Channel) -> None:
        self._url = url
        self._kv = rpc.KVStub(channel)
        self._leases = rpc.LeaseStub(channel)
        self._watches = rpc.WatchStub(channel)

    async def get(self, key: bytes) -> bytes | None:
        with self._errors():
            reply = await self._kv.Range(rpc.RangeRequest(key=key), timeout=_CALL_SECONDS)
        return reply.kvs[0].value if reply.kvs else None

    async def scan(self, prefix: bytes) -> AsyncIterator[tuple[bytes, bytes]]:
        """Every key under `prefix`, as of one revision."""
        end = prefix[:-1] + bytes([prefix[-1] + 1])
        request = rpc.RangeRequest(key=prefix, range_end=end, limit=_PAGE_KEYS)
        while True:
            with self._errors():
                reply = await self._kv.Range(request, timeout=_CALL_SECONDS)
            for pair in reply.kvs:
                yield pair.key, pair.value
            if not reply.more:
                return
            request.key = reply.kvs[-1].key + b"\0"
            request.revision = request.revision or reply.header.revision

    async def write(self, changes: Mapping[bytes, bytes | None], *, holding: Claim) -> bool:
        """Puts or deletes them all while the claim stands. False means that it does not."""
        request = rpc.TxnRequest(compare=[_created_at(holding.key, holding.revision)])
        for key, value in changes.items():
            operation = request.success.add()
            if value is None:
                operation.request_delete_range.key = key
            else:
                operation.request_put.key = key
                operation.request_put.value = value
        with self._errors():
            reply = await self._kv.Txn(request, timeout=_CALL_SECONDS)
        return bool(reply.succeeded)

    async def claim(self, key: bytes, holder: bytes, lease: int) -> Claim:
        """Creates `key` unless it exists, and returns whichever claim then stands."""
        request = rpc.TxnRequest(
            compare=[_created_at(key, 0)],
            success=[rpc.RequestOp(request_put=rpc.PutRequest(key=key, value=holder, lease=lease))],
            failure=[rpc.RequestOp(request_range=rpc.RangeRequest(key=key))],
        )
        with self._errors():
            reply = await self._kv.Txn(request, timeout=_CALL_SECONDS)
        if reply.succeeded:
            return Claim(key, holder, lease, reply.header.revision)
        found = reply.responses[0].response_range.kvs[0]
        return Claim(key, found.value, found.lease, found.create_revision)

    async def until_changed(self, claim: Claim) -> None:
        """Returns when the claim ends, or when etcd can no longer tell, so look again."""
        watch = rpc.WatchCreateRequest(key=claim.key)
        call = self._watches.Watch(metadata=[("hasleader", "true")])
        try:
            with self._errors():
                await call.write(rpc.WatchRequest(create_request=watch))
                await call.read()
                # The claim's own revision may be compacted, so watch from now and then check.
                request = rpc.RangeRequest(key=claim.key)
                reply = await self._kv.Range(request, timeout=_CALL_SECONDS)
                if reply.kvs and reply.kvs[0].create_revision == claim.revision:
                    await call.read()
        finally:
            call.cancel()

    async def grant(self, seconds: int) -> int:
        with self._errors():
            request = rpc.LeaseGrantRequest(TTL=seconds)
            return int((await self._leases.LeaseGrant(request, timeout=_CALL_SECONDS)).ID)

    async def renew(self, lease: int) -> bool:
        """False means that the lease has expired."""
        with self._errors():
            requests = iter([rpc.LeaseKeepAliveRequest(ID=lease)])
            call = self._leases.LeaseKeepAlive(requests, timeout=_CALL_SECONDS)
            return any([reply.TTL > 0 async for reply in call])

    async def revoke(self, lease: int, *, seconds: float = _CALL_SECONDS) -> None:
        with self._errors():
            try:
                await self._leases.LeaseRevoke(rpc.LeaseRevokeRequest(ID=lease), timeout=seconds)
            except grpc.aio.AioRpcError as error:
                if error.code() != grpc.StatusCode.NOT_FOUND:
                    raise

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.aio.AioRpcError as error:
            detail = (error.details() or error.code().name).rpartition("last error: ")[2]
            raise EtcdError(f"cannot use etcd at {self._url}: {detail}") from error


def _created_at(key: bytes, revision: int) -> object:
    return rpc.Compare(
        key=key, target=rpc.Compare.CREATE, result=rpc.Compare.EQUAL, create_revision=revision
    )
