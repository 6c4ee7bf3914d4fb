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
    spec: _Spec


_group_decoder = msgspec.json.Decoder(_Group)


class PodIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._groups: dict[Key, Key] = {}

    def changed(self, resource: Resource, change: Change) -> None:
        if resource is POD_GROUP.resource:
            for pod in _pods_in(change.old):
                self._groups.pop(pod, None)
            self._groups.update(dict.fromkeys(_pods_in(change.new), change.key))

    def group_with(self, pod: Key) -> Entry | None:
        """Staged or committed."""
        group = self._groups.get(pod)
        return group and self._database.latest(POD_GROUP.resource, group)


def _pods_in(group: Entry | None) -> list[Key]:
    if group is None:
        return []
    spec = _group_decoder.decode(group.body).spec
    names = (pod.metadata.name for pod in spec.pods)
    return [(group.key[0], name) for name in names if name not in spec.deleted]
