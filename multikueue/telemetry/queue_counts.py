"""What has happened to workloads, by ClusterQueue and by LocalQueue, under Kueue's names."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from prometheus_client import Counter, Histogram, Metric

from multikueue.admission.quota.graph import QuotaGraph
from multikueue.model.objects import Key

# Kueue's own bounds, so that both can be summed, and below them those that a quick start needs.
_WAIT_BOUNDS = (0.05, 0.1, 0.25, 0.5, 1, *(2.5 * 2**step for step in range(13)))
_wait = partial(Histogram, buckets=_WAIT_BOUNDS)

M = TypeVar("M", Counter, Histogram)


class Route(NamedTuple):
    cluster_queue: str
    local_queue: Key
    priority_class: str


class _Twins(Generic[M]):
    """One metric, by ClusterQueue and again by LocalQueue."""

    def __init__(self, kind: Callable[..., M], name: str, meaning: str, *more: str) -> None:
        more = ("priority_class", *more)
        make = partial(kind, documentation=meaning, registry=None)
        self._by_queue: M = make(f"kueue_{name}", labelnames=("cluster_queue", *more))
        self._by_local: M = make(
            f"kueue_local_queue_{name}", labelnames=("namespace", "name", *more)
        )
        self._found: dict[tuple[Route, tuple[str, ...]], tuple[M, M]] = {}

    def of(self, route: Route, *more: str) -> tuple[M, M]:
        """Remembered, since finding a series costs more than counting in it."""
        if (route, more) not in self._found:
            self._found[route, more] = (
                self._by_queue.labels(route.cluster_queue, route.priority_class, *more),
                self._by_local.labels(*route.local_queue, route.priority_class, *more),
            )
        return self._found[route, more]

    def collect(self, gone_queues: Iterable[str], gone_locals: Iterable[Key]) -> Iterator[Metric]:
        for queue in gone_queues:
            self._by_queue.remove_by_labels({"cluster_queue": queue})
        for namespace, name in gone_locals:
            self._by_local.remove_by_labels({"namespace": namespace, "name": name})
        self._found.clear()
        yield from self._by_queue.collect()
        yield from self._by_local.collect()


class QueueCounts:
    """A wait is from when the workload was created, or last queued again."""

    def __init__(self) -> None:
        self._reserved = _Twins(Counter, "quota_reserved_workloads", "Workloads that got quota.")
        self._admitted = _Twins(Counter, "admitted_workloads", "Workloads that were admitted.")
        self._finished = _Twins(Counter, "finished_workloads", "Workloads that finished.")
        self._evicted = _Twins(
            Counter, "evicted_workloads", "Workloads that were evicted.", "reason"
        )
        self._to_reserve = _Twins(_wait, "quota_reserved_wait_time_seconds", "The wait for quota.")
        self._to_admit = _Twins(_wait, "admission_wait_time_seconds", "The wait for admission.")
        self._queues: set[str] = set()
        self._local_queues: set[Key] = set()

    def reserved(self, route: Route, waited: float) -> None:
        self._count(self._reserved, route)
        for histogram in self._to_reserve.of(route):
            histogram.observe(max(0, waited))

    def admitted(self, route: Route, waited: float) -> None:
        self._count(self._admitted, route)
        for histogram in self._to_admit.of(route):
            histogram.observe(max(0, waited))

    def evicted(self, route: Route, reason: str) -> None:
        self._count(self._evicted, route, reason)

    def finished(self, route: Route) -> None:
        self._count(self._finished, route)

    def collect(self, graph: QuotaGraph) -> Iterator[Metric]:
        """A queue's series go with it."""
        gone_queues = self._queues - graph.queues.keys()
        gone_locals = self._local_queues - graph.catalog.local_queues.keys()
        self._queues -= gone_queues
        self._local_queues -= gone_locals
        counters = self._reserved, self._admitted, self._finished, self._evicted
        for twins in (*counters, self._to_reserve, self._to_admit):
            yield from twins.collect(gone_queues, gone_locals)

    def _count(self, twins: _Twins[Counter], route: Route, *more: str) -> None:
        self._queues.add(route.cluster_queue)
        self._local_queues.add(route.local_queue)
        for counter in twins.of(route, *more):
            counter.inc()
