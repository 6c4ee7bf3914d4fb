"""Hears what happens to jobs in one term of leadership, and passes it to each kind of report."""

import asyncio
import heapq
import logging
import time
from collections import deque
from collections.abc import Iterator

from prometheus_client import Metric

from multikueue.dispatch.actions import Creation
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, Cause, JobRecord, Milestone
from multikueue.dispatch.observations import CopyRefused, Observation, TicketEnded
from multikueue.dispatch.reports.latency import Sample, samples_of
from multikueue.dispatch.reports.stages import stages_of, trace_id_of
from multikueue.hub.observer.accelerator_hours import AcceleratorHours
from multikueue.hub.observer.change import change_of
from multikueue.hub.observer.fleet_gauges import fleet_gauges
from multikueue.hub.observer.job_counts import JobCounts
from multikueue.hub.observer.job_spans import JobSpans
from multikueue.telemetry.queue_gauges import queue_gauges
from multikueue.telemetry.spans import Spans

log = logging.getLogger(__name__)

_ATTEMPTS_TIMED = 10_000
_SAMPLES_KEPT = 9 * _ATTEMPTS_TIMED


class Observer:
    def __init__(self, dispatcher: Dispatcher, spans: Spans | None) -> None:
        self.samples: deque[Sample] = deque(maxlen=_SAMPLES_KEPT)
        """The latest stages to have ended."""
        self._dispatcher = dispatcher
        self._spans = JobSpans(spans) if spans else None
        self._counts = JobCounts(dispatcher.world.graph)
        self._hours = AcceleratorHours()

    async def catch_up(self) -> None:
        """Takes in what earlier leaders did. Start it before any job can change."""
        world = self._dispatcher.world
        for job in world.by_copy.values():
            self._hours.follow(job, job.record, time.time())
        past = [(job, job.record) for job in world.jobs.values() if job.record.attempts]
        earlier = await asyncio.to_thread(_latest_samples, past)
        self.samples = deque((*earlier, *self.samples), _SAMPLES_KEPT)

    def committed(self, job: Job, before: JobRecord, after: JobRecord) -> None:
        change, now = change_of(job, before, after), time.time()
        self._counts.changed(change)
        self._hours.follow(job, after, now)
        for each in change.attempts:
            samples = list(samples_of(job.key, each.after, each.ended_stages))
            self.samples.extend(samples)
            self._counts.timed(samples)
            if each.passed(Milestone.ENDED):
                _log_end(job, each.after)
        if self._spans:
            self._spans.changed(change, now)

    def deleted(self, job: Job) -> None:
        self._hours.stop(job, time.time())
        if self._spans:
            self._spans.deleted(job, job.record, time.time())

    def observed(self, observation: Observation) -> None:
        self._counts.observed(observation)
        if self._spans and isinstance(observation, TicketEnded):
            self._spans.ticket_ended(observation, time.time())
        elif self._spans and isinstance(observation, CopyRefused):
            self._spans.copy_refused(observation, time.time())

    def traceparent_for(self, job: Job, request: Creation) -> str | None:
        return self._spans.traceparent_for(job, request) if self._spans else None

    def metrics(self) -> Iterator[Metric]:
        yield from queue_gauges(self._dispatcher.backlog)
        yield from fleet_gauges(self._dispatcher)
        yield from self._counts.collect(self._dispatcher.world.federation.workers)
        yield from self._hours.collect(time.time())


def _latest_samples(jobs: list[tuple[Job, JobRecord]]) -> list[Sample]:
    attempts = ((job.key, attempt) for job, record in jobs for attempt in record.attempts)
    latest = heapq.nlargest(_ATTEMPTS_TIMED, attempts, key=lambda a: max(a[1].times.values()))
    return sorted(s for key, each in latest for s in samples_of(key, each, stages_of(each)))


def _log_end(job: Job, attempt: Attempt) -> None:
    if attempt.cause and attempt.cause not in (Cause.SUCCEEDED, Cause.FAILED):
        about = {"namespace": job.key[0], "job": job.key[1], "attempt": attempt.number}
        about |= {"cluster": attempt.cluster, "cause": attempt.cause.value}
        about["trace_id"] = trace_id_of(job.uid, job.record)
        log.info("an attempt ended without a result", extra=about)
