"""A real hub, agent, API server and scheduler. The nodes and their metrics are simulated."""

from collections import Counter
from contextlib import asynccontextmanager

import pytest

from multikueue.agent.core.generated.objects import QUEUE_NAME
from multikueue.agent.core.pods.census import requests_of
from multikueue.model import labels
from multikueue.model.kinds.builtin.apps import DEPLOYMENT, STATEFUL_SET
from multikueue.model.objects import dig, key_of, merge_patch
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    JOB,
    LIMIT_RANGE,
    NODE,
    POD,
    RESOURCE_FLAVOR,
    TOPOLOGY,
    WORKLOAD,
    WORKLOAD_PRIORITY_CLASS,
)
from multikueue.sandbox import launchers
from multikueue.sandbox.bare import bare_cluster
from multikueue.sandbox.fleet import ClusterSpec, pools_of, running_worker, sandbox_spec
from multikueue.sandbox.guarantees.checker import checking
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.nodes.metrics import METRICS
from multikueue.sandbox.nodes.script import RUN_SECONDS
from multikueue.sandbox.nodes.usage import PERCENT
from tests.agent.cluster import Cluster
from tests.hub.builders import GPU, job
from tests.nodes.in_memory_agent import node
from tests.nodes.scene import HIGH, LOW, OPTED_IN, scene
from tests.support.commands import multikueue
from tests.support.kubectl import Kubectl
from tests.support.sandbox_jobs import result_of, simulated_job, submit
from tests.support.waiting import until

BATCH_CPU = "kubernetes.io/batch-cpu"
SOON = 40


@asynccontextmanager
async def joined(folder, worker):
    """The sandbox's hub, to which one command has added the worker."""
    async with launchers.hub(folder / "hub") as hub:
        await create_missing(hub.client, sandbox_spec([]).hub_objects)
        where = "--kubeconfig", worker.plane.kubeconfig, "--hub-kubeconfig", hub.kubeconfig
        code, out, err = await multikueue("cluster", "add", "new", "--bootstrap", *where)
        assert code == 0 and "problem" not in out, out + err
        yield hub


async def flavor_of_a_gpu_job(hub, worker, accelerator):
    sent = await submit(hub.client, simulated_job("vision", gpus=8, accelerators=accelerator))
    assert (await result_of(hub.client, sent)).succeeded
    (workload,) = await worker.client.items(WORKLOAD.path("vision"))
    return workload["status"]["admission"]["podSetAssignments"][0]["flavors"][GPU]


@pytest.mark.long
async def test_a_bare_cluster_joins_with_one_command_and_its_objects_are_guarded(tmp_path):
    config = tmp_path / "agent.yaml"
    config.write_text("generate: {grace: 1s}")
    async with (
        bare_cluster(tmp_path, "--config", str(config)) as bare,
        joined(tmp_path, bare) as hub,
    ):
        assert await flavor_of_a_gpu_job(hub, bare, "h100") == "multikueue-h100"
        kubectl, merge = Kubectl(bare.plane.kubeconfig), ("--type=merge", "-p")
        for change in (
            ("delete", "resourceflavor", "multikueue-h100"),
            ("label", "topology", "multikueue-default", f"{labels.GENERATED}-"),
            ("patch", "workloadpriorityclass", "multikueue-low", *merge, '{"value": 9}'),
        ):
            assert "the agent generates" in await kubectl.fails(*change)
        await kubectl("patch", "cq", QUEUE_NAME, *merge, '{"spec": {"stopPolicy": "Hold"}}')
        assert "h100-0" in await kubectl("top", "nodes")

        path = RESOURCE_FLAVOR.path(name="multikueue-t4")
        await bare.client.create(NODE.path(), node("extra", {"accelerator": "t4"}, **{GPU: 1}))
        await until(lambda: bare.client.get(path), SOON)
        await bare.client.delete(NODE.path(name="extra"))

        async def is_retired():
            return await bare.client.find(path) is None

        await until(is_retired, SOON)
        assert "level=warning" not in (bare.plane.folder / "agent.log").read_text()


