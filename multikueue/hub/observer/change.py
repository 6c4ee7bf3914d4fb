"""What one committed write changed in a job's record."""

from dataclasses import dataclass

from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, JobRecord, Milestone
from multikueue.dispatch.reports.job_reports import Stage
from multikueue.dispatch.reports.stages import stages_of


@dataclass(frozen=True, slots=True)
class AttemptChange:
    before: Attempt | None
    after: Attempt
    ended_stages: list[Stage]

    def passed(self, milestone: Milestone) -> bool:
        return milestone in self.after.times and not (
            self.before and milestone in self.before.times
        )


@dataclass(frozen=True, slots=True)
class JobChange:
    job: Job
    """The dispatcher's, which may have moved on since."""
    record: JobRecord
    attempts: list[AttemptChange]
    has_finished: bool


def change_of(job: Job, before: JobRecord, after: JobRecord) -> JobChange:
    known, attempts = {attempt.number: attempt for attempt in before.attempts}, []
    for attempt in after.attempts:
        if (old := known.get(attempt.number)) != attempt:
            told = {stage.name for stage in stages_of(old) if stage.end} if old else set()
            ended = [stage for stage in stages_of(attempt) if stage.end and stage.name not in told]
            attempts.append(AttemptChange(old, attempt, ended))
    return JobChange(job, after, attempts, bool(after.finished_at and not before.finished_at))
