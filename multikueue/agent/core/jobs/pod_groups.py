"""Gathers queued pods into jobs: one for each pod group, StatefulSet or pod by itself."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from multikueue.agent.core.pods.gates import take_seat
from multikueue.agent.core.pods.seating import Seats, basis_of, seats_of
from multikueue.model import labels
from multikueue.model.kinds.builtin.apps import STATEFUL_SET
from multikueue.model.kinds.builtin.pod_gathering import Gathering
from multikueue.model.kinds.builtin.pod_group import POD_GROUP, group_of, role_of
from multikueue.model.kinds.gates import is_gated, queue_labels
from multikueue.model.kinds.kind import workload_name
from multikueue.model.objects import Key, Object, annotations_of, controller_of, key_of, labels_of
from multikueue.model.pods.phases import has_ended
from multikueue.model.resources import POD

QUEUED_POD = replace(POD)
"""A resource of its own, since it is watched with a selector."""
SELECTOR = f"{labels.MANAGED}=true,{labels.QUEUE_NAME}"


class _Pods(Gathering):
    """Of one job, with the places of those that were started, once an admission has given some."""

    def __init__(self) -> None:
        super().__init__(_age, replaces_failed=True)
        self._basis: object = None
        self._seats: dict[str, Seats] = {}

    def add(self, pod: Object) -> None:
        super().add(pod)
        self._unseat(key_of(pod))
        self._seat(pod)

    def remove(self, key: Key) -> None:
        super().remove(key)
        self._unseat(key)

    def seats(self, workload: Object) -> dict[str, Seats]:
        if self._basis != basis_of(workload):
            self._basis, self._seats = basis_of(workload), seats_of(workload)
            for pod in self.members:
                self._seat(pod)
        return self._seats

    def _seat(self, pod: Object) -> None:
        is_running = self._seats and not (is_gated(pod) or has_ended(pod))
        if is_running and (seats := self._seats.get(role_of(pod))) is not None:
            take_seat(seats, pod)

    def _unseat(self, key: Key) -> None:
        for seats in self._seats.values():
            seats.leave(key)


class PodGroups:
    def __init__(self) -> None:
        self._members = defaultdict[Key, _Pods](_Pods)
        self._jobs: dict[Key, Object] = {}

    def changed(
        self, old: Object | None, new: Object | None
    ) -> Iterator[tuple[Object | None, Object | None]]:
        """The jobs that this change of a pod changes, each as it was and as it is."""
        if old and not (new and _workload_key(new) == _workload_key(old)):
            self._members[_workload_key(old)].remove(key_of(old))
        if new:
            self._members[_workload_key(new)].add(new)
        for key in dict.fromkeys(_workload_key(pod) for pod in (old, new) if pod):
            was = self._jobs.pop(key, None)
            if self._members[key]:
                self._jobs[key] = _job(key, self._members[key])
            else:
                del self._members[key]
            yield was, self._jobs.get(key)


def ownership(job: Object) -> Object:
    """The metadata of its Workload. Kueue marks a group's in the same way."""
    pod, uid, name = job["members"][-1], job["metadata"]["uid"], job["metadata"]["name"]
    metadata: Object = {"annotations": {labels.GROUP_WORKLOAD: "true"}}
    if uid != name:
        metadata["labels"] = {labels.JOB_UID: uid}
    if is_serving(pod) and (owner := controller_of(pod)):
        metadata["ownerReferences"] = [{k: owner[k] for k in ("apiVersion", "kind", "name", "uid")}]
    return metadata


def seats_in(job: Object, workload: Object) -> dict[str, Seats]:
    """By role, for those that the admission gives a site."""
    seats: dict[str, Seats] = job["seats"](workload)
    return seats


def owner_of(workload: Object) -> Object | None:
    """A reference to its job, if that is made of pods."""
    if labels.GROUP_WORKLOAD not in annotations_of(workload):
        return None
    name = key_of(workload)[1]
    uid = labels_of(workload).get(labels.JOB_UID, name)
    its = POD_GROUP.resource
    return {**its.type_meta, "name": name, "uid": uid}


def is_serving(pod: Object) -> bool:
    return annotations_of(pod).get(labels.SERVING) == "true"


def _identity(pod: Object) -> tuple[str, str]:
    """The name of its Workload, and its job's UID."""
    owner, (_, name), uid = controller_of(pod), key_of(pod), pod["metadata"]["uid"]
    if owner and owner["kind"] == STATEFUL_SET.resource.kind and is_serving(pod):
        return STATEFUL_SET.workload_name(owner["name"], owner["uid"]), owner["uid"]
    if group := group_of(pod):
        return group, group
    return workload_name(POD, name, uid), uid


def _workload_key(pod: Object) -> Key:
    return key_of(pod)[0], _identity(pod)[0]


def _age(pod: Object) -> tuple[str, Key]:
    return pod["metadata"]["creationTimestamp"], key_of(pod)


def _job(key: Key, pods: _Pods) -> Object:
    newest = pods.last
    notes = {k: v for k, v in annotations_of(newest).items() if k != labels.PREBUILT_WORKLOAD}
    metadata = {"namespace": key[0], "name": key[1], "uid": _identity(newest)[1]}
    marks = {"labels": queue_labels(newest), "annotations": notes}
    return pods.group(metadata | marks) | {"seats": pods.seats}
