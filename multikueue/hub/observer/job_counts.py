"""Counters and histograms of what has happened to jobs in this term of leadership."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric

from multikueue.admission.quota.graph import QuotaGraph
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Cause, Milestone, State
from multikueue.dispatch.observations import (
    Observation,
    PredictionTested,
    TicketEnded,
    TicketOutcome,
)
from multikueue.dispatch.reports.latency import DISPATCH, WAIT, Sample
from multikueue.hub.observer.change import AttemptChange, JobChange
from multikueue.telemetry.queue_counts import QueueCounts, Route

_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200, 43200)
_NOT_EVICTIONS = (Cause.SUCCEEDED, Cause.FAILED, Cause.WITHDRAWN, Cause.REFUSED, Cause.SUPERSEDED)
_AS_KUEUE_SAYS = {Cause.SUSPENDED: "Deactivated", Cause.UNSTARTED: "PodsReadyTimeout"}


class JobCounts:
    def __init__(self, graph: QuotaGraph) -> None:
        self._graph = graph
        self._queues = QueueCounts()
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Callable[..., Counter]:
            name, labels = f"multikueue_{name}", ("cluster", *labels)
            return cache(Counter(name, meaning, labels, registry=registry).labels)

        def histogram(name: str, meaning: str, *labels: str) -> Callable[..., Histogram]:
            name, labels = f"multikueue_{name}", ("cluster", *labels)
            family = Histogram(name, meaning, labels, registry=registry, buckets=_BOUNDS)
            return cache(family.labels)

        self._sent = counter("workloads_dispatched", "Attempts that were sent.", "cluster_queue")
        self._started = counter("workloads_admitted", "Attempts that started.", "cluster_queue")
        self._ended = counter("attempts_ended", "Attempts that ended.", "cause")
        self._withdrawn = counter("withdrawals", "Copies and tickets taken back unrun.", "kind")
        self._predictions = counter("predictions", "Starts that were predicted.", "outcome")
        self._dispatch = histogram("dispatch_latency_seconds", "From the queue to the start.")
        self._stages = histogram("stage_seconds", "How long each stage took.", "stage")

    def changed(self, change: JobChange) -> None:
        for attempt in change.attempts:
            self._follow(attempt, _route(change.job, attempt.after.cluster_queue))
        if change.has_finished:
            local = self._graph.catalog.local_queues.get(change.job.ask.local_queue)
            last = change.record.last or local
            self._queues.finished(_route(change.job, last.cluster_queue if last else ""))

    def timed(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            if sample.stage == DISPATCH:
                self._dispatch(sample.cluster).observe(sample.seconds)
            elif sample.stage != WAIT:
                self._stages(sample.cluster, sample.stage).observe(sample.seconds)

    def observed(self, observation: Observation) -> None:
        match observation:
            case PredictionTested(cluster, was_right):
                self._predictions(cluster, "right").inc(was_right)
                self._predictions(cluster, "wrong").inc(not was_right)
            case TicketEnded(cluster=cluster, outcome=TicketOutcome.WITHDRAWN):
                self._withdrawn(cluster, "ticket").inc()

    def collect(self, clusters: Iterable[str]) -> Iterator[Metric]:
        for cluster in clusters:  # an alert counts these, and `increase` misses a series' first
            self._ended(cluster, Cause.UNSTARTED.value)
        yield from self._queues.collect(self._graph)
        yield from self._registry.collect()

    def _follow(self, change: AttemptChange, route: Route) -> None:
        before, attempt = change.before, change.after
        cluster, times = attempt.cluster, attempt.times
        if before is None:
            self._queues.reserved(route, times[Milestone.PLACED] - attempt.queued_at)
            self._sent(cluster, route.cluster_queue).inc()
        if change.passed(Milestone.ADMITTED):
            self._queues.admitted(route, times[Milestone.ADMITTED] - attempt.queued_at)
            self._started(cluster, route.cluster_queue).inc()
        if before and (before.state, attempt.state) == (State.RUNNING, State.SENT):
            self._queues.evicted(route, "EvictedOnWorker")
        if change.passed(Milestone.ENDED) and (cause := attempt.cause):
            self._ended(cluster, cause.value).inc()
            if cause is Cause.WITHDRAWN:
                self._withdrawn(cluster, "copy").inc()
            if cause not in _NOT_EVICTIONS:
                self._queues.evicted(route, _AS_KUEUE_SAYS.get(cause, cause.value))


def _route(job: Job, cluster_queue: str) -> Route:
    return Route(cluster_queue, job.ask.local_queue, job.ask.constraints.priority_class)
