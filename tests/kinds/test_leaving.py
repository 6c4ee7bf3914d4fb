"""A worker that the hub has left keeps none of its finalizers."""

import asyncio
import os
import re
from pathlib import Path

import pytest

from multikueue.dispatch.policy import Mode
from multikueue.host.binaries import binary
from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_group import KEPT
from multikueue.model.objects import annotations_of, key_of
from multikueue.model.resources import MULTIKUEUE_CLUSTER, POD
from tests.kinds.jobs import WORKER, end, manifests
from tests.kinds.test_ended_pods import hub, with_one_pod_collected  # noqa: F401
from tests.support.names import new_namespace
from tests.support.waiting import until

pytestmark = pytest.mark.long

PAGE = (Path(__file__).parents[2] / "docs/admin/workers.md").read_text()
CLEAN_UP = re.search(r"without the hub\n.*?^```sh\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)[1]


async def test_the_manuals_command_takes_off_the_hubs_finalizer_alone(cluster, tmp_path):
    worker, spec, paths = cluster.client, manifests("PodGroup")[0]["spec"], []
    for finalizers in ([KEPT], [KEPT, "example.com/theirs"], []):
        pod = POD.manifest("left", namespace := await new_namespace(worker), spec=spec)
        pod["metadata"] |= {"labels": {labels.HUB_ID: "gone"}, "finalizers": finalizers}
        paths.append(POD.path(*key_of(await worker.create(POD.path(namespace), pod))))
    env = os.environ | {
        "PATH": f"{(await binary('kubectl')).parent}{os.pathsep}{os.environ['PATH']}",
        "KUBECONFIG": str(cluster.plane.kubeconfig),
        "KUBECACHEDIR": str(tmp_path),
    }
    assert await (await asyncio.create_subprocess_shell(CLEAN_UP, env=env)).wait() == 0
    left = [(await worker.get(path))["metadata"].get("finalizers") for path in paths]
    assert left == [None, ["example.com/theirs"], None]


async def test_a_worker_that_is_removed_keeps_no_pod(fleet, cli):
    worker, (team, _, _, others) = fleet.clients[WORKER], await with_one_pod_collected(fleet)
    removal = asyncio.ensure_future(cli("cluster", "remove", WORKER, "--yes"))

    async def is_removing():
        cluster = await fleet.hub.client.get(MULTIKUEUE_CLUSTER.path(name=WORKER))
        return annotations_of(cluster).get(labels.CLUSTER_MODE) == Mode.REMOVING

    await until(is_removing)
    await end(worker, others)  # it has a result already, so it is left to finish
    await removal
    assert await worker.items(POD.path(team.name)) == []
