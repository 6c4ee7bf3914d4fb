"""How a new pod founds its group, or joins it."""

from dataclasses import replace

import msgspec

from multikueue.hub.api.pods.members import GROUPS
from multikueue.hub.api.rules import submitters
from multikueue.hub.api.serving import bodies, rate_limits, statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.verbs import writes
from multikueue.hub.leadership.amendments import AMENDMENT, Draft
from multikueue.hub.leadership.runtime import record_of
from multikueue.model import labels
from multikueue.model.errors import FieldError
from multikueue.model.kinds.builtin.pod_group import group_of, members_of, role_of, size_of
from multikueue.model.kinds.gates import queue_labels
from multikueue.model.objects import Object, annotations_of, labels_of, merge_patch
from multikueue.store.collection import Entry

SIZE_FIELD = f"metadata.annotations[{labels.POD_GROUP_SIZE}]"


def founded(call: Call, member: Object) -> Object:
    notes = {k: v for k, v in annotations_of(member).items() if k != labels.LAST_APPLIED}
    its = {"name": call.name, "labels": dict(labels_of(member)), "annotations": notes}
    spec = {"size": size_of(member), "pods": [member]}
    return writes.new_object(call, {"metadata": its, "spec": spec})


def joins_draft(call: Call, draft: Draft, member: Object) -> bool:
    """Stores it as an amendment, unless it would change more in its group than a count."""
    leader, group, size = call.leader, draft.sample, len(msgspec.json.encode(member))
    is_last, grown = draft.present + 1 >= group["spec"]["size"], draft.size_in_bytes + size
    if is_last or role_of(member) not in draft.roles or grown >= bodies.MOST_OBJECT_BYTES:
        return False
    _check_fit(replace(call, name=draft.entry.key[1]), draft.entry, group, member)
    leader.usage.check(GROUPS, draft.entry, group, grown)
    leader.check(AMENDMENT, None, group)
    if not writes.is_dry_run(call):
        rate_limits.count_stored(call.request, size)
        leader.amendments.add(draft, call.name, member)
    return True


def joined(call: Call, entry: Entry, member: Object) -> Object:
    _check_fit(call, entry, old := entry.object(), member)
    group = dict(merge_patch(old, {"spec": {"pods": [*members_of(old), member], "deleted": None}}))
    submitters.check_classes(call, group, old)
    return group


def _check_fit(call: Call, entry: Entry, old: Object, member: Object) -> None:
    size, members, record = old["spec"]["size"], members_of(old), record_of(entry)
    if not (group_of(member) and group_of(old)):
        raise statuses.already_exists(GROUPS, call.name)
    if len(members) >= size or record.open or record.finished_at:
        why = (
            f"it has its {size} pods, or has not let go of them; `kubectl delete podgroup` ends it"
        )
        raise statuses.conflict(GROUPS, call.name, why)
    if size_of(member) != size:
        raise FieldError(SIZE_FIELD, f"must be {size}, as in the other pods of its group")
    theirs, its = queue_labels(members[0]), queue_labels(member)
    for key in theirs | its:
        if theirs.get(key) != its.get(key):
            raise FieldError(f"metadata.labels[{key}]", "must be as in the other pods of its group")
