"""Finds the PodGroup of a pod that was created on the hub."""

import msgspec

from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.objects import Key
from multikueue.model.resources import Resource
from multikueue.store.collection import Change, Entry
from multikueue.store.database import Database


class _Metadata(msgspec.Struct):
    name: str


class _Pod(msgspec.Struct):
    metadata: _Metadata


class _Spec(msgspec.Struct):
    pods: list[_Pod]
    deleted: frozenset[str] = frozenset()


class _Group(msgspec.Struct):
    spec: msgspec.Raw


_group_decoder = msgspec.json.Decoder(_Group)
_spec_decoder = msgspec.json.Decoder(_Spec)


class PodIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._groups: dict[Key, Key] = {}

    def changed(self, resource: Resource, change: Change) -> None:
        if resource is not POD_GROUP.resource:
            return
        old, new = _spec_of(change.old), _spec_of(change.new)
        if old != new:  # mostly it is only the status that changes
            for pod in _pods_in(change.key, old):
                self._groups.pop(pod, None)
            self._groups.update(dict.fromkeys(_pods_in(change.key, new), change.key))

    def group_with(self, pod: Key) -> Entry | None:
        """Staged or committed."""
        group = self._groups.get(pod)
        return group and self._database.latest(POD_GROUP.resource, group)


def _spec_of(group: Entry | None) -> msgspec.Raw | None:
    return _group_decoder.decode(group.body).spec if group else None


def _pods_in(group: Key, encoded: msgspec.Raw | None) -> list[Key]:
    if encoded is None:
        return []
    spec = _spec_decoder.decode(encoded)
    names = (pod.metadata.name for pod in spec.pods)
    return [(group[0], name) for name in names if name not in spec.deleted]
