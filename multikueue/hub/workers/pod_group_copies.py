"""A worker's pods, as the copies of PodGroups that the dispatcher sees."""

import asyncio
from collections.abc import Iterable

from multikueue.dispatch.remote.copies import is_held
from multikueue.kube.informer import Handler
from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_gathering import Gathering
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.objects import Key, Object, annotations_of, key_of, labels_of

_MOST_PODS_SHOWN_AT_ONCE = 16
_PAUSE_SECONDS_FOR_A_POD = 0.004


def copy_of(pods: Iterable[Object], version: str) -> Object:
    return _copy(_gathering(pods), version)


class Gatherer:
    """Turns a watch of pods into one of copies.

    A copy has the version of the whole watch, which compares with that of a list in `find`.
    The hub stores each copy's status whole, so a large group's lesser changes are shown together.
    """

    def __init__(self, seen: Handler) -> None:
        self._seen = seen
        self._places: dict[Key, tuple[Key, str]] = {}
        self._groups: dict[Key, dict[str, Gathering]] = {}
        self._shown: dict[Key, Object] = {}
        self._held_back: dict[Key, Object] = {}
        self._has_held_back = asyncio.Event()
        self._changed: dict[Key, None] = {}

    def pod_changed(self, key: Key, pod: Object | None) -> None:
        """It shows nothing yet: midway through a list, a whole group would seem to lack pods."""
        was, place = self._places.pop(key, None), _place_of(pod) if pod else None
        if was and was != place:
            self._changed[was[0]] = None
            self._groups[was[0]][was[1]].remove(key)
        if pod and place:
            job, uid = self._places[key] = place
            self._changed[job] = None
            self._groups.setdefault(job, {}).setdefault(uid, _gathering()).add(pod)

    def reached(self, version: str) -> None:
        changed, self._changed = self._changed, {}
        for job in changed:
            self._show(job, version)

    async def show_held_back(self) -> None:
        """For as long as the watch lasts."""
        while True:
            await self._has_held_back.wait()
            sizes = (len(each["members"]) for each in self._held_back.values())
            await asyncio.sleep(max(sizes, default=0) * _PAUSE_SECONDS_FOR_A_POD)
            self._has_held_back.clear()
            while self._held_back:
                self._seen(*self._held_back.popitem())

    def _show(self, job: Key, version: str) -> None:
        """One copy at a time, as of any other kind."""
        groups = {uid: pods for uid, pods in self._groups.pop(job).items() if pods}
        uid = min(groups, key=lambda each: groups[each].all_are("going"), default=None)
        self._held_back.pop(job, None)
        if (old := self._shown.pop(job, None)) and old["metadata"]["uid"] != uid:
            self._seen(job, None)
        if uid is None:
            return
        self._groups[job] = groups
        copy = self._shown[job] = _copy(groups[uid], version)
        if old and len(groups[uid]) > _MOST_PODS_SHOWN_AT_ONCE and _gist(old) == _gist(copy):
            self._held_back[job] = copy
            self._has_held_back.set()
        else:
            self._seen(job, copy)


def is_held_pod(pod: Object) -> bool:
    return is_held(pod, labels_of(pod).get(labels.ORIGIN_UID, ""))


def _place_of(pod: Object) -> tuple[Key, str] | None:
    """Its job, and the UID of that one's copy."""
    if (marks := labels_of(pod)).keys() >= {labels.JOB_NAME, labels.POD_GROUP}:
        return (key_of(pod)[0], marks[labels.JOB_NAME]), marks[labels.POD_GROUP]
    return None


def _gathering(pods: Iterable[Object] = ()) -> Gathering:
    return Gathering(lambda pod: (not is_held_pod(pod), key_of(pod)), pods, replaces_failed=False)


def _gist(copy: Object) -> tuple[object, ...]:
    """All that the dispatcher acts on. The rest is counts, and each pod's own status."""
    status, metadata = copy["status"], copy["metadata"] | {"resourceVersion": None}
    some = bool(status["missing"]), bool(status["active"]), POD_GROUP.pods_ready(copy)
    return metadata, status["phase"], some


def _copy(pods: Gathering, version: str) -> Object:
    first, marks = pods.first["metadata"], labels_of(pods.first)
    metadata = {
        "namespace": first["namespace"],
        "name": marks[labels.JOB_NAME],
        "uid": marks[labels.POD_GROUP],
        "resourceVersion": version,
        "generation": 1 if pods.all_are("gated") else 2,
        "creationTimestamp": first["creationTimestamp"],
        "labels": marks,
        "annotations": annotations_of(pods.first),
    }
    if pods.all_are("going"):
        metadata["deletionTimestamp"] = first["deletionTimestamp"]
    return pods.group(metadata)
