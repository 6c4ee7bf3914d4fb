import pytest

from multikueue.model import labels
from multikueue.model.objects import key_of
from multikueue.model.resources import JOB
from multikueue.sandbox.guarantees.checker import checking
from multikueue.sandbox.guarantees.verdict import Breach, Verdict
from tests.support.sandbox_jobs import result_of, simulated_job, submit
from tests.support.waiting import until


@pytest.fixture
async def checker(sandbox):
    async with checking(sandbox.hub.client, sandbox.worker_clients) as checker:
        yield checker


async def clusters_with(sandbox, job):
    path = JOB.path(*key_of(job))
    return [name for name, client in sandbox.worker_clients.items() if await client.find(path)]


async def breaches(checker):
    return {violation.breach for violation in (await checker.verdict(settle_seconds=0)).violations}


async def test_plain_jobs_end_with_their_pods_result_and_a_clean_verdict(sandbox, checker):
    hub = sandbox.hub.client
    jobs = [await submit(hub, simulated_job(exit_code=code)) for code in (0, 1)]
    for job in jobs:
        checker.acknowledged(job)
    assert [(await result_of(hub, job)).succeeded for job in jobs] == [True, False]
    assert await checker.verdict() == Verdict([], jobs=2, runs=2, reruns=0)


@pytest.mark.parametrize(("model", "cluster"), [("a100-40gb", "aks"), ("a100-80gb", "onprem")])
async def test_a_job_runs_on_the_cluster_that_has_its_accelerator(sandbox, model, cluster):
    job = await submit(sandbox.hub.client, simulated_job(gpus=8, accelerators=model))
    assert (await result_of(sandbox.hub.client, job)).succeeded
    assert await clusters_with(sandbox, job) == [cluster]


async def test_the_checker_catches_a_second_runner_and_a_lost_job(sandbox, checker):
    hub, gke = sandbox.hub.client, sandbox.workers["gke"].client
    job = await submit(hub, simulated_job(seconds="infinity", gpus=1, accelerators="a100-40gb"))
    checker.acknowledged(job)
    path, twin = JOB.path(*key_of(job)), simulated_job(seconds="infinity")
    # With another hub's id, so that this hub leaves it running.
    marks = {labels.HUB_ID: "other", labels.ORIGIN_UID: job["metadata"]["uid"], labels.ATTEMPT: "2"}
    twin["metadata"]["labels"] = marks
    await submit(gke, twin)

    async def found(*expected):
        return await breaches(checker) >= set(expected)

    try:
        await until(lambda: found(Breach.TWO_RUNNERS))
        await hub.delete(path)
        await until(lambda: found(Breach.LOST, Breach.LEFT_BEHIND))
    finally:
        await gke.delete(JOB.path(*key_of(twin)))
