"""The cluster's live pods: those of each placed Workload, and the room that all others take."""

from multikueue.admission.quota.leaf_usage import LeafUsage
from multikueue.admission.quota.tree import Usage
from multikueue.model import labels
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.kinds import gates
from multikueue.model.kinds.topology_annotations import MODES
from multikueue.model.objects import Key, Object, annotations_of, dig
from multikueue.model.pods.phases import has_ended
from multikueue.model.pods.requests import PodResources, pod_requests

LIVE_PODS = "status.phase!=Succeeded,status.phase!=Failed"
"""A field selector."""

_REQUESTS = (*MODES, labels.SLICE_TOPOLOGY, labels.SLICE_LAYERS)


def is_gated(pod: Object) -> bool:
    return gates.is_gated(pod, labels.TOPOLOGY_GATE)


def live(pod: Object | None) -> Object | None:
    return None if pod and has_ended(pod) else pod


def workload_of(pod: Object | None) -> Key | None:
    """That whose assignment has booked its room, if one has."""
    notes = annotations_of(pod) if pod else {}
    if pod and labels.WORKLOAD_NAME in notes and any(name in notes for name in _REQUESTS):
        return pod["metadata"]["namespace"], notes[labels.WORKLOAD_NAME]
    return None


class Census:
    def __init__(self, occupied: LeafUsage) -> None:
        self._occupied = occupied
        self.members: dict[Key, dict[Key, Object]] = {}
        """By Workload, and then by their own keys."""

    def follow(self, key: Key, old: Object | None, new: Object | None) -> bool:
        """Takes live pods alone. Returns whether room was freed."""
        before, after = workload_of(old), workload_of(new)
        if before and before != after:
            del self.members[before][key]
            if not self.members[before]:
                del self.members[before]
        if new and after:
            self.members.setdefault(after, {})[key] = new
        was, now = (None if before else dig(old, "spec")), (None if after else dig(new, "spec"))
        if was == now:
            return False
        self._occupied.charge(freed := _occupancy(was), -1)
        self._occupied.charge(_occupancy(now))
        return bool(freed)


def requests_of(spec: Object) -> tuple[tuple[str, int], ...]:
    try:
        return pod_requests(decode(spec, PodResources), "spec", (), None).amounts
    except FieldError:  # the API server has let it through, so it must not stop the agent
        return ()


def _occupancy(spec: Object | None) -> Usage:
    if not (spec and (node := spec.get("nodeName"))):
        return {}
    return {(node, resource): amount for resource, amount in (*requests_of(spec), ("pods", 1))}
