"""A job's trace. Each span's id comes from the job, so that all leaders write into one trace.

No span repeats a worker's own words, since they can quote a job's environment.
"""

from opentelemetry.trace import SpanContext

from multikueue.dispatch.actions import Creation, Enter, Prepare
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Cause, JobRecord, Milestone
from multikueue.dispatch.observations import CopyRefused, TicketEnded
from multikueue.dispatch.reports.job_reports import Stage
from multikueue.dispatch.reports.stages import trace_id_of, trace_of
from multikueue.hub.observer.change import JobChange
from multikueue.telemetry.spans import Span, Spans, child_of, from_traceparent, to_traceparent

_CLUSTER = "k8s.cluster.name"
_OUTCOME = "multikueue.outcome"


class JobSpans:
    def __init__(self, spans: Spans) -> None:
        self._spans = spans

    def traceparent_for(self, job: Job, request: Creation) -> str:
        """Of the span under which the worker's agent puts its admission."""
        if isinstance(request, Enter):
            return to_traceparent(child_of(self._root(job), request.plan.name))
        assert isinstance(request, Prepare)
        seed = _seed(request.plan.attempt, Milestone.ADMITTED)
        return to_traceparent(child_of(self._root(job), seed))

    def changed(self, change: JobChange, committed_at: float) -> None:
        job, record = change.job, change.record
        for each in change.attempts:
            for stage in each.ended_stages:
                is_last = each.after.cause and stage.end == each.after.times.get(Milestone.ENDED)
                self._stage(job, stage, stage.end or 0, each.after.cause if is_last else None)
        if change.has_finished and record.finished_at:
            self._child(job, "result", "result", record.finished_at, committed_at, {})
            result = job.kind.result({"status": job.status})
            outcome = Cause.SUCCEEDED if result and result.succeeded else Cause.FAILED
            self._close(job, record, committed_at, outcome)

    def deleted(self, job: Job, record: JobRecord, now: float) -> None:
        if record.finished_at is None:
            self._close(job, record, now, Cause.DELETED)

    def ticket_ended(self, ticket: TicketEnded, now: float) -> None:
        about = {_CLUSTER: ticket.cluster, _OUTCOME: ticket.outcome.value}
        self._child(ticket.job, "ticket", ticket.name, ticket.sent_at, now, dict(about))

    def copy_refused(self, copy: CopyRefused, now: float) -> None:
        about = {_CLUSTER: copy.cluster, _OUTCOME: Cause.REFUSED.value}
        name, seed = Milestone.PREPARED.value, f"{copy.cluster}/{copy.sent_at}"
        self._child(copy.job, name, seed, copy.sent_at, now, dict(about), "the worker refused it")

    def _close(self, job: Job, record: JobRecord, at: float, outcome: Cause) -> None:
        last = trace_of(job.uid, record).stages[-1]
        if last.end is None or not last.cluster:  # it was under way, so no attempt has told it
            self._stage(job, last, last.end or at, None)
        about = _about(job) | {_OUTCOME: outcome.value}
        failure = "the job failed" if outcome is Cause.FAILED else None
        root, parent = self._root(job), from_traceparent(record.traceparent)
        self._spans.write(Span("job", root, parent, record.received_at, at, about, failure))

    def _stage(self, job: Job, stage: Stage, end: float, cause: Cause | None) -> None:
        about: dict[str, str | int] = {_CLUSTER: stage.cluster, "multikueue.attempt": stage.attempt}
        if cause:
            about[_OUTCOME] = cause.value
        self._child(job, stage.name, _seed(stage.attempt, stage.name), stage.start, end, about)

    def _child(
        self,
        job: Job,
        name: str,
        seed: str,
        start: float,
        end: float,
        about: dict[str, str | int],
        failure: str | None = None,
    ) -> None:
        root = self._root(job)
        about = _about(job) | about
        self._spans.write(Span(name, child_of(root, seed), root, start, end, about, failure))

    def _root(self, job: Job) -> SpanContext:
        trace_id = int(trace_id_of(job.uid, job.record), 16)
        return self._spans.root(trace_id, job.uid, from_traceparent(job.record.traceparent))


def _seed(attempt: int, stage: str) -> str:
    return f"{attempt}/{stage}"


def _about(job: Job) -> dict[str, str | int]:
    return {"k8s.namespace.name": job.key[0], "k8s.job.name": job.key[1]}
