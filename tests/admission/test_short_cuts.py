"""Each short cut in preemption against the long way round, on crowded trees that keep changing."""

import gc
import math
from random import Random
from weakref import WeakSet

import pytest
from msgspec.structs import replace

from multikueue.admission.fitting import victim_supplies
from multikueue.admission.fitting.lacks import lacks_of
from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.fitting.victim_supplies import Spoils
from multikueue.admission.preemption.fair import FairOrder
from multikueue.admission.preemption.search import Contender, VictimSearch
from multikueue.admission.preemption.victims import search_victims
from multikueue.admission.queueing.decisions import Preempting
from multikueue.admission.queueing.sources import Sources
from multikueue.admission.quota import borrowers
from multikueue.admission.quota.graph import BOTH_STRATEGIES
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.tree import Trial
from multikueue.model.pods.pod_sets import PodSet
from tests.admission.builders import NAMESPACE, World, cohort, group, queue, shape
from tests.admission.plain_victims import plain_victims

GPU, CPU = ("a100", "gpu"), ("a100", "cpu")
QUEUES = [f"q{number}" for number in range(8)]


def crowded_world(dice, *, fair, nested, cpus, **options):
    """Quota is in GPUs, and for each of those there are `cpus` thousandths of a CPU."""

    def quota(gpus, lent=None):
        built = group(("gpu", "cpu"), a100=(gpus, None, lent))
        built["flavors"][0]["resources"][1] = {"name": "cpu", "nominalQuota": f"{gpus * cpus}m"}
        return [built]

    inner = ["left", "right", "far"] if nested else []
    objects = [cohort("root", quota(dice.choice([8, 20])))]
    objects += (
        cohort(name, quota(dice.choice([0, 5])), "right" if name == "far" else "root")
        for name in inner
    )
    for name in QUEUES:
        preemption = {
            "withinClusterQueue": dice.choice(["Never", "LowerPriority", "LowerPriority"]),
            "reclaimWithinCohort": dice.choice(["Any", "Any", "Any", "LowerPriority"]),
            "borrowWithinCohort": {"policy": dice.choice(["Never", "Never", "LowerPriority"])},
        }
        own, weight = dice.choice([0, 0, 1, 3]), {"weight": dice.choice([1, 1, 1, 2, 0])}
        its = quota(own, dice.choice([None, None, None, own // 2]))
        parent = dice.choice(["root", *inner, *inner])
        objects.append(queue(name, its, parent, preemption=preemption, fairSharing=weight))
    strategies = dice.choice([BOTH_STRATEGIES] * 3 + [BOTH_STRATEGIES[:1], BOTH_STRATEGIES[1:]])
    return World(*objects, fair_sharing=fair, strategies=strategies, **options)


def random_shape(dice):
    requests = ("cpu", dice.choice([1, 2, 3])), ("gpu", dice.choice([0, 1, 1, 2, 2, 4]))
    pod = PodSet("main", 1, tuple(each for each in requests if each[1]))
    return shape(dice.choice(QUEUES), pod, priority=dice.choice([0, 0, 1, 2]))


def usage_of(shape):
    return {("a100", name): amount for name, amount in shape.pod_sets[0].requests}


def stirred_up(world, dice):
    """Holders come, go and are evicted, in no fair order. Each time, it gives a shape to try."""
    graph = world.graph
    for step in range(70):
        new = random_shape(dice)
        name, usage, now = new.local_queue[1], usage_of(new), world.tick()
        if graph.queues[name].has_room(usage):
            graph.hold(Holder(step, name, (NAMESPACE, name), usage, new.priority, now, now))
        elif graph.holders and dice.random() < 0.5:
            dice.choice([graph.release] * 4 + [graph.mark_evicted])(dice.choice([*graph.holders]))
        yield random_shape(dice)


def search_for(world, shape, also_fits=None):
    own, usage = world.graph.route(shape.local_queue), usage_of(shape)
    contested = [pair for pair, x in usage.items() if not own.has_room({pair: x})] or [*usage]
    contender = Contender(world.graph, own, shape.priority, math.inf, None)
    return VictimSearch(contender, usage, contested, also_fits)


@pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])
@pytest.mark.parametrize("fair", [False, True], ids=["classic", "fair"])
def test_a_search_that_stops_early_finds_the_victims_of_a_full_one(monkeypatch, fair, nested):
    preemptions = 0
    for seed in range(14):
        monkeypatch.setattr(borrowers, "_FEW_HOLDERS", 64 if seed % 3 else 1)
        dice = Random(seed)
        world = crowded_world(dice, fair=fair, nested=nested, cpus=dice.choice([1, 2, 100]))
        for wanted in stirred_up(world, dice):
            also_fits = dice.choice([None, lambda gone: sum(h.key % 2 for h in gone) > 1])
            search = search_for(world, wanted, also_fits)
            found = search_victims(search.contender, search.usage, search.contested, also_fits)
            assert [(v.holder.key, v.reason) for v in found] == plain_victims(search), seed
            preemptions += len(found) > 1
    assert preemptions > 50


@pytest.mark.parametrize("cpus", [2, 100], ids=["short of both", "short of GPUs"])
@pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])
def test_the_spoils_have_all_that_a_search_could_take_from_other_queues(cpus, nested):
    exact = 0
    for seed in range(25):
        dice = Random(seed)
        world = crowded_world(dice, fair=True, nested=nested, cpus=cpus)
        for wanted in stirred_up(world, dice):
            supplies = (lack.supply for lack in lacks_of(world.graph, wanted))
            if not (supply := next((x for x in supplies if isinstance(x, Spoils)), None)):
                continue
            taken = set()
            for contested in supply.taker.contests():
                with search_for(world, wanted) as search:
                    search.contested = contested
                    for victim in FairOrder(search).victims():
                        search.remove(victim)
                        taken |= set() if victim.queue is search.queue else {victim.holder.key}
            spoils = supply.of_others()
            foreseen = {holder.key for holder in spoils if holder.queue != search.queue.name}
            assert taken == foreseen if nested else taken <= foreseen, seed
            exact += len(taken) > 0 and taken == foreseen
    assert exact > 50


@pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])
def test_a_look_at_the_first_few_spoils_gives_the_answer_of_a_full_count(monkeypatch, nested):
    monkeypatch.setattr(victim_supplies, "_FEW_VICTIMS", 2)
    most = 0
    for seed in range(10):
        dice = Random(seed)
        world = crowded_world(dice, fair=True, nested=nested, cpus=100)
        for wanted in stirred_up(world, dice):
            supplies = (lack.supply for lack in lacks_of(world.graph, wanted))
            for supply in (each for each in supplies if isinstance(each, Spoils)):
                [room] = supply.rooms()
                assert supply.has(room.largest), seed
                assert not supply.has(room.largest + 1), seed
                most = max(most, len([*supply.of_others()]))
    assert most > 2


@pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])
def test_remembered_spoils_do_not_keep_a_released_workload_alive(nested):
    class Job:
        pass

    dice, remembered = Random(0), 0
    world = crowded_world(dice, fair=True, nested=nested, cpus=100)
    graph, jobs = world.graph, WeakSet()
    for _ in range(30):
        new = random_shape(dice)
        graph.hold(Holder(Job(), new.local_queue[1], new.local_queue, usage_of(new)))
    jobs.update(graph.holders)
    for _ in range(30):
        supplies = [lack.supply for lack in lacks_of(graph, random_shape(dice))]
        remembered += sum(len([*x.of_others()]) for x in supplies if isinstance(x, Spoils))
    del supplies
    while graph.holders:
        graph.release(next(iter(graph.holders)))
    gc.collect()
    assert remembered
    assert not jobs


@pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])
def test_news_passes_over_only_the_spoils_that_are_empty(nested):
    passed_over = 0
    for seed in range(12):
        dice, sources = Random(seed), Sources()
        world = crowded_world(dice, fair=True, nested=nested, cpus=dice.choice([2, 100]))
        for wanted in stirred_up(world, dice):
            for supply in (lack.supply for lack in lacks_of(world.graph, wanted)):
                if isinstance(supply, Spoils):
                    sources.add(supply)
                    if supply not in sources.helped_by(supply.sources[0]):
                        assert not [*supply.of_others()], seed
                        passed_over += 1
                    sources.remove(supply)
    assert passed_over > 20


@pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])
@pytest.mark.parametrize("fair", [False, True], ids=["classic", "fair"])
def test_none_that_waits_for_victims_in_other_queues_could_have_them(fair, nested):
    def nominator(waiting):
        found = nominate(world.graph, waiting.shape, queued_at=waiting.queued_at)
        lacks = () if found.succeeds else lacks_of(world.graph, waiting.shape)
        return replace(found, lacks=lacks)

    def settle():
        while victims := [v for d in world.settle() if isinstance(d, Preempting) for v in d.evict]:
            world.finish(*(victim.holder.key for victim in victims))

    checked = 0
    for seed in range(10):
        dice = Random(seed)
        world = crowded_world(dice, fair=fair, nested=nested, cpus=100, nominator=nominator)
        for step in range(70):
            world.backlog.add(step, random_shape(dice), world.tick())
            settle()
            if step < 25 or dice.random() < 0.4:
                continue
            world.finish(dice.choice([*world.graph.holders]))
            settle()
            world.graph.note_freed(world.graph.queues["q0"])  # for those that the last gave victims
            if world.settle() and any(each.evicted for each in world.graph.holders.values()):
                world.finish(*(key for key, h in world.graph.holders.items() if h.evicted))
                continue
            for shelf, entries in world.backlog.parking.waitlist._entries.items():
                lacks = [entry.lack for entry in entries.values()]
                if not any(lack.is_met for lack in lacks):
                    checked += 1
                    assert not any(nominator(first).succeeds for first in shelf.firsts), seed
                elif all(x.from_victims < x.amount for x in lacks if not x.counts_victims):
                    assert not any(nominator(first).victims for first in shelf.firsts), seed
    assert checked > 300


@pytest.mark.parametrize("sign", [1, -1])
def test_a_share_is_foreseen_as_a_charge_would_make_it(sign):
    for seed in range(5):
        dice = Random(seed)
        world = crowded_world(dice, fair=True, nested=True, cpus=2)
        for wanted in stirred_up(world, dice):
            own, usage = world.graph.route(wanted.local_queue), usage_of(wanted)
            foreseen = own.share_after(usage, sign)
            with Trial() as trial:
                trial.charge(own, usage, sign)
                assert foreseen == own.share(), seed
