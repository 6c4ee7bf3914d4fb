"""Finding jobs' pods on the workers, and showing them as pods of the hub's jobs."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, takewhile

import msgspec

from multikueue.hub.api.pods.members import GROUPS, group_with
from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.verbs.selection import named, scan
from multikueue.hub.api.views.objects import Row, derived
from multikueue.hub.leadership.leader import Leader
from multikueue.hub.leadership.runtime import record_of
from multikueue.hub.leadership.stored_jobs import Remote
from multikueue.hub.objects.job_selector import UID_LABELS
from multikueue.kube.client import Unreachable
from multikueue.kube.transports.interface import Body
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.objects import Object, labels_of
from multikueue.model.resources import JOB, POD
from multikueue.model.selectors import matches, parse_selector
from multikueue.store.collection import Entry

WORKER_SECONDS = 10
# A Job's pod is named JOB-xxxxx or JOB-INDEX-xxxxx, with JOB cut short to fit 63 characters.
_LONGEST_POD_NAME = 63
_INDEX = re.compile(r"-\d+-\Z")


@dataclass(frozen=True)
class Copy:
    """A job and its copy on a worker."""

    job: Entry
    remote: Remote

    @cached_property
    def _identity(self) -> tuple[str, str, str]:
        job = self.job.object()
        return job["kind"], self.job.key[1], job["metadata"]["uid"]

    def owns(self, pod: Object) -> bool:
        return matches(parse_selector(self.remote.pod_selector), labels_of(pod))

    def row(self, pod: Object) -> Row:
        """The pod, labelled with its job, and with that job's UID in place of the copy's."""
        metadata, (kind, name, uid) = pod["metadata"], self._identity
        metadata.pop("managedFields", None)
        if kind == JOB.kind:
            metadata["labels"] |= {key: uid for key in UID_LABELS if key in metadata["labels"]}
        metadata["labels"] |= {labels.JOB_NAME: name, labels.JOB_KIND: kind.lower()}
        metadata.setdefault("annotations", {})[labels.POD_CLUSTER] = self.remote.cluster
        for owner in metadata.get("ownerReferences", ()):
            if (owner["kind"], owner["name"]) == (kind, name):
                owner["uid"] = uid
        shown = derived(self.job, POD.type_meta | pod)
        return Row(
            self.job, msgspec.structs.replace(shown, version=int(metadata["resourceVersion"]))
        )


@contextmanager
def asking(cluster: str) -> Iterator[None]:
    """A worker's failure is not the caller's: its 401 says nothing of the user's token."""
    try:
        yield
    except (Unreachable, TimeoutError) as error:
        why = str(error) or "no answer in time"
        raise statuses.unavailable(f"cluster {cluster} is away: {why}") from None
    except ApiError as error:
        if error.code in (400, 404, 410, 422):
            raise
        raise statuses.unavailable(f"cluster {cluster} refused the hub: {error}") from None


def passed_on(call: Call, names: tuple[str, ...]) -> dict[str, str]:
    return {name: call.request.query[name] for name in names if name in call.request.query}


async def open_on(stack: AsyncExitStack, copy: Copy, path: str, query: dict[str, str]) -> Body:
    with asking(copy.remote.cluster):
        async with asyncio.timeout(WORKER_SECONDS):
            return await stack.enter_async_context(copy.remote.client.stream(path, query))


async def pods_of(copies: list[Copy]) -> tuple[list[Row], str]:
    """The pods of copies on one worker, given in key order, and the version of the last list."""
    rows, version = [], ""
    with asking(copies[0].remote.cluster):
        async with asyncio.timeout(WORKER_SECONDS):
            for _, together in groupby(copies, lambda copy: copy.job.key[0]):
                found, version = await _pods_in_namespace(list(together))
                rows += found
    return rows, version


async def _pods_in_namespace(copies: list[Copy]) -> tuple[list[Row], str]:
    remote, by_selector = copies[0].remote, {copy.remote.pod_selector: copy for copy in copies}
    rows, version = [], ""
    for label in {selector.partition("=")[0] for selector in by_selector}:
        query = {"labelSelector": remote.pod_selector if len(copies) == 1 else label}
        async for page in remote.client.pages(POD.path(copies[0].job.key[0]), query):
            version = page["metadata"]["resourceVersion"]
            for pod in page["items"] or ():
                if copy := by_selector.get(f"{label}={labels_of(pod)[label]}"):
                    rows.append(copy.row(pod))
    return rows, version


async def find_pod(call: Call, name: str) -> tuple[Copy, Object]:
    """Asks first the workers that hold a job of a fitting name. An operator may choose any."""
    leader, namespace = call.leader, call.namespace
    if group := group_with(leader, namespace, name):
        if record_of(group).shown is None:
            raise no_pods_yet(leader, group)
        return await _find_among(call, name, [group])
    others = [each for each in leader.kinds if each not in (JOB, GROUPS)]
    stems = (name[:at] for at, letter in enumerate(name[: _LONGEST_POD_NAME + 1]) if letter == "-")
    likely = [job for stem in stems for job in named(leader, others, namespace, stem)]
    try:
        return await _find_among(call, name, _possible_owners(call, name) + likely)
    except ApiError as failure:
        rest = [job async for job in scan(leader, others, leader.database.version, namespace)]
        if failure.code != 404 or len(rest) == len(likely):
            raise
        return await _find_among(call, name, rest)


def no_pods_yet(leader: Leader, job: Entry) -> ApiError:
    summary = leader.jobs.summary(job)
    why = f": {summary.reason}" if summary.reason else ""
    return statuses.bad_request(f'job "{job.key[1]}" is {summary.state} and has no pods{why}')


async def _find_among(call: Call, name: str, jobs: list[Entry]) -> tuple[Copy, Object]:
    """Takes the first answer."""
    by_cluster: dict[str, list[Copy]] = defaultdict(list)
    failure = statuses.not_found(POD, name)
    for job in jobs:
        try:
            if remote := call.leader.jobs.remote(job):
                by_cluster[remote.cluster].append(Copy(job, remote))
        except ApiError as error:
            failure = error
    lookups = [asyncio.create_task(_look_up(copies, name)) for copies in by_cluster.values()]
    try:
        for lookup in asyncio.as_completed(lookups):
            if isinstance(found := await lookup, tuple):
                return found
            failure = found or failure
    finally:
        for task in lookups:
            task.cancel()
    raise failure


async def _look_up(copies: list[Copy], name: str) -> tuple[Copy, Object] | ApiError | None:
    remote = copies[0].remote
    try:
        with asking(remote.cluster):
            async with asyncio.timeout(WORKER_SECONDS):
                pod = await remote.client.find(POD.path(copies[0].job.key[0], name))
    except ApiError as error:
        return error
    return next(((copy, pod) for copy in copies if pod and copy.owns(pod)), None)


def _possible_owners(call: Call, pod: str) -> list[Entry]:
    jobs, namespace, base = call.leader.database.committed[JOB].entries, call.namespace, pod[:-5]
    stems = {base.removesuffix("-"), _INDEX.sub("", base)}
    keys = {(namespace, stem) for stem in stems}
    if len(pod) == _LONGEST_POD_NAME:
        stem = min(stems, key=len)
        later = jobs.irange((namespace, stem))
        keys.update(takewhile(lambda key: key[0] == namespace and key[1].startswith(stem), later))
    return [jobs[key] for key in keys if key in jobs]
