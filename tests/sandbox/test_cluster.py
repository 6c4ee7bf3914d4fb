import asyncio
import re
import ssl

import aiohttp
import pytest

from multikueue.model.conditions import is_true
from multikueue.model.resources import JOB, NODE, POD
from multikueue.sandbox.nodes.script import EXIT_CODE, RUN_SECONDS, STOP_SECONDS
from tests.support.kubectl import Kubectl
from tests.support.names import unique
from tests.support.waiting import until

WHOLE_LOG = [
    "simulated pod started on cpu-0; its command is not run",
    *(f"step {step}/4" for step in (1, 2, 3, 4)),
    "exited with code 0",
]


def template(annotations, container=None, **spec):
    containers = [{"name": "main", "image": "trainer", **(container or {})}]
    return {
        "metadata": {"name": unique("pod"), "annotations": annotations},
        "spec": {"restartPolicy": "Never", "containers": containers, **spec},
    }


async def start_pod(cluster, annotations, container=None, **spec):
    pod = await cluster.client.create(POD.path("default"), template(annotations, container, **spec))
    return pod["metadata"]["name"]


async def pod_in(cluster, name, *phases):
    async def reached():
        pod = await cluster.client.get(POD.path("default", name))
        return pod["status"]["phase"] in phases and pod

    return await until(reached)


async def job_ending(cluster, annotations, condition, restart="Never", **spec):
    name = unique("job")
    spec["template"] = template(annotations, restartPolicy=restart)
    await cluster.client.create(JOB.path("default"), {"metadata": {"name": name}, "spec": spec})

    async def ended():
        job = await cluster.client.get(JOB.path("default", name))
        return is_true(job, condition) and job

    return await until(ended)


async def test_a_job_s_pods_run_and_complete(cluster):
    job = await job_ending(cluster, {RUN_SECONDS: "0"}, "Complete", completions=3, parallelism=2)
    assert job["status"]["succeeded"] == 3


@pytest.mark.parametrize("restart", ["Never", "OnFailure"])
async def test_a_job_whose_pods_keep_failing_reaches_its_backoff_limit(cluster, restart):
    failing = {RUN_SECONDS: "0", EXIT_CODE: "3"}
    limit = 0 if restart == "Never" else 1
    job = await job_ending(cluster, failing, "Failed", restart, backoffLimit=limit)
    assert job["status"]["conditions"][-1]["reason"] == "BackoffLimitExceeded"


async def test_the_scheduler_goes_by_allocatable_and_taints(cluster):
    gpu = {"resources": {"limits": {"nvidia.com/gpu": 1}}}
    stuck = await start_pod(cluster, {}, gpu)
    placed = await start_pod(cluster, {}, gpu, tolerations=[{"key": "gpu", "operator": "Exists"}])
    assert (await pod_in(cluster, placed, "Succeeded"))["spec"]["nodeName"] == "gpu-0"
    assert "nodeName" not in (await pod_in(cluster, stuck, "Pending"))["spec"]


async def test_a_container_s_command_is_never_run(cluster, tmp_path):
    name = await start_pod(cluster, {RUN_SECONDS: "0"}, {"command": ["touch", f"{tmp_path}/ran"]})
    await pod_in(cluster, name, "Succeeded")
    assert not (tmp_path / "ran").exists()


async def test_a_bad_annotation_fails_the_pod_and_says_why(cluster):
    pod = await pod_in(cluster, await start_pod(cluster, {RUN_SECONDS: "soon"}), "Failed")
    assert "'soon' is not a number of seconds" in pod["status"]["message"]


@pytest.mark.parametrize(("stop_seconds", "code"), [("0", 143), ("600", 137)])
async def test_a_deleted_pod_ends_within_its_grace_period(cluster, stop_seconds, code):
    annotations = {RUN_SECONDS: "infinity", STOP_SECONDS: stop_seconds}
    name = await start_pod(cluster, annotations, terminationGracePeriodSeconds=1)
    path = POD.path("default", name)
    running = await pod_in(cluster, name, "Running")
    assert is_true(running, "Ready") and is_true(running, "PodScheduled")
    await cluster.client.patch(path, {"metadata": {"finalizers": ["example.com/look"]}})
    await cluster.client.delete(path)
    [container] = (await pod_in(cluster, name, "Failed"))["status"]["containerStatuses"]
    assert container["state"]["terminated"]["exitCode"] == code
    await cluster.client.patch(path, {"metadata": {"finalizers": None}})
    await Kubectl(cluster.kubeconfig)("wait", "--for=delete", f"pod/{name}", "--timeout=90s")


async def test_kubectl_reads_logs_with_its_options(cluster):
    kubectl, name = Kubectl(cluster.kubeconfig), await start_pod(cluster, {RUN_SECONDS: "0"})
    await pod_in(cluster, name, "Succeeded")
    assert (await kubectl("logs", name)).splitlines() == WHOLE_LOG
    assert (await kubectl("logs", name, "--tail=2")).splitlines() == WHOLE_LOG[-2:]
    assert await kubectl("logs", name, "--limit-bytes=9") == "simulated"
    assert await kubectl("logs", name, "--since-time=2999-01-01T00:00:00Z") == ""
    stamped = await kubectl("logs", name, "--tail=1", "--timestamps")
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{9}Z exited with code 0\n", stamped)


async def test_a_followed_log_streams_until_the_pod_ends(cluster):
    name = await start_pod(cluster, {RUN_SECONDS: "infinity"})
    await pod_in(cluster, name, "Running")
    async with Kubectl(cluster.kubeconfig).running("logs", "-f", name) as process:
        assert (await process.stdout.readline()).decode().strip() == WHOLE_LOG[0]
        await cluster.client.delete(POD.path("default", name))
        rest = await asyncio.wait_for(process.stdout.read(), 90)
    assert rest == b"received SIGTERM\nexited with code 143\n"


async def test_the_kubelet_and_the_api_server_refuse_a_client_without_credentials(cluster):
    node = await cluster.client.get(NODE.path(name="cpu-0"))
    kubelet = f"https://127.0.0.1:{node['status']['daemonEndpoints']['kubeletEndpoint']['Port']}"
    tls = ssl.create_default_context(cafile=cluster.authority.cert)
    async with aiohttp.ClientSession() as http:
        with pytest.raises(aiohttp.ClientError):
            await http.get(f"{kubelet}/containerLogs/default/any/main", ssl=tls)
        async with http.get(f"{cluster.client.server}/api", ssl=tls) as response:
            assert response.status == 401


async def test_a_pod_finishes_though_the_api_server_was_killed_meanwhile(cluster):
    name = await start_pod(cluster, {RUN_SECONDS: "1"})
    await pod_in(cluster, name, "Running", "Succeeded")
    await cluster.apiserver.kill()
    await cluster.apiserver.start()
    await pod_in(cluster, name, "Succeeded")
