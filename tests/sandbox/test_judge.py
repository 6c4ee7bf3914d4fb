"""Each check passes on a sound fleet, and fails on the smallest unsound one."""

import itertools

import pytest

from multikueue.model import labels
from multikueue.model.objects import format_time, key_of
from multikueue.sandbox.guarantees import judge
from multikueue.sandbox.guarantees.evidence import History, Holdings, Scene
from multikueue.sandbox.guarantees.verdict import Breach

GPU = "nvidia.com/gpu"
GKE_H100 = {"cloud.google.com/gke-accelerator": "nvidia-h100-80gb"}
ONPREM_H100 = {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}
ONPREM_A100 = {"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-80GB"}
UIDS = map(str, itertools.count())


def finished(result):
    return {"conditions": [{"type": result, "status": "True"}]} if result else {}


class World:
    def __init__(self):
        self.history = History()
        self.scene = Scene(Holdings(), {"a": Holdings(), "b": Holdings()})

    def submit(self, name, result=None, team="team"):
        job = {"metadata": {"namespace": team, "name": name, "uid": name}}
        self.history.acknowledged[name] = f"{team}/{name}"
        self.scene.hub.jobs[team, name] = job | {"status": finished(result)}

    def copy(self, cluster, name, attempt=1, result=None, team="team", held=False, **wants):
        marks = {labels.ORIGIN_UID: name, labels.ATTEMPT: str(attempt)}
        meta = {"namespace": team, "name": name, "uid": next(UIDS), "generation": 1}
        meta["labels"] = marks if held else marks | {labels.QUEUE_NAME: "default"}
        containers = [{"resources": {"limits": {GPU: wants.get("gpus", 1)}}}]
        template = {"spec": {"containers": containers, "nodeSelector": wants.get("on", {})}}
        spec = {"suspend": held, "template": template}
        return self.show(cluster, {"metadata": meta, "spec": spec, "status": finished(result)})

    def run(self, cluster, name, team="team", **wants):
        self.submit(name, team=team)
        return self.copy(cluster, name, team=team, **wants)

    def show(self, cluster, job):
        self.history.see_job(cluster, job)
        self.scene.workers[cluster].jobs[key_of(job)] = job
        return job

    def suspend(self, cluster, job, suspend=True):
        meta = job["metadata"] | {"generation": job["metadata"]["generation"] + 1}
        spec = job["spec"] | {"suspend": suspend}
        return self.show(cluster, job | {"metadata": meta, "spec": spec})

    def remove(self, cluster, job):
        del self.scene.workers[cluster].jobs[key_of(job)]

    def pod(self, cluster, job, ran=None):
        owner = {"batch.kubernetes.io/controller-uid": job["metadata"]["uid"]}
        pod = {"metadata": {"name": next(UIDS), "labels": owner}, "status": {"phase": "Running"}}
        if ran:
            times = dict(zip(("startedAt", "finishedAt"), map(format_time, ran), strict=True))
            ended = [{"state": {"terminated": times}}]
            pod["status"] = {"phase": "Failed", "containerStatuses": ended}
        self.history.see_pod(pod)
        self.scene.workers[cluster].pods[key_of(pod)] = pod

    def quotas(self, server):
        return self.history.worker_quotas[server] if server != "hub" else self.history.hub_quotas

    def flavor(self, server, name, node_labels):
        flavor = {"metadata": {"name": name}, "spec": {"nodeLabels": node_labels}}
        self.quotas(server).see("ResourceFlavor", flavor)

    def holder(self, server, kind, name, flavors, limits, **spec):
        quotas = [
            {"name": flavor, "resources": [{"name": GPU, "nominalQuota": nominal, **limits}]}
            for flavor, nominal in flavors.items()
        ]
        spec["resourceGroups"] = [{"flavors": quotas}]
        self.quotas(server).see(kind, {"metadata": {"name": name}, "spec": spec})

    def queue(self, server, team, flavors, cohort=None, **limits):
        self.holder(server, "ClusterQueue", team, flavors, limits, cohortName=cohort)
        local = {"metadata": {"namespace": team, "name": "default"}, "spec": {"clusterQueue": team}}
        self.quotas(server).see("LocalQueue", local)

    def now(self):
        found = judge.at_any_moment(self.scene, self.history, self.history.finished())
        return {(violation.breach, violation.subject) for violation in found}

    def at_the_end(self):
        found = [*judge.in_hindsight(self.history), *judge.once_settled(self.scene, self.history)]
        return {violation.breach for violation in found}


