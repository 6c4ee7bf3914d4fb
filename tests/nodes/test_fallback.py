"""The hub, with a job that was sent for lent capacity and does not get it."""

import pytest

from multikueue.agent.core.generated import objects
from multikueue.dispatch import actions
from multikueue.model import labels
from multikueue.model.conditions import condition
from multikueue.model.hardware.colocation import STRANDED
from multikueue.model.objects import key_of
from multikueue.model.resources import CLUSTER_QUEUE, JOB, WORKLOAD
from tests.dispatch.playing import Play
from tests.hub.builders import group, job
from tests.nodes.in_memory_agent import BATCH

LENT, PIN = "multikueue-batch", {labels.COLOCATION: "batch"}
DECLINED = condition("QuotaReserved", False, "Pending", "insufficient quota", 0)
NO_NODE = condition("Preempted", True, STRANDED, "No node can lend what a pod needs", 0)


class Lender(Play):
    """One worker, to which the job `etl` has been sent for lent capacity."""

    def __init__(self, plain, **constraints):
        super().__init__(colocationProfiles=[{"labels": BATCH}])
        self.set_quotas(None, {"any": 1000})
        self.add_lender("w", 4, plain)
        self.queue("etl", 0, cpu=3, marks=BATCH, **constraints)
        assert self.is_sent_to_borrow()
        self.send("etl")

    def add_lender(self, name, lent, plain=0):
        self.add_worker(name, {"own": {}})
        for flavor in objects.lent_flavors():
            self.configure(name, flavor)
        self.set_quotas(name, {LENT: lent, "own": plain})

    def set_quotas(self, cluster, quotas):
        spec = {"namespaceSelector": {}, "resourceGroups": [group("cpu", quotas)]}
        self.configure(cluster, CLUSTER_QUEUE.manifest("team", spec=spec))

    def says(self, said):
        pods = {"name": "main", "count": 1, "template": job("etl", 3)["spec"]["template"]}
        spec, status = {"queueName": "main", "podSets": [pods]}, {"conditions": [said]}
        workload = WORKLOAD.manifest("etl", "team", spec=spec, status=status)
        workload["metadata"] |= {
            "uid": "any",
            "creationTimestamp": "1970-01-01T00:00:00Z",
            "labels": {labels.JOB_UID: self._copies["etl"][1]["metadata"]["uid"]},
        }
        self.dispatcher.workers.changed("w", WORKLOAD, key_of(workload), workload)
        self.wait(3)

    def withdraw(self):
        for resource in (JOB, WORKLOAD):
            self.dispatcher.workers.changed("w", resource, ("team", "etl"), None)
        self.answer(actions.Delete, "etl")

    def is_sent_to_borrow(self):
        [request] = [each for each in self.emitted if isinstance(each, actions.Prepare)]
        return "main" in request.plan.pins and request.plan.pins["main"].wanted == PIN


@pytest.mark.parametrize(
    ("lent", "said"),
    [(0, DECLINED), (4, DECLINED), (4, NO_NODE)],
    ids=["gone", "barred", "no node"],
)
def test_it_falls_back_to_the_same_workers_plain_quota(lent, said):
    play = Lender(plain=8)
    play.set_quotas("w", {LENT: lent, "own": 8})

    play.says(said)
    play.withdraw()

    assert not play.is_sent_to_borrow()


def test_it_keeps_its_place_in_line_until_there_is_plain_quota():
    play = Lender(plain=0)
    play.set_quotas("w", {LENT: 0, "own": 0})
    play.says(DECLINED)
    play.wait(100)
    assert not play.pending(actions.Delete)

    play.set_quotas("w", {LENT: 0, "own": 8})
    play.wait(1)
    play.withdraw()

    assert not play.is_sent_to_borrow()


def test_with_nothing_else_it_tries_to_borrow_again_later():
    play = Lender(plain=0)
    play.says(NO_NODE)
    play.withdraw()
    assert not play.pending(actions.Prepare)
    play.wait(30)
    assert play.is_sent_to_borrow()


def test_one_that_selects_the_tier_itself_waits_for_it():
    play = Lender(plain=8, pod={"nodeSelector": PIN})
    play.says(DECLINED)
    assert not play.pending(actions.Delete)


@pytest.mark.parametrize("after", [0, 45, 700])
def test_with_no_plain_quota_it_moves_as_soon_as_another_worker_can_lend(after):
    play = Lender(plain=0)
    play.add_lender("v", 0)
    play.set_quotas("w", {LENT: 0, "own": 0})
    if after:
        play.says(DECLINED)
        play.wait(after)

    play.set_quotas("v", {LENT: 4, "own": 0})
    play.says(DECLINED)
    play.withdraw()

    assert play.pending(actions.Prepare) == {"etl": "v"} and play.is_sent_to_borrow()


@pytest.mark.parametrize("said", [DECLINED, NO_NODE], ids=["barred", "no node"])
def test_it_takes_plain_quota_rather_than_try_every_lender(said):
    play = Lender(plain=8)
    play.add_lender("v", 4)
    play.says(said)
    play.withdraw()
    assert not play.is_sent_to_borrow()
