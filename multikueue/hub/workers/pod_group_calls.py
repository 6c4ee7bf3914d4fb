"""A PodGroup's copy is several pods. These are the calls about one.

The pods of one `Prepare` share a random group name, which serves as the copy's UID. The first is
held in a queue that does not exist, and no group is admitted until all of its pods name one queue.
So one patch of that pod starts them all, and those of a `Prepare` that is late never start.
"""

import uuid

from multikueue.dispatch import actions
from multikueue.dispatch.remote.copies import start_patch
from multikueue.hub.workers.pod_group_copies import copy_of, is_held_pod
from multikueue.kube.client import KubeClient, Query
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.kinds.builtin.pod_group import KEPT, POD_GROUP, is_going, is_kept
from multikueue.model.kinds.gates import gated, queue_labels
from multikueue.model.objects import Key, Object, annotations_of, key_of, labels_of, merge_patch
from multikueue.model.pods.phases import has_ended
from multikueue.model.resources import POD

_STRATEGIC = {"Content-Type": "application/strategic-merge-patch+json"}
_KEEP = {"finalizers": [KEPT]}
_RELEASE = {"$deleteFromPrimitiveList/finalizers": [KEPT]}


async def create(client: KubeClient, group: Object, queue: str, query: Query) -> Object:
    namespace, uid, made = key_of(group)[0], str(uuid.uuid4()), list[Object]()
    for member in group["spec"]["pods"]:
        pod = _pod(group, member, uid, queue if made else labels_of(group)[labels.QUEUE_NAME])
        made.append(await client.create(POD.path(namespace), pod, query))
    return copy_of(made, made[-1]["metadata"]["resourceVersion"])


async def find(client: KubeClient, request: actions.AboutCopy) -> Object | None:
    query = {"labelSelector": f"{labels.POD_GROUP}={request.uid}"}
    pages = [page async for page in client.pages(POD.path(request.key[0]), query)]
    pods = [pod for page in pages for pod in page["items"] or ()]
    return copy_of(pods, pages[0]["metadata"]["resourceVersion"]) if pods else None


async def start(client: KubeClient, request: actions.Start) -> Object:
    elsewhere = f"{labels.POD_GROUP}={request.uid},{labels.QUEUE_NAME}!={request.queue}"
    found = await client.items(POD.path(request.key[0]), {"labelSelector": elsewhere})
    for pod in filter(is_held_pod, found):
        patch = start_patch(pod["metadata"]["uid"], request.queue, None)
        await client.patch(POD.path(*key_of(pod)), patch)
    if (copy := await find(client, request)) is None:
        raise ApiError(404, "NotFound", "its pods are gone")
    return copy


async def keep_ended(client: KubeClient, request: actions.KeepEnded) -> None:
    for name, uid in request.pods:
        if not is_kept(await _edit_finalizers(client, (request.key[0], name), uid, _KEEP)):
            raise ApiError(403, "Forbidden", "a policy there removes the hub's finalizer")


async def release_ended(client: KubeClient, request: actions.ReleaseEnded) -> None:
    copy = await find(client, request)
    for pod in filter(is_kept, copy["members"] if copy else ()):
        await _release(client, pod)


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
            if is_kept(pod):
                await _release(client, pod)
            await client.delete(POD.path(*key_of(pod)), uid=pod["metadata"]["uid"], version=version)
        except ApiError as error:
            if must_be_unchanged or error.code not in (404, 409):
                raise
        must_be_unchanged = False
    return None


async def _release(client: KubeClient, pod: Object) -> None:
    await _edit_finalizers(client, key_of(pod), pod["metadata"]["uid"], _RELEASE)


async def _edit_finalizers(client: KubeClient, pod: Key, uid: str, change: Object) -> Object:
    patch = {"metadata": {"uid": uid, **change}}
    return await client.request("PATCH", POD.path(*pod), patch, headers=_STRATEGIC)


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
    head = POD.type_meta
    return head | gated(merge_patch(member, {"metadata": metadata}))


def _shared(marks: dict[str, str]) -> dict[str, str]:
    """But for those that differ between the roles."""
    own = labels.ROLE, labels.POD_SET, "kueue.x-k8s.io/pod-group-pod-index"
    return {
        k: v for k, v in marks.items() if k.startswith(labels.PREFIXES) and not k.startswith(own)
    }
