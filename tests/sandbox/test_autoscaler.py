"""The simulated autoscaler under a worker's own admission, with the real scheduler."""

import pytest

from multikueue.model import labels
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.labels import PROVISIONING_PREFIX
from multikueue.model.objects import key_of, labels_of
from multikueue.model.resources import CLUSTER_QUEUE, JOB, LOCAL_QUEUE, POD, WORKLOAD
from multikueue.sandbox.autoscaler.cloud import DELAY_SECONDS
from multikueue.sandbox.manifests import CONFIGS, create_missing
from tests.hub.builders import GPU, group, job, manifest, queue
from tests.support.flex_start import HELD, Cloud, add_flex_start
from tests.support.kubectl import Kubectl
from tests.support.names import new_namespace
from tests.support.sandbox_jobs import result_of, simulated_job, submit
from tests.support.waiting import until

H100 = {"cloud.google.com/gke-accelerator": "nvidia-h100-80gb"}
LONGEST_RUN = f"{PROVISIONING_PREFIX}maxRunDurationSeconds"
ONE_RETRY = {"backoffLimitCount": 1, "backoffBaseSeconds": 1}


class Flex:
    """A namespace whose LocalQueue `main` has only flex-start GPUs."""

    def __init__(self, client, name):
        self.client = client
        self.name = name
        self.cloud = Cloud(client, name)

    async def submit(self, name="train", **constraints):
        return await self.client.create(JOB.path(self.name), job(name, gpus=8, **constraints))

    async def ticket(self):
        """For the Job `train`."""
        dry = await self.client.create(JOB.path(self.name), job("train", gpus=8), {"dryRun": "All"})
        template = {"spec": dry["spec"]["template"]["spec"]}
        spec = {"queueName": "main", "podSets": [{"name": "main", "template": template}]}
        await self.client.create(WORKLOAD.path(self.name), manifest(WORKLOAD, "ticket", spec))

    async def running(self, count):
        async def reached():
            query = {"fieldSelector": "status.phase=Running"}
            pods = await self.client.items(POD.path(self.name), query)
            assert len(pods) == count
            return [pods]

        return (await until(reached))[0]

    async def workload_has(self, kind, reason):
        async def reached():
            for workload in await self.client.items(WORKLOAD.path(self.name)):
                found = find_condition(workload, kind)
                assert is_true(workload, kind) and found["reason"] == reason, workload.get("status")
                return workload
            return None

        return await until(reached)


@pytest.fixture
def worker(sandbox):
    return sandbox.workers["gke"]


@pytest.fixture
def gke(worker):
    return worker.client


@pytest.fixture
async def flex(gke):
    name = await new_namespace(gke)
    checks = await add_flex_start(gke, name, H100, retryStrategy=ONE_RETRY)
    spec = queue(**checks) | {"resourceGroups": [group(GPU, {name: 64})]}
    local = manifest(LOCAL_QUEUE, "main", {"clusterQueue": name}, namespace=name)
    await create_missing(gke, [manifest(CLUSTER_QUEUE, name, spec), local])
    flex = Flex(gke, name)
    await flex.cloud.steer(delay=0)
    yield flex
    for resource in (JOB, WORKLOAD):
        await gke.request("DELETE", resource.path(name), {"propagationPolicy": "Background"})
    await gke.delete(CLUSTER_QUEUE.path(name=name))


async def test_a_held_request_gets_its_nodes_on_release_and_they_go_with_the_job(flex):
    await flex.cloud.steer(delay=HELD)
    await flex.submit(parallelism=2)
    request = await flex.cloud.request()
    assert await flex.cloud.nodes(request) == []

    await flex.cloud.steer(delay=0)

    pods, nodes = await flex.running(2), await flex.cloud.nodes(request)
    assert {pod["spec"]["nodeName"] for pod in pods} == {key_of(node)[1] for node in nodes}
    assert [node["status"]["allocatable"][GPU] for node in nodes] == ["8", "8"]
    assert labels_of(nodes[0]).items() >= H100.items()
    await flex.client.delete(JOB.path(flex.name, "train"))
    await flex.cloud.until_cancelled(request)


