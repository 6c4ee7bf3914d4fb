"""What the agent asks of the API server.

Every change is conditional on the version that it was decided on, so one whose answer is lost
can no longer take effect once the object has moved on.
"""

import hashlib
from dataclasses import dataclass
from typing import Literal

from multikueue.model import labels
from multikueue.model.objects import Key, Object, format_time, key_of, uid_of, version_of
from multikueue.model.resources import EVENT, WORKLOAD, Resource

_LONGEST_NOTE = 1024


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    resource: Resource
    key: Key
    body: Object | None = None
    subresource: str = ""
    target: Object | None = None
    """The object as it was known, if it was."""
    in_place_of: Object | None = None
    """Of a delete: the last version that the object would have had."""

    @property
    def path(self) -> str:
        namespace, name = self.key
        return self.resource.path(namespace, name * (self.method != "POST"), self.subresource)

    def __str__(self) -> str:
        return f"{self.method} {self.resource.kind} {'/'.join(filter(None, self.key))}"


def read(resource: Resource, key: Key, known: Object | None = None) -> Request:
    return Request("GET", resource, key, target=known)


def create(resource: Resource, obj: Object) -> Request:
    return Request("POST", resource, key_of(obj), resource.type_meta | obj)


def patch(resource: Resource, obj: Object, change: Object, subresource: str = "") -> Request:
    metadata = change.get("metadata", {}) | {"resourceVersion": version_of(obj)}
    body = change | {"metadata": metadata}
    return Request("PATCH", resource, key_of(obj), body, subresource, obj)


def put_status(resource: Resource, obj: Object, status: Object) -> Request:
    """The server stores only the status, but takes what is left out from whoever applied it.

    It spares a spec that was applied in the same version. A Workload has only one, and its spec
    is dear to decode.
    """
    kept = {"metadata": obj["metadata"]} if resource is WORKLOAD else obj
    body = resource.type_meta | kept | {"status": status}
    return Request("PUT", resource, key_of(obj), body, "status", obj)


def delete(resource: Resource, obj: Object, in_place_of: Object | None = None) -> Request:
    body = {"preconditions": {"uid": uid_of(obj), "resourceVersion": version_of(obj)}}
    return Request("DELETE", resource, key_of(obj), body, target=obj, in_place_of=in_place_of)


def fence(lost: Request) -> Request:
    """Moves the target on. Whichever of the two the server takes, it refuses the other."""
    assert lost.target
    mark = {labels.FENCE: version_of(lost.target)}
    return patch(lost.resource, lost.target, {"metadata": {"annotations": mark}})


def warn(
    resource: Resource, obj: Object, message: str, now: float, reason: str = "CannotAdmit"
) -> Request:
    """An Event named for its content, so that saying the same thing again adds nothing."""
    namespace, name = key_of(obj)
    digest = hashlib.sha256(f"{uid_of(obj)}{message}".encode()).hexdigest()[:16]
    event = {
        "metadata": {
            "namespace": namespace or "default",
            "name": f"{name[:200].rstrip('.-')}.{digest}",
        },
        "involvedObject": resource.type_meta
        | {"namespace": namespace, "name": name, "uid": uid_of(obj)},
        "type": "Warning",
        "reason": reason,
        "message": message[:_LONGEST_NOTE],
        "source": {"component": "multikueue-agent"},
        "firstTimestamp": format_time(now),
        "lastTimestamp": format_time(now),
    }
    return create(EVENT, event)
