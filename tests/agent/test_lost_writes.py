"""The controller on a real API server, over a connection that loses and holds back requests."""

import asyncio
import random
from contextlib import asynccontextmanager, suppress

import pytest

from multikueue.agent.runner import Runner
from multikueue.agent.settings import Settings
from multikueue.agent.webhook.server import unregister
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient, Unreachable
from multikueue.kube.informer import Informer
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import dig
from multikueue.model.resources import JOB
from tests.agent.tenant import refusal
from tests.agent.test_restarts import UNMANAGED
from tests.support.waiting import until

LOST = Unreachable("the answer was lost")


class Faulty(KubeClient):
    """`fault` gets each write's path and body, and a function that really sends it."""

    async def request(self, method, path, body=None, query=None, **options):
        def send():
            return KubeClient.request(self, method, path, body, query, **options)

        return await (send() if method == "GET" else self.fault(path, body, send))


@asynccontextmanager
async def controller(cluster, fault):
    await unregister(cluster.client)
    async with Faulty(from_file(cluster.account)) as client, asyncio.TaskGroup() as tasks:
        client.fault = fault
        running = tasks.create_task(Runner(client, Settings(), None, lambda: None).run())
        yield
        running.cancel()


def admits(path, body, job):
    return f"/job-{job}-" in path and dig(body, "status", "admission")


async def test_quota_stays_taken_while_its_write_may_still_land(spare, guest):
    held_back, mended = [], asyncio.Event()

    async def fault(path, body, send):
        if admits(path, body, "first") or (held_back and "/job-first-" in path):
            held_back.append(send)
            if not mended.is_set():
                raise LOST
        return await send()

    async with controller(spare, fault):
        await guest.queue(1)
        await guest.submit("first", **UNMANAGED)
        await until(lambda: held_back)

        await guest.wait_in_line("second", **UNMANAGED)
        assert await guest.is_suspended("first")

        await held_back[0]()
        mended.set()
        await guest.started("first")
        assert await guest.is_suspended("second")


async def test_a_start_that_arrives_after_the_quota_went_to_another_job_is_refused(spare, guest):
    held_back = []

    async def fault(path, body, send):
        if path.endswith("/jobs/first") and dig(body, "spec", "suspend") is False:
            held_back.append(send)
            raise LOST
        return await send()

    async with controller(spare, fault):
        await guest.queue(1)
        await guest.submit("first", **UNMANAGED)
        await until(lambda: held_back)
        await guest.set_active("first", False)
        await guest.shows("first", "Admitted", False)
        await guest.run("second", **UNMANAGED)

        assert {(await refusal(send())).code for send in held_back} == {409}


async def test_a_refused_admission_gives_its_quota_to_the_next_job(spare, guest):
    async def fault(path, body, send):
        if admits(path, body, "first"):
            raise ApiError(403, "Forbidden", "a policy says no")
        return await send()

    async with controller(spare, fault):
        await guest.queue(1, queueingStrategy="StrictFIFO")
        await guest.submit("first", **UNMANAGED)
        assert await guest.warnings("first") == ["a policy says no"]

        await guest.run("second", **UNMANAGED)


@pytest.mark.parametrize("seed", range(2))
async def test_every_job_runs_once_and_within_quota_whatever_is_lost(spare, guest, seed):
    chance, late, running, starts, peaks = random.Random(seed), [], set(), [], []

    async def fault(path, body, send):
        if late and chance.random() < 0.2:
            with suppress(Problem):
                await late.pop(0)()
        draw = chance.random()
        if draw < 0.15:
            late.append(send)
            raise LOST
        answer = await send()
        if draw < 0.3:
            raise LOST
        await asyncio.sleep(0.05 * (draw < 0.5))  # lets the watch overtake the answer
        return answer

    def note(key, job):
        if job["spec"]["suspend"] or dig(job, "status", "completionTime"):
            running.discard(key[1])
        elif key[1] not in running:
            running.add(key[1])
            starts.append(key[1])
            peaks.append(len(running))
            tasks.create_task(guest.finish(key[1]))

    names = [f"job-{n}" for n in range(30)]
    async with controller(spare, fault), asyncio.TaskGroup() as tasks:
        watch = tasks.create_task(Informer(guest.client, JOB, note, namespace=guest.name).run())
        await guest.queue(4)
        await asyncio.gather(*(guest.submit(name, **UNMANAGED) for name in names))
        for name in names:
            await guest.shows(name, "Finished")
        watch.cancel()

    assert sorted(starts) == sorted(names)
    assert max(peaks) <= 4
