"""A cluster's objects, with the UIDs, versions, generations and preconditions of Kubernetes.

A stored object is never changed in place, so watchers share it.
"""

from collections import defaultdict
from collections.abc import Callable

from multikueue.model.errors import ApiError
from multikueue.model.kinds.builtin.batch_job import POD_OWNER_LABEL
from multikueue.model.objects import Key, Object, format_time, key_of, labels_of, merge_patch, nest
from multikueue.model.resources import JOB, WORKLOAD, Resource
from multikueue.sim.timeline import Timeline

Observer = Callable[[Key, Object | None, Object | None], None]
"""Gets an object as it was and as it now is, at the instant of the write."""


class Api:
    def __init__(self, timeline: Timeline) -> None:
        self.objects: defaultdict[Resource, dict[Key, Object]] = defaultdict(dict)
        self.observers: defaultdict[Resource, list[Observer]] = defaultdict(list)
        self._timeline = timeline
        self._version = 0

    def get(self, resource: Resource, key: Key) -> Object:
        if (obj := self.objects[resource].get(key)) is None:
            raise _refusal(404, "NotFound", resource, key, "not found")
        return obj

    def select(self, resource: Resource, selector: str = "") -> list[Object]:
        return [obj for obj in self.objects[resource].values() if matches(selector, obj)]

    def create(self, resource: Resource, obj: Object) -> Object:
        if (key := key_of(obj)) in self.objects[resource]:
            raise _refusal(409, "AlreadyExists", resource, key, "already exists")
        uid, now = self._timeline.dice.uid(), format_time(self._timeline.now)
        made = {"uid": uid, "creationTimestamp": now, "generation": 1}
        obj = merge_patch(obj, {"metadata": made})
        if resource is JOB:
            path = ("spec", "template", "metadata", "labels", POD_OWNER_LABEL)
            obj = merge_patch(obj, nest(path, uid)) | {"status": {}}
        elif resource is WORKLOAD:
            obj["spec"] = {"active": True} | obj["spec"]
        return self._store(resource, key, obj)

    def patch(self, resource: Resource, key: Key, patch: Object) -> Object:
        old = self._unchanged(resource, key, patch.get("metadata", {}))
        new = merge_patch(old, patch)
        if new["metadata"]["uid"] != old["metadata"]["uid"]:
            raise _refusal(422, "Invalid", resource, key, "is invalid: metadata.uid is immutable")
        if new.get("spec") != old.get("spec"):
            new = merge_patch(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return old if new == old else self._store(resource, key, new)

    def put_status(self, resource: Resource, key: Key, obj: Object) -> Object:
        old = self._unchanged(resource, key, obj["metadata"])
        if old.get("status") == obj["status"]:
            return old
        return self._store(resource, key, old | {"status": obj["status"]})

    def delete(self, resource: Resource, key: Key, preconditions: Object | None = None) -> Object:
        wanted = preconditions or {}
        old = self._unchanged(resource, key, wanted)
        if wanted.get("uid") not in (None, old["metadata"]["uid"]):
            raise _refusal(409, "Conflict", resource, key, "has another UID")
        del self.objects[resource][key]
        self._announce(resource, key, old, None)
        return old

    def _unchanged(self, resource: Resource, key: Key, wanted: Object) -> Object:
        obj = self.get(resource, key)
        if wanted.get("resourceVersion") not in (None, obj["metadata"]["resourceVersion"]):
            raise _refusal(409, "Conflict", resource, key, "has been modified")
        return obj

    def _store(self, resource: Resource, key: Key, obj: Object) -> Object:
        self._version += 1
        obj = obj | {"metadata": obj["metadata"] | {"resourceVersion": str(self._version)}}
        old = self.objects[resource].get(key)
        self.objects[resource][key] = obj
        self._announce(resource, key, old, obj)
        return obj

    def _announce(
        self, resource: Resource, key: Key, old: Object | None, new: Object | None
    ) -> None:
        self._timeline.last_write = self._timeline.now
        for observer in tuple(self.observers[resource]):
            observer(key, old, new)


def matches(selector: str, obj: Object) -> bool:
    """The selector is empty, `label` or `label=value`."""
    label, equals, value = selector.partition("=")
    if equals:
        return labels_of(obj).get(label) == value
    return not label or label in labels_of(obj)


def _refusal(code: int, reason: str, resource: Resource, key: Key, what: str) -> ApiError:
    return ApiError(code, reason, f'{resource.name} "{key[1]}" {what}', {"name": key[1]})
