"""A PodGroup's copy is several pods. These are the calls about one, and the watch of them.

The pods of one `Prepare` share a random group name, which serves as the copy's UID. The first is
held in a queue that does not exist, and no group is admitted until all of its pods name one queue.
So one patch of that pod starts them all, and those of a `Prepare` that is late never start.
"""

import uuid
from collections.abc import Iterable

from multikueue.dispatch import actions
from multikueue.dispatch.copies import is_held, start_patch
from multikueue.kube.client import KubeClient, Query
from multikueue.kube.informer import Handler
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.frameworks.gates import gated, is_gated, queue_labels
from multikueue.model.frameworks.pod_group import POD_GROUP, gathered, has_ended, is_going
from multikueue.model.objects import Key, Object, annotations_of, key_of, labels_of, merge_patch
from multikueue.model.resources import POD


async def create(client: KubeClient, group: Object, queue: str, query: Query) -> Object:
    namespace, uid, made = key_of(group)[0], str(uuid.uuid4()), list[Object]()
    for member in group["spec"]["pods"]:
        pod = _pod(group, member, uid, queue if made else labels_of(group)[labels.QUEUE_NAME])
        made.append(await client.create(POD.path(namespace), pod, query))
    return _copy(made, made[-1]["metadata"]["resourceVersion"])


async def find(client: KubeClient, request: actions.AboutCopy) -> Object | None:
    query = {"labelSelector": f"{labels.POD_GROUP}={request.uid}"}
    pages = [page async for page in client.pages(POD.path(request.key[0]), query)]
    pods = [pod for page in pages for pod in page["items"] or ()]
    return _copy(pods, pages[0]["metadata"]["resourceVersion"]) if pods else None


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
    """

    def __init__(self, seen: Handler) -> None:
        self._seen = seen
        self._places: dict[Key, tuple[Key, str]] = {}
        self._groups: dict[Key, dict[str, dict[Key, Object]]] = {}
        self._shown: dict[Key, str] = {}
        self._changed: dict[Key, None] = {}

    def pod_changed(self, key: Key, pod: Object | None) -> None:
        """It shows nothing yet: midway through a list, a whole group would seem to lack pods."""
        if place := self._places.pop(key, None):
            self._changed[place[0]] = None
            del self._groups[place[0]][place[1]][key]
        if pod and (marks := labels_of(pod)).keys() >= {labels.JOB_NAME, labels.POD_GROUP}:
            job, uid = self._places[key] = (key[0], marks[labels.JOB_NAME]), marks[labels.POD_GROUP]
            self._changed[job] = None
            self._groups.setdefault(job, {}).setdefault(uid, {})[key] = pod

    def reached(self, version: str) -> None:
        changed, self._changed = self._changed, {}
        for job in changed:
            self._show(job, version)

    def _show(self, job: Key, version: str) -> None:
        """One copy at a time, as of any other kind."""
        groups = {uid: pods for uid, pods in self._groups.pop(job).items() if pods}
        uid = min(groups, key=lambda each: all(map(is_going, groups[each].values())), default=None)
        if self._shown.pop(job, uid) != uid:
            self._seen(job, None)
        if uid:
            self._groups[job], self._shown[job] = groups, uid
            self._seen(job, _copy(groups[uid].values(), version))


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


def _copy(members: Iterable[Object], version: str) -> Object:
    pods = sorted(members, key=lambda pod: (not _is_held(pod), key_of(pod)))
    first, marks = pods[0]["metadata"], labels_of(pods[0])
    metadata = {
        "namespace": first["namespace"],
        "name": marks[labels.JOB_NAME],
        "uid": marks[labels.POD_GROUP],
        "resourceVersion": version,
        "generation": 1 if all(map(is_gated, pods)) else 2,
        "creationTimestamp": first["creationTimestamp"],
        "labels": marks,
        "annotations": annotations_of(pods[0]),
    }
    if all(map(is_going, pods)):
        metadata["deletionTimestamp"] = first["deletionTimestamp"]
    return gathered(metadata, pods, replaces_failed=False)