@pytest.mark.long
async def test_a_worker_in_the_style_of_aks_runs_jobs_on_its_own_objects_unchanged(tmp_path):
    def flavor(name, pool):
        marks = {
            "node.kubernetes.io/instance-type": pool.labels["node.kubernetes.io/instance-type"]
        }
        tolerations = [{"key": "sku", "operator": "Exists"}]
        spec = {"nodeLabels": marks, "tolerations": tolerations, "topologyName": "aks-default"}
        return RESOURCE_FLAVOR.manifest(name, spec=spec)

    async def managed():
        kinds = RESOURCE_FLAVOR, TOPOLOGY, WORKLOAD_PRIORITY_CLASS
        found = [obj for kind in kinds for obj in await aks.client.items(kind.path())]
        return [obj for obj in found if key_of(obj)[1] not in ("low", "high")]

    pools = pools_of("aks")
    objects = [
        TOPOLOGY.manifest("aks-default", spec={"levels": [{"nodeLabel": labels.HOSTNAME}]}),
        WORKLOAD_PRIORITY_CLASS.manifest("aks-low-priority", value=100),
        *map(flavor, ("aks-cpu", "aks-a100"), pools),
    ]
    async with running_worker(tmp_path / "aks", ClusterSpec("aks", pools, objects)) as aks:
        before = await managed()
        async with joined(tmp_path, aks) as hub:
            assert await flavor_of_a_gpu_job(hub, aks, "a100") == "aks-a100"
        assert await managed() == before


@pytest.mark.long
async def test_jobs_borrow_what_services_leave_and_give_it_back(tmp_path):
    times = {"interval": "1s", "shortWindow": "2s", "staleAfter": "25s"}
    colocation = times | {"profiles": [{"labels": {"local": "yes"}}]}
    async with scene(tmp_path, 1, {PERCENT["cpu"]: "10"}, colocation, spare=8) as it:
        worker, web = it.worker.client, NODE.path(name="web-0")

        async def until_placed(**wanted):
            async def check():
                pods = await it.running()
                assert {name: pod["spec"]["nodeName"] for name, pod in pods.items()} == wanted
                return pods

            return await until(check, SOON)

        async def offers(amount):
            return dig(await worker.get(web), "status", "allocatable", BATCH_CPU) == amount

        # 60% of 32 cores, less the services' 10%.
        await until(lambda: offers("16k"), SOON)
        await until(lambda: _has_lent_quota(it), SOON)
        await it.submit("low", 6, marks=OPTED_IN, priority=LOW)
        await it.submit("high", 6, marks=OPTED_IN, priority=HIGH)
        await it.submit("plain", 1)
        local = job("local", 1, marks={"local": "yes"}, priority=HIGH)
        await worker.create(JOB.path("default"), local)
        pods = await until_placed(low="web-0", high="web-0", local="web-0", plain="spare-0")
        assert pods["low"]["spec"]["containers"][0]["resources"]["requests"] == {
            "cpu": "0",
            BATCH_CPU: "6k",
        }

        await it.worker.agent.stop()
        await it.worker.agent.start()
        await it.load(30)
        after = await until_placed(low="spare-0", high="web-0", local="web-0", plain="spare-0")
        for name in ("high", "local", "plain"):
            assert after[name]["metadata"]["uid"] == pods[name]["metadata"]["uid"]

        await worker.patch(web, {"metadata": {"annotations": {METRICS: "off"}}})
        await until(lambda: offers(None), SOON)
        await until_placed(low="spare-0", local="spare-0", plain="spare-0")
        assert "forbidden" not in it.worker.agent.log.read_text()


