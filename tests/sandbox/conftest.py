import pytest

from multikueue.sandbox.control_plane import control_plane
from multikueue.sandbox.nodes.kubelet import simulated_nodes
from multikueue.sandbox.nodes.pools import NodePool

POOLS = [
    NodePool("cpu", {"cpu": 8, "memory": "8Gi"}),
    NodePool(
        "gpu",
        {"cpu": 8, "memory": "8Gi", "nvidia.com/gpu": 64},
        taints=[{"key": "gpu", "effect": "NoSchedule"}],
    ),
]


@pytest.fixture(scope="module")
async def cluster(tmp_path_factory):
    """A whole control plane with simulated nodes, and no agent."""
    folder = tmp_path_factory.mktemp("cluster")
    async with (
        control_plane(folder, controllers=True, scheduler=True) as plane,
        simulated_nodes(plane, POOLS),
    ):
        yield plane
