"""The nodes count once, whether `cluster bootstrap` or an agent's generated queue comes first."""

import pytest

from multikueue.agent.core.generated import objects
from multikueue.dispatch.onboarding.to_worker import bootstrap
from multikueue.model.errors import Problem
from multikueue.model.objects import key_of, merge_patch
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, CRD, LOCAL_QUEUE, WORKLOAD
from multikueue.sandbox import launchers
from multikueue.sandbox.control_plane import control_plane
from tests.deploy.test_onboarding import SANDBOX, Fleet
from tests.hub.builders import GPU
from tests.nodes.in_memory_agent import InMemoryAgent, node

NODE = node("a", {"accelerator": "t4"}, **{GPU: 8})
FILLED = objects.queue({("t4", GPU): 8})


def proposed_for(*found):
    fleet = Fleet(SANDBOX.hub_objects)
    return bootstrap(fleet.world, fleet.worker("w", found), [NODE]).objects


@pytest.mark.parametrize(
    "queue",
    [objects.queue({}), FILLED, merge_patch(FILLED, {"spec": {"stopPolicy": "Hold"}})],
    ids=["empty", "before its flavors", "on hold"],
)
def test_bootstrap_uses_a_generated_queue_that_admits_nothing_yet(queue):
    made = proposed_for(queue)
    assert not {COHORT.kind, CLUSTER_QUEUE.kind} & {obj["kind"] for obj in made}
    routes = {obj["spec"]["clusterQueue"] for obj in made if obj["kind"] == LOCAL_QUEUE.kind}
    assert routes == {objects.QUEUE_NAME}


def test_bootstrap_makes_no_quota_beside_a_generated_queue_that_is_closed_to_the_teams():
    closed = merge_patch(FILLED, {"spec": {"namespaceSelector": {"matchLabels": {"a": "b"}}}})
    with pytest.raises(Problem, match="nodes count in its queue multikueue-nodes; open it"):
        proposed_for(closed)


def test_the_agent_gives_no_quota_for_nodes_that_bootstrap_has_counted():
    agent = InMemoryAgent(NODE, generate={"queue": True})
    (cohort,) = (obj for obj in proposed_for() if obj["kind"] == COHORT.kind)
    agent.put(cohort)
    assert not agent.get(CLUSTER_QUEUE, objects.QUEUE_NAME)["spec"].get("resourceGroups")
    assert any("count in Cohort multikueue" in message for message in agent.events)
    agent.remove(COHORT, key_of(cohort)[1])
    assert agent.quota(GPU) == {"t4": "8"}


@pytest.mark.long
async def test_the_generated_queue_is_there_before_a_hub_can_read_the_worker(tmp_path):
    async with (
        control_plane(tmp_path, "bare") as plane,
        launchers.agent(plane, "--generate-queue"),
    ):
        crd = await plane.client.get(CRD.path(name=WORKLOAD.name))
        path = CLUSTER_QUEUE.path()
        version = {"resourceVersion": crd["metadata"]["resourceVersion"]}
        then = await plane.client.get(path, version | {"resourceVersionMatch": "Exact"})
        assert [key_of(each)[1] for each in then["items"]] == [objects.QUEUE_NAME]
