"""Pods and their logs, read through from the workers. The hub stores neither."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

import aiohttp
import msgspec
from aiohttp import web

from multikueue.hub.api.pods.lookup import (
    WORKER_SECONDS,
    Copy,
    asking,
    find_pod,
    no_pods_yet,
    pods_of,
)
from multikueue.hub.api.pods.members import GROUPS, Members, about_members, group_with
from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.serving.streams import Stream
from multikueue.hub.api.verbs import reads, watches
from multikueue.hub.api.verbs.selection import Selection, named, scan
from multikueue.hub.api.views.formats import Format, format_for
from multikueue.hub.api.views.objects import Row
from multikueue.hub.objects.job_selector import NAME_LABELS
from multikueue.kube.transports.interface import Body
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.resources import JOB, POD, Resource
from multikueue.store.collection import Entry

_ONE_AT_A_TIME = "the hub watches one job's pods at a time"
_LOG_OPTIONS = (
    *("container", "follow", "previous", "timestamps"),
    *("sinceSeconds", "sinceTime", "tailLines", "limitBytes"),
)
_WATCH_OPTIONS = (
    *("resourceVersion", "resourceVersionMatch", "sendInitialEvents"),
    *("allowWatchBookmarks", "fieldSelector"),
)


async def get(call: Call) -> web.Response:
    if group := group_with(call.leader, call.namespace, call.name):
        return await reads.get(about_members(call, group.key[1]))
    copy, pod = await find_pod(call, call.name)
    return call.respond(format_for(call).single(copy.row(pod)))


async def list_pods(call: Call) -> web.StreamResponse:
    """Whole, whatever the limit. If only some workers answer, the others give a warning."""
    selection = Selection(call)
    if of_members := _about_members(call, selection):
        return await reads.list_objects(of_members)
    groups: dict[str, list[Copy]] = defaultdict(list)
    failures: dict[str, ApiError] = {}
    rows: list[Row] = []
    async for job in _jobs(call, selection):
        try:
            if call.leader.database.committed[GROUPS].entries.get(job.key) is job:
                rows += (Row(job, pod) for pod in Members().show(call.leader, job))
            elif remote := call.leader.remote(job):
                groups[remote.cluster].append(Copy(job, remote))
        except ApiError as error:
            failures[error.message] = error
    versions = []
    for answer in await asyncio.gather(*map(pods_of, groups.values()), return_exceptions=True):
        if isinstance(answer, ApiError):
            failures[answer.message] = answer
        elif isinstance(answer, BaseException):
            raise answer
        else:
            rows += answer[0]
            versions.append(answer[1])
    if failures and not (versions or rows):
        raise next(iter(failures.values()))
    call.warnings += [f"some pods are missing: {message}" for message in list(failures)[:10]]
    rows.sort(key=lambda row: row.shown.key)
    metadata = {"resourceVersion": versions[0] if len(versions) == 1 else "0"}
    chosen = ([row] if selection.admits(row.shown) else [] for row in rows)
    return await reads.send_list(call, format_for(call), metadata, chosen)


async def watch(call: Call) -> web.StreamResponse:
    """One job's pods, as its worker reports them."""
    selection, seconds = Selection(call), call.number("timeoutSeconds")
    if of_members := _about_members(call, selection):
        return await watches.watch(of_members)
    copy = await _watched_copy(call, selection)
    query = _passed_on(call, _WATCH_OPTIONS) | {
        "watch": "true",
        "labelSelector": copy.remote.pod_selector,
    }
    async with AsyncExitStack() as stack:
        source = await _open(stack, copy, POD.path(call.namespace), query)
        stream = Stream(call)
        await stream.flush()
        await stream.follow(
            _relay_events(source, stream, copy, selection, format_for(call)), seconds
        )
    return stream.response


async def log(call: Call) -> web.StreamResponse:
    copy, _ = await find_pod(call, call.name)
    path = POD.path(call.namespace, call.name, "log")
    async with AsyncExitStack() as stack:
        source = await _open(stack, copy, path, _passed_on(call, _LOG_OPTIONS))
        stream = Stream(call, "text/plain")
        await stream.flush()
        if not await stream.follow(_relay_log(source, stream)):
            stream.abort()
    return stream.response


