"""Chooses a job's global flavors and its cluster together.

So the hub never holds global quota for a job that no cluster can take.
"""

from collections import defaultdict

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.feasibility import why_never
from multikueue.admission.nomination import Nomination, refused
from multikueue.admission.queues import Queue
from multikueue.admission.reasons import Remark
from multikueue.admission.tree import Trial
from multikueue.dispatch.books import claim_token
from multikueue.dispatch.jobs import Job, wishes_of
from multikueue.dispatch.plans import Placement
from multikueue.dispatch.reservations import Reservations
from multikueue.dispatch.search import Search
from multikueue.dispatch.survey import Surveys
from multikueue.dispatch.world import World

_NOWHERE = Remark("no cluster can run it")
_PAUSED = Remark("the fleet is paused; `multikueue cluster resume` lets jobs start")
_RESTORED = Remark("the hub was restored from a backup; see `multikueue cluster resume`")


class Placer:
    def __init__(self, world: World, surveys: Surveys, reservations: Reservations) -> None:
        self._world = world
        self._graph = world.graph
        self._surveys = surveys
        self._reservations = reservations
        self.awaiting_news: defaultdict[str, dict[str, None]] = defaultdict(dict)
        """By cluster: the queues in which some job found no place there."""
        self.awaiting_tickets: dict[str, None] = {}
        """The queues in which some job could not race, for the limits on races."""

    def nominate(
        self, job: Job, shape: Shape, *, in_turn: bool = True, patient: bool = True
    ) -> Nomination:
        """The payload of one that succeeds is its placements: one to send to, or some to race.

        Out of turn, a job preempts no one. Nothing is charged yet.
        """
        queue = self._graph.route(shape.local_queue)
        if not isinstance(queue, Queue):
            return refused([queue], hopeless=True)
        if self._world.paused:
            return refused([_RESTORED if self._world.restored else _PAUSED], hopeless=True)
        workers = self._surveys.of(queue, shape)
        if not workers.usable:
            reasons = why_never(self._graph, shape) or (_NOWHERE, *workers.reasons)
            return refused(reasons, hopeless=True)
        search = Search(self._world, job, shape, queue, workers)
        with Trial() as trial:
            # What a job holds already must not stand in its own way.
            for graph in (self._graph, *(outlook.mirror.graph for outlook in workers.usable)):
                for token in (job, claim_token(job)):
                    if holder := graph.holders.get(token):
                        trial.charge(graph.queues[holder.queue], holder.usage, -1)
            kept = self._reservations.keep_from(job, shape, queue, trial)
            found = search.run(preempt=in_turn, patient=patient, remarks=kept)
        if not found.assignment.fits:
            for outlook in workers.usable:
                self.awaiting_news[outlook.mirror.name][queue.name] = None
            if search.lacked_tickets:
                self.awaiting_tickets[queue.name] = None
        return found

    def out_of_turn(
        self, job: Job, *, not_on: str | None = None, patient: bool = False
    ) -> Nomination:
        """For a job that holds its global quota already."""
        if (shape := job.shape) is None:
            return refused([Remark("its priority class does not exist")])
        if not_on:
            avoided = (*wishes_of(shape).avoided, (not_on, "the job is to leave it"))
            shape = replace(shape, extra=replace(wishes_of(shape), avoided=avoided))
        return self.nominate(job, shape, in_turn=False, patient=patient)

    def free_room_for(self, job: Job, *, not_on: str | None = None) -> Placement | None:
        """Where it could start at once."""
        placements = placements_of(self.out_of_turn(job, not_on=not_on))
        return placements[0] if placements and placements[0].starts_at_once else None


def placements_of(nomination: Nomination) -> tuple[Placement, ...]:
    return nomination.payload or ()
