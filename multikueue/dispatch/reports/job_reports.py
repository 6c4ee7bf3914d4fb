"""What the hub tells people about a job: the bodies of its `explain` and `trace` subresources."""

import msgspec

from multikueue.dispatch.jobs.records import Remains, Source
from multikueue.model.resources import Resource

JOB_REPORTS = Resource("multikueue.dev", "v1alpha1", "Job", "jobs", namespaced=True)
JOB_SUMMARY = Resource("multikueue.dev", "v1alpha1", "JobSummary", "jobsummaries", namespaced=True)
"""One for each job of any kind, so that a client lists and watches them all at once."""
JOB_CATEGORY = "queued"
"""In discovery, of the resources whose objects are queued."""


def summary_name(kind: str, name: str) -> str:
    return f"{name}.{kind.lower()}"


class _Report(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class Summary(_Report, frozen=True, kw_only=True):
    """A job in one line, as in a table."""

    state: str
    """Waiting, Suspended, Starting, Running, Stopping, Complete or Failed."""
    queue: str
    cluster: str
    flavors: tuple[str, ...]
    reason: str


class ClusterVerdict(_Report, frozen=True, kw_only=True):
    cluster: str
    verdict: str
    """Fits, Full, Never or Unavailable."""
    message: str


class AttemptReport(_Report, frozen=True, kw_only=True):
    number: int
    cluster: str
    state: str
    message: str
    config_maps: dict[str, Source] = {}
    remains: Remains | None = None


class Explanation(_Report, frozen=True, kw_only=True):
    summary: Summary
    cluster_queue: str
    priority: int
    requests: dict[str, str]
    place: int | None
    """In its ClusterQueue's line, from 1."""
    limits: tuple[str, ...]
    """The global limits that bind, and who holds them."""
    clusters: tuple[ClusterVerdict, ...]
    attempts: tuple[AttemptReport, ...]


class Stage(_Report, frozen=True, kw_only=True):
    """Times are Unix seconds on the hub's clock. A stage that is under way has no end."""

    name: str
    attempt: int
    cluster: str
    start: float
    end: float | None


class Trace(_Report, frozen=True, kw_only=True):
    trace_id: str
    stages: tuple[Stage, ...]
    """For each attempt: queue, race if any, prepare, commit, start, admit, pods and run."""
