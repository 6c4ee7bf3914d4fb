"""The entries of borrowing queues in nested cohorts, by the cohorts that may cover them.

Each start or end in a cohort may change the turns of all its queues. So their entries stay where
they are, and only the cohorts that have quota left are asked who would go sooner.
"""

from bisect import bisect_left, insort
from collections.abc import Sequence

from multikueue.admission.fitting.supplies import Room
from multikueue.admission.queueing.entries import Entry, Shelter


class Shelters:
    def __init__(self) -> None:
        self._under: dict[Shelter, list[Entry]] = {}  # by seniority

    def add(self, entry: Entry) -> None:
        for shelter in entry.shelters:
            insort(self._under.setdefault(shelter, []), entry, key=_seniority)

    def remove(self, entry: Entry) -> None:
        for shelter in entry.shelters:
            entries = self._under[shelter]
            del entries[bisect_left(entries, _seniority(entry), key=_seniority)]
            if not entries:
                del self._under[shelter]

    def sooner(self, than: Entry, rooms: Sequence[Room]) -> Entry:
        """The first that has enough, at the turn that its cohort now gives it, or else `than`."""
        for (account, least), entries in self._under.items():
            if account.subtree - account.used >= least:
                for entry in entries:
                    if (account.node.height, entry.standing[1]) >= than.standing:
                        break
                    if entry.lack.is_met_by(rooms):
                        than = min(than, _as_it_stands(entry))
        return than


def _seniority(entry: Entry) -> tuple[object, int]:
    return entry.standing[1], entry.serial


def _as_it_stands(entry: Entry) -> Entry:
    queue, lack = entry.shelf.queue, entry.lack
    if lack.if_covered and not queue.account(lack.pair).is_covered(lack.usage[lack.pair]):
        return entry
    return entry._replace(standing=(queue.borrowing_height(lack.usage), entry.standing[1]))
