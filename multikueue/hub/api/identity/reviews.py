"""`kubectl auth whoami` and `can-i`, answered from the tables that the API enforces."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
from aiohttp import web

from multikueue.hub.api.paths import PATHS, page_at
from multikueue.hub.api.serving import bodies
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.serving.routing import Route, Routes
from multikueue.hub.auth.users import User
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.objects import Object
from multikueue.model.resources import NAMESPACE, Resource

_AUTHORIZATION = "authorization.k8s.io", "v1"
WHO_AM_I = Resource("authentication.k8s.io", "v1", "SelfSubjectReview", "selfsubjectreviews")
CAN_I = Resource(*_AUTHORIZATION, "SelfSubjectAccessReview", "selfsubjectaccessreviews")
WHAT_CAN_I = Resource(*_AUTHORIZATION, "SelfSubjectRulesReview", "selfsubjectrulesreviews")

_ANY = "*"
_DISCOVERY = ("/api", "/api/*", "/apis", "/apis/*", "/openapi/*", "/version")


class _OnResource(msgspec.Struct):
    verb: str = ""
    group: str = ""
    resource: str = ""
    subresource: str = ""
    namespace: str = ""
    name: str = ""


class _OnPath(msgspec.Struct):
    verb: str = ""
    path: str = ""


class _Spec(msgspec.Struct, rename="camel"):
    resource_attributes: _OnResource | None = None
    non_resource_attributes: _OnPath | None = None
    namespace: str = ""


async def who_am_i(call: Call) -> web.Response:
    user = call.user
    roles = {"multikueue.dev/roles": user.spelled_roles()}
    return _answer(
        call, {"userInfo": {"username": user.name, "groups": user.groups, "extra": roles}}
    )


async def can_i(routes: Routes, call: Call) -> web.Response:
    spec = await _read_spec(call)
    if asked := spec.resource_attributes:
        verdicts = list(_verdicts(routes, call.user, asked))
        reason = {} if verdicts else {"reason": "the hub does not serve that"}
        return _answer(call, {"allowed": bool(verdicts) and all(verdicts), **reason})
    if on := spec.non_resource_attributes:
        return _answer(call, {"allowed": on.verb == "get" and _may_visit(call.user, on.path)})
    raise FieldError("spec", "needs resourceAttributes or nonResourceAttributes")


async def what_can_i(routes: Routes, call: Call) -> web.Response:
    user, namespace = call.user, (await _read_spec(call)).namespace
    verbs: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for route, verb, subresource in _served(routes):
        if route.allows(user, verb, subresource, namespace, ""):
            resource = route.view.resource
            verbs[resource.group, f"{resource.plural}/{subresource}".rstrip("/")].add(verb)
    rules = [_rule(group, name, allowed) for (group, name), allowed in verbs.items()]
    if user.namespaces and not user.sees_all:
        own = {"resourceNames": sorted(user.namespaces)}
        rules.append(_rule(NAMESPACE.group, NAMESPACE.plural, {"get"}) | own)
    paths = [*_DISCOVERY, *(path for path, page in PATHS.items() if page.access.allows(user))]
    on_paths = [{"verbs": ["get"], "nonResourceURLs": paths}]
    return _answer(
        call, {"resourceRules": rules, "nonResourceRules": on_paths, "incomplete": False}
    )


def _served(routes: Routes) -> Iterator[tuple[Route, str, str]]:
    return ((route, *each) for route in routes.values() for each in route.served())


def _verdicts(routes: Routes, user: User, asked: _OnResource) -> Iterator[bool]:
    """One for each thing served that the question covers."""
    for route, verb, subresource in _served(routes):
        resource = route.view.resource
        is_named = (
            asked.group in (_ANY, resource.group)
            and asked.resource == resource.plural
            and asked.subresource in (_ANY, subresource)
        )
        if asked.verb in (_ANY, verb) and (is_named or asked.resource == _ANY):
            yield route.allows(user, verb, subresource, asked.namespace, asked.name)


def _may_visit(user: User, path: str) -> bool:
    if page := page_at(path):
        return page.access.allows(user)
    return any(path == p or (p.endswith(_ANY) and path.startswith(p[:-1])) for p in _DISCOVERY)


def _rule(group: str, resource: str, verbs: set[str]) -> Object:
    return {"apiGroups": [group], "resources": [resource], "verbs": sorted(verbs)}


async def _read_spec(call: Call) -> _Spec:
    return decode((await bodies.read_object(call)).get("spec", {}), _Spec, "spec")


def _answer(call: Call, status: Object) -> web.Response:
    head = call.resource.type_meta
    return call.respond(
        msgspec.json.encode(head | {"metadata": {}, "spec": {}, "status": status}), 201
    )
