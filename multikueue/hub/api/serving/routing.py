"""What a route is, how a URL finds one, and whether its caller may take it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from aiohttp import web

from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call, Endpoint, Handler, Visit, is_set
from multikueue.hub.api.views.objects import View
from multikueue.hub.auth.access import Access
from multikueue.hub.auth.refusals import Forbidden
from multikueue.hub.auth.users import User
from multikueue.hub.leadership.leader import Leader
from multikueue.model.errors import ApiError, FieldError
from multikueue.model.resources import NAMESPACE

_ON_ONE = {"GET": "get", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_ON_MANY = {"GET": "list", "POST": "create", "DELETE": "deletecollection"}
_ACROSS_NAMESPACES = ("list", "watch")
_NAMESPACE_SUBRESOURCES = ("status", "finalize")


@dataclass(frozen=True)
class Route:
    view: View
    verbs: Mapping[str, Handler]
    subresources: Mapping[str, Endpoint] = field(default_factory=dict)
    """These can only be read."""
    way_round: str = ""
    """What to do in place of whatever else is asked."""
    readers: Access = Access.ADMIN
    writers: Access = Access.ADMIN
    is_question: bool = False
    """Creating one stores nothing, so it leaves no audit line."""

    def served(self) -> Iterator[tuple[str, str]]:
        """Each verb, with its subresource if it has one."""
        yield from ((verb, "") for verb in self.verbs)
        yield from (("get", name) for name in self.subresources)

    def endpoint(self, verb: str, subresource: str) -> Endpoint | None:
        if subresource:
            return self.subresources.get(subresource) if verb == "get" else None
        access = self.readers if verb in ("get", *_ACROSS_NAMESPACES) else self.writers
        return Endpoint(self.verbs[verb], access) if verb in self.verbs else None

    def allows(self, user: User, verb: str, subresource: str, namespace: str, name: str) -> bool:
        """The one rule, for a call and for `can-i`."""
        if (endpoint := self.endpoint(verb, subresource)) is None:
            return False
        if not self.view.resource.namespaced:
            namespace = name if self.view.resource is NAMESPACE else ""
        if endpoint.access is Access.VIEWER and not namespace and verb in _ACROSS_NAMESPACES:
            return Access.MEMBER.allows(user)  # `Selection` then keeps to its namespaces
        return endpoint.access.allows(user, namespace)


Routes = Mapping[tuple[str, str], Route]
"""By API version and plural."""


def parse(routes: Routes, visit: Visit, leader: Leader) -> tuple[Route, Call]:
    request = visit.request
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
    route = routes.get((api_version, plural))
    if route is None or len(steps) > 3 or (namespace and not route.view.resource.namespaced):
        raise _unknown(request)
    verb = (_ON_ONE if name else _ON_MANY).get(request.method, request.method.lower())
    if verb in ("get", "list") and not subresource and is_set(request, "watch"):
        verb = "watch"
    target = verb, route.view, namespace, name, subresource
    return route, Call(request, visit.user, visit.replica, leader, *target)


async def serve(route: Route, call: Call) -> web.StreamResponse:
    """Every call on a resource passes here. No refusal depends on what is stored."""
    what = "/".join(filter(None, (call.resource.name, call.subresource)))
    if (endpoint := route.endpoint(call.verb, call.subresource)) is None:
        way_round = route.way_round or "`kubectl api-resources -o wide` lists what it serves"
        raise statuses.not_allowed(f"the hub does not {call.verb} {what}: {way_round}")
    if call.resource.namespaced and not call.namespace and call.verb not in _ACROSS_NAMESPACES:
        raise statuses.not_allowed(
            f"to {call.verb} {call.resource.name}, name a namespace in the URL"
        )
    if not route.allows(call.user, call.verb, call.subresource, call.namespace, call.name):
        where = f" in namespace {call.namespace}" if call.namespace else ""
        raise refusal_of(call.user, f"{call.verb} {what}{where}", endpoint.access)
    try:
        return await endpoint.handler(call)
    except FieldError as error:
        raise statuses.invalid(call.resource, call.name, error) from None


def refusal_of(user: User, what: str, access: Access) -> Forbidden:
    held = ", ".join(user.spelled_roles()) or "no role"
    return Forbidden(user, what, f"that is for {access.value}, and it has {held}")


def _unknown(request: web.Request) -> ApiError:
    way_round = "`kubectl api-resources` lists what it does; the rest belongs on the workers"
    return ApiError(
        404, "NotFound", f"the hub does not serve {request.rel_url.raw_path}: {way_round}"
    )
