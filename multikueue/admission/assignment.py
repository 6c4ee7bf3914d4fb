"""What a workload asks of a queue, and the flavors that it would get."""

from collections.abc import Hashable, Iterable
from enum import Enum

import msgspec

from multikueue.admission.quota.tree import Pair, Usage
from multikueue.admission.reasons import Reason
from multikueue.model.kueue.topology_assignments import Site
from multikueue.model.objects import Key
from multikueue.model.pods.pod_sets import PodSet


class Shape(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    """All that admission reads of a workload. Those of one shape share one verdict."""

    local_queue: Key
    priority: int
    pod_sets: tuple[PodSet, ...]
    extra: Hashable = None
    """Whatever else the caller's own nomination depends on."""


class Fit(Enum):
    FITS = "fits"
    NEEDS_PREEMPTION = "needs preemption"
    """It has flavors, but too little is free. There may or may not be victims."""
    IMPOSSIBLE = "impossible"


class AssignedPodSet(msgspec.Struct, frozen=True):
    name: str
    count: int
    flavors: dict[str, str]
    """By resource."""
    usage: dict[str, int]
    """By resource, for all its pods together."""
    site: Site | None = None
    awaits_nodes: bool = False
    """It gets its site only once its nodes have been provisioned."""


class Assignment(msgspec.Struct, frozen=True):
    fit: Fit
    pod_sets: tuple[AssignedPodSet, ...] = ()
    usage: Usage = {}
    height: int = 0
    """How far up the tree it borrows, which is 0 within its queue's nominal quota."""
    contested: tuple[Pair, ...] = ()
    """The pairs of which too little is free."""
    reasons: tuple[Reason, ...] = ()
    never: bool = False
    """It would not fit even if nothing were running. Vetoes play no part in this."""
    footprint: Usage = {}
    """What the pod sets' sites take on the nodes."""

    @property
    def fits(self) -> bool:
        return self.fit is Fit.FITS


def impossible(reasons: Iterable[Reason], *, never: bool = False) -> Assignment:
    return Assignment(Fit.IMPOSSIBLE, reasons=tuple(reasons), never=never)
