"""A cluster's own pod groups, under the agent's real controller. No server is needed."""

from multikueue.agent.core.jobs.pod_groups import PodGroups
from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.gates import gated, is_gated
from multikueue.model.resources import POD
from tests.topology import builders
from tests.topology.in_memory_agent import InMemoryAgent


def member(name, size=2, **notes):
    pod = gated(POD.manifest(name, builders.NAMESPACE, **builders.template(8)))
    pod["metadata"] |= {
        "labels": {labels.QUEUE_NAME: "main", labels.POD_GROUP: "train"},
        "annotations": {labels.POD_GROUP_SIZE: str(size)} | notes,
    }
    return pod


def test_a_pod_that_follows_a_deleted_success_waits_for_the_quota_that_is_left():
    agent = InMemoryAgent(builders.flavor(topology=None), builders.queue(gpus=16))
    agent.put(member("a"), member("b"))
    assert not is_gated(agent.get(POD, "a"))
    agent.edit(POD, "a", status={"phase": "Succeeded"})
    assert agent.submit("other", builders.pod_set()) is not None

    agent.delete(POD, "a")
    agent.put(member("c"))
    assert is_gated(agent.get(POD, "c"))
    agent.edit(POD, "b", status={"phase": "Succeeded"})
    assert not is_gated(agent.get(POD, "c"))


def test_a_pod_that_stands_for_a_vast_group_is_not_repeated_in_memory():
    pod = member("a", 10**6, **{labels.FAST_ADMISSION: "true"})
    pod["metadata"] |= {"uid": "a", "creationTimestamp": "then"}
    [(_, group)] = PodGroups().changed(None, pod)
    assert len(group["spec"]["pods"]) == 1
    assert [each.count for each in POD_GROUP.pod_templates(group)] == [10**6]
    assert POD_GROUP.lack(group) is None
