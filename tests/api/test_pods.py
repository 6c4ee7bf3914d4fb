"""Pods and logs of jobs that run on the sandbox's simulated nodes."""

import asyncio
import signal

import pytest

from multikueue.model import labels
from multikueue.model.objects import key_of
from multikueue.model.resources import JOB, MULTIKUEUE_CLUSTER, POD
from multikueue.sandbox.watching import until_all
from tests.api.builders import manifest, names
from tests.support.kubectl import Kubectl
from tests.support.sandbox_jobs import simulated_job, submit
from tests.support.waiting import until


@pytest.fixture
def kubectl(sandbox):
    return Kubectl(sandbox.hub.kubeconfig)


@pytest.fixture
async def run(sandbox):
    """Submits a job, and gives it with its pod once that has started."""
    hub, submitted = sandbox.hub.client, []

    async def run(job):
        submitted.append(job := await submit(hub, job))
        query = {
            "labelSelector": f"job-name={job['metadata']['name']}",
            "fieldSelector": "status.phase!=Pending",
        }
        return job, (await until(lambda: hub.items(POD.path("default"), query)))[0]

    yield run
    for job in submitted:
        await hub.delete(JOB.path(*key_of(job)))


async def test_a_finished_job_shows_its_cluster_its_pod_and_its_log(sandbox, kubectl, run):
    job, pod = await run(simulated_job())
    name, pod_name = job["metadata"]["name"], pod["metadata"]["name"]
    cluster = pod["metadata"]["annotations"][labels.POD_CLUSTER]
    await kubectl("wait", f"job/{name}", "--for=condition=Complete", "--timeout=90s")

    row = (await kubectl("get", "job", name, "--no-headers")).split()
    assert (row[1], row[3], row[4]) == ("Complete", cluster, "1/1")
    row = (await kubectl("get", "pod", pod_name, "--no-headers")).split()
    assert row[:5] == [pod_name, "0/1", "Completed", "0", cluster]
    assert pod["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]

    log = await Kubectl(sandbox.workers[cluster].plane.kubeconfig)("logs", pod_name)
    assert len(log.splitlines()) > 1
    assert await kubectl("logs", f"job/{name}") == log
    assert await kubectl("logs", pod_name, "-c", "main", "--tail=1") == log.splitlines(True)[-1]
    assert "absent" in await kubectl.fails("logs", f"job/{name}", "-c", "absent")
    assert f"Job/{name}" in await kubectl("describe", "pod", pod_name)


async def test_a_running_jobs_log_and_pods_can_be_followed(kubectl, run):
    job, pod = await run(simulated_job(seconds=600))
    name = job["metadata"]["name"]
    async with (
        kubectl.running("logs", "-f", f"job/{name}") as log,
        kubectl.running("get", "pods", "-w", "--no-headers", "-l", f"job-name={name}") as pods,
    ):
        assert await asyncio.wait_for(log.stdout.readline(), 90)
        assert b"Running" in await asyncio.wait_for(pods.stdout.readline(), 90)
        assert log.returncode is None
        await kubectl("patch", "job", name, "-p", '{"spec":{"suspend":true}}')
        assert pod["metadata"]["name"].encode() in await asyncio.wait_for(
            pods.stdout.readline(), 90
        )


async def test_a_pod_is_found_when_its_jobs_name_was_cut_short(sandbox, run):
    job = simulated_job()
    job["metadata"]["name"] = job["metadata"]["name"].ljust(60, "x")
    job["spec"] |= {"completionMode": "Indexed", "completions": 1}
    _, pod = await run(job)
    assert job["metadata"]["name"] not in pod["metadata"]["name"]
    found = await sandbox.hub.client.get(POD.path(*key_of(pod)))
    assert found["metadata"]["uid"] == pod["metadata"]["uid"]


async def test_a_pod_that_only_looks_like_ours_is_never_served(sandbox, kubectl, run):
    (job, ours), *others = await asyncio.gather(*(run(simulated_job()) for _ in range(4)))
    name = job["metadata"]["name"]
    worker = sandbox.workers[ours["metadata"]["annotations"][labels.POD_CLUSTER]].client
    marks = {"labels": {"job-name": name, "batch.kubernetes.io/job-name": name}}
    spec = job["spec"]["template"]["spec"] | {"schedulerName": "none"}
    foreign = manifest("v1", "Pod", f"{name}-aaaaa", metadata=marks, spec=spec)
    await worker.create(POD.path("default"), foreign)
    try:
        listed = set(names(await kubectl.json("get", "pods", "--all-namespaces")))
        assert listed >= {pod["metadata"]["name"] for pod in (ours, *(p for _, p in others))}
        assert f"{name}-aaaaa" not in listed
        for path in (POD.path("default", f"{name}-aaaaa", sub) for sub in ("", "log")):
            assert "NotFound" in await kubectl.fails("get", "--raw", path)
    finally:
        await worker.delete(POD.path("default", f"{name}-aaaaa"))


@pytest.mark.long
async def test_a_silent_worker_hides_only_its_own_pods(sandbox, kubectl, run):
    def on(cluster):
        job = simulated_job()
        job["metadata"]["annotations"] = {labels.CLUSTERS: cluster}
        return run(job)

    (_, hidden), (job, shown) = await asyncio.gather(on("aks"), on("gke"))
    silent = sandbox.workers["aks"].plane.apiserver
    silent.send_signal(signal.SIGSTOP)
    try:
        (code, listed, warning), refusal, log = await asyncio.gather(
            kubectl.run("get", "pods", "-oname"),
            kubectl.fails("logs", hidden["metadata"]["name"]),
            kubectl("logs", f"job/{job['metadata']['name']}"),
        )
    finally:
        silent.send_signal(signal.SIGCONT)
        await until_all(sandbox.hub.client, MULTIKUEUE_CLUSTER, ["aks"], "Active")
    assert (code, bool(log)) == (0, True)
    assert shown["metadata"]["name"] in listed
    assert hidden["metadata"]["name"] not in listed
    assert "some pods are missing: cluster aks" in warning
    assert "cluster aks" in refusal
