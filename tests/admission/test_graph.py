import pytest

from multikueue.admission.quota.holders import Holder
from multikueue.admission.reasons import Barred
from multikueue.model.errors import FieldError
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.labels import PRIORITY_CLASS
from multikueue.model.objects import merge_patch
from multikueue.model.resources import CLUSTER_QUEUE
from tests.admission.builders import NAMESPACE, World, cohort, flavor, group, manifest, queue

A100 = ("a100", "gpu")


def free(world, name):
    return world.graph.queues[name].account(A100).available()


def hold(world, key, name, gpus):
    world.graph.hold(Holder(key, name, (NAMESPACE, name), {A100: gpus}))


def check(name, active):
    conditions = [{"type": "Active", "status": str(active)}]
    return manifest("AdmissionCheck", name, {}, status={"conditions": conditions})


def checks(*rules):
    return {"admissionChecksStrategy": {"admissionChecks": list(rules)}}


def test_a_queue_has_its_own_quota_and_what_the_tree_lends_up_to_each_limit():
    world = World(
        cohort("org", 10),
        cohort("lab", (0, 3), "org"),
        queue("a", 4, "lab"),
        queue("b", (6, None, 2), "lab"),
        queue("c", (1, 5), "org"),
    )
    assert [free(world, name) for name in "abc"] == [4 + 2 + 3, 6 + 4 + 3, 1 + 5]
    hold(world, "within its private quota", "b", 4)
    assert free(world, "a") == 9
    hold(world, "beyond it", "b", 1)
    assert free(world, "a") == 8


def test_holders_follow_their_queue_through_a_move_a_deletion_and_a_return():
    world = World(queue("a", 4, "east"), queue("e", 4, "east"), queue("w", 4, "west"))
    hold(world, "job", "a", 6)
    assert (free(world, "e"), free(world, "w")) == (2, 4)
    world.apply(moved := queue("a", 4, "west"))
    assert (free(world, "e"), free(world, "w")) == (4, 2)
    world.delete(moved[0])
    assert free(world, "w") == 4
    world.apply(moved)
    world.graph.resize("job", {A100: 5})
    assert free(world, "w") == 3
    world.finish("job")
    assert free(world, "w") == 8


def test_a_holder_may_arrive_before_its_queue():
    world = World()
    hold(world, "job", "a", 3)
    world.apply(queue("a", 4))
    assert free(world, "a") == 1


def test_only_a_change_that_admission_reads_counts():
    cluster_queue, _ = queue("a", 4)
    graph = World(cluster_queue).graph

    def apply(patch):
        return graph.apply(CLUSTER_QUEUE, ("", "a"), merge_patch(cluster_queue, patch))

    assert not apply({"status": {"pendingWorkloads": 1}, "metadata": {"resourceVersion": "2"}})
    assert apply({"spec": {"stopPolicy": "Hold"}})
    assert not graph.apply(CLUSTER_QUEUE, ("", "never seen"), None)


@pytest.mark.parametrize(
    ("objects", "code", "words"),
    [
        ([queue("a", [group(l4=1)], stopPolicy="Hold")], "Stopped", "ResourceFlavor l4 does not"),
        ([queue("a", [group(l4=1)])], "FlavorNotFound", "ResourceFlavor l4 does not exist"),
        ([queue("a", 1, **checks({"name": "k"}))], "AdmissionCheckNotFound", "AdmissionCheck k"),
        (
            [queue("a", 1, **checks({"name": "k"})), check("k", active=False)],
            "AdmissionCheckInactive",
            "AdmissionCheck k is not active",
        ),
        ([queue("a", 1), flavor("a100", topologyName="t")], "TopologyNotFound", "Topology t"),
        ([queue("a", 1), flavor("a100", nodeLabels=[])], "FlavorNotFound", "spec.nodeLabels"),
        (
            [queue("a", 1, "x"), cohort("x", parent="y"), cohort("y", parent="x")],
            "CohortCycle",
            "x -> y -> x",
        ),
        (
            [queue("a", 1, "c0"), *(cohort(f"c{n}", parent=f"c{n + 1}") for n in range(99))],
            "CohortTooDeep",
            "64 levels",
        ),
    ],
)
def test_an_inactive_queue_says_why(objects, code, words):
    graph = World(*objects).graph
    assert graph.queues["a"].inactive.code == code
    assert words in str(graph.route((NAMESPACE, "a")))


@pytest.mark.parametrize(
    ("objects", "code"),
    [
        ([], "LocalQueueDoesNotExist"),
        (queue("a", 1)[1:], "ClusterQueueDoesNotExist"),
        (queue("a", "many"), "ClusterQueueDoesNotExist"),
        (queue("a", 1, namespaceSelector=None), "NamespaceNotSelected"),
        (queue("a", 1, namespaceSelector={"matchLabels": {"a": "b"}}), "NamespaceNotSelected"),
    ],
)
def test_a_route_that_leads_nowhere_says_why(objects, code):
    assert World(*objects).graph.route((NAMESPACE, "a")).code == code


def test_a_namespace_can_be_selected_by_its_name():
    by_name = {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}}
    assert World(queue("a", 1, namespaceSelector=by_name)).graph.route((NAMESPACE, "a")).name == "a"


@pytest.mark.parametrize(
    ("parent", "cycle"), [("team", "org -> team -> lab -> org"), ("org", "org -> org")]
)
def test_a_cohort_that_would_close_a_cycle_is_refused_with_the_cycle(parent, cycle):
    graph = World(cohort("lab", parent="org"), cohort("team", parent="lab")).graph
    graph.check_cohort(cohort("team", parent="org"))
    with pytest.raises(FieldError, match=f"spec.parentName: would close a cycle: {cycle}$"):
        graph.check_cohort(cohort("org", parent=parent))


def test_checks_apply_by_flavor():
    rules = checks({"name": "z"}, {"name": "h", "onFlavors": ["h100"]})
    found = World(queue("a", [group(a100=1, h100=1)], **rules)).graph.queues["a"]
    assert [found.checks_for(on) for on in (None, {"a100"}, {"h100"})] == [["z"], ["z"], ["h", "z"]]


def job(workload_class=None, pod_class=None):
    labels = {PRIORITY_CLASS: workload_class} if workload_class else {}
    return {
        "metadata": {"labels": labels},
        "spec": {"template": {"spec": {"priorityClassName": pod_class}}},
    }


def test_priority_comes_from_the_label_then_the_pod_then_the_lowest_default():
    world = World(
        manifest("WorkloadPriorityClass", "urgent", value=100),
        manifest("PriorityClass", "pods", value=50),
    )
    priority = world.graph.priorities.of_job
    assert priority(BATCH_JOB, job()) == (0, None)
    world.apply(*(manifest("PriorityClass", f"d{n}", value=n, globalDefault=True) for n in (9, 7)))
    jobs = job("urgent", "pods"), job(None, "pods"), job()
    assert [priority(BATCH_JOB, each).value for each in jobs] == [100, 50, 7]
    assert priority(BATCH_JOB, job("typo", "pods")) == Barred(
        "WorkloadPriorityClassNotFound", "WorkloadPriorityClass typo does not exist"
    )
