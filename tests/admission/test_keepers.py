"""StrictFIFO heads that rest while they keep quota back, against trying them in every cycle."""

import gc
import weakref
from random import Random

import pytest
from msgspec.structs import replace

from multikueue.admission.fitting import stakes
from multikueue.admission.fitting.lacks import keeps_nothing, lacks_of
from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.queueing import cycle, turns
from multikueue.admission.queueing.barrier import Barrier
from multikueue.admission.queueing.decisions import Preempting, Reserved
from multikueue.admission.queueing.keepers import Keepers
from multikueue.admission.queueing.roll_call import RollCall
from multikueue.admission.quota.holders import Holder
from multikueue.admission.reasons import Yielded
from multikueue.model.pods.pod_sets import PodSet
from tests.admission.builders import NAMESPACE, World, cohort, group, queue

QUEUES = [f"q{number}" for number in range(8)]
SEEDS = range(10, 24)


def world_with_lacks(*objects, **options):
    def nominator(waiting):
        found = nominate(world.graph, waiting.shape, queued_at=waiting.queued_at)
        lacks = () if found.succeeds else lacks_of(world.graph, waiting.shape)
        return replace(found, lacks=lacks)

    world = World(*objects, nominator=nominator, **options)
    return world


def random_world(dice, within, reclaim, inner):
    """The `inner` cohorts lie between the queues and the root."""
    flavors = dice.choice([["a100"], ["a100"], ["a100", "h100"]])
    has_limits, strict_share = dice.random() < 0.4, dice.choice([1, 1, 0.7])

    def quota(of_one):
        return [group(("gpu", "cpu"), **{name: of_one() for name in flavors})]

    def own():
        gpus = dice.choice([0, 2, 3, 4])
        limits = dice.choice([None, None, 0, 3]), dice.choice([None, None, gpus // 2])
        return (gpus, *limits) if has_limits else gpus

    def parent():
        return dice.choice(["all", *inner, *inner]) if inner else "all"

    policies = {"within": within, "reclaim": reclaim}
    queues = [
        queue(name, quota(own), parent(), strict=dice.random() < strict_share, **policies)
        for name in QUEUES
    ]
    shared = cohort("all", quota(lambda: dice.choice([0, 4])))
    cohorts = [cohort(x, quota(own), "right" if x == "far" else "all") for x in inner]
    fair_sharing = dice.random() < 0.4 and not inner  # or none would rest
    return world_with_lacks(shared, *cohorts, *queues, fair_sharing=fair_sharing)


def random_pods(dice, name):
    requests = ("cpu", dice.choice([0, 1000, 1000, 2000])), ("gpu", dice.choice([0, 1, 1, 2, 3, 4]))
    size = {"count": 2, "min_count": 1} if name == "main" and dice.random() < 0.15 else {"count": 1}
    return PodSet(name, requests=tuple(each for each in requests if each[1]), **size)


def play(seed, within=None, reclaim=None, inner=()):
    """After each step, the world and what has been admitted in it."""
    dice = Random(seed)
    world = random_world(dice, within, reclaim, inner)
    for step in range(70):
        action, name = dice.random(), dice.choice(QUEUES)
        if step > 25 and action < 0.4 and world.graph.holders:
            world.finish(dice.choice(sorted(world.graph.holders)))
        elif action > 0.9:
            world.backlog.remove(dice.randrange(step + 1))
        elif action > 0.87:  # as when a restart finds one that runs
            world.graph.hold(Holder(step, name, (NAMESPACE, name), {("a100", "gpu"): 1}, 0, 0, 0))
            world.graph.note_freed(world.graph.queues[name])
        else:
            pod_sets = (random_pods(dice, x) for x in ["main", "other"][: 1 + (action > 0.8)])
            world.submit(step, name, *pod_sets, priority=dice.choice([0, 0, 0, 1]))
        admitted = []
        while decisions := world.settle():
            admitted += (x.holder for x in decisions if isinstance(x, Reserved))
            evictions = (x.evict for x in decisions if isinstance(x, Preempting))
            world.finish(*(victim.holder.key for victims in evictions for victim in victims))
        yield world, [(each.key, each.usage) for each in admitted]


@pytest.mark.parametrize("levels", [1, 2, 3])
@pytest.mark.parametrize("within", [None, "LowerPriority"])
def test_they_admit_what_trying_every_head_in_every_cycle_does(monkeypatch, within, levels):
    def admissions(seed):
        inner = [[], ["left", "right"], ["left", "right", "far"]][levels - 1]
        return [admitted for _, admitted in play(seed, within, inner=inner)]

    monkeypatch.setattr(RollCall, "_set_aside", lambda *_: None)  # it would put some a cycle later
    if within:  # one that is shut out does not count on victims that have yet to stop
        monkeypatch.setattr(Keepers, "call_ahead_of", lambda *_: False)
        monkeypatch.setattr(Barrier, "shuts_out", lambda *_: False)
    for seed in SEEDS if levels == 1 else SEEDS[:7]:
        monkeypatch.setattr(stakes, "_MOST_WAYS", 16 if seed % 4 else 1)
        by_keepers = admissions(seed)
        with monkeypatch.context() as plain:
            plain.setattr(turns, "may_rest", lambda *x: bool(x[-1]) and keeps_nothing(*x))
            assert by_keepers == admissions(seed), seed


@pytest.mark.parametrize("heads", [2, 32])
def test_none_that_rests_could_go_and_each_has_a_reason(monkeypatch, heads):
    yielded = 0
    for seed in SEEDS:
        monkeypatch.setattr(cycle, "HEADS_AT_A_TIME", heads)
        for step, (world, _) in enumerate(play(seed)):
            if step % 7 == 6:
                reasons = [world.backlog.why_waiting(x) for x in range(step) if x in world.backlog]
                assert all(reasons), seed
                yielded += reasons.count((Yielded(),))
                world.backlog.wake_all()
                assert world.admitted() == [], seed
    assert yielded > 10


def test_a_cycle_is_freed_at_once_with_all_that_its_heads_refer_to(request):
    gc.disable()
    request.addfinalizer(gc.enable)
    world = world_with_lacks(queue("a", 1, "all", strict=True))
    made = cycle.Cycle(world.scheduler._umpire)
    assert not made.go_on(0)
    made = weakref.ref(made)
    assert made() is None


def test_a_release_tries_a_few_of_a_hundred_that_keep_quota_or_are_shut_out():
    names = [f"q{number}" for number in range(100)]
    world = world_with_lacks(*(queue(name, 4, "all", strict=True) for name in [*names, "b"]))
    for key, gpus in enumerate([1, 1, 1, 1, 400]):
        world.run(key, "b", gpus)
    for number, name in enumerate(names):
        world.submit(name, name, 1 if number % 2 else 4)
        assert world.admitted() == []
    before = world.scheduler.tries
    for key in range(3):
        world.finish(key)
        assert world.admitted() == []
    assert world.backlog.why_waiting("q99") == (Yielded(),)
    assert world.scheduler.tries - before <= 3
    world.backlog.remove("q0")
    assert world.admitted() == ["q1"]
    assert world.scheduler.tries - before <= 10
