"""What must hold on any tree, checked against arithmetic that shares nothing with the engine's."""

from collections import Counter
from random import Random

import pytest

from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.queueing.decisions import Preempting, Reserved
from multikueue.admission.reasons import Yielded
from tests.admission.contests import objects_of, shape_of, world_of
from tests.admission.random_trees import random_contest, random_workload

PAIRS = [(flavor, resource) for flavor in ("a100", "h100") for resource in ("cpu", "gpu")]

pytestmark = pytest.mark.parametrize("fair", [False, True], ids=["classic", "fair"])


def books(contest, charges, pair):
    """For each node: what it uses, and the most that it may."""
    nodes = {node["name"]: node for node in contest["cohorts"] + contest["queues"]}
    parents = {name: node.get("parent") or node.get("cohort") for name, node in nodes.items()}
    unit, found = 1000 if pair[1] == "cpu" else 1, {}

    def passed_up(name):
        nominal, borrowing, lending = [*nodes[name]["quota"].get(pair[0], [0]), None, None][:3]
        below = [passed_up(child) for child in nodes if parents[child] == name]
        quota = nominal * unit + sum(lent for lent, _ in below)
        used = sum(usage.get(pair, 0) for queue, usage in charges if queue == name)
        used += sum(taken for _, taken in below)
        headroom = 0 if parents[name] is None else 10**9 if borrowing is None else borrowing * unit
        found[name] = used, quota + headroom
        private = 0 if lending is None else max(0, quota - lending * unit)
        return quota - private, max(0, used - private)

    passed_up("c0")
    return found


def within_limits(contest, charges):
    return all(
        used <= most for pair in PAIRS for used, most in books(contest, charges, pair).values()
    )


def charges_in(world, without=()):
    return [(h.queue, h.usage) for h in world.graph.holders.values() if h.key not in without]


def churn(world, contest, random):
    """Submits, withdraws and finishes at random, and stops after each to let the caller look."""
    for step in range(20):
        action = random.random()
        if action < 0.5:
            workload = random_workload(random, contest["queues"])
            world.backlog.add(f"w{100 + step}", shape_of(workload), world.tick())
        elif action < 0.6:
            world.backlog.remove(f"w{random.randrange(12)}")
        elif world.graph.holders:
            world.finish(random.choice(list(world.graph.holders)))
        yield


def test_no_limit_is_passed_and_quota_is_conserved(fair):
    for seed in range(60):
        contest = random_contest(seed, fair_sharing=fair)
        world = world_of(contest)
        for _ in churn(world, contest, Random(seed)):
            world.settle()
            nodes = {**world.graph.queues, **world.graph.cohorts}
            for pair in PAIRS:
                for name, (used, most) in books(contest, charges_in(world), pair).items():
                    assert nodes[name].account(pair).used == used <= most, seed
        world.finish(*world.graph.holders)
        assert not any(a.used for node in nodes.values() for a in node.accounts.values()), seed


def test_victims_make_room_and_none_is_needless(fair):
    preemptions = 0
    for seed in range(400):
        contest = random_contest(seed, fair_sharing=fair)
        world = world_of(contest)
        for workload in contest["waiting"]:
            found = nominate(world.graph, shape_of(workload), queued_at=0)
            if not found.victims:
                continue
            preemptions += 1
            keys, claim = (
                {v.holder.key for v in found.victims},
                (workload[0], found.assignment.usage),
            )
            assert within_limits(contest, [*charges_in(world, keys), claim]), seed
            for spared in keys:
                charges = [*charges_in(world, keys - {spared}), claim]
                # Classic preemption may take more, if that saves the preemptor from borrowing.
                assert not within_limits(contest, charges) or (
                    not fair and borrows(contest, charges, claim)
                ), seed
    assert preemptions > 100


def borrows(contest, charges, claim):
    name, usage = claim
    quota = next(queue["quota"] for queue in contest["queues"] if queue["name"] == name)
    used = sum((Counter(each) for queue, each in charges if queue == name), Counter())
    return any(used[f, r] > quota[f][0] * (1000 if r == "cpu" else 1) for f, r in usage)


def test_preemption_settles_although_victims_queue_again(fair):
    evictions = 0
    for seed in range(300):
        contest = random_contest(seed, fair_sharing=fair)
        world = world_of(contest)
        shapes = {f"r{n}": shape_of(each) for n, each in enumerate(contest["running"])}
        for _ in range(30):
            decisions = world.settle()
            shapes |= {d.waiting.key: d.waiting.shape for d in decisions if isinstance(d, Reserved)}
            victims = [v.holder for d in decisions if isinstance(d, Preempting) for v in d.evict]
            evictions += len(victims)
            for victim in victims:
                world.finish(victim.key)
                world.backlog.add(victim.key, shapes[victim.key], victim.queued_at)
        assert not world.scheduler.has_work(), seed
    assert evictions > 100


def test_no_wake_is_lost_and_every_wait_has_a_reason(fair):
    """Through edits of the tree too: at rest, trying everything again admits nobody."""
    for seed in range(80):
        random = Random(seed)
        contest = random_contest(seed, fair_sharing=fair, preemption=False)
        other = random_contest(seed + 1000, fair_sharing=fair, preemption=False)
        edits = objects_of(contest) + objects_of(other)
        world = world_of(contest)
        for _ in churn(world, contest, random):
            if random.random() < 0.5:
                random.choice((world.apply, world.apply, world.delete))(random.choice(edits))
            world.settle()
            keys = [key for n in range(120) if (key := f"w{n}") in world.backlog]
            assert all(world.why(key) for key in keys), seed
            reasons = [reason for key in keys for reason in world.backlog.why_waiting(key)]
            # Other entrants can reorder a tournament, and so let a head slip past one it yields to.
            may_slip = fair and any(isinstance(reason, Yielded) for reason in reasons)
            world.backlog.wake_all()
            assert world.admitted() == [] or may_slip, seed
