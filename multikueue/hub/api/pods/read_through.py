"""Pods, read through from the workers. The hub does not store them."""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack

import aiohttp
import msgspec
from aiohttp import web

from multikueue.hub.api.pods.lookup import Copy, find_pod, open_on, passed_on, pods_of
from multikueue.hub.api.pods.members import GROUPS, Members, about_members, group_with
from multikueue.hub.api.pods.narrowing import if_about_members, jobs_asked_about, watched_copy
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.serving.formats import Format, format_for
from multikueue.hub.api.serving.streams import Stream
from multikueue.hub.api.verbs import reads, watches
from multikueue.hub.api.verbs.selection import Selection
from multikueue.hub.api.views.objects import Row
from multikueue.kube.transports.interface import Body
from multikueue.model.errors import ApiError
from multikueue.model.resources import POD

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
    if of_members := if_about_members(call, selection):
        return await reads.list_objects(of_members)
    groups: dict[str, list[Copy]] = defaultdict(list)
    failures: dict[str, ApiError] = {}
    rows: list[Row] = []
    async for job in jobs_asked_about(call, selection):
        try:
            if call.leader.database.committed[GROUPS].entries.get(job.key) is job:
                rows += (Row(job, pod) for pod in Members().show(call.leader, job))
            elif remote := call.leader.jobs.remote(job):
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
    if of_members := if_about_members(call, selection):
        return await watches.watch(of_members)
    copy = await watched_copy(call, selection)
    query = passed_on(call, _WATCH_OPTIONS) | {
        "watch": "true",
        "labelSelector": copy.remote.pod_selector,
    }
    async with AsyncExitStack() as stack:
        source = await open_on(stack, copy, POD.path(call.namespace), query)
        stream = Stream(call)
        await stream.flush()
        await stream.follow(
            _relay_events(source, stream, copy, selection, format_for(call)), seconds
        )
    return stream.response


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
