"""What the hub tells people about the whole fleet: the bodies of the `Fleet`'s subresources.

Amounts are in base units: devices, cores and bytes.
"""

import msgspec

from multikueue.model.resources import Resource

FLEET = Resource("multikueue.dev", "v1alpha1", "Fleet", "fleets")
FLEET_NAME = "default"
"""A hub has one fleet."""


class _Report(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class QuotaUse(_Report, frozen=True, kw_only=True):
    flavor: str
    resource: str
    nominal: float
    """What it declares itself."""
    quota: float
    """That, and what is declared below it."""
    borrowing_limit: float | None
    lending_limit: float | None
    used: float
    """By its own jobs, or by those of the queues below it."""
    borrowed: float
    available: float
    """What it could take now without preempting."""
    most: float
    """What it could use if all others were idle."""


class Tenant(_Report, frozen=True, kw_only=True):
    kind: str
    """Cohort or ClusterQueue."""
    name: str
    parent: str | None
    """A Cohort."""
    trouble: str | None
    """Why it admits nothing."""
    weight: float
    share: float | None
    """Thousandths of its parent's quota that it borrows, over its weight. None is infinite."""
    running: int
    """Jobs that hold quota, including those that are starting or stopping."""
    waiting: int
    quotas: tuple[QuotaUse, ...]


class Tree(_Report, frozen=True, kw_only=True):
    fair_sharing: bool
    tenants: tuple[Tenant, ...]
    """Depth first, so each comes after its parent."""


class Capacity(_Report, frozen=True, kw_only=True):
    flavor: str
    """The worker's own name for it."""
    accelerator: str | None
    resource: str
    capacity: float
    """The nominal quota of the worker's queues and cohorts."""
    used: float
    """By the hub's jobs and the worker's own."""
    free: float


class ClusterUse(_Report, frozen=True, kw_only=True):
    name: str
    cluster_id: str | None = None
    """The UID of its `kube-system` namespace, once the hub has reached it."""
    trouble: str | None
    """Why it gets no work. Its capacity is then unknown."""
    mode: str
    """Open, Cordoned, Draining, Removing or Dead."""
    jobs: int
    """The hub's, that it holds."""
    objects: int | None
    """The hub's copies and tickets there, finished ones too. None while it is away."""
    resources: tuple[Capacity, ...]


class Top(_Report, frozen=True, kw_only=True):
    paused: bool
    clusters: tuple[ClusterUse, ...]


class Evacuee(_Report, frozen=True, kw_only=True):
    namespace: str
    name: str
    policy: str
    """Wait or Move."""
    is_tied_down: bool
    """It has volumes or completed work there, so a drain leaves it to finish."""
    destination: str | None
    """Where it could start at once, after those before it have moved."""
    reason: str
    """Why it has no destination."""


class Evacuation(_Report, frozen=True, kw_only=True):
    cluster: str
    jobs: tuple[Evacuee, ...]


class Difference(_Report, frozen=True, kw_only=True):
    namespace: str
    name: str
    cluster: str
    message: str


class Differences(_Report, frozen=True, kw_only=True):
    """Between a restored backup and what the workers hold."""

    restored: bool
    unseen: tuple[str, ...]
    """The workers that are not connected, and so not compared."""
    waiting: int
    """Jobs that will be queued. One that ran after the backup and left no copy would run again."""
    jobs: tuple[Difference, ...]
