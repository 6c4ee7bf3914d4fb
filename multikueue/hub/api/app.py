"""The one way in: each request is authenticated, parsed into a `Call`, and served or refused."""

import asyncio
import json
import logging
import time
import traceback
from contextlib import suppress

from aiohttp import web
from aiohttp.http import HttpProcessingError

from multikueue.host.connections import Connections
from multikueue.hub.api import discovery, health
from multikueue.hub.api.paths import Page, page_at
from multikueue.hub.api.pods import members
from multikueue.hub.api.routes import routes_for
from multikueue.hub.api.serving import audit, bodies, fair_time, rate_limits, routing, statuses
from multikueue.hub.api.serving.calls import Visit
from multikueue.hub.api.serving.proxy import FORWARDED, NotServed, Proxy
from multikueue.hub.api.serving.streams import finish_or_drop
from multikueue.hub.auth.access import Access
from multikueue.hub.auth.refusals import Forbidden, Unauthorized, UnknownToken
from multikueue.hub.auth.users import ANONYMOUS, User
from multikueue.hub.leadership.leader import Leader
from multikueue.hub.leadership.replica import Replica
from multikueue.hub.settings import Limits
from multikueue.model.errors import ApiError
from multikueue.store.election import LEASE_SECONDS
from multikueue.store.members import EtcdError

log = logging.getLogger(__name__)

_READS = ("GET", "HEAD")
_LEADER_WAIT_SECONDS = LEASE_SECONDS + 2
_LEADER_LOOK_SECONDS = 0.05
_MOST_HEADER_BYTES = 2**16  # an OIDC token lists all of its user's groups


def build_app(replica: Replica, limits: Limits, connections: Connections) -> web.Application:
    """Serve it with `handler_cancellation`, or a quiet watch outlives its client."""
    log.addFilter(_without_the_request)
    app = web.Application(
        client_max_size=bodies.MOST_BODY_BYTES,
        handler_args={
            "logger": log,
            "max_field_size": _MOST_HEADER_BYTES,
            "auto_decompress": False,  # `bodies` does it
        },
    )
    proxy = Proxy(replica)
    app.cleanup_ctx.append(proxy.session)
    api = _Api(replica, proxy, rate_limits.RateLimits(limits, connections))
    app.router.add_route("*", r"/{path:[\s\S]*}", api.handle)
    return app


