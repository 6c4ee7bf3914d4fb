"""Every job kind that can be queued."""

from multikueue.model.batch_job import BATCH_JOB
from multikueue.model.kinds import JobKind
from multikueue.model.resources import Resource

KINDS: dict[Resource, JobKind] = {kind.resource: kind for kind in (BATCH_JOB,)}
