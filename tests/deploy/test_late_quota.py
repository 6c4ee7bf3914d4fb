"""A real manager's scheduler gives a job quota just as the job moves.

A webhook holds back the scheduler's write, so that it lands after a chosen write of the move.
"""

import asyncio
import base64
import os
from collections import defaultdict
from types import SimpleNamespace

import pytest
from aiohttp import web

from multikueue.cli.client.jobs.watching import running
from multikueue.cli.migrate.mover import Mover
from multikueue.cli.migrate.sides import Side
from multikueue.dispatch.onboarding.moving_jobs import is_held
from multikueue.host.certificates import server_context
from multikueue.host.ports import LOOPBACK
from multikueue.host.serving import serving
from multikueue.kube.informer import Informer
from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.objects import dig, is_terminating, key_of, labels_of
from multikueue.model.resources import (
    JOB,
    KUEUE_GROUP,
    POD,
    WORKLOAD,
)
from multikueue.sandbox import launchers
from multikueue.sandbox.fleet import running_worker, sandbox_spec
from multikueue.sandbox.manifests import create_missing
from tests.deploy.manager import kueue_with_kinds, queues, running_manager
from tests.support.sandbox_jobs import simulated_job, submit
from tests.support.waiting import until

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not os.environ.get("KUEUE_BIN"), reason="needs KUEUE_BIN"),
]

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
TEAM = "vision"
WRITES = ("create", "hold", "seal", "label", "touch", "commit", "delete")


class Barrier:
    """Holds the writes of one kind until it is opened."""

    def __init__(self):
        self.reached, self.opened = asyncio.Event(), asyncio.Event()

    async def wait(self):
        self.reached.set()
        await self.opened.wait()


@pytest.fixture(scope="module")
async def servers(tmp_path_factory):
    folder, spec = tmp_path_factory.mktemp("late-quota"), sandbox_spec().clusters[0]
    barriers, pods = defaultdict(Barrier), defaultdict(set)

    async def review(request):
        asked = (await request.json())["request"]
        new, old = asked["object"], asked["oldObject"]
        if is_true(new, "QuotaReserved") and not is_true(old, "QuotaReserved"):
            await barriers[new["metadata"]["ownerReferences"][0]["name"]].wait()
        verdict = {"response": {"uid": asked["uid"], "allowed": True}}
        kind = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        return web.json_response(kind | verdict)

    def note(_, pod):
        if pod:
            pods[labels_of(pod)["job-name"]].add(pod["metadata"]["uid"])

    (app := web.Application()).router.add_post("/", review)
    async with (
        running_worker(folder / spec.name, spec, kueue_with_kinds) as worker,
        running_manager(folder / "manager", {spec.name: worker}) as manager,
        launchers.hub(folder / "hub", {spec.name: worker.plane.kubeconfig}) as hub,
        serving(app, LOOPBACK, 0, _tls(manager)) as port,
        running([Informer(each.client, POD, note) for each in (worker, manager)]),
    ):
        await create_missing(hub.client, list(queues([spec.name])))
        await manager.client.create(WEBHOOKS, _webhook(manager, port))
        clients = {"hub": hub.client, "manager": manager.client, "worker": worker.client}
        yield SimpleNamespace(**clients, barriers=barriers, pods=pods)


def _tls(plane):
    return server_context(plane.authority.issue_server("barriers", [LOOPBACK]))


def _webhook(plane, port):
    rule = {"apiGroups": [KUEUE_GROUP], "apiVersions": ["*"], "resources": ["workloads/status"]}
    ca = base64.b64encode(plane.authority.pem).decode()
    hook = {
        "name": "barriers.example.com",
        "rules": [rule | {"operations": ["UPDATE"]}],
        "clientConfig": {"url": f"https://{LOOPBACK}:{port}/", "caBundle": ca},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    }
    return {"metadata": {"name": "barriers"}, "webhooks": [hook]}


class Overtaken:
    """A client, after whose chosen write something else happens."""

    def __init__(self, client, writes, after, happen):
        self._client, self._writes, self._after, self._happen = client, writes, after, happen

    def __getattr__(self, verb):
        async def request(*args, **options):
            reply = await getattr(self._client, verb)(*args, **options)
            if verb in ("create", "patch", "delete") and next(self._writes, None) == self._after:
                await self._happen()
            return reply

        return request


async def queued(servers, cpus=1):
    job = simulated_job(TEAM, seconds="infinity")
    job["metadata"]["labels"] = {labels.QUEUE_NAME: "default"}
    job["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": cpus}}
    return await submit(servers.manager, job)


