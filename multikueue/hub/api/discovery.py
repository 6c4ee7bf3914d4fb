"""The fixed documents from which a client learns what is served."""

import platform
import sys
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import version

import msgspec

from multikueue.dispatch.reports.job_reports import JOB_CATEGORY
from multikueue.hub.api.serving.routing import Route, Routes
from multikueue.model.kinds.table import Kinds
from multikueue.model.objects import Object
from multikueue.model.resources import POD

_MAJOR, _MINOR = "1", "34"

# kubectl checks a `kind: List` file against OpenAPI v2, in protobuf, and skips the kinds that it
# does not find there. This is a document with only its first field, `swagger: "2.0"`.
OPENAPI_V2 = b"\x0a\x032.0"


def documents(table: Routes, kinds: Kinds) -> dict[str, bytes]:
    """By path."""
    by_root: dict[str, list[Route]] = defaultdict(list)
    versions: dict[str, list[Object]] = defaultdict(list)
    for route in table.values():
        resource = route.view.resource
        root = resource.path().rpartition("/")[0]
        if resource.group and root not in by_root:
            listed = {"groupVersion": resource.api_version, "version": resource.version}
            versions[resource.group].append(listed)
        by_root[root].append(route)
    groups = [
        {"name": name, "versions": served, "preferredVersion": served[0]}
        for name, served in versions.items()
    ]
    index = {root[1:]: {"serverRelativeURL": f"/openapi/v3{root}"} for root in by_root}
    found = {
        "/version": _version(),
        "/api": _typed("APIVersions", {"versions": ["v1"], "serverAddressByClientCIDRs": []}),
        "/apis": _typed("APIGroupList", {"groups": groups}),
        **{f"/apis/{group['name']}": _typed("APIGroup", group) for group in groups},
        **{root: _resource_list(routes, kinds) for root, routes in by_root.items()},
        "/openapi/v3": {"paths": index},
        **{f"/openapi/v3{root}": _openapi(routes) for root, routes in by_root.items()},
    }
    return {path: msgspec.json.encode(document) for path, document in found.items()}


def _typed(kind: str, fields: Object) -> Object:
    return {"apiVersion": "v1", "kind": kind} | fields


def _version() -> Object:
    return {
        "major": _MAJOR,
        "minor": _MINOR,
        "gitVersion": f"v{_MAJOR}.{_MINOR}.0+multikueue-{version('multikueue').partition('+')[0]}",
        "compiler": platform.python_implementation(),
        "platform": f"{sys.platform}/{platform.machine()}",
        **dict.fromkeys(("gitCommit", "gitTreeState", "buildDate", "goVersion"), ""),
    }


def _resource_list(routes: list[Route], kinds: Kinds) -> Object:
    served = [each for route in routes for each in _api_resources(route, kinds)]
    api_version = routes[0].view.resource.api_version
    return _typed("APIResourceList", {"groupVersion": api_version, "resources": served})


def _api_resources(route: Route, kinds: Kinds) -> Iterator[Object]:
    resource = route.view.resource
    shared = {"kind": resource.kind, "namespaced": resource.namespaced}
    if route.verbs or not route.subresources:
        yield shared | {
            "name": resource.plural,
            "singularName": resource.kind.lower(),
            "shortNames": resource.short_names,
            "categories": ["all"] * (resource is POD or resource in kinds)
            + [JOB_CATEGORY] * (resource in kinds),
            "verbs": sorted(route.verbs),
        }
    for name in route.subresources:
        yield shared | {"name": f"{resource.plural}/{name}", "singularName": "", "verbs": ["get"]}


def _openapi(routes: list[Route]) -> Object:
    """No schemas: only the sign, for each kind, that the server validates what is sent."""
    paths = {}
    for resource in (route.view.resource for route in routes):
        path = resource.path("NAMESPACE", "NAME").replace("NAMESPACE", "{namespace}")
        kind = {"group": resource.group, "version": resource.version, "kind": resource.kind}
        operation = {
            "x-kubernetes-group-version-kind": kind,
            "parameters": [
                {"name": "fieldValidation", "in": "query", "schema": {"type": "string"}}
            ],
            "requestBody": {"content": {"application/merge-patch+json": {}}},
            "responses": {"200": {"description": "OK"}},
        }
        paths[path.replace("NAME", "{name}")] = {"patch": operation}
    info = {"title": "multikueue", "version": version("multikueue")}
    return {"openapi": "3.0.0", "info": info, "paths": paths, "components": {"schemas": {}}}
