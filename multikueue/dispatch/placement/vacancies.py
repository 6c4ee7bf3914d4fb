"""The unused quota on a ladder's workers, as a supply for which parked jobs wait."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from multikueue.admission.fitting.supplies import OUTSIDE, Room, Source
from multikueue.admission.fitting.victim_supplies import Pieces
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.tree import Node, Pair
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.books import holders_on, ids_under
from multikueue.dispatch.placement.ladders import Ladder
from multikueue.dispatch.placement.reservation import Reservation
from multikueue.dispatch.workers.federation import Federation
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.model.hardware.accelerators import is_accelerator

_ENDLESS = 2**62


class Vacancy(NamedTuple):
    """A ladder's supply of one resource."""

    ladder: Ladder
    resource: str

    @property
    def sources(self) -> Sequence[Source]:
        return (OUTSIDE,)

    def rooms(self, kept: Sequence[Reservation] = ()) -> Sequence[Room]:
        """`kept` is in order of precedence, and names no worker twice."""
        if self.ladder.has_natives:
            return [Room(_ENDLESS, _ENDLESS)]  # a job may get in line among them, with no room
        keepers, unkept, withheld = {each.mirror: each for each in kept}, [0, 0], []
        for mirror, pair, room in self.pieces():
            if mirror.promptness.is_busy:
                continue
            if part := keepers[mirror].keeps.room.get(pair, 0) if mirror in keepers else 0:
                withheld.append((keepers[mirror].precedence, room, part))
            unkept.append(room - part)
        (*_, second, largest), total, rooms = sorted(unkept), sum(unkept), []
        for precedence, room, part in sorted(withheld, reverse=True):
            rooms.append(Room(largest, total, precedence, second))
            total += part
            if room > second:
                second, largest = sorted((room, largest))
        return [Room(largest, total, (), second), *reversed(rooms)]

    def pieces(self) -> list[tuple[Mirror, Pair, int]]:
        """What is unused, and where. A resource beside the ladder's may be in any flavor."""
        rungs, anywhere = self.ladder.rungs, ("", self.resource)
        if rungs and rungs[0].pair[1] == self.resource:
            return [(rungs[n].mirror, rungs[n].pair, x) for n, x in self.ladder.unused().items()]
        return [(r.mirror, anywhere, room) for r in rungs if (room := r.spare.get(anywhere))]


class AfterPreemption(NamedTuple):
    """The vacancy of a ladder's own resource, as ground that the hub's victims must free."""

    vacancy: Vacancy
    federation: Federation

    def largest_without(self, gone: Sequence[Holder], wanted: int) -> int:
        jobs = defaultdict[str, list[Job]](list)
        for holder in gone:
            for cluster_id in ids_under(self.federation, holder.key):
                jobs[cluster_id].append(holder.key)
        largest = max([room for _, _, room in self.vacancy.pieces()], default=0)
        most = self.pieces_without(gone, self.pieces())
        for cluster_id in sorted(jobs, key=most.__getitem__, reverse=True):
            if most[cluster_id] <= largest or most[cluster_id] < wanted:
                return max(largest, int(most[cluster_id]))
            if live := self.federation.mirror_of(cluster_id):
                largest = max([largest, *self._rooms_without(live, jobs[cluster_id])])
        return largest

    def pieces(self) -> Pieces:
        free = defaultdict[str, float](int)
        for mirror, _, room in self.vacancy.pieces():
            free[mirror.cluster_id] += room
        return free

    def pieces_without(self, gone: Sequence[Holder], pieces: Pieces) -> Pieces:
        resource, most = self.vacancy.resource, dict[str, float]()
        # A worker counts a job's accelerators as the hub does, but may add to its other requests.
        margin = 0 if is_accelerator(resource) else math.inf
        for holder in gone:
            held = margin
            for (_, name), amount in holder.usage.items():
                if name == resource:
                    held += amount
            for cluster_id in ids_under(self.federation, holder.key):
                most[cluster_id] = (most.get(cluster_id) or pieces.get(cluster_id, 0)) + held
        return most

    def _rooms_without(self, mirror: Mirror, jobs: list[Job]) -> Iterator[int]:
        (ladder, resource), freed = self.vacancy, Counter[tuple[Node, Pair]]()
        for holder in holders_on(mirror, jobs, leaving=False):
            for pair, amount in holder.usage.items():
                if pair[1] == resource and (mirror, pair) in ladder.places:
                    freed[mirror.graph.queues[holder.queue].root, pair] += amount
        for (root, pair), amount in freed.items():
            # Room that is claimed for a preemptor is charged while its victims still are.
            yield mirror.graph.spare[pair] + amount + min(0, root.account(pair).available())
