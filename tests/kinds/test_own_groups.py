"""A cluster's own pod groups, under the agent's real controller. No server is needed."""

from multikueue.agent.core.jobs.pod_groups import PodGroups
from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.gates import gated, is_gated
from multikueue.model.resources import POD
from tests.topology import builders
from tests.topology.tabletop import Tabletop


def member(name, size=2, **notes):
    pod = gated(POD.manifest(name, builders.NAMESPACE, **builders.template(8)))
    pod["metadata"] |= {
        "labels": {labels.QUEUE_NAME: "main", labels.POD_GROUP: "train"},
        "annotations": {labels.POD_GROUP_SIZE: str(size)} | notes,
    }
    return pod


def test_a_pod_that_follows_a_deleted_success_waits_for_the_quota_that_is_left():
    table = Tabletop(builders.flavor(topology=None), builders.queue(gpus=16))
    table.put(member("a"), member("b"))
    assert not is_gated(table.get(POD, "a"))
    table.edit(POD, "a", status={"phase": "Succeeded"})
    assert table.submit("other", builders.pod_set()) is not None

    table.delete(POD, "a")
    table.put(member("c"))
    assert is_gated(table.get(POD, "c"))
    table.edit(POD, "b", status={"phase": "Succeeded"})
    assert not is_gated(table.get(POD, "c"))


def test_a_pod_that_stands_for_a_vast_group_is_not_repeated_in_memory():
    pod = member("a", 10**6, **{labels.FAST_ADMISSION: "true"})
    pod["metadata"] |= {"uid": "a", "creationTimestamp": "then"}
    [(_, group)] = PodGroups().changed(None, pod)
    assert len(group["spec"]["pods"]) == 1
    assert [each.count for each in POD_GROUP.pod_templates(group)] == [10**6]
    assert POD_GROUP.lack(group) is None
