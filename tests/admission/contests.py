"""Contests: several queues of one tree, each with a line of workloads, all opened at once.

A contest is plain JSON, so it can be drawn at random or kept with the outcome that Kueue gave.
A workload is `[queue, priority, cpus, gpus]`, and one that already runs also has its flavor.
Workloads are named by their position, as `r0` if running and `w0` if waiting, and are oldest first.
"""

from multikueue.admission.queueing.decisions import Preempting, Reserved
from multikueue.admission.quota.holders import Holder
from multikueue.model.pods.pod_sets import PodSet
from tests.admission.builders import NAMESPACE, World, cohort, group, queue, shape


def objects_of(contest):
    def groups(quota):
        by_flavor = {name: tuple(figures) for name, figures in quota.items()}
        return [group(("cpu", "gpu"), **by_flavor)] if quota else []

    objects = [cohort(**each | {"quota": groups(each["quota"])}) for each in contest["cohorts"]]
    for each in contest["queues"]:
        objects += queue(**each | {"quota": groups(each["quota"])})
    return objects


def shape_of(workload):
    local, priority, cpus, gpus = workload[:4]
    pod = PodSet("main", 1, (("cpu", 1000 * cpus), ("gpu", gpus)))
    return shape(local, pod, priority=priority)


def world_of(contest):
    world = World(*objects_of(contest), fair_sharing=contest["fairSharing"])
    for index, (name, priority, cpus, gpus, flavor) in enumerate(contest["running"]):
        usage, now = {(flavor, "cpu"): 1000 * cpus, (flavor, "gpu"): gpus}, world.tick()
        world.graph.hold(Holder(f"r{index}", name, (NAMESPACE, name), usage, priority, now, now))
    for index, workload in enumerate(contest["waiting"]):
        world.backlog.add(f"w{index}", shape_of(workload), world.tick())
    return world


def outcome_of(contest):
    """Who is admitted, in order and on which flavor, and who is preempted. No victim stops."""
    admitted, preempted = [], {}
    for decision in world_of(contest).settle():
        if isinstance(decision, Reserved):
            flavors = decision.nomination.assignment.pod_sets[0].flavors
            admitted.append([decision.waiting.key, flavors["gpu"]])
        elif isinstance(decision, Preempting):
            preempted |= {victim.holder.key: victim.reason for victim in decision.evict}
    return {"admitted": admitted, "preempted": preempted}
