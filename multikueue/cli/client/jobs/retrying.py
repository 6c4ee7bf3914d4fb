"""`multikueue retry`. A finished job never runs again, so a retry is a new job beside it."""

import hashlib

from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs.choices import Choice
from multikueue.cli.client.jobs.outcomes import SKIPPED, Outcome
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.jobs.sweeps import sweep
from multikueue.cli.formats import Format
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.kinds.builtin.pod_group import POD_GROUP, group_of
from multikueue.model.kinds.gates import queue_labels
from multikueue.model.objects import Object, annotations_of, labels_of, merge_patch
from multikueue.model.resources import POD, Resource

_LONGEST_NAME = 63
_NOT_INHERITED = (labels.SUBMITTED_BY, labels.LAST_APPLIED, labels.TRACEPARENT)
_DONE_BEFORE = "it has been retried"


async def retry(hub: Hub, choice: Choice, output: Format) -> bool:
    async def submit_again(row: JobRow) -> Outcome:
        if row.state != "Failed":
            return Outcome.of(row, SKIPPED, f"it is {row.state}")
        failed = await hub.client.get(row.path)
        if failed["metadata"]["uid"] != row.uid:
            return Outcome.of(row, SKIPPED, "another job has taken its name")
        if labels.RETRIED_AS in annotations_of(failed):
            return Outcome.of(row, SKIPPED, _DONE_BEFORE)
        successor = successor_of(failed)
        create = _create_group if row.kind == POD_GROUP.resource.kind else _create_job
        is_new, name = await create(hub, row, successor), successor["metadata"]["name"]
        marks = {"uid": row.uid, "annotations": {labels.RETRIED_AS: name}}
        await hub.client.patch(row.path, {"metadata": marks})
        if not is_new:
            return Outcome.of(row, SKIPPED, _DONE_BEFORE)
        return Outcome.of(row, "Retried", row.reason, name)

    return await sweep(hub, choice, output, "Retrying", submit_again)


def successor_of(failed: Object) -> Object:
    """`NAME-r2` for `NAME`, and `NAME-r3` for that. It keeps the labels, and so its sweep."""
    notes = {k: v for k, v in annotations_of(failed).items() if k not in _NOT_INHERITED}
    stem, number = failed["metadata"]["name"], 2
    if labels.RETRY_OF in notes and (parts := stem.rpartition("-r"))[2].isdecimal():
        stem, number = parts[0], int(parts[2]) + 1
    if len(name := f"{stem}-r{number}") > _LONGEST_NAME:
        ending = f"-{hashlib.sha256(stem.encode()).hexdigest()[:8]}-r{number}"
        name = stem[: _LONGEST_NAME - len(ending)].rstrip(".-") + ending
    notes[labels.RETRY_OF] = failed["metadata"]["uid"]
    metadata = {"name": name, "labels": labels_of(failed), "annotations": notes}
    return {key: value for key, value in failed.items() if key != "status"} | {"metadata": metadata}


async def _create_job(hub: Hub, row: JobRow, successor: Object) -> bool:
    return await _create_once(hub, row, row.resource, successor)


async def _create_group(hub: Hub, row: JobRow, successor: Object) -> bool:
    """The hub makes a pod group from its pods, which need new names too."""
    name = successor["metadata"]["name"]
    path = row.resource.path(row.namespace, name)
    if (taken := await hub.client.find(path)) and not _is_retry_of(row, taken):
        raise ApiError(409, "AlreadyExists", f"pod group {name} already exists")  # they would join
    made, in_group = [], {labels.POD_GROUP: name} if group_of(successor) else {}
    for member in successor["spec"]["pods"]:
        pod = successor_of(merge_patch(member, {"metadata": {"uid": row.uid}}))
        pod = merge_patch(pod, {"metadata": {"labels": queue_labels(successor) | in_group}})
        made.append(await _create_once(hub, row, POD, pod))
    # The group may have been given labels that its pods lack.
    await hub.client.patch(path, {"metadata": {"labels": labels_of(successor) | in_group}})
    return any(made)


async def _create_once(hub: Hub, row: JobRow, resource: Resource, successor: Object) -> bool:
    """False if a retry that was interrupted, or someone else's, has made it already."""
    collection = resource.path(row.namespace)
    try:
        await hub.client.create(collection, successor)
    except ApiError as error:
        if error.reason != "AlreadyExists":
            raise
        found = await hub.client.get(f"{collection}/{successor['metadata']['name']}")
        if not _is_retry_of(row, found):
            raise
        return False
    return True


def _is_retry_of(row: JobRow, obj: Object) -> bool:
    return annotations_of(obj).get(labels.RETRY_OF) == row.uid
