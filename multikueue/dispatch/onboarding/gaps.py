"""What a worker lacks, of all that the hub's jobs could name there."""

from collections.abc import Iterator
from typing import NamedTuple

from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred
from multikueue.dispatch.automated_quota import shares
from multikueue.dispatch.onboarding.reports import Finding
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.objects import Key
from multikueue.model.resources import NAMESPACE, Resource

_BOOTSTRAP_MENDS = ("LocalQueueDoesNotExist", "ClusterQueueDoesNotExist")


class Route(NamedTuple):
    theirs: Key
    """The worker's name for one of the hub's LocalQueues."""
    queue: Queue
    """The hub's."""


def routes_to(world: World, mirror: Mirror) -> Iterator[Route]:
    for key, local in sorted(world.graph.catalog.local_queues.items()):
        queue = world.graph.queues.get(local.cluster_queue)
        if queue and world.federation.may_use(queue, mirror.name) and mirror.sees(key[0]):
            yield Route(mirror.queue_for(key), queue)


def missing_namespaces(world: World, mirror: Mirror) -> list[str]:
    wanted = {route.theirs[0] for route in routes_to(world, mirror)}
    return sorted(wanted - mirror.graph.catalog.namespaces.keys())


def missing_classes(world: World, mirror: Mirror) -> dict[tuple[Resource, str], int]:
    """By the worker's names, each with the hub's value."""
    ours = world.graph.priorities.values.items()
    wanted = {(resource, mirror.class_for(name)): value for (resource, name), value in ours}
    return {
        key: value for key, value in wanted.items() if key not in mirror.graph.priorities.values
    }


def gaps(world: World, mirror: Mirror) -> list[Finding]:
    return list(dict.fromkeys(Finding("Queue", *each) for each in _faults(world, mirror)))


def _faults(world: World, mirror: Mirror) -> Iterator[tuple[str, str]]:
    bootstrap = f"apply there what `multikueue cluster bootstrap {mirror.name}` prints"
    absence = mirror.graph.catalog.absence
    for name in missing_namespaces(world, mirror):
        yield absence(NAMESPACE, name), bootstrap
    for key, ours in routes_to(world, mirror):
        if isinstance(found := mirror.graph.route(key), Barred):
            by_hand = f"mend that there, for LocalQueue {'/'.join(key)} to admit jobs"
            yield found.message, bootstrap if found.code in _BOOTSTRAP_MENDS else by_hand
        elif ours.quotas and not any(shares(world, ours, mirror)):
            fault = f"no flavor of ClusterQueue {found.name} matches one of the hub's {ours.name}"
            yield fault, "give them the same accelerator's labels, or set globalFlavor"
    for resource, name in missing_classes(world, mirror):
        yield absence(resource, name), f"{bootstrap}, or set priorityClassNames"
