"""A real manager's scheduler gives a job quota just as the job moves.

A webhook holds back the scheduler's write, so that it lands after a chosen write of the move.
"""

import asyncio
import base64
import os
from collections import defaultdict
from contextlib import suppress
from types import SimpleNamespace

import pytest
from aiohttp import web

from multikueue.cli.client.jobs.watching import running
from multikueue.cli.migrate.mover import Mover
from multikueue.cli.migrate.sides import Side
from multikueue.host.certificates import server_context
from multikueue.host.ports import LOOPBACK
from multikueue.host.serving import serving
from multikueue.kube.informer import Informer
from multikueue.model import labels
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.objects import dig, key_of, labels_of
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
WRITES = ("create", "claim", "deactivate", "claim again", "set aside", "label", "commit", "delete")
IN_NO_QUEUE = ("set aside", "label", "commit")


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
        for condition in ("QuotaReserved", "Evicted"):
            if is_true(asked["object"], condition) and not is_true(asked["oldObject"], condition):
                job = asked["object"]["metadata"]["ownerReferences"][0]["name"]
                await barriers[job, condition].wait()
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


async def move_as_it_gets_quota(servers, after, then, *, is_resumed=False):
    """Returns the job. Kueue may take the quota back only once `then` has returned."""
    job = simulated_job(TEAM, seconds="infinity")
    job["metadata"]["labels"] = {labels.QUEUE_NAME: "default"}
    job["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": 1}}
    job = await submit(servers.manager, job)
    name = key_of(job)[1]
    quota, eviction = servers.barriers[name, "QuotaReserved"], servers.barriers[name, "Evicted"]
    await quota.reached.wait()
    if WRITES.index(after) >= WRITES.index("set aside"):  # which waits for the first eviction
        eviction.opened.set()

    async def has_landed():
        found = await workloads_of(servers.manager, job)
        if is_resumed:  # its quota may go again before it is seen
            return not is_true(found[0], "Evicted")
        return not found or is_true(found[0], "QuotaReserved") or is_true(found[0], "Finished")

    async def overtake():
        if after in IN_NO_QUEUE:
            eviction.opened.clear()
        if is_resumed:
            (workload,) = await workloads_of(servers.manager, job)
            await servers.manager.patch(
                WORKLOAD.path(*key_of(workload)), {"spec": {"active": True}}
            )
        quota.opened.set()
        await until(has_landed)
        await then(job)
        asyncio.get_running_loop().call_later(1, eviction.opened.set)  # so the move sees the quota

    writes, routes = iter(WRITES), {(TEAM, "default")}
    old, new = (
        Side(Overtaken(each, writes, after, overtake), each is servers.hub)
        for each in (servers.manager, servers.hub)
    )
    await Mover(old, new, TEAM, routes, routes, dry_run=False).move_waiting()
    return job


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
    await side.delete(path)


@pytest.mark.parametrize("after", WRITES)
async def test_a_job_that_gets_quota_as_it_moves_starts_once(servers, after):
    is_in_time = after in ("create", "claim")

    async def until_the_worker_has_decided(job):
        async def has_decided():
            found = await workloads_of(servers.worker, job)
            return found and is_true(found[0], "Admitted" if is_in_time else "Evicted")

        if after in IN_NO_QUEUE:
            with suppress(TimeoutError):  # MultiKueue does not always send such a Workload
                await asyncio.wait_for(until(has_decided), 10)
        elif after != "delete":
            await until(has_decided)

    job = await move_as_it_gets_quota(servers, after, until_the_worker_has_decided)
    await runs_once_from(servers.manager if is_in_time else servers.hub, servers, job)


async def test_a_job_that_is_resumed_and_gets_quota_just_before_its_delete_starts_once(servers):
    async def then(job):
        async def has_nowhere_to_go():
            (workload,) = await workloads_of(servers.manager, job)
            assert "doesn't exist" in find_condition(workload, "QuotaReserved")["message"]
            latest = await servers.manager.get(JOB.path(*key_of(job)))
            return labels_of(latest)[labels.QUEUE_NAME] == workload["spec"]["queueName"]

        await until(has_nowhere_to_go)

    job = await move_as_it_gets_quota(servers, "commit", then, is_resumed=True)
    await runs_once_from(servers.hub, servers, job)
