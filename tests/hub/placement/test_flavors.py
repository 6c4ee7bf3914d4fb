"""Which of a worker's flavors a job gets, and which of the hub's it is charged to."""

from multikueue.model.resources import CLUSTER_QUEUE
from multikueue.sandbox.autoscaler.machines import RESIZE_REQUEST
from tests.hub.builders import TPU, group, queue
from tests.hub.checked_fleet import HUB
from tests.hub.clouds import QUEUED_NODES, provisioned_queue
from tests.support.flex_start import Cloud
from tests.support.waiting import until

GENERATION, TOPOLOGY = "cloud.google.com/gke-tpu-accelerator", "cloud.google.com/gke-tpu-topology"


async def test_one_manifest_runs_on_gke_aks_eks_and_nvidia_labels(fleet):
    on_eks = {"karpenter.k8s.aws/instance-gpu-name": "h100"}
    eks = await fleet.flavor("aks", on_eks, tolerations=QUEUED_NODES)
    team = await fleet.team(
        queue(gpus={"a100-40gb": 8, "a100-80gb": 8, "h100": 16}),
        onprem=queue(gpus={"dgx-a100": 8}),
        gke=queue(gpus={"a3-high": 8}),
        aks=await provisioned_queue(fleet, "aks", {"nd-a100": 8, eks: 8}, on_request=eks),
    )
    await Cloud(fleet.clients["aks"], team.name).steer(delay=0)
    jobs = [await team.submit(gpus=8, accelerators="h100,a100") for _ in range(4)]

    ran = {}
    for job in jobs:
        _, [pod] = await job.running_pods()
        [flavor] = (await job.until("Running"))["flavors"]
        ran[next(iter(pod["spec"]["nodeSelector"].keys() - {RESIZE_REQUEST}))] = flavor
    assert ran == {
        "cloud.google.com/gke-accelerator": "h100",
        "node.kubernetes.io/instance-type": "a100-40gb",
        "karpenter.k8s.aws/instance-gpu-name": "h100",
        "nvidia.com/gpu.product": "a100-80gb",
    }


async def test_a_tpu_job_runs_only_on_its_generation_and_topology(fleet):
    older = {GENERATION: "tpu-v5-lite-podslice", TOPOLOGY: "2x4"}
    wider = {GENERATION: "tpu-v6e-slice", TOPOLOGY: "4x4"}
    ours = {await fleet.flavor(HUB, each): 8 for each in (older, wider)}
    theirs = {await fleet.flavor("gke", each): 0 for each in (older, wider)}
    team = await fleet.team(
        queue(tpus=ours | {"tpu-v6e": 8}), gke=queue(tpus=theirs | {"trillium-2x4": 8})
    )
    for constraints in ({"accelerators": "tpu-v5e"}, {"pod": {"nodeSelector": wider}}):
        job = await team.submit(tpus=4, **constraints)
        await job.until("Waiting", saying="no cluster can run it")
        await job.delete()

    roomy = dict.fromkeys([*theirs, "trillium-2x4"], 8)
    await team.edit_queue("gke", {"resourceGroups": [group(TPU, roomy)]})
    await team.until_ready()
    job = await team.submit(tpus=4, accelerators="tpu-v6e", pod={"nodeSelector": {TOPOLOGY: "2x4"}})
    assert "trillium" in await job.node()
    assert (await job.until("Running"))["flavors"] == ["tpu-v6e"]


async def test_the_flavor_that_ran_is_charged_when_the_worker_does_not_take_the_one_chosen(fleet):
    """Flavors with no labels give the hub nothing to steer by, so the worker takes its first."""
    chosen, other = await fleet.flavor(HUB), await fleet.flavor(HUB)
    first, second = await fleet.flavor("gke"), await fleet.flavor("gke")
    mapping = {first: {"globalFlavor": other}, second: {"globalFlavor": chosen}}
    await fleet.set_up("gke", flavors=mapping)
    team = await fleet.team(cpus({chosen: 2, other: 2}), gke=cpus({first: 2, second: 2}))
    job = await team.submit(cpu=2)

    async def charged():
        status = (await fleet.hub.client.get(CLUSTER_QUEUE.path(name=team.name)))["status"]
        used = {each["name"]: each["resources"][0]["total"] for each in status["flavorsUsage"]}
        assert used == {chosen: "0", other: "2"}
        return True

    await until(charged)
    assert (await job.until("Running"))["flavors"] == [other]


def cpus(flavors):
    return queue(resourceGroups=[group("cpu", flavors)])