async def _jobs(call: Call, selection: Selection) -> AsyncIterator[Entry]:
    leader, (kinds, name) = call.leader, _narrowed(call, selection)
    for namespace in selection.namespaces:
        if name is not None:
            for job in named(leader, kinds, namespace, name):
                yield job
        else:
            async for job in scan(leader, kinds, leader.database.version, namespace):
                yield job


def _about_members(call: Call, selection: Selection) -> Call | None:
    """If it can only be about pods that were created on the hub, which then needs no worker."""
    kinds, name = _narrowed(call, selection)
    if kinds == [GROUPS]:
        return about_members(call, name)
    if name := _required(selection).get(labels.POD_GROUP):
        return about_members(call, name)
    pod = selection.fields.get("metadata.name")
    group = pod and call.namespace and group_with(call.leader, call.namespace, pod)
    return about_members(call, group.key[1]) if group else None


def _required(selection: Selection) -> dict[str, str]:
    return {k: v[0] for k, operator, v in selection.labels if operator == "In" and len(v) == 1}


def _narrowed(call: Call, selection: Selection) -> tuple[list[Resource], str | None]:
    """The kinds and the name of the jobs whose pods are asked for, as far as the selector tells."""
    wanted = _required(selection)
    kind = call.leader.kinds.named(wanted.get(labels.JOB_KIND, ""))
    kinds = [kind.resource] if kind else list(call.leader.kinds)
    if name := wanted.get(labels.JOB_NAME):
        having = [each for each in kinds if named(call.leader, [each], call.namespace, name)]
        return having or kinds, name
    if not (name := next((wanted[key] for key in NAME_LABELS if key in wanted), None)):
        return kinds, None
    if call.verb == "watch" or named(call.leader, [JOB], call.namespace, name):
        return [JOB], name
    return [each for each in call.leader.kinds if each is not JOB], None  # a JobSet makes Jobs too


async def _watched_copy(call: Call, selection: Selection) -> Copy:
    (kinds, name), pod = _narrowed(call, selection), selection.fields.get("metadata.name")
    if not call.namespace or not (name or pod):
        raise statuses.not_allowed(f"{_ONE_AT_A_TIME}: add -l {labels.JOB_NAME}=NAME")
    if not name:
        return (await find_pod(call, str(pod)))[0]
    if len(jobs := named(call.leader, kinds, call.namespace, name)) > 1:
        raise statuses.not_allowed(f"{_ONE_AT_A_TIME}: add {labels.JOB_KIND}=KIND to the selector")
    for job in jobs:
        if remote := call.leader.remote(job):
            return Copy(job, remote)
        # `kubectl logs job/NAME` gets here when it finds no pod, and would wait in silence.
        raise no_pods_yet(call.leader, job)
    raise statuses.not_found(JOB, name)


def _passed_on(call: Call, names: tuple[str, ...]) -> dict[str, str]:
    return {name: call.request.query[name] for name in names if name in call.request.query}


async def _open(stack: AsyncExitStack, copy: Copy, path: str, query: dict[str, str]) -> Body:
    with asking(copy.remote.cluster):
        async with asyncio.timeout(WORKER_SECONDS):
            return await stack.enter_async_context(copy.remote.client.stream(path, query))


async def _relay_log(source: Body, stream: Stream) -> None:
    try:
        async for chunk in source.iter_any():
            await stream.add(chunk)
            await stream.flush()
    except aiohttp.ClientError:
        stream.abort()


async def _relay_events(
    source: Body, stream: Stream, copy: Copy, selection: Selection, form: Format
) -> None:
    try:
        async for line in source:
            event = msgspec.json.decode(line)
            kind = event["type"]
            if kind == "BOOKMARK":
                await stream.add(
                    watches.event_line(kind, form.bookmark(event["object"]["metadata"]))
                )
            elif kind == "ERROR":
                await stream.add(line)
            elif selection.admits((row := copy.row(event["object"])).shown):
                await stream.add(watches.event_line(kind, form.single(row)))
            await stream.flush()
    except (aiohttp.ClientError, msgspec.DecodeError):
        stream.abort()
