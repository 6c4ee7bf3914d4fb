"""The example in `configs/topology`, on the sandbox's nodes."""

from multikueue.kube.files.manifests import read_documents
from multikueue.model.labels import COMPLETION_INDEX
from multikueue.model.objects import labels_of
from multikueue.model.resources import BY_KIND, LOCAL_QUEUE
from multikueue.sandbox.manifests import CONFIGS
from tests.hub.checked_fleet import HUB

EXAMPLE = CONFIGS / "topology"


async def test_a_job_leaves_a_worker_with_no_rack_for_one_where_its_ranks_are_bound(fleet):
    team = await fleet.team(onprem=1, aks=1)

    async def set_up(server):
        for obj in read_documents(EXAMPLE / "queues.yaml"):
            kind, name = BY_KIND[obj["kind"]], obj["metadata"]["name"]
            namespace = team.name if kind is LOCAL_QUEUE else ""
            await fleet.create(server, kind, name, obj["spec"], namespace=namespace)

    await set_up(HUB)
    await set_up("onprem")
    [manifest] = read_documents(EXAMPLE / "job.yaml")
    manifest["metadata"]["namespace"] = team.name
    job = await team.create(manifest)
    await job.until("Starting", on="onprem", saying="has the quota, but")

    await set_up("aks")

    cluster, pods = await job.running_pods(2)
    nodes = {labels_of(pod)[COMPLETION_INDEX]: pod["spec"]["nodeName"] for pod in pods}
    assert (cluster, nodes) == ("aks", {"0": "nd-a100-0", "1": "nd-a100-1"})
    await job.until_attempts(("onprem", "Withdrawn"), ("aks", "Running"))
    assert "has the quota, but" in (await job.explain())["attempts"][0]["message"]
    await job.finish(2)
