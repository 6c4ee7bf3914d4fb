"""`multikueue retry`. A finished job never runs again, so a retry is a new job beside it."""

import hashlib

from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs import Choice, JobRow
from multikueue.cli.client.sweeps import SKIPPED, Outcome, sweep
from multikueue.cli.options import Format
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.objects import Object, annotations_of, labels_of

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
        is_new, name = await _create_once(hub, row, successor), successor["metadata"]["name"]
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


async def _create_once(hub: Hub, row: JobRow, successor: Object) -> bool:
    """False if a retry that was interrupted, or someone else's, has made it already."""
    collection = row.path.rpartition("/")[0]
    try:
        await hub.client.create(collection, successor)
    except ApiError as error:
        if error.reason != "AlreadyExists":
            raise
        found = await hub.client.get(f"{collection}/{successor['metadata']['name']}")
        if annotations_of(found).get(labels.RETRY_OF) != row.uid:
            raise
        return False
    return True
