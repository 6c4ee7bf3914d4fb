"""`quotaManagement: Automated`: a ClusterQueue's quota is its workers' sum, for each flavor."""

from collections import Counter
from collections.abc import Iterator

from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Pair
from multikueue.dispatch.placement.flavors import counterparts, hardware_of
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.model.objects import Object
from multikueue.model.quantity import format_amount


def is_automated(world: World, queue: Queue) -> bool:
    config = world.federation.config_of(queue)
    return config is not None and config.get("quotaManagement") == "Automated"


def workers_sum(world: World, queue: Queue) -> dict[Pair, int]:
    """It never falls while a worker is away, since that one's jobs still hold their quota."""
    workers = filter(None, map(world.federation.workers.get, world.federation.clusters_of(queue)))
    total, is_whole = Counter[Pair](), True
    for worker in (each for each in workers if each.mode is not Mode.DEAD):
        is_whole &= worker.live is not None
        if worker.live:
            for pair, amount in shares(world, queue, worker.live):
                total[pair] += amount
    return {
        pair: total[pair] if is_whole else max(total[pair], quota.nominal)
        for pair, quota in queue.quotas.items()
    }


def with_quotas(spec: Object, queue: Queue, amounts: dict[Pair, int]) -> Object:
    """A quota that is right already keeps its spelling."""

    def quota(flavor: str, entry: Object) -> Object:
        pair = flavor, entry["name"]
        if amounts[pair] == queue.quotas[pair].nominal:
            return entry
        return entry | {"nominalQuota": format_amount(pair[1], amounts[pair])}

    def flavor(entry: Object) -> Object:
        return entry | {"resources": [quota(entry["name"], each) for each in entry["resources"]]}

    groups = spec["resourceGroups"]
    return spec | {
        "resourceGroups": [g | {"flavors": list(map(flavor, g["flavors"]))} for g in groups]
    }


def shares(world: World, ours: Queue, mirror: Mirror) -> Iterator[tuple[Pair, int]]:
    """From the ClusterQueues that the LocalQueues of ours lead to on this worker."""
    known, there = world.graph.catalog.flavors, mirror.graph.catalog
    keys = world.graph.catalog.local_queues_of.get(ours.name, ())
    local_queues = filter(None, (there.local_queues.get(mirror.queue_for(key)) for key in keys))
    for theirs in filter(
        None, map(mirror.graph.queues.get, {q.cluster_queue for q in local_queues})
    ):
        for (name, resource), quota in theirs.quotas.items():
            if name not in there.flavors:
                continue
            hardware = hardware_of(there.flavors[name], mirror.settings, world.policy)
            beside = {r: each.nominal for (f, r), each in theirs.quotas.items() if f == name}
            group = [known[each] for each in ours.flavors_for.get(resource, ()) if each in known]
            group.sort(key=lambda flavor: not flavor.labels)
            alike = counterparts(group, hardware, beside, world.policy)
            # CPUs in a group of their own serve the jobs of every flavor; a device counts once.
            for flavor in alike[:1] if wants_accelerator(beside) else alike:
                yield (flavor, resource), quota.nominal
