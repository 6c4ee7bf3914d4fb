"""Why a workload waits. Reasons are data, and become text only when `str` is asked for it."""

from collections.abc import Iterable

import msgspec

from multikueue.model.quantity import format_amount
from multikueue.model.selectors import Taint


class Reason(msgspec.Struct, frozen=True):
    pass


def describe(reasons: Iterable[object]) -> str:
    return "; ".join(dict.fromkeys(map(str, reasons)))


class Remark(Reason, frozen=True):
    """A reason that is text already, or a caller's own object that `str` turns into it."""

    text: object

    def __str__(self) -> str:
        return str(self.text)


class Barred(Reason, frozen=True):
    """Something is missing, stopped or inactive. `code` is the reason for a condition."""

    code: str
    message: str

    def __str__(self) -> str:
        return self.message


class Uncovered(Reason, frozen=True):
    pod_set: str
    resource: str
    queue: str

    def __str__(self) -> str:
        return f"ClusterQueue {self.queue} has no quota for {self.resource}"


class Mismatch(Reason, frozen=True):
    """The flavor has a taint that is not tolerated, or else labels that are not wanted."""

    pod_set: str
    flavor: str
    taint: Taint | None = None

    def __str__(self) -> str:
        if self.taint is None:
            return f"{_flavor(self)} does not match the node selector or affinity"
        return f"{_flavor(self)} has the taint {self.taint}, which is not tolerated"


class Vetoed(Reason, frozen=True):
    pod_set: str
    flavor: str
    why: object

    def __str__(self) -> str:
        return f"{_flavor(self)}: {self.why}"


class Unsuited(Reason, frozen=True):
    """The flavor's topology, or its lack of one, does not go with what the pods ask for."""

    pod_set: str
    flavor: str
    why: str

    def __str__(self) -> str:
        return f"{name_flavor(self.pod_set, self.flavor)}: {self.why}"


class Limit(msgspec.Struct, frozen=True):
    """A node's borrowing limit, or, at the root of a tree, the quota itself."""

    kind: str
    name: str
    is_borrowing_limit: bool

    def __str__(self) -> str:
        what = "borrowing limit" if self.is_borrowing_limit else "quota"
        return f"the {what} of {self.kind} {self.name}"


class Shortage(Reason, frozen=True):
    pod_set: str
    flavor: str
    resource: str
    needed: int
    free: int
    limit: Limit
    even_if_idle: bool
    """If so, `free` is what the queue would have with nothing running."""

    def __str__(self) -> str:
        needed, free = (format_amount(self.resource, x) for x in (self.needed, self.free))
        has = f"allows at most {free}" if self.even_if_idle else f"leaves {free} free"
        return f"{_flavor(self)}: needs {needed} {self.resource}, and {self.limit} {has}"


class Yielded(Reason, frozen=True):
    """It would fit, but for heads that go before it. Theirs may be other teams' queues."""

    def __str__(self) -> str:
        return "the quota that it needs is kept for the workload at the head of another queue"


class AwaitingVictims(Reason, frozen=True):
    count: int

    def __str__(self) -> str:
        noun = "workload" if self.count == 1 else "workloads"
        return f"waiting for {self.count} preempted {noun} to stop"


class Truce(Reason, frozen=True):
    def __str__(self) -> str:
        return "it keeps preempting the same workload, so it now waits for something to finish"


class Behind(Reason, frozen=True):
    queue: str
    ahead: int

    def __str__(self) -> str:
        return f"waiting behind {self.ahead} more in ClusterQueue {self.queue}"


def name_flavor(pod_set: str, flavor: str) -> str:
    return f"flavor {flavor}" if pod_set == "main" else f"flavor {flavor} for pod set {pod_set}"


def _flavor(reason: Mismatch | Vetoed | Shortage) -> str:
    return name_flavor(reason.pod_set, reason.flavor)
