"""The filter: which workers a job could go to at all, whatever is running there now."""

from typing import NamedTuple

from multikueue.admission.assignment import Shape
from multikueue.admission.queues import Queue
from multikueue.admission.reasons import Reason, Remark, Vetoed, describe
from multikueue.dispatch.federation import CONNECTING
from multikueue.dispatch.jobs import wishes_of
from multikueue.dispatch.outlook import Outlook
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.world import World

_SHAPES_REMEMBERED = 1024


class OnCluster(Reason, frozen=True):
    cluster: str
    reasons: tuple[Reason, ...]

    def __str__(self) -> str:
        return f"cluster {self.cluster}: {self.detail}"

    @property
    def detail(self) -> str:
        return describe([r for r in self.reasons if not isinstance(r, Vetoed)] or self.reasons)


class Survey(NamedTuple):
    usable: dict[Outlook, int]
    """Each with its place in the queue's order of preference."""
    unavailable: tuple[OnCluster, ...]
    never: tuple[OnCluster, ...]
    waited: float
    """The longest delay that the job is past. It skips any that nothing cheaper could end."""

    @property
    def is_complete(self) -> bool:
        """False for the moment after a takeover in which some worker is yet to be heard from."""
        return all(each.reasons != (Remark(CONNECTING),) for each in self.unavailable)

    @property
    def reasons(self) -> tuple[Reason, ...]:
        if not (self.usable or self.unavailable or self.never):
            return (Remark("the hub has no workers; add one with `multikueue cluster add`"),)
        return *self.unavailable, *self.never


class Surveys:
    """Keeps each verdict until configuration or a worker's health changes."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._known: dict[Shape, Survey] = {}

    def forget(self) -> None:
        self._known.clear()

    def of(self, queue: Queue, shape: Shape) -> Survey:
        if (known := self._known.get(shape)) is None:
            if len(self._known) >= _SHAPES_REMEMBERED:
                del self._known[next(iter(self._known))]
            known = self._known[shape] = self._make(queue, shape)
        return known

    def _make(self, queue: Queue, shape: Shape) -> Survey:
        federation, wishes = self._world.federation, wishes_of(shape)
        avoided, clusters = dict(wishes.avoided), federation.clusters_of(queue)
        usable, unavailable, never, delays = {}, [], [], list[float]()
        for name in wishes.clusters or clusters:
            worker = federation.workers.get(name)
            if worker is None:
                never.append(_remark(name, "there is no MultiKueueCluster of that name"))
            elif name not in clusters:
                never.append(_remark(name, f"ClusterQueue {queue.name} does not use it"))
            elif worker.live is None or worker.mode is not Mode.OPEN:
                closed = worker.mode is not Mode.OPEN and f"it is marked {worker.mode}"
                unavailable.append(_remark(name, closed or worker.public_trouble))
                delays.append(worker.settings.spill_over_delay)
            elif (outlook := Outlook(self._world, worker.live, queue, shape)).never:
                never.append(OnCluster(name, outlook.never))
            else:
                delays.append(outlook.least_delay)
                if name in avoided:
                    unavailable.append(_remark(name, avoided[name]))
                else:
                    usable[outlook] = clusters[name]
        waited = max(wishes.waited, min(delays, default=0))
        return Survey(usable, tuple(unavailable), tuple(never), waited)


def _remark(cluster: str, text: str | None) -> OnCluster:
    return OnCluster(cluster, (Remark(text),))
