"""Kubernetes may collect a pod that has ended while the rest of its group runs on."""

import pytest

from multikueue.model.kinds.builtin.pod_group import KEPT, POD_GROUP, group_of, is_kept
from multikueue.model.objects import key_of, merge_patch
from multikueue.model.resources import POD
from tests.hub.checked_fleet import running_hub
from tests.kinds.jobs import WORKER, Queued, end, manifests, new_team, running_pods, until_empty
from tests.support.waiting import until

pytestmark = pytest.mark.long

_BRIEF = {"name": "main", "image": "trainer", "command": ["sleep", "0.1"]}


@pytest.fixture(scope="module")
async def hub(workers, settings, tmp_path_factory):
    """It keeps finished copies, as by default. Deleting one would let its pods go too."""
    flags = (*settings, "--keep-remote", "1h")
    async with running_hub(tmp_path_factory.mktemp("keeping"), workers, flags) as hub:
        yield hub


async def with_one_pod_collected(fleet):
    team, worker = await new_team(fleet), fleet.clients[WORKER]
    first, *rest = manifests("PodGroup")
    brief = merge_patch(first, {"spec": {"containers": [_BRIEF]}})
    early, *_ = [await fleet.hub.client.create(POD.path(team.name), pod) for pod in (brief, *rest)]
    group = await fleet.hub.client.get(POD_GROUP.resource.path(team.name, group_of(early)))

    async def kept():
        return is_kept(await worker.get(POD.path(*key_of(early))))

    await until(kept)
    await worker.delete(POD.path(*key_of(early)))
    return team, Queued(fleet, group), early, await running_pods(worker, team.name, 2)


async def test_the_group_completes_in_its_first_attempt_and_then_lets_the_pod_go(fleet):
    worker, (_, job, early, others) = fleet.clients[WORKER], await with_one_pod_collected(fleet)
    await end(worker, others)
    await job.until_attempts((WORKER, "Succeeded"))

    async def is_gone():
        return await worker.find(POD.path(*key_of(early))) is None

    await until(is_gone)


async def test_a_group_that_is_deleted_leaves_no_kept_pod(fleet):
    team, job, *_ = await with_one_pod_collected(fleet)
    await job.delete()
    await until_empty(fleet.clients[WORKER], team.name)


async def test_a_pod_that_is_still_kept_after_its_groups_result_is_let_go(fleet):
    """As when the hub dies once it has stored the result, or the patch that keeps it is late."""
    worker, (_, job, _, others) = fleet.clients[WORKER], await with_one_pod_collected(fleet)
    await end(worker, others)
    await job.until_attempts((WORKER, "Succeeded"))
    path = POD.path(*key_of(others[0]))

    async def is_let_go():
        return not is_kept(await worker.get(path))

    for _ in range(2):  # the first may be in time for the release that follows the result
        await worker.patch(path, {"metadata": {"finalizers": [KEPT]}})
        await until(is_let_go)
