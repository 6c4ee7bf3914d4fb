"""The global quota and the room on workers that reservations keep from one job, during one try."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import islice

from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair, Trial, Usage
from multikueue.admission.reasons import Reason, Remark
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.prediction import Offer
from multikueue.dispatch.placement.reservation import Reservation
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.model.durations import format_duration

_MOST_NAMED = 4


def keep_quota(
    reservations: Iterable[Reservation], queue: Queue, claimed: Usage, trial: Trial
) -> None:
    """Only what is free is kept, or the job would preempt to make up the rest for their holders."""
    path, at_root = set(queue.path()), defaultdict[Pair, int](int)
    nearer: list[tuple[Node, Usage]] = []
    for each in reservations:
        if each.branch in path:
            nearer += each.charges_along(path)
        elif each.branch.root is queue.root:
            for pair, amount in each.keeps.quota.items():
                at_root[pair] += amount
    charges = [*nearer, (queue.root, at_root)]
    pairs = dict.fromkeys(pair for _, usage in charges for pair in usage)
    trial.charge(queue, claimed)  # so that none of that is free to be kept, lent or not
    accounts = ((node.account(pair), pair) for node in queue.path() for pair in pairs)
    limits = [(x, pair, x.headroom()) for x, pair in accounts if x.is_limit]
    for node, usage in charges:
        trial.charge(node, usage)
    # What is given back at one limit reaches those above it, which must not show more than is free.
    for account, pair, free in limits:
        left = account.headroom()
        trial.charge(account.node, {pair: left - min(free, max(left, 0))})
    trial.charge(queue, claimed, -1)


class Keeping:
    """Every cluster may be kept and few are asked, so each is charged only before it is."""

    def __init__(
        self,
        reservations: Iterable[Reservation],
        trial: Trial,
        waived: Collection[Job] = (),
        delay: float = 0,
    ) -> None:
        """`delay` is set if the job gives way to a borrower though it has quota of its own."""
        self.waived = waived
        self._delay = delay
        self._binding = {each.mirror: each for each in reservations}
        self._charged: set[Mirror] = set()
        self._trial = trial

    def __bool__(self) -> bool:
        return bool(self._binding)

    def charge(self, mirror: Mirror) -> None:
        if mirror in self._binding and mirror not in self._charged:
            self._charged.add(mirror)
            offer = self._binding[mirror].placement.offer
            self._trial.charge(offer.predictor.queue, offer.assignment.usage)

    def takes_first(self, offer: Offer) -> bool:
        """Whether what victims free there would go to a reservation. Ask after `charge`."""
        each, queue = self._binding.get(offer.mirror), offer.predictor.queue
        wanted = each.placement.offer.assignment.usage if each else {}
        return any(queue.account(x).available() < 0 for x in offer.assignment.usage if x in wanted)

    def of_spare(self, mirror: Mirror, pair: Pair) -> int:
        """How much of what is unused there it keeps."""
        each = self._binding.get(mirror)
        return each.keeps.room.get(pair, 0) if each else 0

    def remarks(self, job: Job, matters: Callable[[Reservation], object]) -> list[Reason]:
        """Of the reservations that matter to it."""
        found = filter(matters, self._binding.values())
        remarks: list[Reason] = [
            Remark(f"room on {x.mirror.name} is kept for {x.holder.as_known_to(job)}, long waiting")
            for x in islice(found, _MOST_NAMED)
        ]
        if any(found):
            remarks.append(Remark("room on other clusters is kept too"))
        if remarks and self._delay:
            most = format_duration(self._delay)
            remarks.append(
                Remark(f"as its queue has quota, it gives way to a borrower for at most {most}")
            )
        return remarks
