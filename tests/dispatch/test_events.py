"""The events that `kubectl describe` shows for a job."""

from types import SimpleNamespace

from multikueue.dispatch.explaining.views import event_views
from multikueue.dispatch.jobs.ask import read_ask
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, Cause, JobRecord, Milestone, State
from multikueue.dispatch.reports.job_reports import Summary
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.objects import key_of
from tests.support.sandbox_jobs import simulated_job


def test_a_failure_on_a_worker_is_told_once():
    manifest = simulated_job()
    manifest["metadata"]["resourceVersion"] = "1"
    attempt = Attempt(
        number=1,
        cluster="gke",
        cluster_id="id",
        copy_uid="copy",
        held_generation=1,
        worker_queue="default",
        cluster_queue="default",
        charges=(),
        queued_at=1,
        times=dict.fromkeys(Milestone, 2),
        state=State.ENDED,
        cause=Cause.FAILED,
        message="out of tries",
    )
    record = JobRecord(received_at=1, attempts=(attempt,), finished_at=2)
    job = Job(BATCH_JOB, key_of(manifest), "uid", read_ask(BATCH_JOB, manifest), record, {})
    summary = Summary(
        state="Failed", queue="default", cluster="gke", flavors=(), reason="out of tries"
    )
    events = event_views(job, manifest, SimpleNamespace(summary=lambda _: summary))
    assert [event["reason"] for event in events] == ["Queued", "Sent", "Started", "Failed"]