async def test_a_stock_out_is_retried_and_then_deactivates_the_job(flex):
    await flex.cloud.steer(stock="out")
    await flex.submit()

    workload = await flex.workload_has("Evicted", "DeactivatedDueToAdmissionCheck")

    evictions = workload["status"]["schedulingStats"]["evictions"]
    counts = {each["reason"]: each["count"] for each in evictions}
    assert counts == {"AdmissionCheck": 1, "Deactivated": 1}


async def test_a_job_runs_on_the_nodes_of_its_ticket(flex):
    await flex.ticket()
    await flex.workload_has("Admitted", "Admitted")
    (node,) = await flex.cloud.nodes(await flex.cloud.request())

    await flex.submit(marks={labels.PREBUILT_WORKLOAD: "ticket"})

    (pod,) = await flex.running(1)
    assert pod["spec"]["nodeName"] == key_of(node)[1]


@pytest.mark.parametrize(("delay", "reached"), [(HELD, "Accepted"), (0, "Provisioned")])
async def test_deleting_a_ticket_cancels_its_request_and_its_nodes(flex, delay, reached):
    await flex.cloud.steer(delay=delay)
    await flex.ticket()
    request = await flex.cloud.request(reached)

    await flex.client.delete(WORKLOAD.path(flex.name, "ticket"))

    await flex.cloud.until_cancelled(request)


async def test_nodes_expire_at_the_longest_run_that_the_job_asked_for(flex):
    await flex.submit(notes={LONGEST_RUN: "1"})
    await flex.workload_has("Evicted", "DeactivatedDueToAdmissionCheck")


async def test_a_job_outlasts_its_booking_and_is_stopped_when_its_nodes_are_revoked(flex):
    await flex.cloud.steer(notice=HELD)
    await flex.submit()
    await flex.running(1)
    await flex.cloud.steer(booking=0)
    request = await flex.cloud.request("BookingExpired")
    assert len(await flex.cloud.nodes(request)) == 1

    await flex.cloud.steer(request, lifetime=0)

    await flex.workload_has("Evicted", "DeactivatedDueToAdmissionCheck")
    await flex.cloud.until_cancelled(request)
    await flex.running(0)
    stopped = await flex.client.get(JOB.path(flex.name, "train"))
    assert stopped["spec"]["suspend"] and not stopped["status"].get("failed")


async def test_pods_that_stay_past_the_notice_go_with_their_nodes(flex):
    await flex.ticket()
    request = await flex.cloud.request("Provisioned")
    (node,) = await flex.cloud.nodes(request)
    template = job("any", pod={"nodeName": key_of(node)[1]})["spec"]["template"]
    template["metadata"]["name"] = "squatter"
    await flex.client.create(POD.path(flex.name), template)
    await flex.running(1)

    await flex.cloud.steer(lifetime=0, notice=0)

    await flex.running(0)
    await flex.cloud.until_cancelled(request)


async def test_nodes_that_no_pod_came_to_go_when_the_booking_expires(flex):
    await flex.ticket()
    await flex.workload_has("Admitted", "Admitted")

    await flex.cloud.steer(booking=0)

    assert await flex.cloud.nodes(await flex.cloud.request("BookingExpired")) == []


@pytest.mark.parametrize(
    ("delay", "parameters", "cause"),
    [
        (0, {"maxRunDurationSeconds": "604801"}, "above the maximum of 604800"),
        (0, {"maxRunDurationSeconds": "1h"}, "'1h' is not a positive whole number"),
        (HELD, {"ValidUntilSeconds": "1"}, "out of stock"),
        ("soon", {}, f"[{DELAY_SECONDS}]"),
    ],
)
async def test_a_request_that_cannot_be_met_fails_with_the_cause(flex, delay, parameters, cause):
    await flex.cloud.steer(delay=delay)
    await flex.cloud.ask(parameters=parameters)

    assert cause in find_condition(await flex.cloud.request("Failed"), "Failed")["message"]


async def test_the_sandboxs_flex_start_queue_runs_a_job_to_its_end(worker, gke):
    kubectl, file = Kubectl(worker.plane.kubeconfig), CONFIGS / "sandbox/gke/flex-start.yaml"
    sent = simulated_job(gpus=8)
    sent["metadata"]["labels"] = {labels.QUEUE_NAME: "flex-start"}
    await kubectl("apply", "-f", file)
    try:
        assert (await result_of(gke, await submit(gke, sent))).succeeded
    finally:
        await gke.delete(JOB.path(*key_of(sent)))
        await kubectl("delete", "-f", file)
