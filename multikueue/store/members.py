"""The connections to etcd's members, and how a call finds one that answers."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from itertools import count
from pathlib import Path
from typing import TypeVar

import grpc
from aetcd import rpc

from multikueue.model.errors import Problem
from multikueue.store.channels import Channels

T = TypeVar("T")

NEEDS_LEADER = (("hasleader", "true"),)
"""With this a member that is cut off from its quorum says so, where it would have waited."""

CALL_SECONDS = 10.0
_PATIENCE_SECONDS = 0.25
_PATIENCE_GROWTH = 1.25
_ROUND_PAUSE_SECONDS = 0.1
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
    def __init__(self, url: str, channels: Channels) -> None:
        self.url = url.rstrip("/")
        self.connect(channels)

    def connect(self, channels: Channels) -> None:
        channel, self.tls = channels.open(self.url), channels.tls
        self.kv = rpc.KVStub(channel)
        self.leases = rpc.LeaseStub(channel)
        self.watches = rpc.WatchStub(channel)
        self.maintenance = rpc.MaintenanceStub(channel)


class Members:
    def __init__(self, urls: Sequence[str], channels: Channels) -> None:
        self._channels = channels
        self.all = [Member(url, channels) for url in urls]
        self.current = self.all[0]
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
                    if failures:
                        self._take_renewal()
        except TimeoutError:
            said = (f"{m.url}: {failures.get(m.url, 'no answer in time')}" for m in self.all)
            raise EtcdError(f"cannot use etcd at {'; '.join(said)}") from None
        finally:
            for unneeded in tries:
                unneeded.cancel()
                unneeded.add_done_callback(lambda ended: ended.cancelled() or ended.exception())

    def _take_renewal(self) -> None:
        """A certificate that was renewed is missed only at the first handshake after it expires."""
        if self._channels.take_renewal():
            for member in self.all:
                member.connect(self._channels)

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
    if detail.endswith("user name is empty"):
        return "it wants a user, and the hub signs in only by the common name of --etcd-cert"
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
    async with aclosing(Channels(ca, cert, key)) as channels:
        yield Members(urls, channels)
