"""Creating, patching and deleting pods. Each is staged with no `await` after its read."""

import re
from dataclasses import replace

import msgspec
from aiohttp import web

from multikueue.hub.api.pods import member_joins
from multikueue.hub.api.pods.members import GROUPS, as_pod, group_with, pod_in
from multikueue.hub.api.rules import exports, field_types, metadata, submitters
from multikueue.hub.api.rules.differences import first_difference
from multikueue.hub.api.rules.templates import check_claims, check_template
from multikueue.hub.api.serving import bodies, statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.verbs import deletes, patches, writes
from multikueue.hub.api.views.objects import View
from multikueue.model import labels
from multikueue.model.errors import ApiError, FieldError
from multikueue.model.kinds.builtin.pod_group import group_of, members_of, size_of
from multikueue.model.kinds.gates import without_gates
from multikueue.model.objects import (
    Object,
    annotations_of,
    dig,
    key_of,
    labels_of,
    merge_patch,
)
from multikueue.model.paths import patch_between
from multikueue.model.resources import POD
from multikueue.store.collection import Entry

_MOST_PODS = 1000
_IN_GROUP = re.compile(r"\A(spec\.pods\[\d+\]\.?|\.)")
# A role is a claim to be like other pods, and that is for the hub to find.
_NOT_TAKEN = {
    "labels": {labels.POD_SET: None},
    "annotations": {labels.ROLE: None, labels.POD_GROUP: None},
}


async def create(call: Call) -> web.Response:
    obj = await bodies.read_object(call)
    try:
        member = _member(call, obj)
        name = group_of(member) or call.name
        about_group = replace(call, view=View(GROUPS), name=name)
        amendments, key = call.leader.amendments, (call.namespace, name)
        if (draft := amendments.draft_of(key)) and member_joins.joins_draft(call, draft, member):
            return call.respond(msgspec.json.encode(as_pod(draft.sample, member, None)), 201)
        amendments.fold(key)
        if old := call.leader.database.latest(GROUPS, key):
            group = member_joins.joined(about_group, old, member)
        else:
            group = member_joins.founded(about_group, member)
        writes.store(about_group, old.object() if old else None, group)
        call.is_dry_run = about_group.is_dry_run
        if not call.is_dry_run:
            amendments.begin(key, group)
        return call.respond(msgspec.json.encode(as_pod(group, member, None)), 201)
    except FieldError as error:
        raise FieldError(_IN_GROUP.sub("", error.field) or "spec", error.message) from None
    finally:
        await call.leader.database.commits.barrier()


async def patch(call: Call) -> web.Response:
    """Of labels and annotations that do not steer it, so that `kubectl apply` can be repeated."""
    patched = await patches.read_patch(call.request)
    try:
        entry = _group_of_member(call)
        old = pod_in(entry, call.name)
        new = patched(pod_in(entry, call.name))
        given = metadata.read(call, new)
        writes.check_preconditions(call, old, given.uid, given.resource_version)
        _check_unchanged(old, new)
        metadata.check_marks(new["metadata"], "metadata")
        if not (marks := patch_between(_marks(old), _marks(new))):
            return call.respond(msgspec.json.encode(old))
        group = entry.object()
        for member in group["spec"]["pods"]:
            if member["metadata"]["name"] == call.name:
                member["metadata"] = merge_patch(member["metadata"], marks)
        writes.store(replace(call, view=View(GROUPS)), entry.object(), group)
        return call.respond(msgspec.json.encode(_pod_in(group, call.name)))
    finally:
        await call.leader.database.commits.barrier()


async def delete(call: Call) -> web.Response:
    """Its group stops, and waits for another in its place. The group goes with its last pod."""
    leader, options = call.leader, await deletes.read_options(call)
    try:
        entry = group_with(leader, call.namespace, call.name)
        draft = entry and leader.amendments.draft_of(entry.key)
        draft = draft if draft and draft.present > 1 else None
        group = draft.sample if draft else _group_of_member(call).object()
        pod, wanted = as_pod(group, {"metadata": {"name": call.name}}, None), options.preconditions
        writes.check_preconditions(call, pod, wanted.uid, wanted.resource_version)
        if writes.is_dry_run(call, options.dry_run):
            pass
        elif draft:
            leader.amendments.add(draft, call.name, None)
        elif len(members_of(group)) == 1:
            leader.delete(GROUPS, key_of(group))
        else:
            group["spec"].setdefault("deleted", []).append(call.name)
            leader.put(GROUPS, group)
            leader.amendments.begin(key_of(group), group)
    finally:
        await leader.database.commits.barrier()
    return deletes.success(call, statuses.details(POD, call.name) | {"uid": pod["metadata"]["uid"]})


def _pod_in(group: Object, name: str) -> Object:
    return as_pod(group, next(m for m in members_of(group) if m["metadata"]["name"] == name), None)


def _marks(pod: Object) -> Object:
    return {"labels": labels_of(pod), "annotations": annotations_of(pod)}


def _check_unchanged(old: Object, new: Object) -> None:
    def steering(pod: Object) -> Object:
        marks = {
            n: {k: v for k, v in m.items() if k.startswith(labels.PREFIXES)}
            for n, m in _marks(pod).items()
        }
        return {"metadata": marks | {"name": dig(pod, "metadata", "name")}, "spec": pod.get("spec")}

    if field := first_difference(steering(old), steering(new), ""):
        way_round = "edit its podgroup, or delete the pod and create it again"
        raise FieldError(field.lstrip("."), f"cannot change on the hub: {way_round}")


def _group_of_member(call: Call) -> Entry:
    """With all its amendments."""
    if entry := group_with(call.leader, call.namespace, call.name):
        call.leader.amendments.fold(entry.key)
    if entry := group_with(call.leader, call.namespace, call.name):
        return entry
    way_round = "to change a job's pod, use your own context for its cluster"
    message = f'pods "{call.name}" not found among those created on the hub; {way_round}'
    raise ApiError(404, "NotFound", message, statuses.details(POD, call.name))


def _member(call: Call, pod: Object) -> Object:
    given = metadata.read(call, pod)
    call.name = given.name or (given.generate_name and writes.random_name(given.generate_name))
    built = metadata.build(call, given)
    if group := group_of({"metadata": built}):
        metadata.check_name(group, f"metadata.labels[{labels.POD_GROUP}]", 63, dots=True)
        built = merge_patch(built, {"labels": {labels.POD_GROUP: group}})
    kept = {key: built[key] for key in ("name", "labels", "annotations") if key in built}
    member = {"metadata": merge_patch(kept, _NOT_TAKEN), "spec": pod.get("spec")}
    field_types.check_part(member, "PodTemplateSpec", "", field_types.Unknown.REFUSED_IF_MISSPELT)
    call.warnings += exports.undo_scheduling(member, was_printed=bool(given.uid))
    check_template(member, "", ("Always", "OnFailure", "Never"))
    check_claims(call, member, "")
    submitters.record_submitter(call, member, None)
    if "nodeName" in member["spec"]:
        raise FieldError("spec.nodeName", "is the scheduler's to choose: use a nodeSelector")
    if not 0 < size_of(member) <= (_MOST_PODS if group else 1):
        needs = f"from 1 to {_MOST_PODS}, and go with the label {labels.POD_GROUP}"
        raise FieldError(
            member_joins.SIZE_FIELD, f"must be the number of pods in the group, {needs}"
        )
    if group_with(call.leader, call.namespace, call.name):
        raise statuses.already_exists(POD, call.name)
    return member | {"spec": without_gates(member["spec"])}
