"""The agent under its own role, with the real Job controller and scheduler, on simulated nodes."""

import pytest

from multikueue.model import labels
from multikueue.model.objects import labels_of
from multikueue.model.resources import JOB, NODE, POD
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.nodes.kubelet import simulated_nodes
from multikueue.sandbox.nodes.pools import NodePool
from tests.agent.cluster import agent_cluster
from tests.agent.tenant import Tenant
from tests.hub.builders import GPU, job
from tests.support.waiting import until
from tests.topology.builders import POOL, RACK, flavor, queue, topology

pytestmark = pytest.mark.long

# Rack a has gpu-0, gpu-2, gpu-4 and gpu-6, and rack b the other three.
NODES = NodePool("gpu", {"cpu": 64, GPU: 8}, 7, {POOL: "gpu"}, racks=["a", "b"])


async def test_ranks_run_on_their_nodes_through_a_restart_and_a_failure(tmp_path):
    async with (
        agent_cluster(tmp_path / "racks", controllers=True, scheduler=True) as cluster,
        simulated_nodes(cluster.plane, [NODES]),
    ):
        client, tenant = cluster.client, Tenant(cluster.client, "default")

        async def submit(name, pods):
            sizes = {"parallelism": pods, "completions": pods, "completionMode": "Indexed"}
            notes = {labels.REQUIRED_TOPOLOGY: RACK}
            built = job(name, gpus=8, pod_notes=notes, backoffLimit=6, **sizes)
            await client.create(JOB.path("default"), built)

        async def runs_on(name, *nodes):
            """In the order of the ranks. Returns the pods' UIDs."""

            async def reached():
                query = {
                    "labelSelector": f"job-name={name}",
                    "fieldSelector": "status.phase=Running",
                }
                pods = await client.items(POD.path("default"), query)
                pods = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
                pods.sort(key=lambda pod: labels_of(pod)[labels.COMPLETION_INDEX])
                assert [pod["spec"]["nodeName"] for pod in pods] == list(nodes)
                return [pod["metadata"]["uid"] for pod in pods]

            return await until(reached)

        async with cluster.agent():
            await create_missing(client, [topology(), flavor(), *queue(namespace="default")])
            await submit("first", 2)
            pods = await runs_on("first", "gpu-1", "gpu-3")

        async with cluster.agent() as agent:
            await submit("second", 4)
            await runs_on("second", "gpu-0", "gpu-2", "gpu-4", "gpu-6")
            await submit("third", 2)
            waiting = await tenant.shows("third", "QuotaReserved", False)
            assert "has the quota, but Topology racks has room for 1 of 2" in waiting["message"]
            assert await runs_on("first", "gpu-1", "gpu-3") == pods

            taint = {"key": "example.com/broken", "effect": "NoSchedule"}
            await client.patch(NODE.path(name="gpu-1"), {"spec": {"taints": [taint]}})
            await client.request(
                "DELETE", POD.path("default"), {}, {"fieldSelector": "spec.nodeName=gpu-1"}
            )

            assert (await runs_on("first", "gpu-5", "gpu-3"))[1] == pods[1]
            assert "forbidden" not in agent.log.read_text()