@pytest.mark.long
async def test_every_kind_of_pod_borrows_and_turning_it_off_leaves_nothing_behind(tmp_path):
    times = {"interval": "1s", "shortWindow": "2s", "staleAfter": "25s"}
    async with scene(tmp_path, 1, {PERCENT["cpu"]: "10"}, times, spare=16) as it:
        hub, worker = it.hub.client, it.worker.client

        async def until_running(**counts):
            """By pool."""

            async def check():
                query = {"labelSelector": labels.POD_SET}
                pods = await worker.items(POD.path("default"), query)
                found = [(dig(each, "spec", "nodeName"), each["status"]["phase"]) for each in pods]
                assert Counter(found) == {(f"{p}-0", "Running"): n for p, n in counts.items()}
                return pods

            return await until(check, SOON)

        bounds = {"type": "Container", "default": {"cpu": 1, "memory": "1Gi"}, "max": {"cpu": 4}}
        limit_range = LIMIT_RANGE.manifest("bounds", "default", spec={"limits": [bounds]})
        await worker.create(LIMIT_RANGE.path("default"), limit_range)
        await until(lambda: _has_lent_quota(it), SOON)
        await it.submit("defaulted", 2, marks=OPTED_IN)
        await it.submit(
            "whole",
            1,
            marks=OPTED_IN,
            pod={"resources": {"limits": {"cpu": 3}, "requests": {"cpu": 3}}},
        )
        for resource, obj in _queued_as_pods():
            await hub.create(resource.path("default"), obj)
        pods = await until_running(web=6)
        assert {pod["status"]["qosClass"] for pod in pods} == {"BestEffort"}
        assert sum(dict(requests_of(pod["spec"]))[BATCH_CPU] for pod in pods) == 9000

        # From now on the worker declines a Job that is to borrow, and refuses such a pod.
        least = {"spec": {"limits": [bounds | {"min": {"cpu": "100m"}}]}}
        await worker.patch(LIMIT_RANGE.path("default", "bounds"), least)
        await it.submit("declined", 1, marks=OPTED_IN)
        _, pod = next(_queued_as_pods())
        await hub.create(POD.path("default"), merge_patch(pod, {"metadata": {"name": "refused"}}))
        await until_running(web=6, spare=2)

        await it.worker.agent.stop()
        cluster = await Cluster.with_account(it.worker.plane, config={"generate": {"queue": True}})
        async with cluster.agent(generate={"queue": True}) as agent:
            await until_running(spare=8)
            assert "batch" not in str(await worker.get(NODE.path(name="web-0")))
            assert "forbidden" not in agent.log.read_text()
        await Cluster.with_account(it.worker.plane)
        role = await cluster.kubectl("get", "clusterrole", "multikueue-agent", "-o=json")
        assert "nodes/status" not in role


@pytest.mark.long
async def test_jobs_that_are_sent_just_as_lent_capacity_goes_run_once_on_plain_quota(tmp_path):
    times = {"interval": "1s", "shortWindow": "2s", "staleAfter": "25s"}
    async with scene(tmp_path, 1, {PERCENT["cpu"]: "10"}, times, spare=8) as it:
        worker, names = it.worker.client, ["first", "second"]

        async def are_sent_to_borrow():
            copies = await worker.items(JOB.path("default"), {"labelSelector": labels.QUEUE_NAME})
            selectors = [dig(copy, "spec", "template", "spec", "nodeSelector") for copy in copies]
            assert selectors == [{labels.COLOCATION: "batch"}] * len(names)
            return True

        async def run_on_the_spare_node():
            pods = await worker.items(POD.path("default"), {"labelSelector": labels.POD_SET})
            found = [(dig(pod, "spec", "nodeName"), pod["status"]["phase"]) for pod in pods]
            assert found == [("spare-0", "Running")] * len(names)
            return True

        await until(lambda: _has_lent_quota(it), SOON)
        async with checking(it.hub.client, {"worker": worker}) as checker:
            it.worker.agent.freeze()  # so the hub still sees the quota that the surge has taken
            await it.load(70)
            for name in names:
                sent = job(name, 3, marks=OPTED_IN)
                checker.acknowledged(await it.hub.client.create(JOB.path("default"), sent))
            await until(are_sent_to_borrow, SOON)
            it.worker.agent.thaw()

            await until(run_on_the_spare_node, SOON)
            assert (await checker.verdict()).violations == []
        assert not await _has_lent_quota(it)


def _queued_as_pods():
    """A pod, a Deployment of two and a StatefulSet of one, with 1 CPU to a pod."""
    metadata = {"labels": OPTED_IN | {labels.QUEUE_NAME: "main"}}
    containers = job("any", 1)["spec"]["template"]["spec"]["containers"]
    notes = {RUN_SECONDS: "infinity"}
    pod = POD.manifest("alone", "default", spec={"containers": containers})
    yield POD, merge_patch(pod, {"metadata": metadata | {"annotations": notes}})
    for resource, replicas in ((DEPLOYMENT.resource, 2), (STATEFUL_SET.resource, 1)):
        own = {"app": resource.kind}
        template = {"metadata": {"labels": own, "annotations": notes}, "spec": pod["spec"]}
        spec = {"replicas": replicas, "selector": {"matchLabels": own}, "template": template}
        app = resource.manifest(resource.kind.lower(), "default", spec=spec)
        yield resource, merge_patch(app, {"metadata": metadata})


async def _has_lent_quota(it):
    queue = await it.worker.client.get(CLUSTER_QUEUE.path(name=QUEUE_NAME))
    return queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"] != "0"
