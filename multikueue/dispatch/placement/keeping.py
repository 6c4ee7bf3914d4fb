"""The room on workers that reservations keep from one job, during one try."""

from collections.abc import Callable, Iterable
from itertools import islice

from multikueue.admission.quota.tree import Pair, Trial
from multikueue.admission.reasons import Reason, Remark
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.reservation import Reservation
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.model.durations import format_duration

_MOST_NAMED = 4


class Keeping:
    """Every cluster may be kept and few are asked, so each is charged only before it is."""

    def __init__(self, reservations: Iterable[Reservation], trial: Trial, delay: float = 0) -> None:
        """`delay` is set if the job gives way to a borrower though it has quota of its own."""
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
