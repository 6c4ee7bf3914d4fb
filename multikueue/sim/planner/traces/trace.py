"""What a trace says of each job, whatever its source."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from multikueue.model import labels
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.model.labels import DEFAULT_QUEUE
from multikueue.model.objects import Object
from multikueue.model.quantity import format_amount
from multikueue.model.resources import JOB

GPU = "nvidia.com/gpu"


class Submission(msgspec.Struct, frozen=True, kw_only=True):
    place: str
    """Where it came from, such as `jobs.csv:12`."""
    at: float
    """In seconds, from any origin."""
    duration: float
    """The seconds of work that it needs, were it never interrupted."""
    team: str
    """Its namespace."""
    requests: dict[str, int]
    """The amounts for one pod."""
    pods: int = 1
    queue: str = DEFAULT_QUEUE
    priority_class: str = ""
    accelerators: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()
    node_selector: dict[str, str] = {}
    limit: int | None = None
    """The seconds within which it declares that it ends."""

    @property
    def size(self) -> int:
        """How many accelerators it needs."""
        return self.pods * sum(x for r, x in self.requests.items() if wants_accelerator({r: x}))


class Trace(NamedTuple):
    source: str
    jobs: Sequence[Submission]
    notes: Sequence[str] = ()
    """What its reader left out or changed."""


def manifest_of(job: Submission, name: str) -> Object:
    """As the hub would store it, with its name for a UID. It tolerates every taint."""
    marks = {
        labels.QUEUE_NAME: job.queue,
        labels.PRIORITY_CLASS: job.priority_class,
        labels.MAX_EXEC_TIME: str(job.limit or ""),
    }
    notes = {
        labels.ACCELERATORS: ",".join(job.accelerators),
        labels.CLUSTERS: ",".join(job.clusters),
    }
    limits = {resource: format_amount(resource, x) for resource, x in job.requests.items()}
    pod = {
        "containers": [{"name": "main", "resources": {"limits": limits}}],
        "nodeSelector": job.node_selector,
        "tolerations": [{"operator": "Exists"}],
    }
    return {
        **JOB.type_meta,
        "metadata": {
            "namespace": job.team,
            "name": name,
            "uid": name,
            "labels": {key: value for key, value in marks.items() if value},
            "annotations": {key: value for key, value in notes.items() if value},
        },
        "spec": {"parallelism": job.pods, "template": {"metadata": {}, "spec": pod}},
    }