@pytest.fixture
def world():
    return World()


def test_a_job_that_was_stopped_then_finished_elsewhere_breaks_nothing(world):
    first = world.run("a", "job")
    world.pod("a", first, ran=(10, 20))
    world.remove("a", world.suspend("a", first))
    world.pod("b", world.copy("b", "job", 2, "Complete"), ran=(20, 30))
    world.submit("job", "Complete")
    assert world.now() == world.at_the_end() == set()


def test_an_acknowledged_job_that_is_not_on_the_hub_is_lost_unless_it_was_deleted(world):
    world.submit("job")
    world.scene.hub.jobs.clear()
    assert world.at_the_end() == {Breach.LOST}
    world.history.deleted.add("job")
    assert world.at_the_end() == set()


def test_a_deleted_job_may_leave_no_copy_ticket_workload_or_pod(world):
    copy = world.run("a", "job")
    world.pod("a", copy, ran=(10, 20))
    marks = {
        "ticket": {labels.ORIGIN_UID: "job"},
        "workload": {labels.JOB_UID: copy["metadata"]["uid"]},
        "foreign": {labels.ORIGIN_UID: "another hub's", labels.JOB_UID: "a native's"},
    }
    ticket, workload, foreign = ({"metadata": {"name": n, "labels": m}} for n, m in marks.items())
    for obj in (copy, ticket, workload, *world.scene.workers["a"].pods.values()):
        [found] = judge.once_deleted("a", "Kind", [obj, foreign], world.history)
        assert found.breach is Breach.LEFT_BEHIND and found.subject.endswith(key_of(obj)[1])


def test_a_held_copy_is_no_runner_but_a_second_unsuspended_one_is(world):
    world.run("a", "job")
    held = world.copy("b", "job", 2, held=True)
    assert world.now() == set()
    world.suspend("b", held, False)
    assert world.now() == {(Breach.TWO_RUNNERS, "team/job")}


def test_a_deleted_copy_is_a_runner_while_its_pod_lives(world):
    first = world.run("a", "job")
    world.pod("a", first)
    world.remove("a", first)
    world.copy("b", "job", 2)
    assert world.now() == {(Breach.TWO_RUNNERS, "team/job")}
    assert world.at_the_end() == {Breach.LEFT_BEHIND}


def test_pods_that_overlapped_are_found_after_the_fact(world):
    first = world.run("a", "job")
    world.pod("a", first, ran=(10, 21))
    world.remove("a", first)
    world.pod("b", world.copy("b", "job", 2), ran=(20, 30))
    assert world.at_the_end() == {Breach.TWO_RUNNERS}


def test_a_later_attempt_may_not_run_after_a_result(world):
    world.submit("job", "Failed")
    world.remove("a", world.copy("a", "job", 1, "Failed"))
    world.remove("b", world.copy("b", "job", 2))
    assert world.at_the_end() == {Breach.RUN_AFTER_RESULT}


def test_an_earlier_attempt_may_not_start_late(world):
    held = world.copy("a", "job", 1, held=True)
    world.copy("b", "job", 2, "Complete")
    world.suspend("a", held, False)
    assert world.now() == {(Breach.RUN_AFTER_RESULT, "team/job")}


def test_each_resume_is_a_run_and_a_stale_sighting_is_not(world):
    running = world.suspend("a", world.copy("a", "job", held=True), False)
    evicted = world.suspend("a", running)
    again = world.suspend("a", evicted, False)
    for stale in (evicted, again):
        world.show("a", stale)
    assert [copy.runs for copy in world.history.copies.values()] == [2]


