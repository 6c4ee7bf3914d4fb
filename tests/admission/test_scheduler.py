import pytest

from multikueue.admission.fitting.nomination import Nomination, nominate, refused
from multikueue.admission.queueing.decisions import Failed, Preempting, Reserved
from multikueue.admission.reasons import Remark, Truce
from tests.admission.builders import World, group, local_queue, manifest, queue, shape


def watched(*objects, **options):
    """A world whose `tried` lists every nomination, and in which shapes can be hopeless."""

    def nominator(waiting):
        world.tried.append(waiting.key)
        if waiting.shape.extra == "nowhere":
            return refused([Remark("no cluster could hold it")], hopeless=True)
        found = nominate(world.graph, waiting.shape, queued_at=waiting.queued_at)
        return Nomination(found.assignment, found.victims, payload=f"cluster for {waiting.key}")

    world = World(*objects, nominator=nominator, **options)
    world.tried = []
    return world


def test_a_line_goes_by_priority_then_time_then_arrival():
    world = World(queue("a", 99))
    for key, gpus, priority, time in [
        ("z", 1, 0, 5),
        ("y", 2, 0, 5),
        ("x", 1, 0, 4),
        ("w", 1, 1, 9),
    ]:
        world.backlog.add(key, shape("a", gpus, priority=priority), time)
    world.backlog.add("z", shape("a", 3), 5)
    assert [world.backlog.place(key) for key in "wxzy"] == [1, 2, 3, 4]
    assert world.admitted() == list("wxzy")


@pytest.mark.parametrize(("strict", "admitted"), [(False, ["small"]), (True, [])])
def test_only_strict_fifo_keeps_a_small_workload_behind_a_blocked_one(strict, admitted):
    world = World(queue("a", 4, strict=strict))
    world.run("running", "a", 2)
    world.submit("big", "a", 4)
    world.submit("small", "a", 1)
    assert world.admitted() == admitted
    assert world.why("big") == [
        "flavor a100: needs 4 gpu, and the quota of ClusterQueue a leaves 2 free"
    ]


def test_removing_a_strict_head_lets_the_next_go():
    world = World(queue("a", 4, strict=True))
    world.submit("too big", "a", 5)
    world.submit("small", "a", 1)
    assert world.admitted() == []
    assert world.why("small") == ["waiting behind 1 more in ClusterQueue a"]
    world.backlog.remove("too big")
    assert world.admitted() == ["small"]


def test_a_hopeless_head_blocks_nobody_even_in_strict_fifo():
    world = watched(queue("a", 4, strict=True))
    world.submit("lost", "a", 1, extra="nowhere")
    world.submit("next", "a", 1)
    assert world.admitted() == ["next"]
    assert world.why("lost") == ["no cluster could hold it"]


@pytest.mark.parametrize(
    ("wake", "tried"),
    [
        (lambda backlog: backlog.wake_queue("a"), {"a"}),
        (lambda backlog: backlog.wake_tree("a"), {"a", "b"}),
        (lambda backlog: backlog.wake_all(), {"a", "b", "c"}),
        (lambda backlog: backlog.wake_all(hopeless=False), set()),
    ],
)
def test_the_caller_can_wake_a_queue_a_tree_or_all(wake, tried):
    world = watched(queue("a", 1, "tree"), queue("b", 1, "tree"), queue("c", 1))
    for name in "abc":
        world.submit(name, name, 1, extra="nowhere")
    world.settle()
    world.tried.clear()
    wake(world.backlog)
    assert world.settle() == []
    assert set(world.tried) == tried


def test_a_release_tries_one_workload_of_each_shape_that_might_fit_in_that_tree_alone():
    world = watched(queue("a", 1, "tree"), queue("elsewhere", 1))
    for index in range(500):
        world.submit(index, "a", 1)
        world.submit(f"never {index}", "a", 2)
        world.submit(f"elsewhere {index}", "elsewhere", 1)
    world.settle()
    world.tried.clear()
    world.submit("latecomer", "a", 1)
    assert not world.scheduler.has_work()
    assert world.why("latecomer") == world.why(1) != []
    world.finish(0)
    assert world.admitted() == [1]
    assert world.tried == [1, 2]


def blocked_owner(*borrowers, **options):
    """The strict queue `owner` waits for all of its four GPUs, of which two are lent."""
    world = World(queue("owner", 4, "all", strict=True, **options), *borrowers)
    world.run("lent", "b", 2)
    world.submit("whole", "owner", 4, priority=-1)
    assert [type(each) for each in world.settle()] == [Failed]
    return world


def test_a_blocked_strict_head_keeps_its_quota_from_borrowers_without_spinning():
    world = blocked_owner(queue("b", 0, "all"))
    world.submit("more", "b", 1)
    assert world.admitted() == []
    assert world.why("more") == [
        "the quota that it needs is kept for the workload at the head of another queue"
    ]
    world.backlog.remove("whole")
    assert world.admitted() == ["more"]


def test_a_head_that_is_kept_from_one_flavor_takes_the_next():
    world = blocked_owner(queue("b", [group(a100=0, h100=1)], "all"))
    world.submit("more", "b", 1)
    (reserved,) = world.settle()
    assert reserved.holder.usage == {("h100", "gpu"): 1}


