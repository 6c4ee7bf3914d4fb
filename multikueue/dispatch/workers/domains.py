"""What the hub knows of a worker's racks and slices, which is only what its Workloads say."""

import re

from multikueue.admission.topology.shortfall import HAS_THE_QUOTA
from multikueue.model.conditions import find_condition
from multikueue.model.objects import Object
from multikueue.model.workload_states import assignments_of

# Kueue gives these only for a flavor whose quota suffices.
_KUEUES_WORDS = re.compile(
    r"""topology "[^"]*" (allows|doesn't allow) to fit|no topology domains"""
)


def lacks_domain(workload: Object | None) -> bool:
    """Whether the worker has the quota for it, but not the nodes close enough together."""
    found = find_condition(workload or {}, "QuotaReserved") or {}
    return found.get("status") == "False" and tells_of_no_domain(found.get("message", ""))


def tells_of_no_domain(message: str) -> bool:
    return HAS_THE_QUOTA in plainly(message)


def plainly(message: str) -> str:
    """The agent says it plainly itself."""
    if _KUEUES_WORDS.search(message):
        return f"it {HAS_THE_QUOTA} no domain of its topology fits: {message}"
    return message


def holds_domains(workload: Object | None) -> bool:
    return any("topologyAssignment" in part for part in assignments_of(workload))
