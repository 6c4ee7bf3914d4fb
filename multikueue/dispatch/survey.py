"""The filter: which workers a job could go to at all, whatever is running there now."""

from typing import NamedTuple

from multikueue.admission.assignment import Shape
from multikueue.admission.queues import Queue
from multikueue.admission.reasons import Reason, Remark
from multikueue.dispatch.jobs import wishes_of
from multikueue.dispatch.mirror import Mirror
from multikueue.dispatch.prediction import OnCluster, any_flavor_of, why_never_on
from multikueue.dispatch.world import World


class Survey(NamedTuple):
    usable: dict[Mirror, int]
    """Each with its place in the queue's order of preference."""
    unavailable: list[OnCluster]
    never: list[OnCluster]

    @property
    def reasons(self) -> tuple[Reason, ...]:
        if not (self.usable or self.unavailable or self.never):
            return (Remark("the hub has no workers; add one with --worker NAME=KUBECONFIG"),)
        return *self.unavailable, *self.never


def survey(world: World, queue: Queue, shape: Shape) -> Survey:
    found, wishes = Survey({}, [], []), wishes_of(shape)
    avoided, chargeable = dict(wishes.avoided), any_flavor_of(world.graph, queue)
    clusters = world.federation.clusters_of(queue)
    for name in wishes.clusters or clusters:
        worker = world.federation.workers.get(name)
        if worker is None:
            found.never.append(_remark(name, "there is no MultiKueueCluster of that name"))
        elif name not in clusters:
            found.never.append(_remark(name, f"ClusterQueue {queue.name} does not use it"))
        elif worker.live is None:
            found.unavailable.append(_remark(name, worker.trouble))
        elif reasons := why_never_on(worker.live, shape, chargeable):
            found.never.append(OnCluster(name, reasons))
        elif name in avoided:
            found.unavailable.append(_remark(name, avoided[name]))
        else:
            found.usable[worker.live] = clusters[name]
    return found


def _remark(cluster: str, text: str | None) -> OnCluster:
    return OnCluster(cluster, (Remark(text),))