def test_a_head_that_is_kept_waiting_for_another_queue_does_not_block_its_own():
    world = blocked_owner(queue("b", [group(a100=0, h100=1)], "all"))
    world.submit("needs a100", "b", 2)
    world.submit("fits h100", "b", 1)
    assert world.admitted() == ["fits h100"]


def test_a_preemptor_evicts_once_and_then_gets_the_room_that_it_made():
    world = World(queue("a", 4, within="LowerPriority"))
    world.run("first", "a", 2)
    world.run("second", "a", 2)
    world.submit("preemptor", "a", 4, priority=5)
    assert [type(each) for each in world.settle()] == [Preempting]
    world.submit("higher", "a", 2, priority=9)
    assert [world.backlog.place(key) for key in ("preemptor", "higher")] == [1, 2]
    world.finish("first")
    assert world.settle() == []
    assert world.why("preemptor")[0] == "waiting for 1 preempted workload to stop"
    world.finish("second")
    assert world.admitted() == ["preemptor"]


def test_a_preemptor_that_was_parked_no_longer_goes_first():
    world = World(queue("a", 4, within="LowerPriority"))
    world.run("low", "a", 4)
    world.submit("preemptor", "a", 4, priority=5)
    world.settle()
    world.apply(queue("a", 4))
    world.submit("higher", "a", 4, priority=9)
    world.settle()
    world.finish("low")
    assert world.admitted() == ["higher"]


def test_an_eviction_that_failed_is_asked_for_again():
    world = World(queue("a", 4, within="LowerPriority"))
    world.run("low", "a", 4)
    world.submit("high", "a", 4, priority=5)
    world.settle()
    world.graph.mark_evicted("low", False)
    assert world.evicted() == {"low": "InClusterQueue"}


def test_a_refused_reservation_is_nominated_again_only_if_another_took_the_room():
    room = ["one slot"]
    world = watched(queue("a", 1), queue("b", 1), confirm=lambda *_: bool(room and room.pop()))
    world.submit("first", "a", 1)
    world.submit("second", "b", 1)
    (reserved,) = world.settle()
    assert (type(reserved), reserved.nomination.payload) == (Reserved, "cluster for first")
    assert world.tried == ["first", "second", "second"]
    assert list(world.graph.holders) == ["first"]


def test_a_workload_waits_for_its_queue_to_appear_and_is_told_each_thing_that_is_missing():
    world = World()
    world.submit("early", "a", 2)
    cluster_queue, local = queue("a", 1, namespaceSelector={"matchLabels": {"team": "a"}})
    labelled = manifest("Namespace", "ml") | {"metadata": {"name": "ml", "labels": {"team": "a"}}}
    for step, words in [
        ([], "LocalQueue ml/a does not exist"),
        (local, "ClusterQueue a does not exist"),
        (cluster_queue, "does not select namespace ml"),
        (labelled, "allows at most 1"),
    ]:
        world.apply(step)
        (failed,) = world.settle()
        assert words in str(failed.reasons[0])
    world.apply(queue("a", 2))
    assert world.admitted() == ["early"]


def test_stopping_a_local_queue_takes_its_head_out_of_the_way():
    world = World(queue("a", 4, strict=True), local_queue("other", "a"))
    world.submit("too big", "other", 5)
    world.submit("small", "a", 1)
    world.settle()
    world.apply(local_queue("other", "a", stopPolicy="Hold"))
    assert world.admitted() == ["small"]
    assert world.backlog.place("too big") is None


def test_a_victim_cannot_take_back_the_room_that_it_left():
    policy = {"reclaimWithinCohort": "Any", "borrowWithinCohort": {"policy": "LowerPriority"}}
    world = World(queue("a", 2, "all", preemption=policy), queue("b", 2, "all"))
    world.run("big", "b", 3)
    world.run("small", "b", 1)
    world.submit("preemptor", "a", 4, priority=1)
    assert world.evicted().keys() == {"big", "small"}
    world.finish("small")
    world.submit("small", "b", 1)  # within its own quota, so it would go before a borrower
    assert world.admitted() == []
    world.finish("big")
    assert world.admitted() == ["preemptor"]


def test_a_circle_of_preemption_stops_until_something_finishes():
    world = World(
        queue("a", 2, "all", within="LowerOrNewerEqualPriority", reclaim="Any"),
        queue("b", 2, "all", reclaim="Any"),
        queue("lender", 2, "all"),
        fair_sharing=True,
    )
    # The oldest displaces the owner, who reclaims from the modest, whose share beats the oldest's.
    circle = {"oldest": ("a", 6), "owner": ("a", 2), "modest": ("b", 5)}
    for time, (key, wanted) in enumerate(circle.items()):
        world.backlog.add(key, shape(*wanted), time)
    world.submit("bystander", "lender", 0)
    evictions = []
    while len(evictions) < 20 and (evicted := world.evicted()):
        evictions += evicted
        for key in evicted:
            world.backlog.add(key, shape(*circle[key]), world.graph.release(key).queued_at)
    assert set(evictions) == set(circle)
    assert len(evictions) <= 2 * len(circle)
    reasons = [reason for key in circle if key in world.backlog for reason in world.why(key)]
    assert str(Truce()) in reasons
    world.finish("bystander")
    assert world.evicted()
