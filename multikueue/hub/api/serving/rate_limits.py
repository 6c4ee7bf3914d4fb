"""What one caller may ask of a replica: requests a second, requests at once, and open watches.

As in Kubernetes, a caller that is a little too fast is slowed, and only one that is far ahead is
refused. So a few clients that each wait for their answers never see a 429.
"""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from multikueue.host.connections import Connections
from multikueue.hub.api.serving import bodies, fair_time, statuses
from multikueue.hub.api.serving.calls import is_set
from multikueue.hub.api.serving.reconnects import NewConnections
from multikueue.hub.api.serving.token_bucket import TokenBucket
from multikueue.hub.auth.users import ANONYMOUS, User
from multikueue.hub.settings import Limits
from multikueue.model.errors import ApiError

SEATS = 1000
_BODY_BYTES_TO_A_SEAT = 2**18
_STORED_BYTES_TO_A_REQUEST = 2**12
_BURST_SECONDS = 10
_ANONYMOUS_REQUESTS_PER_SECOND = 100
_PUBLIC_REQUESTS_PER_SECOND = 1000  # one load of the dashboard takes about 30
_LONGEST_DELAY_SECONDS = 1
_LONGEST_TURN_WAIT_SECONDS = 15  # as kube-apiserver's queues
_REFUSAL_SECONDS = 0.25  # or a client that ignores Retry-After would keep the hub busy refusing
_FEWEST_TO_SWEEP = 1024
_REQUESTS = web.RequestKey("requests", TokenBucket)


class _Allowance:
    def __init__(self, who: str, per_second: int) -> None:
        self.who = who
        self.per_second = per_second
        self.requests = TokenBucket(per_second, per_second * _BURST_SECONDS)
        self.time = fair_time.TimeShare()
        self.new_connections = NewConnections(who)
        self.seats = 0
        self.streams = 0
        self.connections = 0

    def is_unused(self) -> bool:
        return not self.connections and self.requests.is_full() and self.new_connections.is_unused()


class RateLimits:
    def __init__(self, limits: Limits, connections: Connections) -> None:
        self._limits = limits
        self._connections = connections
        self._kept: dict[tuple[str, bool], _Allowance] = {}
        self._sweep_at = _FEWEST_TO_SWEEP

    @asynccontextmanager
    async def admitting(
        self, request: web.Request, user: User, *, is_public: bool = False
    ) -> AsyncIterator[None]:
        """Enter it in the request's own task. An admin is limited only in its watches."""
        allowance, is_stream = self._allowance_of(request, user, is_public), _is_stream(request)
        if self._connections.take_if_new(request) and not user.is_admin:
            await allowance.new_connections.take_turn()
        seats = 0 if is_stream or user.is_admin else _seats_for(request)
        if refusal := self._refusal(allowance, seats, is_stream):
            await asyncio.sleep(_REFUSAL_SECONDS)
            raise refusal
        allowance.seats += seats
        allowance.streams += is_stream
        allowance.connections += 1
        try:
            with self._connections.keeping(request):
                if not user.is_admin:
                    fair_time.SHARE.set(allowance.time)
                    request[_REQUESTS] = allowance.requests
                    allowance.requests.spend(1)
                    if delay := allowance.requests.debt():
                        await asyncio.sleep(delay)
                yield
        finally:
            allowance.seats -= seats
            allowance.streams -= is_stream
            allowance.connections -= 1

    def _refusal(self, allowance: _Allowance, seats: int, is_stream: bool) -> ApiError | None:
        who, watches = allowance.who, self._limits.watches
        if is_stream and allowance.streams >= watches:
            why = f"has its {watches} watches and logs open (the hub's limits.watches)"
            return statuses.too_many(f"{who} {why}: close some")
        # One caller gets at most half, and the next half of the rest, so some are always left.
        if (seats or is_stream) and allowance.connections >= self._connections.spare:
            held = f"{allowance.connections} connections, its share of the hub's limits.connections"
            return statuses.too_many(
                f"{who} holds {held}: close some watches, or send less at once"
            )
        if allowance.seats + seats > SEATS:
            return statuses.too_many(f"{who} has too many requests under way")
        if (debt := allowance.requests.debt()) > _LONGEST_DELAY_SECONDS:
            why = f"is past its {allowance.per_second} requests a second"
            return statuses.too_many(f"{who} {why}", math.ceil(debt))
        return None

    def _allowance_of(self, request: web.Request, user: User, is_public: bool) -> _Allowance:
        """Deletes have their own, so that a team can clean up after a script that runs wild.

        So have the dashboard's files, for which no browser sends a token: behind a load balancer,
        one sweep whose token has expired would keep everyone from signing in.
        """
        rate = self._limits.requests_per_second
        if user is not ANONYMOUS:
            key = f'user "{user.name}"', request.method == "DELETE"
        elif is_public:
            key, rate = (f"address {request.remote}", False), _PUBLIC_REQUESTS_PER_SECOND
        else:
            key = f"address {request.remote}, with no valid token,", False
            rate = _ANONYMOUS_REQUESTS_PER_SECOND
        if key not in self._kept:
            self._sweep()
            self._kept[key] = _Allowance(key[0], rate)
        return self._kept[key]

    def _sweep(self) -> None:
        if len(self._kept) >= self._sweep_at:
            self._kept = {key: each for key, each in self._kept.items() if not each.is_unused()}
            self._sweep_at = max(_FEWEST_TO_SWEEP, 2 * len(self._kept))


async def take_turn() -> None:
    """Before the work of a request, once all that it needs has arrived."""
    if fair_time.is_overdrawn():
        try:
            async with asyncio.timeout(_LONGEST_TURN_WAIT_SECONDS):
                await fair_time.take_turn()
        except TimeoutError:
            raise statuses.too_many("your other requests take all of your time") from None


def count_stored(request: web.Request, size: int) -> None:
    """etcd keeps each version for minutes, so rewriting one large object could fill it."""
    if requests := request.get(_REQUESTS):
        requests.spend(size // _STORED_BYTES_TO_A_REQUEST)


def _is_stream(request: web.Request) -> bool:
    if request.method != "GET" or request.body_exists:
        return False
    return is_set(request, "watch") or (request.path.endswith("/log") and is_set(request, "follow"))


def _seats_for(request: web.Request) -> int:
    return 1 + bodies.most_bytes(request) // _BODY_BYTES_TO_A_SEAT
