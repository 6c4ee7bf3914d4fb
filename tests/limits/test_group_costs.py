"""A pod's change costs no more in a large group than in a small one. Counted, and not timed."""

import cProfile
import tracemalloc

import pytest

import multikueue
from multikueue.agent.core.jobs.pod_groups import PodGroups
from multikueue.hub.workers.pod_group_copies import Gatherer
from multikueue.model import labels
from multikueue.model.objects import key_of
from multikueue.model.resources import EVENT, POD
from tests.agent.builders import template
from tests.kinds.test_gathering import pod as workers_pod
from tests.topology.builders import NAMESPACE, RACK, flavor, pod_set, queue, racks, topology
from tests.topology.in_memory_agent import INDEX, InMemoryAgent

_SOURCE = multikueue.__path__[0]


def queued_pod(number, size, notes):
    marks = {labels.QUEUE_NAME: "main", labels.POD_GROUP: "train"}
    pod = POD.manifest(f"p{number}", NAMESPACE)
    pod["metadata"] |= {"labels": marks, "annotations": {labels.POD_GROUP_SIZE: str(size)} | notes}
    return pod | template(8, schedulingGates=[{"name": labels.ADMISSION_GATE}])


def start_group(agent, size):
    for number in range(size):
        agent.put(queued_pod(number, size, {labels.REQUIRED_TOPOLOGY: RACK}))


def start_job(agent, size):
    agent.submit("train", pod_set(size, required=RACK, podIndexLabel=INDEX))
    for number in range(size):
        agent.add_pods("train", **{f"p{number}": number})


def calls_for_a_pod(start, size):
    agent = InMemoryAgent(topology(), flavor(), queue(), racks(a=size))
    names = [f"p{number}" for number in range(size)]
    with cProfile.Profile() as profile:
        start(agent, size)
        assert len(set(agent.hosts(*names))) == size
        for name in names:
            agent.edit(POD, name, status={"phase": "Succeeded"})
    ours = (each for each in profile.getstats() if not isinstance(each.code, str))
    return sum(each.callcount for each in ours if each.code.co_filename.startswith(_SOURCE)) / size


@pytest.mark.parametrize("start", [start_group, start_job])
def test_the_agent_seats_each_pod_and_sees_it_end_in_as_many_calls(start):
    assert calls_for_a_pod(start, 80) < calls_for_a_pod(start, 20)


def test_a_group_that_is_still_arriving_makes_one_event():
    agent = InMemoryAgent(flavor(topology=None), queue())
    for number in range(5):
        agent.put(queued_pod(number, 6, {}))
    events = [each.body["message"] for each in agent.writes if each.resource is EVENT]
    assert events == ["it does not have all of its 6 pods yet"]


def in_the_hub():
    gatherer = Gatherer(lambda *_: None)

    def change(pod):
        gatherer.pod_changed(key_of(pod), pod)
        gatherer.reached("1")

    return change


def in_the_agent():
    groups = PodGroups()
    return lambda pod: list(groups.changed(None, pod))


def bytes_for_a_change(change, size):
    pods = [workers_pod(f"p{number}") for number in range(size)]
    for number, pod in enumerate(pods):
        pod["metadata"]["uid"] = str(number)
        pod["metadata"]["annotations"][labels.POD_GROUP_SIZE] = str(size)
        change(pod)
    tracemalloc.start()
    try:
        change(pods[0] | {"metadata": pods[0]["metadata"] | {"creationTimestamp": "earlier"}})
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("gathering", [in_the_hub, in_the_agent])
def test_a_pods_change_copies_nothing_of_its_group(gathering):
    assert bytes_for_a_change(gathering(), 1000) < 1.5 * bytes_for_a_change(gathering(), 20)
