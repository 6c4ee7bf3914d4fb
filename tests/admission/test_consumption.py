import pytest

from multikueue.admission.quota.consumption import UsagePolicy
from multikueue.admission.status import status_of
from multikueue.model.resources import LOCAL_QUEUE
from tests.admission.builders import NAMESPACE, World, local_queue, queue

POLICY = UsagePolicy(half_life=1e6, sampling_interval=1e6)
BY_USAGE = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}


def shared(gpus, *more, **options):
    objects = queue("a", gpus, **BY_USAGE, **options), local_queue("b", "a"), *more
    return World(*objects, usage_policy=POLICY)


def score(world, name):
    return world.graph.usage_score((NAMESPACE, name), world.graph.queues["a"])


def test_a_burst_is_shared_between_local_queues_by_weight_whatever_the_priorities():
    world = shared(8, local_queue("b", "a", fairSharing={"weight": 3}))
    for index in range(8):
        world.submit(("a", index), "a", 1, priority=9)
        world.submit(("b", index), "b", 1)
    assert "".join(name for name, _ in world.admitted()) == "abbbbabb"


def test_usage_moves_half_way_to_what_is_admitted_in_each_half_life():
    world = shared(8)
    world.run("job", "a", 8)
    world.graph.mark_admitted("job")
    assert score(world, "a") == 4
    world.scheduler.sample_usage(1e6)
    assert score(world, "a") == pytest.approx(6, abs=1e-3)
    world.finish("job")
    world.scheduler.sample_usage(3e6)
    assert score(world, "a") == pytest.approx(1.5, abs=1e-3)


def test_the_heavier_local_queue_is_preempted_first():
    world = shared(4, within="LowerPriority")
    world.run("heavy", "a", 3, priority=1)
    world.run("light", "b", 1)
    world.submit("urgent", "b", 1, priority=9)
    assert list(world.evicted()) == ["heavy"]


def test_history_survives_a_restart_in_the_local_queues_status():
    world, local = shared(8), local_queue("c", "a")
    world.apply(local)
    world.run("job", "c", 1)
    saved = local | {"status": status_of(world.backlog, LOCAL_QUEUE, local, world.now)}
    assert score(shared(8, saved), "c") == 0.5
