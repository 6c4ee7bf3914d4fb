"""The pods that users create on the hub. Each is a member of a PodGroup, and a view of it."""

import uuid
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache

import msgspec

from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.views.objects import View, derived
from multikueue.hub.leadership.leader import Leader
from multikueue.hub.leadership.runtime import record_of
from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_group import POD_GROUP, members_of
from multikueue.model.objects import Object, annotations_of, dig, labels_of, merge_patch
from multikueue.model.resources import POD
from multikueue.store.collection import Entry

GROUPS = POD_GROUP.resource
POD_FIELDS = ("status.phase", "spec.nodeName")


class Members(View):
    def __init__(self, group: str | None = None, pod: str = "") -> None:
        super().__init__(POD, GROUPS, fields=POD_FIELDS)
        self._group = group
        self._pod = pod

    def show(self, leader: Leader, source: Entry) -> Sequence[Entry]:
        (group, members), attempt = _read(source.body), record_of(source).shown
        cluster = attempt.cluster if attempt else None
        asked = members.keys() & {self._pod} if self._pod else members
        return [derived(source, as_pod(group, members[name], cluster)) for name in asked]

    def source_name(self, fields: Mapping[str, str]) -> str | None:
        return self._group


def about_members(call: Call, group: str | None) -> Call:
    return replace(call, view=Members(group, call.name))


def group_with(leader: Leader, namespace: str, pod: str) -> Entry | None:
    """The latest. It may lack the amendments of its other pods."""
    leader.amendments.fold_for_pod((namespace, pod))
    return leader.pod_index.group_with((namespace, pod))


def pod_in(entry: Entry, name: str) -> Object:
    """A fresh copy, as it is before its group is on any cluster."""
    group, members = _read(entry.body)
    return deepcopy(as_pod(group, members[name], None))


def fold_before_reading(call: Call) -> None:
    """`kubectl apply` asks for each pod before it creates it, and that needs no other."""
    if call.resource is POD and call.name:
        call.leader.amendments.fold_for_pod((call.namespace, call.name))
    elif call.resource in (POD, GROUPS):
        call.leader.amendments.fold_namespace(call.namespace)


def as_pod(group: Object, member: Object, cluster: str | None) -> Object:
    its, name = group["metadata"], member["metadata"]["name"]
    owner = {**GROUPS.type_meta, "controller": True}
    marks = {labels.JOB_NAME: its["name"], labels.JOB_KIND: GROUPS.kind.lower()}
    metadata = {key: its.get(key) for key in ("namespace", "resourceVersion", "creationTimestamp")}
    metadata |= {
        "uid": str(uuid.uuid5(uuid.UUID(its["uid"]), name)),
        "labels": labels_of(member) | marks,
        "annotations": annotations_of(member) | {labels.POD_CLUSTER: cluster},
        "ownerReferences": [owner | {"name": its["name"], "uid": its["uid"]}],
    }
    status = dict(dig(group, "status", "pods", name) or _as_a_whole(group))
    spec = {"nodeName": status.pop("nodeName", None)}
    shown = {"metadata": metadata, "spec": spec, "status": status}
    return POD.type_meta | dict(merge_patch(member, shown))


@lru_cache(maxsize=4)
def _read(body: bytes) -> tuple[Object, dict[str, Object]]:
    """A group, and its pods by name. kubectl asks for them one by one, and a watch for two."""
    group = msgspec.json.decode(body)
    return group, {each["metadata"]["name"]: each for each in members_of(group)}


def _as_a_whole(group: Object) -> Object:
    if result := POD_GROUP.result(group):
        return {"phase": "Succeeded" if result.succeeded else "Failed", "message": result.message}
    return {"phase": dig(group, "status", "phase") or "Pending"}
