"""HTTP calls, as the hub and the agent make them, carried out on a simulated API server."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from multikueue.model import resources
from multikueue.model.errors import ApiError
from multikueue.model.objects import Key, Object, key_of
from multikueue.model.resources import Resource
from multikueue.sim.worker.api import Api

_BY_PLURAL = {each.plural: each for each in vars(resources).values() if isinstance(each, Resource)}


class Call(NamedTuple):
    method: str
    resource: Resource
    key: Key
    """The name is empty for a list."""
    body: Any = None
    query: Mapping[str, str] = {}

    def __str__(self) -> str:
        return f"{self.method} {self.resource.kind} {self.key[1] or 'list'}"


def parse(method: str, path: str, body: Any, query: Mapping[str, str]) -> Call:
    steps = path.split("/")[4 if path.startswith("/apis/") else 3 :]
    namespace = ""
    if steps[0] == "namespaces" and len(steps) > 2:
        namespace, steps = steps[1], steps[2:]
    name = steps[1] if len(steps) > 1 else key_of(body)[1] if method == "POST" else ""
    return Call(method, _BY_PLURAL[steps[0]], (namespace, name), body, query)


def serve(api: Api, call: Call) -> Object | ApiError:
    try:
        return _serve(api, call)
    except ApiError as error:
        return error


def _serve(api: Api, call: Call) -> Object:
    method, resource, key, body, query = call
    match method:
        case "GET" if key[1]:
            return api.get(resource, key)
        case "GET":
            found = api.select(resource, query.get("labelSelector", ""))
            return {"metadata": {}, "items": [o for o in found if key[0] in ("", key_of(o)[0])]}
        case "POST" if "dryRun" in query and key not in api.objects[resource]:
            return dict(body)
        case "POST":
            return api.create(resource, body)
        case "PATCH":
            return api.patch(resource, key, body)
        case "PUT":
            return api.put_status(resource, key, body)
        case "DELETE":
            return api.delete(resource, key, body["preconditions"])
    raise AssertionError(call)
