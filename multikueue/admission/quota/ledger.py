"""Who holds quota in the trees, and where that has left more room."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from itertools import pairwise

from msgspec.structs import replace

from multikueue.admission.quota.borrowers import Borrowers
from multikueue.admission.quota.catalog import Catalog
from multikueue.admission.quota.compiler import Compiler
from multikueue.admission.quota.debtors import Debtors
from multikueue.admission.quota.holders import Holder, Tally, WorkloadId
from multikueue.admission.quota.loops import PreemptionLoops
from multikueue.admission.quota.queues import Cohort, Queue
from multikueue.admission.quota.terrain import Terrain
from multikueue.admission.quota.tree import Node, Pair, Usage
from multikueue.model import resources
from multikueue.model.objects import Key


class Ledger:
    """The half of a QuotaGraph that changes with its workloads."""

    def __init__(self, *, fair_sharing: bool, heeds_topology: bool, terrain: Terrain | None):
        self.terrain = terrain
        self.fair_sharing = fair_sharing
        self.catalog = Catalog()
        self.on_charge: Callable[[], object] | None = None
        """Called whenever a holder comes, changes or goes."""
        self.holders: dict[WorkloadId, Holder] = {}
        self.local_tallies: dict[Key, Tally] = {}
        self.loops: defaultdict[Node, PreemptionLoops] = defaultdict(PreemptionLoops)  # by root
        self._compiler = Compiler(
            self.catalog,
            fair_sharing=fair_sharing,
            heeds_topology=heeds_topology or terrain is not None,
        )
        self.stale_statuses = self._compiler.stale_statuses
        self._hierarchy = self._compiler.hierarchy
        self._has_more_terrain = False
        self._borrowers: dict[Node, Borrowers] = {}  # of the cohorts that someone has asked about
        self._debtors: Debtors | None = None  # likewise
        self._newcomers: dict[Queue, int] = {}
        self._by_priority: Counter[int] = Counter()  # of the holders
        self._spare: dict[Pair, int] | None = None  # counted only once someone has asked

    @property
    def queues(self) -> Mapping[str, Queue]:
        """Those that are not `declared` are here only because they still have holders."""
        self._compile()
        return self._hierarchy.queues

    @property
    def cohorts(self) -> Mapping[str, Cohort]:
        self._compile()
        return self._hierarchy.cohorts

    @property
    def roots_on_terrain(self) -> Collection[Node]:
        """The trees that have a flavor with a topology, and so may compete for the same nodes."""
        self._compile()
        return self._compiler.roots_with_topology if self.terrain else ()

    def terrain_changed(self) -> None:
        """Its nodes may have more room."""
        self._has_more_terrain = True

    def hold(self, holder: Holder) -> None:
        """Charge a holder, in place of any of the same key. No limit is checked."""
        old = self.holders.get(holder.key)
        if old == holder:
            return
        if old is not None:
            self._count(old, -1)
            if _may_make_room(old, holder):
                self._compiler.wakes[self._hierarchy.queue(old.queue)] = True
        self.holders[holder.key] = holder
        self._count(holder, 1)
        self._book(old.footprint if old else {}, holder.footprint)
        queue = self._hierarchy.queue(holder.queue)
        if old is None or old.usage != holder.usage:
            self._newcomers[queue] = min(
                holder.priority, self._newcomers.get(queue, holder.priority)
            )

    def release(self, key: WorkloadId) -> Holder | None:
        holder = self.holders.pop(key, None)
        if holder is not None:
            self._count(holder, -1)
            self._book(holder.footprint, {})
            queue = self._hierarchy.queue(holder.queue)
            self._compiler.wakes.setdefault(queue, False)
            for child, cohort in pairwise(queue.path()):
                if borrowers := self._borrowers.get(cohort):
                    borrowers.drop_notes(child)
            if not holder.evicted:
                self.loops.pop(queue.root, None)
        return holder

    def note_freed(self, queue: Queue) -> None:
        """As after a release there, of quota that was kept and never held."""
        self._compiler.wakes.setdefault(queue, False)

    def resize(self, key: WorkloadId, usage: Usage) -> None:
        self.hold(replace(self.holders[key], usage=usage))

    def mark_admitted(self, key: WorkloadId) -> None:
        self.hold(replace(self.holders[key], admitted=True))

    def mark_evicted(self, key: WorkloadId, evicted: bool = True) -> None:
        self.hold(replace(self.holders[key], evicted=evicted))

    @property
    def spare(self) -> Mapping[Pair, int]:
        """The quota that no one holds, which is at least what any one queue could be given.

        It stays up to date until the next `apply`. Under the flavor "" is the sum of all flavors.
        """
        self._compile()
        if self._spare is None:
            self._spare = {}
            for account in (x for node in self._hierarchy.nodes() for x in node.accounts.items()):
                self._add_spare(account[0], account[1].spare())
        return self._spare

    @property
    def lowest_priority(self) -> float:
        """Of any holder."""
        return min(self._by_priority, default=math.inf)

    @property
    def debtors(self) -> Debtors:
        self._debtors = self._debtors or Debtors(self._hierarchy.queues.values())
        return self._debtors

    def borrowers_of(self, cohort: Node) -> Borrowers:
        """As they stand now. Later charges leave it as it is, until it is asked for again."""
        if cohort not in self._borrowers:
            self._borrowers[cohort] = Borrowers(cohort, by_share=self.fair_sharing)
        self._borrowers[cohort].catch_up()
        return self._borrowers[cohort]

    def take_newcomers(self) -> dict[Queue, int]:
        """The queues that have new holders, each with the lowest priority among those."""
        newcomers, self._newcomers = self._newcomers, {}
        return newcomers

    def take_wakes(self) -> dict[Node, bool]:
        """The nodes whose trees may have more room, each with whether a release is not all."""
        self._compile()
        wakes, self._compiler.wakes = self._compiler.wakes, {}
        if self._has_more_terrain:
            self._has_more_terrain = False
            return dict.fromkeys(self.roots_on_terrain, False) | wakes
        return wakes

    def _count(self, holder: Holder, sign: int) -> None:
        if holder.queue not in self._hierarchy.queues:
            self._compiler.edit_queue(holder.queue)
        queue = self._hierarchy.queues[holder.queue]
        self._count_spare(queue, holder.usage, -1)
        (queue.add if sign > 0 else queue.remove)(holder)
        self._count_spare(queue, holder.usage, 1)
        if self.on_charge:
            self.on_charge()
        if self._debtors:
            self._debtors.changed[queue] = None
        self._by_priority[holder.priority] += sign
        if not self._by_priority[holder.priority]:
            del self._by_priority[holder.priority]
        tally = self.local_tallies.get(holder.local_queue) or Tally()
        tally.count(holder, sign)
        if tally.reserving:
            self.local_tallies[holder.local_queue] = tally
        else:
            del self.local_tallies[holder.local_queue]
        if holder.local_queue in self.catalog.local_queues:
            self.stale_statuses[resources.LOCAL_QUEUE, holder.local_queue] = None
        for node in queue.path() if self.fair_sharing else (queue,):
            self._compiler.note_status(node)

    def _book(self, old: Usage, new: Usage) -> None:
        """A footprint is long, and stays the same as a holder's pods end one by one."""
        if old is not new and old != new and self.terrain:
            self._has_more_terrain |= _is_smaller(new, old)
            self.terrain.booked.charge(old, -1)
            self.terrain.booked.charge(new)

    def _count_spare(self, queue: Queue, usage: Usage, sign: int) -> None:
        for pair in usage if self._spare is not None else ():
            self._add_spare(pair, sign * sum(node.account(pair).spare() for node in queue.path()))

    def _add_spare(self, pair: Pair, amount: int) -> None:
        assert self._spare is not None
        for key in (pair, ("", pair[1])):
            self._spare[key] = self._spare.get(key, 0) + amount

    def _compile(self) -> None:
        if not self._compiler.is_current:
            self._compiler.compile()
            self.loops.clear()
            self._borrowers.clear()
            self._debtors = None


def _may_make_room(old: Holder, new: Holder) -> bool:
    return (
        (old.queue, old.priority) != (new.queue, new.priority)
        or old.evicted > new.evicted
        or _is_smaller(new.usage, old.usage)
    )


def _is_smaller(new: Usage, old: Usage) -> bool:
    return any(new.get(pair, 0) < amount for pair, amount in old.items())
