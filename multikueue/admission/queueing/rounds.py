"""What the heads that have had their turn in a cycle leave behind for the later ones."""

from dataclasses import dataclass, field

from multikueue.admission.preemption.search import Victim
from multikueue.admission.queueing.ordering import Head
from multikueue.admission.quota.holders import WorkloadId
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Chargeable, Pair, Usage


@dataclass(eq=False)
class Round:
    """What has happened during a cycle in one tree, or in all those that share nodes."""

    moved: bool = False
    reserved: bool = False
    evicted: bool = False
    refused: bool = False
    victims: dict[WorkloadId, Victim] = field(default_factory=dict)
    promised: list[tuple[Queue, Usage]] = field(default_factory=list)
    """What is kept back for their preemptors."""
    skipped: list[Head] = field(default_factory=list)


class KeptBack:
    """What blocked heads wait for. It is on the books only inside a `with` block."""

    def __init__(self) -> None:
        self._charges: list[tuple[Chargeable, Usage]] = []

    def __enter__(self) -> None:
        for node, usage in self._charges:
            node.charge(usage)

    def __exit__(self, *_: object) -> None:
        for node, usage in reversed(self._charges):
            node.charge(usage, -1)

    def charge(self, node: Chargeable, usage: Usage) -> None:
        node.charge(usage)
        self._charges.append((node, usage))


def to_keep_back(head: Head) -> dict[Pair, int]:
    """The quota that a blocked head waits for, which later heads must not borrow meanwhile."""
    assignment, kept = head.nomination.assignment, {}
    for pair, amount in assignment.usage.items():
        account = head.queue.account(pair)
        borrowable = account.borrowing_limit if assignment.height else 0
        if borrowable is not None:
            amount = max(0, min(amount, account.nominal + borrowable - account.used))
        kept[pair] = amount
    return kept
