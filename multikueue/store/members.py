"""The connections to etcd's members, and how a call finds one that answers."""

import asyncio
import ssl
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import grpc
from aetcd import rpc

from multikueue.model.errors import Problem

T = TypeVar("T")

NEEDS_LEADER = (("hasleader", "true"),)
"""With this a member that is cut off from its quorum says so, where it would have waited."""

CALL_SECONDS = 10.0
_PATIENCE_SECONDS = 0.25
_PATIENCE_GROWTH = 1.25
_ROUND_PAUSE_SECONDS = 0.1
_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel inherits the last one's backoff
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.keepalive_time_ms", 10_000),  # etcd refuses pings that are under 5 s apart
)
_SAME_FROM_ANY_MEMBER = (
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.OUT_OF_RANGE,
    grpc.StatusCode.PERMISSION_DENIED,
)


class EtcdError(Problem):
    """A call failed. If it was a write, its outcome is unknown."""


class Refused(EtcdError):
    """etcd understood the call, and will not do it."""


class Compacted(Refused):
    """etcd no longer has the revision that was asked for."""


class Member:
    def __init__(self, url: str, channel: grpc.aio.Channel, tls: ssl.SSLContext) -> None:
        self.url = url
        self.tls = tls
        self.kv = rpc.KVStub(channel)
        self.leases = rpc.LeaseStub(channel)
        self.watches = rpc.WatchStub(channel)
        self.maintenance = rpc.MaintenanceStub(channel)


class Members:
    def __init__(self, members: Sequence[Member]) -> None:
        self.all = members
        self.current = members[0]
        """The one that answered last."""
        self.switched: asyncio.Future[None] = asyncio.Future()
        """Done when another member has become the current one."""

    async def call(
        self,
        send: Callable[[Member], Awaitable[T]],
        *,
        seconds: float = CALL_SECONDS,
        patience: float = _PATIENCE_SECONDS,
    ) -> T:
        """The first answer. It must be safe to `send` several times, at once, and late.

        A member that hangs looks like one that is slow, and a request that was passed to a dying
        etcd leader is never answered. So the next member is asked too, without giving up on any.
        """
        tries: dict[asyncio.Future[T], Member] = {}
        failures: dict[str, str] = {}
        first, turns = self.all.index(self.current), count(1)
        try:
            async with asyncio.timeout(seconds):
                while True:
                    turn = next(turns)
                    member = self.all[(first + turn - 1) % len(self.all)]
                    tries[asyncio.ensure_future(send(member))] = member
                    done, _ = await asyncio.wait(
                        tries, timeout=patience, return_when=asyncio.FIRST_COMPLETED
                    )
                    for ended in done:
                        member = tries.pop(ended)
                        try:
                            return self._answered(member, ended.result())
                        except grpc.aio.AioRpcError as error:
                            failures[member.url] = _passing_failure(member, error)
                    if not done:
                        patience *= _PATIENCE_GROWTH
                    elif turn % len(self.all) == 0:
                        await asyncio.sleep(_ROUND_PAUSE_SECONDS)
        except TimeoutError:
            said = (f"{m.url}: {failures.get(m.url, 'no answer in time')}" for m in self.all)
            raise EtcdError(f"cannot use etcd at {'; '.join(said)}") from None
        finally:
            for unneeded in tries:
                unneeded.cancel()
                unneeded.add_done_callback(lambda ended: ended.cancelled() or ended.exception())

    def _answered(self, member: Member, reply: T) -> T:
        if member is not self.current:
            self.current = member
            self.switched.set_result(None)
            self.switched = asyncio.Future()
        return reply


def describe(error: grpc.aio.AioRpcError) -> str:
    detail = (error.details() or error.code().name).rpartition("last error: ")[2]
    if "database space exceeded" in detail:
        return "it is full, and takes no writes until its NOSPACE alarm is cleared"
    detail = detail.rpartition("Failed to connect to remote host: ")[2]
    return "it has no quorum" if detail.endswith("no leader") else detail


def _passing_failure(member: Member, error: grpc.aio.AioRpcError) -> str:
    """Raises for a failure that asking again cannot mend."""
    if error.code() not in _SAME_FROM_ANY_MEMBER:
        return describe(error)
    kind = Compacted if error.code() == grpc.StatusCode.OUT_OF_RANGE else Refused
    raise kind(f"etcd at {member.url} refuses: {describe(error)}") from error


@asynccontextmanager
async def open_members(
    urls: Sequence[str], *, ca: Path | None, cert: Path | None, key: Path | None
) -> AsyncIterator[Members]:
    try:
        roots, chain, secret = (
            path.read_bytes().removeprefix(BOM_UTF8) if path else None for path in (ca, cert, key)
        )
        tls = ssl.create_default_context(cafile=ca)
        if cert:
            tls.load_cert_chain(cert, key, password="")
    except OSError as error:
        files = ", ".join(str(path) for path in (ca, cert, key) if path)
        raise Problem(f"cannot use etcd's TLS files ({files}): {error}") from error
    credentials = grpc.ssl_channel_credentials(roots, secret, chain)
    async with AsyncExitStack() as stack:
        members = []
        for url in urls:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.netloc:
                raise Problem(f"{url!r} is not an etcd URL such as https://10.0.0.1:2379")
            if parts.scheme == "https":
                channel = grpc.aio.secure_channel(parts.netloc, credentials, _CHANNEL_OPTIONS)
            elif ca or cert:
                raise Problem(f"{url} would not use the TLS files that were given; write https://")
            else:
                channel = grpc.aio.insecure_channel(parts.netloc, _CHANNEL_OPTIONS)
            members.append(Member(url.rstrip("/"), await stack.enter_async_context(channel), tls))
        yield Members(members)
