"""The `Fleet`'s subresources for setting up workers: `check`, `bootstrap` and `import`."""

import asyncio

import msgspec
from aiohttp import web
from msgspec.structs import replace

from multikueue.dispatch.onboarding import to_worker
from multikueue.dispatch.onboarding.from_workers import imported
from multikueue.dispatch.onboarding.gaps import gaps
from multikueue.dispatch.onboarding.reports import Finding
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.workers.federation import Worker
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.hub.api.pods.lookup import WORKER_SECONDS, asking
from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call, is_set
from multikueue.hub.workers.check import check_access
from multikueue.hub.workers.link import WorkerLink
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Object
from multikueue.model.resources import MULTIKUEUE_CLUSTER, NODE


async def check(call: Call) -> web.Response:
    worker, link = _worker(call)
    report = await check_access(link, call.leader.kinds)
    findings = list(report.findings)
    if worker.live:
        findings += gaps(call.leader.dispatcher.world, worker.live)
    elif not findings:
        fix = "see whether `multikueue top` still says so in a few seconds"
        findings.append(Finding("Connection", worker.trouble or "", fix))
    return await _respond(call, replace(report, findings=tuple(findings)))


async def bootstrap(call: Call) -> web.Response:
    worker, link = _worker(call)
    nodes: list[Object] = []
    if to_worker.needs_nodes(_mirror(worker)) and link.client:
        with asking(worker.name):
            async with asyncio.timeout(WORKER_SECONDS):
                nodes = await link.client.items(NODE.path())
    mirror = _mirror(worker)
    try:
        proposal = to_worker.bootstrap(call.leader.dispatcher.world, mirror, nodes)
    except Problem as problem:
        raise ApiError(409, "Conflict", str(problem)) from None
    return await _respond(call, proposal)


async def import_queues(call: Call) -> web.Response:
    world = call.leader.dispatcher.world
    workers = sorted(world.federation.workers.items())
    mirrors = [_mirror(worker) for _, worker in workers if worker.mode is not Mode.DEAD]
    return await _respond(call, imported(world, mirrors, everything=is_set(call.request, "all")))


def _worker(call: Call) -> tuple[Worker, WorkerLink]:
    name = call.request.query.get("cluster", "")
    if (worker := call.leader.dispatcher.world.federation.workers.get(name)) is None:
        raise statuses.not_found(MULTIKUEUE_CLUSTER, name)
    if (link := call.leader.links.get(name)) is None:
        raise statuses.unavailable(f"cluster {name}: {worker.trouble}")
    return worker, link


def _mirror(worker: Worker) -> Mirror:
    if worker.live is None:
        fix = f"`multikueue cluster check {worker.name}` says more"
        raise statuses.unavailable(f"cluster {worker.name}: {worker.trouble}; {fix}")
    return worker.live


async def _respond(call: Call, report: object) -> web.Response:
    await call.leader.database.commits.barrier()  # the dispatcher runs ahead of the commits
    return call.respond(msgspec.json.encode(report))
