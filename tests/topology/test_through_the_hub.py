"""A hub, and the agent with the real scheduler, on simulated nodes."""

import pytest

from multikueue.model import labels
from multikueue.model.resources import MULTIKUEUE_CLUSTER, POD
from multikueue.sandbox import launchers
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.nodes.kubelet import simulated_nodes
from multikueue.sandbox.watching import until_all
from tests.agent.cluster import agent_cluster
from tests.hub.builders import job
from tests.support.waiting import until
from tests.topology.builders import RACK, flavor, queue, topology
from tests.topology.test_on_a_cluster import NODES

pytestmark = pytest.mark.long


async def test_each_slice_of_a_pod_group_runs_in_one_rack(tmp_path):
    notes = {labels.SLICE_TOPOLOGY: RACK, labels.SLICE_SIZE: "3", labels.POD_GROUP_SIZE: "6"}
    marks = {labels.QUEUE_NAME: "main", labels.POD_GROUP: "group"}
    path, queues = POD.path("default"), queue(namespace="default")
    async with (
        agent_cluster(tmp_path / "racks", controllers=True, scheduler=True) as cluster,
        simulated_nodes(cluster.plane, [NODES]),
        cluster.agent(),
        launchers.hub(tmp_path / "hub", {"one": cluster.plane.kubeconfig}) as hub,
    ):
        await create_missing(cluster.client, [topology(), flavor(), *queues])
        await create_missing(hub.client, [flavor(topology=None), *queues])
        await until_all(hub.client, MULTIKUEUE_CLUSTER, ["one"], "Active")
        for rank in map(str, range(6)):
            its = marks | {"kueue.x-k8s.io/pod-group-pod-index": rank}
            metadata = {"name": f"p{rank}", "labels": its, "annotations": notes}
            await hub.client.create(
                path, job("", gpus=8)["spec"]["template"] | {"metadata": metadata}
            )

        async def nodes():
            pods = await hub.client.items(path, {"fieldSelector": "status.phase=Running"})
            assert len(pods) == 6 and all(pod["spec"].get("nodeName") for pod in pods)
            return [pod["spec"]["nodeName"] for pod in pods]

        racks = "".join("ab"[int(name[-1]) % 2] for name in await until(nodes))
    assert racks in ("aaabbb", "bbbaaa")