@pytest.mark.parametrize(
    ("on_hub", "on_worker"), [("Complete", "Failed"), (None, "Complete"), ("Complete", None)]
)
def test_the_hub_must_show_the_worker_s_result(world, on_hub, on_worker):
    world.submit("job", on_hub)
    world.remove("a", world.copy("a", "job", result=on_worker))
    assert world.at_the_end() == {Breach.WRONG_RESULT}


def test_a_spare_held_copy_is_left_behind(world):
    world.submit("job", "Complete")
    world.copy("a", "job", 1, held=True)
    world.copy("b", "job", 2, "Complete")
    assert world.at_the_end() == {Breach.LEFT_BEHIND}


def test_a_deleted_job_s_copy_is_left_behind_but_another_hub_s_is_not(world):
    world.copy("a", "foreign")
    assert world.at_the_end() == set()
    world.run("a", "job")
    world.scene.hub.jobs.clear()
    world.history.deleted.add("job")
    assert world.at_the_end() == {Breach.LEFT_BEHIND}


def test_a_worker_s_quota_counts_each_flavor_apart(world):
    world.flavor("a", "h100", ONPREM_H100)
    world.flavor("a", "a100", ONPREM_A100)
    world.queue("a", "team", {"h100": 4, "a100": 8})
    world.run("a", "first", gpus=4, on=ONPREM_H100)
    world.run("a", "second", gpus=4, on=ONPREM_A100)
    assert world.now() == set()
    world.run("a", "third", gpus=1, on=ONPREM_H100)
    assert world.now() == {(Breach.WORKER_QUOTA, "ClusterQueue team on a")}


def test_the_hub_s_quota_adds_up_one_accelerator_over_clusters(world):
    world.flavor("hub", "h100", {"multikueue.dev/accelerator": "h100"})
    world.flavor("hub", "a100", {"multikueue.dev/accelerator": "a100"})
    world.queue("hub", "team", {"h100": 8, "a100": 8})
    world.run("a", "first", gpus=5, on=ONPREM_H100)
    world.run("a", "second", gpus=8, on=ONPREM_A100)
    assert world.now() == set()
    world.run("b", "third", gpus=4, on=GKE_H100)
    assert world.now() == {(Breach.HUB_QUOTA, "ClusterQueue team")}


@pytest.mark.parametrize(
    ("borrower", "lender", "middle", "most", "culprit"),
    [
        ({}, {}, {}, 10, "Cohort root"),
        ({"borrowingLimit": 3}, {}, {}, 5, "ClusterQueue team"),
        ({}, {"lendingLimit": 1}, {}, 3, "Cohort root"),
        ({}, {}, {"borrowingLimit": 2}, 4, "Cohort middle"),
    ],
)
def test_borrowing_stops_at_each_kind_of_limit(borrower, lender, middle, most, culprit):
    for gpus, expected in ((most, set()), (most + 1, {(Breach.HUB_QUOTA, culprit)})):
        world = World()
        world.holder("hub", "Cohort", "middle", {"any": 0}, middle, parentName="root")
        world.queue("hub", "team", {"any": 2}, "middle", **borrower)
        world.queue("hub", "idle", {"any": 8}, "root", **lender)
        world.run("a", "job", gpus=gpus)
        assert world.now() == expected


def test_lowering_a_quota_under_a_running_job_is_no_breach(world):
    world.queue("a", "team", {"any": 8})
    world.run("a", "job", gpus=8)
    world.queue("a", "team", {"any": 1})
    assert world.now() == set()


def test_only_what_kept_its_spec_between_two_reads_was_live_throughout(world):
    steady, flapping = world.run("a", "steady"), world.run("a", "flapping")
    earlier = world.scene.workers["a"].copy()
    world.suspend("a", world.suspend("a", flapping), False)
    world.run("a", "newcomer")
    assert list(world.scene.workers["a"].unchanged_since(earlier).jobs.values()) == [steady]
