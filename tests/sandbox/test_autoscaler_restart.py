from contextlib import asynccontextmanager

import pytest

from multikueue.model.objects import key_of
from multikueue.model.resources import POD, PROVISIONING_REQUEST
from multikueue.sandbox.autoscaler.service import simulated_autoscaler
from multikueue.sandbox.control_plane import control_plane
from multikueue.sandbox.nodes.kubelet import simulated_nodes
from tests.hub.builders import job
from tests.support.flex_start import Cloud
from tests.support.kubectl import Kubectl
from tests.support.names import new_namespace
from tests.support.waiting import until


@asynccontextmanager
async def autoscaled(plane):
    async with simulated_nodes(plane, []) as kubelet, simulated_autoscaler(plane.client, kubelet):
        yield


@pytest.mark.long
async def test_it_takes_up_the_nodes_of_live_requests_and_removes_the_others(tmp_path):
    async with control_plane(tmp_path) as plane:
        client = plane.client
        kept, dropped = (Cloud(client, name) for name in ("default", await new_namespace(client)))
        async with autoscaled(plane):
            for cloud in (kept, dropped):
                await cloud.steer(delay=0)
                await cloud.ask()
            live, gone = [await cloud.request("Provisioned") for cloud in (kept, dropped)]
        await client.delete(PROVISIONING_REQUEST.path(*key_of(gone)))
        (node,) = await kept.nodes(live)
        pod = job("any", pod={"nodeName": key_of(node)[1]})["spec"]["template"]
        await client.create(POD.path("default"), pod | {"metadata": {"name": "train"}})

        async with autoscaled(plane):
            assert await dropped.nodes(gone) == []
            assert "started on" in await until(lambda: Kubectl(plane.kubeconfig)("logs", "train"))

            await kept.steer(lifetime=0, notice=0)
            await kept.request("CapacityRevoked")

            async def is_empty():
                return not await kept.nodes(live)

            await until(is_empty)
