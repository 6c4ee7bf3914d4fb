"""The one way in: each request is authenticated, parsed into a `Call`, and served or refused."""

import asyncio
import json
import logging
import time
import traceback

from aiohttp import web

from multikueue.hub.api import bodies, discovery, health, statuses
from multikueue.hub.api.calls import Call, Visit, is_set
from multikueue.hub.api.paths import Page, page_at
from multikueue.hub.api.proxy import FORWARDED, NotServed, Proxy
from multikueue.hub.api.routes import ROUTES, Route
from multikueue.hub.auth.access import Access
from multikueue.hub.auth.users import ANONYMOUS, User
from multikueue.hub.leader import Leader
from multikueue.hub.replica import Replica
from multikueue.model.errors import ApiError, FieldError
from multikueue.store.election import LEASE_SECONDS
from multikueue.store.members import EtcdError

log = logging.getLogger(__name__)

_ON_ONE = {"GET": "get", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_ON_MANY = {"GET": "list", "POST": "create", "DELETE": "deletecollection"}
_NAMESPACE_SUBRESOURCES = ("status", "finalize")
_LEADER_WAIT_SECONDS = LEASE_SECONDS + 2
_LEADER_LOOK_SECONDS = 0.05


def build_app(replica: Replica) -> web.Application:
    """Serve it with `handler_cancellation`, or a quiet watch outlives its client."""
    app, proxy = web.Application(client_max_size=bodies.MOST_BODY_BYTES), Proxy(replica)
    app.cleanup_ctx.append(proxy.session)
    app.router.add_route("*", r"/{path:[\s\S]*}", _Api(replica, proxy).handle)
    return app


class _Api:
    def __init__(self, replica: Replica, proxy: Proxy) -> None:
        self._replica = replica
        self._proxy = proxy
        self._documents = discovery.documents()

    async def handle(self, request: web.Request) -> web.StreamResponse:
        try:
            return await self._answer(request)
        except ApiError as error:
            return _refusal(error)
        except NotServed as error:
            return _refusal(statuses.unavailable(str(error), retry=True))
        except EtcdError as error:
            if request.method == "GET":
                return _refusal(statuses.unavailable(str(error), retry=True))
            return _refusal(statuses.in_doubt(str(error)))
        except ConnectionError:
            return web.Response(status=400)  # nobody is left to read it
        except Exception as error:
            # Its message is left out, since it may quote a Secret.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("%s in %s %r\n%s", type(error).__name__, request.method, request.path, frames)
            if request.writer.output_size and request.transport:
                request.transport.abort()
            return _refusal(ApiError(500, "InternalError", "a fault in the hub; its log has more"))

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        if request.method in ("GET", "HEAD") and (page := page_at(request.path)):
            return await self._visit(request, page)
        user, path = await self._user_of(request), request.path.removesuffix("/")
        # Discovery needs no leader: kubectl would hide the reason that it failed for.
        if request.method == "GET" and path in self._documents:
            return web.Response(body=self._documents[path], content_type="application/json")
        if request.method == "GET" and path == "/openapi/v2":
            return web.Response(body=discovery.OPENAPI_V2, content_type="application/octet-stream")
        deadline = time.monotonic() + _LEADER_WAIT_SECONDS
        while True:  # so that a client sees a change of leader only as a delay
            try:
                return await self._answer_by_leader(request, user)
            except NotServed:
                is_hopeless = self._replica.election.trouble or time.monotonic() > deadline
                if is_hopeless or FORWARDED in request.headers:
                    raise
            await asyncio.sleep(_LEADER_LOOK_SECONDS)

    async def _visit(self, request: web.Request, page: Page) -> web.StreamResponse:
        user = ANONYMOUS if page.access is Access.PUBLIC else await self._user_of(request)
        if not page.access.allows(user):
            raise statuses.forbidden(user.name, "get this path", f"it is for {page.access.value}")
        return await page.handler(Visit(request, user, self._replica))

    async def _answer_by_leader(self, request: web.Request, user: User) -> web.StreamResponse:
        if (leader := self._replica.leader) is None:
            rival = self._replica.election.rival
            if rival is None or FORWARDED in request.headers:
                raise NotServed(self._replica.trouble)
            return await self._proxy.forward(request, rival)
        if request.method == "GET":
            await health.confirm(leader)
        return await _serve(*_parse(request, user, leader))

    async def _user_of(self, request: web.Request) -> User:
        return await self._replica.authenticator.user_of(request.headers.get("Authorization", ""))


async def _serve(route: Route, call: Call) -> web.StreamResponse:
    """Every call on a resource passes here."""
    access = route.access(call.verb, call.subresource)
    if not access.allows(call.user, call.namespace):
        what = f"{call.verb} {call.resource.name}"
        raise statuses.forbidden(call.user.name, what, f"that is for {access.value}")
    handler = route.handler(call.verb, call.subresource)
    if handler is None:
        what = "/".join(filter(None, (call.resource.name, call.subresource)))
        way_round = route.way_round or "`kubectl api-resources -o wide` lists what it serves"
        raise statuses.not_allowed(f"the hub does not {call.verb} {what}: {way_round}")
    if call.resource.namespaced and not call.namespace and call.verb not in ("list", "watch"):
        raise statuses.not_allowed(
            f"to {call.verb} {call.resource.name}, name a namespace in the URL"
        )
    try:
        return await handler(call)
    except FieldError as error:
        raise statuses.invalid(call.resource, call.name, error) from None


def _parse(request: web.Request, user: User, leader: Leader) -> tuple[Route, Call]:
    match [step for step in request.rel_url.parts[1:] if step]:
        case ["api", api_version, *steps]:
            pass
        case ["apis", group, version, *steps]:
            api_version = f"{group}/{version}"
        case _:
            raise _unknown(request)
    namespace = ""
    if len(steps) > 2 and steps[0] == "namespaces" and steps[2] not in _NAMESPACE_SUBRESOURCES:
        _, namespace, *steps = steps
    plural, name, subresource, *_ = *steps, "", "", ""
    route = ROUTES.get((api_version, plural))
    if route is None or len(steps) > 3 or (namespace and not route.view.resource.namespaced):
        raise _unknown(request)
    verb = (_ON_ONE if name else _ON_MANY).get(request.method, request.method.lower())
    if verb in ("get", "list") and not subresource and is_set(request, "watch"):
        verb = "watch"
    return route, Call(request, user, leader, verb, route.view, namespace, name, subresource)


def _unknown(request: web.Request) -> ApiError:
    way_round = "`kubectl api-resources` lists what it does; the rest belongs on the workers"
    return ApiError(
        404, "NotFound", f"the hub does not serve {request.rel_url.raw_path}: {way_round}"
    )


def _refusal(error: ApiError) -> web.Response:
    seconds = error.details.get("retryAfterSeconds")
    headers = {"Retry-After": str(seconds)} if seconds else None
    # Unlike msgspec, `json` can quote a request's bytes that were not UTF-8.
    return web.json_response(text=json.dumps(error.status()), status=error.code, headers=headers)
