"""Where a job's time went, from the milestones in its record."""

from collections.abc import Iterator

from multikueue.dispatch.jobs.records import Attempt, JobRecord, Milestone
from multikueue.dispatch.reports.job_reports import Stage, Trace

_RACED = tuple(Milestone)
_DIRECT = tuple(each for each in Milestone if each is not Milestone.RACED)


def trace_of(job_uid: str, record: JobRecord) -> Trace:
    stages = [stage for attempt in record.attempts for stage in stages_of(attempt)]
    last = record.last
    if record.open is None and not (last and last.times[Milestone.ENDED] == record.finished_at):
        stages.append(
            Stage(
                name=Milestone.PLACED.value,
                attempt=record.next_number,
                cluster="",
                start=queued_since(record),
                end=record.finished_at,
            )
        )
    return Trace(trace_id=trace_id_of(job_uid, record), stages=tuple(stages))


def trace_id_of(job_uid: str, record: JobRecord) -> str:
    # A UID has 128 bits, as a trace id does, so every leader derives the same one.
    return record.traceparent.split("-")[1] if record.traceparent else job_uid.replace("-", "")


def queued_since(record: JobRecord) -> float:
    """For a job that has no open attempt."""
    return record.last.times[Milestone.ENDED] if record.last else record.received_at


def stages_of(attempt: Attempt) -> Iterator[Stage]:
    def stage(milestone: Milestone, end: float | None) -> Stage:
        number, cluster = attempt.number, attempt.cluster
        return Stage(name=milestone.value, attempt=number, cluster=cluster, start=start, end=end)

    start, times = attempt.queued_at, attempt.times
    milestones = _RACED if attempt.ticket else _DIRECT
    for index, milestone in enumerate(milestones):
        later = [times[each] for each in milestones[index:] if each in times]
        # An event can overtake a reply, and a milestone can pass while no hub is looking.
        end = max(start, min(later)) if later else None
        if milestone in times:
            yield stage(milestone, end)
        elif end is None:
            yield stage(milestone, None)
        elif Milestone.ADMITTED in times:
            continue
        else:  # it ended here, without having run
            yield stage(milestone, end)
            return
        if end is None:
            return
        start = end
