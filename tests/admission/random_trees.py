"""Contests drawn at random. One seed always gives the same contest."""

from random import Random

from multikueue.admission.fitting.nomination import nominate
from tests.admission.contests import shape_of, world_of


def random_contest(seed, *, fair_sharing, flavors=("a100", "h100"), preemption=True, strict=0.2):
    random = Random(seed)
    cohorts = [_cohort(random, 0, flavors)]
    cohorts += [_cohort(random, index, flavors) for index in range(1, random.randint(1, 4))]
    queues = [
        _queue(random, index, cohorts, flavors)
        | (_preemption(random) if preemption else {})
        | ({"strict": True} if random.random() < strict else {})
        for index in range(random.randint(3, 5))
    ]
    contest = {"fairSharing": fair_sharing, "cohorts": cohorts, "queues": queues}
    contest |= {"running": [], "waiting": []}
    for _ in range(random.randint(0, 8)):
        workload = random_workload(random, queues[: random.choice((1, 2, 5))])
        found = nominate(world_of(contest).graph, shape_of(workload), preempt=False)
        if found.succeeds:
            contest["running"].append([*workload, found.assignment.pod_sets[0].flavors["gpu"]])
    contest["waiting"] = [random_workload(random, queues) for _ in range(random.randint(6, 12))]
    return contest


def random_workload(random, queues):
    name = random.choice(queues)["name"]
    return [name, random.choice((0, 0, 5, 10)), random.randint(1, 4), random.randint(1, 5)]


def _cohort(random, index, flavors):
    cohort = {"name": f"c{index}", "quota": {}}
    if random.random() < 0.5:
        cohort["quota"] = {name: _quota(random, limits=index > 0) for name in flavors}
    if index:
        cohort |= {"parent": f"c{random.randrange(index)}"} | _weight(random)
    return cohort


def _queue(random, index, cohorts, flavors):
    quota = {name: _quota(random, limits=True) for name in flavors}
    queue = {"name": f"q{index}", "cohort": random.choice(cohorts)["name"], "quota": quota}
    if len(flavors) > 1 and random.random() < 0.5:
        searches = ("MayStopSearch", "TryNextFlavor")
        fields = ("whenCanBorrow", "whenCanPreempt")
        queue["flavorFungibility"] = {field: random.choice(searches) for field in fields}
    return queue | _weight(random)


def _quota(random, *, limits):
    nominal = random.randint(0, 6)
    borrowing = random.randint(0, 8) if limits and random.random() < 0.25 else None
    lending = random.randint(0, nominal) if limits and random.random() < 0.25 else None
    return [nominal] if borrowing is lending is None else [nominal, borrowing, lending]


def _weight(random):
    weight = random.choice((1, 1, 1, 2, 3, "500m", 0))
    return {} if weight == 1 else {"fairSharing": {"weight": weight}}


def _preemption(random):
    policies = {
        "withinClusterQueue": random.choice(
            ("Never", "LowerPriority", "LowerOrNewerEqualPriority")
        ),
        "reclaimWithinCohort": random.choice(("Never", "LowerPriority", "Any", "Any")),
    }
    if policies["reclaimWithinCohort"] != "Never" and random.random() < 0.25:
        policies["borrowWithinCohort"] = {"policy": "LowerPriority"}
    return {"preemption": policies}
