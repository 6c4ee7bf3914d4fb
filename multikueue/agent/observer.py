"""Metrics and spans, from how Workloads change in one term of leadership."""

import time
from collections.abc import Iterator

from prometheus_client import Metric

from multikueue.admission.queueing.backlog import Backlog
from multikueue.model import labels
from multikueue.model.conditions import conditions_of, find_condition
from multikueue.model.objects import Key, Object, annotations_of, dig, parse_time, uid_of
from multikueue.model.workload_states import local_queue_of
from multikueue.telemetry.queue_counts import QueueCounts, Route
from multikueue.telemetry.queue_gauges import queue_gauges
from multikueue.telemetry.spans import Span, Spans, child_of, from_traceparent

# The API's times are cut to the second.
_RESOLUTION_SECONDS = 1


class Observer:
    def __init__(self, spans: Spans | None) -> None:
        self._spans = spans
        self._counts = QueueCounts()
        self._seen_waiting: dict[Key, float] = {}

    def workload_changed(self, key: Key, old: Object | None, new: Object | None) -> None:
        if new is None:
            self._seen_waiting.pop(key, None)
            return
        if old is None or uid_of(old) != uid_of(new):
            self._seen_waiting[key] = time.time()
            return
        if became := _holding(new) - _holding(old):
            self._count(key, new, became, time.time())

    def metrics(self, backlog: Backlog) -> Iterator[Metric]:
        yield from queue_gauges(backlog)
        yield from self._counts.collect(backlog.graph)

    def _count(self, key: Key, workload: Object, became: set[str], now: float) -> None:
        if "Requeued" in became:
            self._seen_waiting[key] = now
        route = _route(workload)
        if not route.cluster_queue:
            return
        if "QuotaReserved" in became:
            self._counts.reserved(route, now - self._queued_at(key, workload))
        if "Admitted" in became:
            since = self._queued_at(key, workload)
            self._counts.admitted(route, now - since)
            self._trace(workload, route, since, now)
        if "Evicted" in became and (evicted := find_condition(workload, "Evicted")):
            self._counts.evicted(route, evicted["reason"].partition("DueTo")[0])
        if "Finished" in became:
            self._counts.finished(route)

    def _queued_at(self, key: Key, workload: Object) -> float:
        """As exactly as this process saw it, if it did."""
        requeued = find_condition(workload, "Requeued") or {}
        stated = requeued.get("lastTransitionTime") or workload["metadata"]["creationTimestamp"]
        return min(self._seen_waiting[key], parse_time(stated) + _RESOLUTION_SECONDS)

    def _trace(self, workload: Object, route: Route, start: float, end: float) -> None:
        parent = self._spans and from_traceparent(annotations_of(workload).get(labels.TRACEPARENT))
        if self._spans and parent:
            meta = workload["metadata"]
            about = {"k8s.namespace.name": meta["namespace"], "kueue.workload": meta["name"]}
            about["kueue.cluster_queue"] = route.cluster_queue
            context = child_of(parent, f"{meta['uid']}/{meta['resourceVersion']}")
            self._spans.write(Span("admission", context, parent, start, end, about))


def _holding(workload: Object) -> set[str]:
    return {each["type"] for each in conditions_of(workload) if each["status"] == "True"}


def _route(workload: Object) -> Route:
    return Route(
        dig(workload, "status", "admission", "clusterQueue") or "",
        local_queue_of(workload),
        dig(workload, "spec", "priorityClassRef", "name") or "",
    )
