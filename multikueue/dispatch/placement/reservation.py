"""One job's reservation: the room and the global quota that it keeps, and until when."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from multikueue.admission.queueing.groups import Waiting
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair, Trial, Usage
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Milestone, usage_of
from multikueue.dispatch.placement.books import discount, holders_on
from multikueue.dispatch.placement.making_way import size_of
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World

NEARLY = 0.75
"""A cluster with this share of a job's needs free nearly has room for it."""


class Keeps(NamedTuple):
    room: Usage
    """What is free already on its cluster, with the sum of all flavors under ""."""
    quota: Usage
    """Of its tree's root."""


class Reservation:
    """Good until configuration changes, on the worker or at the hub."""

    def __init__(
        self, world: World, waiting: Waiting, queue: Queue, placement: Placement, *, drains: bool
    ) -> None:
        self.drains = drains
        """If not, it lasts only while it `is_nearly_ready`, and only smaller jobs keep out."""
        self.holder: Job = waiting.key
        self.shape = waiting.shape
        self.size = size_of(waiting.shape.pod_sets)
        self.precedence = waiting.seniority
        self.queue = queue
        self.placement = placement
        self.began_at = world.now()
        self._ready_by: float | None = None
        self._counts_on_others = False
        self._world = world
        self._usage = usage = usage_of(placement.charges)
        self.entitled = not queue.borrowing_height(usage)
        """Its queue has enough quota of its own for it."""
        self._queue_changes = queue.changes
        theirs, needed = placement.offer.predictor.queue, placement.offer.assignment.usage
        self._needs = [(pair, theirs.account(pair), amount) for pair, amount in needed.items()]
        self.mirror = placement.mirror
        self.branch = next((x for x in queue.path() if x.parent is queue.root), queue)
        """Jobs of another branch of the tree meet it only at the root."""
        private = (x for x in queue.path() if any(each.private for each in x.accounts.values()))
        self.basis = [*theirs.path(), *private]
        """What it keeps changes only when one of these is charged."""
        self.keeps = self._measure()

    def review(self) -> bool:
        """Returns whether what it keeps has changed."""
        was, self.keeps = self.keeps, self._measure()
        return self.keeps != was

    def quota_at(self, node: Node, pair: Pair) -> int:
        """What it keeps of that node's global quota."""
        reaching = self._reaching(node, pair)
        return (
            max(0, reaching - self._yet_to_drain(pair))
            if reaching and not node.parent
            else reaching
        )

    def charges_along(self, path: Collection[Node]) -> Iterator[tuple[Node, Usage]]:
        """The same, for a job under these nodes. No other node is made to look like a borrower."""
        root = self.queue.root
        if root not in path:
            return
        meeting = next(node for node in self.queue.path() if node in path)
        yield meeting, {pair: self.quota_at(meeting, pair) for pair in self._usage}
        if meeting is not root:
            yield root, {p: self.quota_at(root, p) - self._reaching(root, p) for p in self._usage}

    def is_ready_after(self, time: float) -> bool:
        """By the limits that running jobs declare. False if those never make room."""
        if self._ready_by is None:
            self._ready_by = self._forecast()
        return time <= self._ready_by

    def is_nearly_ready(self) -> bool:
        """Most of its room is free, and the jobs that free the rest will free its quota too."""
        if any(account.available() < NEARLY * amount for _, account, amount in self._needs):
            return False
        for pair, amount in self._usage.items():
            account = self.queue.account(pair)
            is_at_limit = account.binding(idle=False).parent is not None
            if account.available() + (0 if is_at_limit else self._yet_to_drain(pair)) < amount:
                return False
        return True

    def loses_entitlement(self) -> bool:
        """Brings `entitled` up to date."""
        if self._queue_changes == self.queue.changes:
            return False
        self._queue_changes, was = self.queue.changes, self.entitled
        self.entitled = not self.queue.borrowing_height(self._usage)
        return was and not self.entitled

    def take_news(self, changed: Collection[Mirror]) -> bool:
        """Returns whether it may now keep less, or be ready at another time."""
        if is_concerned := self._counts_on_others or self.mirror in changed:
            self._ready_by, self._counts_on_others = None, False
        return is_concerned

    def _measure(self) -> Keeps:
        room: dict[Pair, int] = {}
        for pair, account, amount in self._needs:
            room[pair] = free = min(amount, max(0, account.available()))
            room["", pair[1]] = room.get(("", pair[1]), 0) + free
        return Keeps(room, {pair: self.quota_at(self.queue.root, pair) for pair in self._usage})

    def _reaching(self, node: Node, pair: Pair) -> int:
        amount = self._usage.get(pair, 0)
        below: Node | None = self.queue
        while below and below is not node:
            amount, below = amount - below.account(pair).private_free(), below.parent
        return max(0, amount) if below else 0

    def _yet_to_drain(self, pair: Pair) -> int:
        """The global quota of the jobs that must still leave its cluster.

        It will be the holder's, so to keep as much again would leave other clusters idle.
        """
        short = 0
        for (flavor, resource), account, amount in self._needs:
            lacking = amount - max(0, account.available()) if resource == pair[1] else 0
            for charge in self.placement.charges if lacking > 0 else ():
                if charge.worker_flavors.get(resource) == flavor and resource in charge.flavors:
                    part = min(lacking, charge.amounts.get(resource, 0))
                    short += part if charge.flavors[resource] == pair[0] else 0
                    lacking -= part
        return short

    def _forecast(self) -> float:
        """Mostly the jobs that leave its cluster also leave it the global quota."""
        jobs, cluster = self._world.graph.holders, self.mirror.cluster_id
        offer = self.placement.offer
        there = [job for job in jobs if job.run and job.run.cluster_id == cluster]

        def has_room() -> bool:
            return offer.predictor.queue.has_room(offer.assignment.usage)

        def has_both() -> bool:
            return has_room() and self.queue.has_room(self._usage)

        room_at, both_at = self._first_end(there, has_room), self._first_end(there, has_both)
        self._counts_on_others = has_room() or room_at != both_at
        return self._first_end(jobs, has_both) if self._counts_on_others else both_at

    def _first_end(self, jobs: Iterable[Job], is_enough: Callable[[], bool]) -> float:
        """Zero if the ends of all these would not do."""
        graph, mirror = self._world.graph, self.mirror
        with Trial() as trial:
            for job in sorted((each for each in jobs if _deadline(each) < math.inf), key=_deadline):
                discount(trial, graph, [job])
                theirs = holders_on(mirror, [job], leaving=False)
                discount(trial, mirror.graph, (holder.key for holder in theirs))
                if is_enough():
                    return _deadline(job)
        return 0.0


def _deadline(job: Job) -> float:
    attempt, limit = job.record.open, job.ask.constraints.run_limit
    admitted = attempt.times.get(Milestone.ADMITTED) if attempt else None
    return admitted + limit if admitted and limit else math.inf
