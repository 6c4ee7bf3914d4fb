import pytest

from multikueue.admission.fitting.flavors import assign_flavors
from multikueue.admission.workloads import admission_of, holder_of, queue_time, shape_of
from multikueue.model.conditions import condition
from multikueue.model.objects import format_time
from tests.admission.builders import NAMESPACE, World, queue


def workload(*conditions, done=0, active=True):
    """Four pods of two GPUs, created at time 100."""
    template = {"spec": {"containers": [{"resources": {"limits": {"gpu": 2}}}]}}
    return {
        "metadata": {"namespace": NAMESPACE, "creationTimestamp": format_time(100)},
        "spec": {
            "queueName": "a",
            "active": active,
            "podSets": [{"count": 4, "template": template}],
        },
        "status": {
            "conditions": [condition(kind, True, reason, "", 200) for kind, reason in conditions],
            "reclaimablePods": [{"name": "main", "count": done}],
        },
    }


def reserved(*conditions, **options):
    assignment = assign_flavors(World(queue("a", 8)).graph, shape_of(workload()))
    obj = workload(("QuotaReserved", "QuotaReserved"), *conditions, **options)
    obj["status"]["admission"] = admission_of("a", assignment)
    return obj


def test_finished_pods_are_neither_asked_for_nor_charged():
    assert shape_of(workload(done=1)).pod_sets[0].count == 3
    charges = [holder_of("key", reserved(done=done)).usage for done in (0, 1)]
    assert charges == [{("a100", "gpu"): 8}, {("a100", "gpu"): 6}]


def test_quota_is_held_through_an_eviction_but_not_once_finished_or_deactivated():
    assert holder_of("key", reserved(("Evicted", "Preempted"))).evicted
    assert holder_of("key", reserved(("Finished", "Succeeded"))) is None
    assert holder_of("key", reserved(active=False)) is None
    assert holder_of("key", workload()) is None


def test_a_deactivated_job_holds_its_quota_until_its_pods_have_stopped():
    stopping = reserved(active=False)
    stopping["metadata"]["labels"] = {"kueue.x-k8s.io/job-uid": "1"}
    assert holder_of("key", stopping).evicted


@pytest.mark.parametrize(("reason", "time"), [("Preempted", 100), ("PodsReadyTimeout", 200)])
def test_only_a_failure_to_start_costs_the_place_in_line(reason, time):
    assert queue_time(workload(("Evicted", reason))) == time
