"""The unused quota on a ladder's workers, as a supply for which parked jobs wait."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from multikueue.admission.fitting.supplies import OUTSIDE, Room, Source
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.tree import Node, Pair
from multikueue.dispatch.placement.books import holders_on, mirrors_under
from multikueue.dispatch.placement.ladders import Ladder
from multikueue.dispatch.placement.reservation import Reservation
from multikueue.dispatch.workers.federation import Federation
from multikueue.dispatch.workers.mirror import Mirror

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
        if [rung for rung in self.ladder.rungs if rung.mirror.natives]:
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
        is_own = rungs and rungs[0].pair[1] == self.resource
        return [
            (mirror, key, room)
            for _, mirror, pair, spare in rungs
            if (room := spare.get(key := pair if is_own else anywhere))
        ]


class AfterPreemption(NamedTuple):
    """The vacancy of a ladder's own resource, as ground that the hub's victims must free."""

    vacancy: Vacancy
    federation: Federation

    def largest_without(self, gone: Sequence[Holder]) -> int:
        ladder, resource = self.vacancy
        freed = defaultdict[tuple[Mirror, Node, Pair], int](int)
        for holder in gone:
            for mirror in mirrors_under(self.federation, holder.key):
                for theirs in holders_on(mirror, [holder.key], leaving=False):
                    for pair, amount in theirs.usage.items():
                        if pair[1] == resource and (mirror, pair) in ladder.places:
                            freed[mirror, mirror.graph.queues[theirs.queue].root, pair] += amount
        # Room that is claimed for a preemptor is charged while its victims still are.
        rooms = [
            mirror.graph.spare[pair] + amount + min(0, root.account(pair).available())
            for (mirror, root, pair), amount in freed.items()
        ]
        return max([0, *rooms, *(room for *_, room in self.vacancy.pieces())])
