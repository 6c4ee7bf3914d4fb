"""A worker's pods, as the copies of PodGroups that the dispatcher sees."""

import asyncio
from collections.abc import Iterable
from copy import copy

from multikueue.dispatch.remote.copies import is_held
from multikueue.kube.informer import Handler
from multikueue.model import labels
from multikueue.model.conditions import conditions_of
from multikueue.model.kinds.builtin.pod_gathering import Gathering
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.objects import Key, Object, annotations_of, key_of, labels_of

_MOST_PODS_SHOWN_AT_ONCE = 16
_PAUSE_SECONDS_FOR_A_POD = 0.004
_SHOWN = ("phase", "reason", "message", "startTime", "podIP")
_OF_CONTAINERS = ("initContainerStatuses", "containerStatuses")


def copy_of(pods: Iterable[Object], version: str) -> Object:
    return _Pods(pods).as_copy(version)


class _Pods(Gathering):
    """Of one copy. The pod that is held comes first, and so gives the copy its queue."""

    def __init__(self, pods: Iterable[Object] = ()) -> None:
        self._statuses: dict[str, Object] = {}
        super().__init__(lambda p: (not is_held_pod(p), key_of(p)), pods, replaces_failed=False)

    def add(self, pod: Object) -> None:
        super().add(pod)
        self._statuses[key_of(pod)[1]] = _status_of(pod)

    def remove(self, key: Key) -> None:
        super().remove(key)
        del self._statuses[key[1]]

    def gist(self) -> tuple[object, ...]:
        """All that the dispatcher acts on at once. The rest is counts, and each pod's own state."""
        group = self.group({})
        status, every = group["status"], (self.all_are("gated"), self.all_are("going"))
        awaits_release = group["census"]["kept"] and status["phase"] in ("Succeeded", "Failed")
        some = bool(status["missing"]), bool(status["active"]), bool(awaits_release)
        return status["phase"], is_held_pod(self.first), POD_GROUP.pods_ready(group), every, some

    def as_copy(self, version: str) -> Object:
        """Later changes leave it alone."""
        group = self.group(self._metadata(version))
        group["spec"]["pods"] = list(group["spec"]["pods"])
        group["status"]["pods"] = dict(self._statuses)
        census = {name: copy(part) for name, part in group["census"].items()}
        return group | {"members": list(group["members"]), "census": census}

    def _metadata(self, version: str) -> Object:
        first, marks = self.first["metadata"], labels_of(self.first)
        metadata = {
            "namespace": first["namespace"],
            "name": marks[labels.JOB_NAME],
            "uid": marks[labels.POD_GROUP],
            "resourceVersion": version,
            "generation": 1 if self.all_are("gated") else 2,
            "creationTimestamp": first["creationTimestamp"],
            "labels": marks,
            "annotations": annotations_of(self.first),
        }
        if self.all_are("going"):
            metadata["deletionTimestamp"] = first["deletionTimestamp"]
        return metadata


class Gatherer:
    """Turns a watch of pods into one of copies.

    A copy has the version of the whole watch, which compares with that of a list in `find`.
    The hub stores each copy's status whole, so a large group's lesser changes are shown together.
    """

    def __init__(self, seen: Handler) -> None:
        self._seen = seen
        self._places: dict[Key, tuple[Key, str]] = {}
        self._groups: dict[Key, dict[str, _Pods]] = {}
        self._shown: dict[Key, tuple[str, object]] = {}
        """The UID of each job's copy, and its gist if it is large."""
        self._held_back: dict[Key, tuple[_Pods, str]] = {}
        self._has_held_back = asyncio.Event()
        self._changed: dict[Key, None] = {}

    def pod_changed(self, key: Key, pod: Object | None) -> None:
        """It shows nothing yet: midway through a list, a whole group would seem to lack pods."""
        was, place = self._places.pop(key, None), _place_of(pod) if pod else None
        if was and was != place:
            self._note_change(was[0])
            self._groups[was[0]][was[1]].remove(key)
        if pod and place:
            job, uid = self._places[key] = place
            self._note_change(job)
            if uid not in (groups := self._groups.setdefault(job, {})):
                groups[uid] = _Pods()
            groups[uid].add(pod)

    def reached(self, version: str) -> None:
        changed, self._changed = self._changed, {}
        for job in changed:
            self._show(job, version)

    async def show_held_back(self) -> None:
        """For as long as the watch lasts."""
        while True:
            await self._has_held_back.wait()
            sizes = (len(pods) for pods, _ in self._held_back.values())
            await asyncio.sleep(max(sizes, default=0) * _PAUSE_SECONDS_FOR_A_POD)
            self._has_held_back.clear()
            while self._held_back:
                job, (pods, version) = self._held_back.popitem()
                self._seen(job, pods.as_copy(version))

    def _note_change(self, job: Key) -> None:
        self._changed[job] = None
        self._held_back.pop(job, None)  # its pods are no longer as they were at that version

    def _show(self, job: Key, version: str) -> None:
        """One copy at a time, as of any other kind."""
        groups = {uid: pods for uid, pods in self._groups.pop(job).items() if pods}
        uid = min(groups, key=lambda each: groups[each].all_are("going"), default=None)
        if (old := self._shown.pop(job, None)) and old[0] != uid:
            self._seen(job, None)
        if uid is None:
            return
        self._groups[job], pods = groups, groups[uid]
        gist = pods.gist() if len(pods) > _MOST_PODS_SHOWN_AT_ONCE else None
        self._shown[job] = uid, gist
        if gist and old == (uid, gist):
            self._held_back[job] = pods, version
            self._has_held_back.set()
        else:
            self._seen(job, pods.as_copy(version))


def is_held_pod(pod: Object) -> bool:
    return is_held(pod, labels_of(pod).get(labels.ORIGIN_UID, ""))


def _place_of(pod: Object) -> tuple[Key, str] | None:
    """Its job, and the UID of that one's copy."""
    if (marks := labels_of(pod)).keys() >= {labels.JOB_NAME, labels.POD_GROUP}:
        return (key_of(pod)[0], marks[labels.JOB_NAME]), marks[labels.POD_GROUP]
    return None


def _status_of(pod: Object) -> Object:
    status = pod.get("status") or {}
    shown = {name: status[name] for name in (*_SHOWN, *_OF_CONTAINERS) if name in status}
    conditions = [{"type": each["type"], "status": each["status"]} for each in conditions_of(pod)]
    return shown | {"conditions": conditions, "nodeName": pod["spec"].get("nodeName")}
