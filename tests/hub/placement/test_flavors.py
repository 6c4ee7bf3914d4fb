"""Which of a worker's flavors a job gets, and which of the hub's it is charged to."""

from multikueue.model.resources import CLUSTER_QUEUE
from multikueue.sandbox.autoscaler.machines import RESIZE_REQUEST
from tests.hub.builders import TPU, group, queue
from tests.hub.clouds import QUEUED_NODES, provisioned_queue
from tests.hub.rig import HUB
from tests.support.flex_start import Cloud
from tests.support.waiting import until

GENERATION, TOPOLOGY = "cloud.google.com/gke-tpu-accelerator", "cloud.google.com/gke-tpu-topology"


async def test_one_manifest_runs_on_gke_aks_eks_and_nvidia_labels(rig):
    on_eks = {"karpenter.k8s.aws/instance-gpu-name": "h100"}
    eks = await rig.flavor("aks", on_eks, tolerations=QUEUED_NODES)
    team = await rig.team(
        queue(gpus={"a100-40gb": 8, "a100-80gb": 8, "h100": 16}),
        onprem=queue(gpus={"dgx-a100": 8}),
        gke=queue(gpus={"a3-high": 8}),
        aks=await provisioned_queue(rig, "aks", {"nd-a100": 8, eks: 8}, on_request=eks),
    )
    await Cloud(rig.clients["aks"], team.name).steer(delay=0)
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


async def test_a_tpu_job_runs_only_on_its_generation_and_topology(rig):
    older = {GENERATION: "tpu-v5-lite-podslice", TOPOLOGY: "2x4"}
    wider = {GENERATION: "tpu-v6e-slice", TOPOLOGY: "4x4"}
    ours = {await rig.flavor(HUB, each): 8 for each in (older, wider)}
    theirs = {await rig.flavor("gke", each): 0 for each in (older, wider)}
    team = await rig.team(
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


async def test_the_flavor_that_ran_is_charged_when_the_worker_does_not_take_the_one_chosen(rig):
    """Flavors with no labels give the hub nothing to steer by, so the worker takes its first."""
    chosen, other = await rig.flavor(HUB), await rig.flavor(HUB)
    first, second = await rig.flavor("gke"), await rig.flavor("gke")
    mapping = {first: {"globalFlavor": other}, second: {"globalFlavor": chosen}}
    await rig.set_up("gke", flavors=mapping)
    team = await rig.team(cpus({chosen: 2, other: 2}), gke=cpus({first: 2, second: 2}))
    job = await team.submit(cpu=2)

    async def charged():
        status = (await rig.hub.client.get(CLUSTER_QUEUE.path(name=team.name)))["status"]
        used = {each["name"]: each["resources"][0]["total"] for each in status["flavorsUsage"]}
        assert used == {chosen: "0", other: "2"}
        return True

    await until(charged)
    assert (await job.until("Running"))["flavors"] == [other]


def cpus(flavors):
    return queue(resourceGroups=[group("cpu", flavors)])
