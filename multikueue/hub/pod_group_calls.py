"""A PodGroup's copy is several pods. These are the calls about one, and the watch of them.

The pods of one `Prepare` share a random group name, which serves as the copy's UID. The first is
held in a queue that does not exist, and no group is admitted until all of its pods name one queue.
So one patch of that pod starts them all, and those of a `Prepare` that is late never start.
"""

import asyncio
import uuid
from collections.abc import Iterable

from multikueue.dispatch import actions
from multikueue.dispatch.copies import is_held, start_patch
from multikueue.kube.client import KubeClient, Query
from multikueue.kube.informer import Handler
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.frameworks.gates import gated, queue_labels
from multikueue.model.frameworks.pod_gathering import Gathering
from multikueue.model.frameworks.pod_group import POD_GROUP, has_ended, is_going
from multikueue.model.objects import Key, Object, annotations_of, key_of, labels_of, merge_patch
from multikueue.model.resources import POD

_MOST_PODS_SHOWN_AT_ONCE = 16
_PAUSE_SECONDS_FOR_A_POD = 0.004


async def create(client: KubeClient, group: Object, queue: str, query: Query) -> Object:
    namespace, uid, made = key_of(group)[0], str(uuid.uuid4()), list[Object]()
    for member in group["spec"]["pods"]:
        pod = _pod(group, member, uid, queue if made else labels_of(group)[labels.QUEUE_NAME])
        made.append(await client.create(POD.path(namespace), pod, query))
    return _copy(_gathering(made), made[-1]["metadata"]["resourceVersion"])


async def find(client: KubeClient, request: actions.AboutCopy) -> Object | None:
    query = {"labelSelector": f"{labels.POD_GROUP}={request.uid}"}
    pages = [page async for page in client.pages(POD.path(request.key[0]), query)]
    pods = [pod for page in pages for pod in page["items"] or ()]
    return _copy(_gathering(pods), pages[0]["metadata"]["resourceVersion"]) if pods else None


async def start(client: KubeClient, request: actions.Start) -> Object | None:
    copy = await find(client, request)
    for pod in filter(_is_held, copy["members"] if copy else ()):
        patch = start_patch(pod["metadata"]["uid"], request.queue, None)
        await client.patch(POD.path(*key_of(pod)), patch)
    return await _found(client, request)


async def delete(client: KubeClient, request: actions.Delete) -> Object | None:
    """Returns a copy that it spared, since that has a result after all."""
    if (copy := await find(client, request)) is None:
        return None
    if request.pods_first and POD_GROUP.result(copy):
        return copy
    # Until one has gone the group may yet finish, so an unfinished one goes first, unchanged.
    must_be_unchanged = request.pods_first and not copy["status"]["missing"]
    for pod in sorted((each for each in copy["members"] if not is_going(each)), key=has_ended):
        version = pod["metadata"]["resourceVersion"] if must_be_unchanged else None
        try:
            await client.delete(POD.path(*key_of(pod)), uid=pod["metadata"]["uid"], version=version)
        except ApiError as error:
            if must_be_unchanged or error.code not in (404, 409):
                raise
        must_be_unchanged = False
    return None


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
        if place := self._places.pop(key, None):
            self._changed[place[0]] = None
            self._groups[place[0]][place[1]].remove(key)
        if pod and (marks := labels_of(pod)).keys() >= {labels.JOB_NAME, labels.POD_GROUP}:
            job, uid = self._places[key] = (key[0], marks[labels.JOB_NAME]), marks[labels.POD_GROUP]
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


async def _found(client: KubeClient, request: actions.AboutCopy) -> Object:
    if (copy := await find(client, request)) is None:
        raise ApiError(404, "NotFound", "its pods are gone")
    return copy


def _pod(group: Object, member: Object, uid: str, queue: str) -> Object:
    """The gate is there even if the worker does not queue pods, so that none runs unadmitted."""
    marks = {labels.JOB_NAME: key_of(group)[1], labels.POD_GROUP: uid, labels.QUEUE_NAME: queue}
    notes = {
        labels.POD_GROUP: None,
        labels.POD_GROUP_SIZE: str(group["spec"]["size"]),
        labels.RETRIABLE: "false",
        labels.SUSPENDING_PARENT: "multikueue",  # or Kueue's finalizer would keep a deleted pod
        **dict.fromkeys((labels.FAST_ADMISSION, labels.SERVING, labels.LAST_APPLIED)),
    }
    outdated = dict.fromkeys(queue_labels(member))  # the group's are those that the hub goes by
    metadata = {
        "labels": outdated | _shared(labels_of(group)) | marks | {labels.MANAGED: "true"},
        "annotations": _shared(annotations_of(group)) | notes,
    }
    head = {"apiVersion": POD.api_version, "kind": POD.kind}
    return head | gated(merge_patch(member, {"metadata": metadata}))


def _shared(marks: dict[str, str]) -> dict[str, str]:
    """But for those that differ between the roles."""
    own = labels.ROLE, labels.POD_SET, "kueue.x-k8s.io/pod-group-pod-index"
    return {
        k: v for k, v in marks.items() if k.startswith(labels.PREFIXES) and not k.startswith(own)
    }


def _is_held(pod: Object) -> bool:
    return is_held(pod, labels_of(pod).get(labels.ORIGIN_UID, ""))


def _gathering(pods: Iterable[Object] = ()) -> Gathering:
    return Gathering(lambda pod: (not _is_held(pod), key_of(pod)), pods, replaces_failed=False)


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
