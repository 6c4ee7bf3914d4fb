"""Random set-ups with all that bears on who is woken, and random workloads in them."""

from random import Random

from multikueue.admission.queueing.decisions import Preempting
from multikueue.admission.quota.holders import Holder
from tests.admission.builders import NAMESPACE, cohort, group, queue
from tests.admission.test_keepers import QUEUES, random_pods, world_with_lacks


def random_world(dice):
    flavors = dice.choice([["a100"], ["a100", "h100"]])
    inner = dice.choice([[], ["left", "right"], ["left", "right", "far"]])
    strict_share, limited_share = dice.choice([0, 0.4, 1]), dice.choice([0, 0.25])

    def quota(*choices, has_parent=True):
        def of_one():
            gpus = dice.choice(choices)
            limits = (x if dice.random() < limited_share else None for x in (2, gpus // 2))
            return (gpus, *limits) if has_parent else gpus

        return [group(("gpu", "cpu"), **{name: of_one() for name in flavors})]

    objects = [cohort("root", quota(0, 4, has_parent=False))]
    objects += (cohort(x, quota(0, 3), "right" if x == "far" else "root") for x in inner)
    for name in QUEUES:
        policies = {
            "withinClusterQueue": dice.choice(["Never", "LowerPriority"]),
            "reclaimWithinCohort": dice.choice(["Never", "Any", "LowerPriority"]),
        }
        if policies["reclaimWithinCohort"] != "Never" and dice.random() < 0.2:
            policies["borrowWithinCohort"] = {"policy": "LowerPriority"}
        parent, strict = dice.choice(["root", *inner]), dice.random() < strict_share
        objects.append(queue(name, quota(0, 2, 3, 4), parent, strict=strict, preemption=policies))
    return world_with_lacks(*objects, fair_sharing=dice.random() < 0.4)


def could_go(world):
    """Those on the waitlist that a try would admit or give victims."""
    parking = world.backlog.parking
    shelves = [each for each in parking.waitlist._entries if not parking.is_yielding(each)]
    firsts = (first for shelf in shelves for first in shelf.firsts)
    return [first.key for first in firsts if world.backlog._nominate(first).succeeds]


def sleepers(seed):
    dice = Random(seed)
    world = random_world(dice)
    for step in range(80):
        action, name, holders = dice.random(), dice.choice(QUEUES), world.graph.holders
        released = []
        if step > 20 and action < 0.35 and holders:
            released = [dice.choice(sorted(holders))]
        elif action > 0.95:
            world.backlog.remove(dice.randrange(step + 1))
        elif action > 0.92:  # as when a restart finds one that runs
            world.graph.hold(Holder(step, name, (NAMESPACE, name), {("a100", "gpu"): 1}, 0, 0, 0))
        else:
            pod_sets = (random_pods(dice, x) for x in ["main", "other"][: 1 + (action > 0.85)])
            world.submit(step, name, *pod_sets, priority=dice.choice([0, 0, 1, 2]))
        while True:
            world.finish(*released)
            evictions = (each.evict for each in world.settle() if isinstance(each, Preempting))
            if not (released := [victim.holder.key for some in evictions for victim in some]):
                break
        yield from ((step, key) for key in could_go(world))