class _Api:
    def __init__(self, replica: Replica, proxy: Proxy, limits: rate_limits.RateLimits) -> None:
        self._rate_limits = limits
        self._replica = replica
        self._proxy = proxy
        self._routes = routes_for(replica.kinds)
        self._documents = discovery.documents(self._routes, replica.kinds)

    async def handle(self, request: web.Request) -> web.StreamResponse:
        line = audit.Line(request, is_owed=request.method not in _READS)
        try:
            response = await self._answer_or_refuse(request, line)
            line.code = response.status
            return response
        finally:
            line.write()

    async def _answer_or_refuse(self, request: web.Request, line: audit.Line) -> web.StreamResponse:
        try:
            return await self._answer_within_limits(request, line)
        except ApiError as error:
            line.is_owed &= error.code != 429 or line.user is not ANONYMOUS  # or it floods the log
            return _refusal(error)
        except NotServed as error:
            line.is_owed &= FORWARDED not in request.headers  # the standby tries again
            return _refusal(statuses.unavailable(str(error), retry=True))
        except EtcdError as error:
            if request.method == "GET":
                return _refusal(statuses.unavailable(str(error), retry=True))
            return _refusal(statuses.in_doubt(str(error)))
        except ConnectionError:
            return web.Response(status=audit.CLIENT_LEFT)
        except Exception as error:
            # Its message is left out, since it may quote a Secret.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("%s in %s %r\n%s", type(error).__name__, request.method, request.path, frames)
            if request.writer.output_size and request.transport:
                request.transport.abort()
            return _refusal(ApiError(500, "InternalError", "a fault in the hub; its log has more"))

    async def _answer_within_limits(
        self, request: web.Request, line: audit.Line
    ) -> web.StreamResponse:
        page, refusal = page_at(request.path) if request.method in _READS else None, None
        if page and page.is_probe:
            return await self._visit(request, ANONYMOUS, page)
        is_public = page is not None and page.access is Access.PUBLIC
        try:
            if not is_public:
                line.user = await self._user_of(request)
        except Unauthorized as error:
            refusal = error
        async with self._rate_limits.admitting(request, line.user, is_public=is_public):
            if refusal and (page or not isinstance(refusal, UnknownToken)):
                raise refusal
            response = await fair_time.counted(
                self._visit(request, line.user, page)
                if page
                else self._answer_patiently(request, line)
            )
            with suppress(ConnectionError):
                await finish_or_drop(request, response)
            return response

    async def _visit(self, request: web.Request, user: User, page: Page) -> web.StreamResponse:
        if not page.access.allows(user):
            raise routing.refusal_of(user, "get this path", page.access)
        await rate_limits.take_turn()
        return await page.handler(Visit(request, user, self._replica))

    async def _answer_patiently(self, request: web.Request, line: audit.Line) -> web.StreamResponse:
        """So that a client sees a change of leader only as a delay."""
        deadline = time.monotonic() + _LEADER_WAIT_SECONDS
        while True:
            try:
                return await self._answer(request, line)
            except NotServed:
                is_hopeless = self._replica.election.trouble or time.monotonic() > deadline
                if is_hopeless or FORWARDED in request.headers:
                    if line.user is ANONYMOUS:  # the reason has addresses in it
                        raise NotServed("the hub cannot check this token just now") from None
                    raise
            await asyncio.sleep(_LEADER_LOOK_SECONDS)

    async def _answer(self, request: web.Request, line: audit.Line) -> web.StreamResponse:
        try:
            if line.user is ANONYMOUS:  # its token may have reached this replica since
                line.user = await self._user_of(request)
        except UnknownToken:
            if self._replica.leader:
                raise
            return await self._pass_on(request, line)
        if "Impersonate-User" in request.headers:
            raise Forbidden(line.user, "act as another", "the hub has no --as; use their token")
        # Discovery needs no leader: kubectl would hide the reason that it failed for.
        path = request.path.removesuffix("/")
        if request.method == "GET" and path in self._documents:
            return web.Response(body=self._documents[path], content_type="application/json")
        if request.method == "GET" and path == "/openapi/v2":
            return web.Response(body=discovery.OPENAPI_V2, content_type="application/octet-stream")
        if leader := self._replica.leader:
            return await self._answer_as_leader(request, line, leader)
        return await self._pass_on(request, line)

    async def _answer_as_leader(
        self, request: web.Request, line: audit.Line, leader: Leader
    ) -> web.StreamResponse:
        route, line.call = routing.parse(
            self._routes, Visit(request, line.user, self._replica), leader
        )
        line.is_owed &= not route.is_question
        if request.method == "GET":
            members.fold_before_reading(line.call)
            await health.confirm(leader)
        else:
            await bodies.receive(request)
        await rate_limits.take_turn()
        if lapse := self._replica.authenticator.lapse(line.user):  # while the request waited
            raise lapse
        return await routing.serve(route, line.call)

    async def _pass_on(self, request: web.Request, line: audit.Line) -> web.StreamResponse:
        rival = self._replica.election.rival
        if rival is None or FORWARDED in request.headers:
            raise NotServed(self._replica.trouble)
        was_owed, line.is_owed = line.is_owed, False
        try:
            return await self._proxy.forward(request, rival)
        except (ApiError, NotServed):  # the leader gave no answer
            line.is_owed = was_owed
            raise

    async def _user_of(self, request: web.Request) -> User:
        return await self._replica.authenticator.user_of(request.headers.get("Authorization", ""))


def _without_the_request(record: logging.LogRecord) -> bool:
    """aiohttp's error for a request that it cannot parse quotes the header, token and all."""
    if record.exc_info and isinstance(error := record.exc_info[1], HttpProcessingError):
        record.msg, record.exc_info = f"{record.msg}: {type(error).__name__}", None
        record.levelno, record.levelname = logging.WARNING, "WARNING"
    return True


def _refusal(error: ApiError) -> web.Response:
    seconds = error.details.get("retryAfterSeconds")
    headers = {"Retry-After": str(seconds)} if seconds else None
    # Unlike msgspec, `json` can quote a request's bytes that were not UTF-8.
    return web.json_response(text=json.dumps(error.status()), status=error.code, headers=headers)
