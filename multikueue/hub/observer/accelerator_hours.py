"""How long each team has held accelerators. A job counts while it runs, not only when it ends."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import Counter, Metric

from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, JobRecord, State, usage_of
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.model.quantity import in_base_units

_LABELS = ("namespace", "cluster_queue", "cluster", "flavor", "resource")


@dataclass(slots=True)
class _Meter:
    attempt: Attempt
    read_at: float


class AcceleratorHours:
    def __init__(self) -> None:
        meaning = "Accelerators times the hours for which started jobs held them."
        self._hours = Counter("multikueue_accelerator_hours", meaning, _LABELS, registry=None)
        self._meters: dict[Job, _Meter] = {}

    def follow(self, job: Job, record: JobRecord, now: float) -> None:
        """A job that is being stopped has its devices until its pods are gone."""
        attempt, was_running = record.open, job in self._meters
        self.stop(job, now)
        if attempt is None or attempt.state is State.SENT:
            return
        if attempt.state is State.RUNNING or was_running:
            self._meters[job] = _Meter(attempt, now)

    def stop(self, job: Job, now: float) -> None:
        if meter := self._meters.pop(job, None):
            self._read(job, meter, now)

    def collect(self, now: float) -> Iterator[Metric]:
        for job, meter in self._meters.items():
            self._read(job, meter, now)
        yield from self._hours.collect()

    def _read(self, job: Job, meter: _Meter, now: float) -> None:
        attempt, hours, meter.read_at = meter.attempt, max(0, now - meter.read_at) / 3600, now
        for (flavor, resource), amount in usage_of(attempt.charges).items():
            if wants_accelerator({resource: amount}):
                about = job.key[0], attempt.cluster_queue, attempt.cluster, flavor, resource
                self._hours.labels(*about).inc(in_base_units(resource, amount) * hours)
