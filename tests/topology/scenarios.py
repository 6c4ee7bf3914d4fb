"""Seeded random node sets, and workloads to place on them."""

import itertools
import random

from multikueue.model.conditions import is_true
from multikueue.model.kueue.topology_assignments import sites_of
from multikueue.model.labels import HOSTNAME
from tests.topology import builders
from tests.topology.builders import BLOCK, POOL, RACK, ZONE

_LEVELS = (
    (RACK, HOSTNAME),
    (BLOCK, RACK, HOSTNAME),
    (BLOCK, RACK, HOSTNAME),
    (ZONE, BLOCK, RACK, HOSTNAME),
    (BLOCK, RACK),
    (ZONE, BLOCK, RACK),
    (HOSTNAME,),
)
_TIER = "example.com/tier"
_TAINT = {"key": "example.com/reserved", "effect": "NoSchedule"}


class Scenario:
    """All that it makes is named for it, so that many can share a cluster."""

    def __init__(self, seed):
        self.name = name = f"s{seed}"
        self.dice = dice = random.Random(seed)
        self.levels = dice.choice(_LEVELS)
        self.nodes = list(self._nodes())
        flavors = [builders.flavor(name, name, {POOL: name})]
        if dice.random() < 0.25:  # tried first, on some of the same nodes
            flavors.insert(0, builders.flavor(f"{name}-a", name, {POOL: name, _TIER: "a"}))
        preempts = dice.choice(["Never", "LowerPriority"])
        self.objects = [
            builders.topology(name, self.levels),
            *flavors,
            *builders.queue(
                name,
                [each["metadata"]["name"] for each in flavors],
                dice.choice([1000, 1000, 3 * len(self.nodes)]),
                name,
                preemption={"withinClusterQueue": preempts},
            ),
            *self.nodes,
            *(
                builders.bound_pod(f"other-{i}", node["metadata"]["name"], dice.randint(1, 3), name)
                for i, node in enumerate(self.nodes)
                if dice.random() < 0.12
            ),
        ]

    def workload(self, name):
        dice, kind = self.dice, self.dice.random()
        if kind < 0.2:
            request = {dice.choice(["required", "preferred"]): dice.choice(self.levels)}
            request["podSetGroupName"] = "pair"
            leader = builders.pod_set(1, dice.choice([0, 1, 2, 4]), "leader", cpu=2, **request)
            workers = builders.pod_set(dice.randint(1, 8), dice.choice([1, 2, 4]), **request)
            pod_sets = dice.sample([leader, workers], 2)
        else:
            pod_sets = [self._pod_set(f"set{i}") for i in range(1 if kind < 0.85 else 2)]
        priority = dice.randint(0, 3)
        return builders.workload(
            name, *pod_sets, queue=self.name, namespace=self.name, priority=priority
        )

    def _nodes(self):
        dice = self.dice
        numbers = iter(dice.sample(range(1000), 200))  # so that names say nothing of racks
        for zone, block in itertools.product(range(dice.randint(1, 2)), range(2)):
            for rack in range(dice.randint(1, 3)):
                for _ in range(dice.randint(1, 4)):
                    labels = {ZONE: f"z{zone}", BLOCK: f"b{zone + block}", RACK: f"r{block + rack}"}
                    labels |= {POOL: self.name, _TIER: dice.choice("aab")}
                    if dice.random() < 0.03:
                        del labels[RACK]
                    yield builders.node(
                        f"{self.name}-n{next(numbers)}",
                        dice.choice([2, 4, 6, 8, 8]),
                        labels,
                        cpu=dice.choice([8, 16, 64]),
                        pods=dice.choice([3, 110, 110, 110]),
                        ready=dice.random() > 0.04,
                        unschedulable=dice.random() < 0.04,
                        taints=[_TAINT] * (dice.random() < 0.08),
                    )

    def _pod_set(self, name):
        dice, levels = self.dice, self.levels
        mode = dice.choice(["required", "required", "preferred", "preferred", "unconstrained", ""])
        level = dice.randrange(len(levels)) if mode.endswith("red") else 0
        request = {mode: levels[level] if mode.endswith("red") else True} if mode else {}
        count = dice.randint(1, 12)
        if dice.random() < 0.45:
            depth = min(dice.choice([1, 1, 2, 3]), len(levels) - level)
            chosen = sorted(dice.sample(range(level, len(levels)), depth))
            sizes = [dice.choice([1, 2, 2, 3])]
            while len(sizes) < depth:
                sizes.insert(0, sizes[0] * dice.choice([1, 2, 2]))
            count = sizes[0] * dice.randint(1, 3)
            if depth == 1:
                request |= {"podSetSliceRequiredTopology": levels[chosen[0]]}
                request |= {"podSetSliceSize": sizes[0]}
            else:
                request["podsetSliceRequiredTopologyConstraints"] = [
                    {"topology": levels[at], "size": n} for at, n in zip(chosen, sizes, strict=True)
                ]
        gpus, cpu = dice.choice([1, 1, 2, 2, 4]), dice.choice([0, 0, 1, 3])
        return builders.pod_set(count, gpus, name, cpu=cpu, pod=self._constraints(), **request)

    def _constraints(self):
        avoided = {"key": RACK, "operator": "NotIn", "values": ["r1"]}
        terms = {"nodeSelectorTerms": [{"matchExpressions": [avoided]}]}
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
        constraints = {
            "nodeSelector": {_TIER: "a"},
            "tolerations": [_TAINT | {"operator": "Exists"}],
            "affinity": affinity,
        }
        return {field: wish for field, wish in constraints.items() if self.dice.random() < 0.12}


def outcome(workload):
    """Its flavors and decoded domains by pod set, or None if it may not run."""
    if is_true(workload, "Evicted") or not is_true(workload, "Admitted"):
        return None
    admission = workload["status"]["admission"]
    sites = sites_of(admission)
    return {
        part["name"]: {
            "flavors": sorted(set(part["flavors"].values())),
            "levels": list(sites[part["name"]].levels),
            "pods": [[list(domain), pods] for domain, pods in sites[part["name"]].pods],
        }
        for part in admission["podSetAssignments"]
    }
