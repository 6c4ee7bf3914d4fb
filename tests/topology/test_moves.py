"""The hub, with workers that have the quota for a job and perhaps not the rack."""

import pytest

from multikueue.dispatch import actions
from multikueue.model import labels
from multikueue.model.conditions import condition
from multikueue.model.objects import key_of
from multikueue.model.resources import BY_KIND, JOB, WORKLOAD
from tests.dispatch.playing import Play
from tests.hub.builders import GPU
from tests.topology.builders import RACK, flavor, pod_set, topology, workload

IN_A_RACK = {labels.REQUIRED_TOPOLOGY: RACK}
AGENT_SAYS = "flavor gpus has the quota, but Topology racks has room for 0 of 1 pods"
KUEUE_SAYS = 'couldn\'t assign flavors to pod set main: topology "racks" allows to fit only 1 out'


class Racked(Play):
    def __init__(self, *workers):
        super().__init__(listed=workers)
        for name in workers:
            self.add_worker(name)
            self.tell(name, topology(), flavor("gpus"))

    def tell(self, cluster, *objects):
        for obj in objects:
            obj["metadata"] |= {"uid": "any", "creationTimestamp": "1970-01-01T00:00:00Z"}
            self.dispatcher.workers.changed(cluster, BY_KIND[obj["kind"]], key_of(obj), obj)
        self.wait(0)

    def decline(self, name, message):
        """Sends it, and has its worker say this for as long as the hub gives it."""
        self.send(name)
        cluster, copy = self._copies[name]
        status = {"conditions": [condition("QuotaReserved", False, "Pending", message, 0)]}
        waiting = workload(name, pod_set(required=RACK), namespace="team") | {"status": status}
        waiting["metadata"]["labels"] = {labels.JOB_UID: copy["metadata"]["uid"]}
        self.tell(cluster, waiting)
        self.wait(3)

    def withdraw(self, name):
        cluster, copy = self._copies.pop(name)
        self.dispatcher.workers.changed(cluster, JOB, key_of(copy), None)
        self.dispatcher.workers.changed(cluster, WORKLOAD, key_of(copy), None)
        self.answer(actions.Delete, name)

    def explain(self, name):
        return self.dispatcher.explainer.explain(self.dispatcher.world.jobs[name])


@pytest.mark.parametrize("message", [AGENT_SAYS, KUEUE_SAYS])
def test_it_moves_to_the_next_worker_and_explain_says_why(message):
    play = Racked("a", "b")
    play.queue("train", 8, pod_notes=IN_A_RACK)

    play.decline("train", message)
    play.withdraw("train")

    assert play.pending(actions.Prepare) == {"train": "b"}
    [left] = play.explain("train").attempts
    assert (left.cluster, left.state) == ("a", "Withdrawn")
    assert "has the quota, but" in left.message
    assert message in left.message


def test_it_goes_back_to_a_worker_only_once_that_has_freed_some_nodes():
    play = Racked("a", "b")
    given = {"name": "main", "flavors": {GPU: "gpus"}, "topologyAssignment": {}}
    status = {
        "admission": {"clusterQueue": "team", "podSetAssignments": [given]},
        "conditions": [condition("QuotaReserved", True, "QuotaReserved", "", 0)],
    }
    play.tell("a", workload("native", pod_set(), namespace="team") | {"status": status})
    play.queue("train", 8, pod_notes=IN_A_RACK)
    play.decline("train", AGENT_SAYS)
    play.withdraw("train")
    play.decline("train", KUEUE_SAYS)
    play.wait(20)
    assert play.summary("train").reason.startswith("cluster b: it has the quota, but no domain")

    play.show("a", "native", None)
    play.withdraw("train")

    assert play.pending(actions.Prepare) == {"train": "a"}


def test_a_job_that_waits_for_a_rack_keeps_no_smaller_one_from_the_quota():
    play = Racked("a")
    play.queue("train", 8, pod_notes=IN_A_RACK)
    play.decline("train", AGENT_SAYS)
    play.queue("small", 1)
    assert play.pending(actions.Prepare) == {"small": "a"}


def test_it_is_never_sent_to_a_worker_that_lacks_its_level():
    play = Racked("a")
    play.add_worker("flat")

    play.queue("train", 8, pod_notes={labels.REQUIRED_TOPOLOGY: "example.com/row"})

    assert play.pending(actions.Prepare) == {}
    verdicts = {
        each.cluster: (each.verdict, each.message) for each in play.explain("train").clusters
    }
    no_row = f"its Topology has no level example.com/row, only {RACK}, {labels.HOSTNAME}"
    assert verdicts == {
        "a": ("Never", f"flavor gpus: {no_row}"),
        "flat": ("Never", "flavor gpus: it has no topologyName, and the pods ask for a topology"),
    }