async def move(servers, after, happen):
    writes, routes = iter(WRITES), {(TEAM, "default")}
    old, new = (
        Side(Overtaken(each, writes, after, happen), each is servers.hub)
        for each in (servers.manager, servers.hub)
    )
    await Mover(old, new, TEAM, routes, routes, dry_run=False).move_waiting()


async def move_as_it_gets_quota(servers, after, meddle=None):
    """Returns the job. `meddle` gets the paths of it and its Workload, just before the quota."""
    job = await queued(servers)
    quota = servers.barriers[key_of(job)[1]]
    await quota.reached.wait()
    (workload,) = await workloads_of(servers.manager, job)

    async def has_landed():
        found = await workloads_of(servers.manager, job)
        return not found or is_true(found[0], "QuotaReserved")

    async def overtake():
        if meddle:
            await meddle(JOB.path(*key_of(job)), WORKLOAD.path(*key_of(workload)))
        quota.opened.set()
        await until(has_landed)
        if after in ("seal", "commit"):
            await stays_from_the_worker(servers, job)

    await move(servers, after, overtake)
    return job


async def stays_from_the_worker(servers, job):
    """While MultiKueue sends another job, which was submitted after this one had quota."""
    other = await queued(servers)
    servers.barriers[key_of(other)[1]].opened.set()
    await until(lambda: servers.pods[key_of(other)[1]])
    assert not await workloads_of(servers.worker, job)
    await servers.manager.delete(JOB.path(*key_of(other)))


async def workloads_of(client, job):
    found = await client.items(WORKLOAD.path(key_of(job)[0]))
    return [each for each in found if key_of(each)[1].startswith(f"job-{key_of(job)[1]}-")]


async def runs_once_from(side, servers, job):
    path, name = JOB.path(*key_of(job)), key_of(job)[1]

    async def is_active():
        return dig(await side.get(path), "status", "active")

    assert [each for each in (servers.hub, servers.manager) if await each.find(path)] == [side]
    await until(is_active)
    assert len(await until(lambda: servers.pods[name])) == 1
    assert not any(map(is_held, await workloads_of(servers.manager, job)))
    await side.delete(path)


@pytest.mark.parametrize("after", WRITES)
async def test_a_job_that_gets_quota_as_it_moves_starts_once(servers, after):
    job = await move_as_it_gets_quota(servers, after)
    is_in_time = after in ("create", "hold")
    await runs_once_from(servers.manager if is_in_time else servers.hub, servers, job)


async def test_a_job_whose_workload_is_edited_just_before_its_delete_starts_once(servers):
    async def requeue(_, workload):
        await servers.manager.patch(workload, {"spec": {"active": True, "queueName": "default"}})

    job = await move_as_it_gets_quota(servers, "commit", requeue)
    await runs_once_from(servers.hub, servers, job)


async def test_a_job_whose_workload_is_deleted_just_before_its_delete_starts_once(servers):
    async def delete(_, workload):
        await servers.manager.delete(workload)
        assert is_terminating(await servers.manager.get(workload))

    job = await move_as_it_gets_quota(servers, "commit", delete)
    await runs_once_from(servers.hub, servers, job)


async def test_a_job_that_is_given_back_with_late_quota_starts_on_the_manager(servers):
    async def edit(job, _):
        await servers.manager.patch(job, {"metadata": {"labels": {"run": "2"}}})

    job = await move_as_it_gets_quota(servers, "commit", edit)
    await runs_once_from(servers.manager, servers, job)


async def test_a_job_that_is_given_back_as_it_waits_is_in_the_managers_line_again(servers):
    first = await queued(servers, cpus=2)
    servers.barriers[key_of(first)[1]].opened.set()
    await until(lambda: servers.pods[key_of(first)[1]])
    job = await queued(servers)
    servers.barriers[key_of(job)[1]].opened.set()
    (before,) = await until(lambda: workloads_of(servers.manager, job))
    edit = {"metadata": {"labels": {"run": "2"}}}
    await move(servers, "commit", lambda: servers.manager.patch(JOB.path(*key_of(job)), edit))
    (after,) = await workloads_of(servers.manager, job)
    for field in ("uid", "finalizers"):
        assert after["metadata"][field] == before["metadata"][field]
    await servers.manager.delete(JOB.path(*key_of(first)))
    await runs_once_from(servers.manager, servers, job)
