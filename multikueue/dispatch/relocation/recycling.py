"""Asks for new nodes a lead time before a job's own expire, if the job has opted in."""

from functools import partial

from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, Cause, Milestone, State, usage_of
from multikueue.dispatch.launch.launcher import Launcher
from multikueue.dispatch.placement.placer import Placer, placements_of
from multikueue.dispatch.relocation.moves import Moves
from multikueue.dispatch.world import World

_TRIES_IN_A_LEAD_TIME = 20


class Recycling:
    def __init__(self, world: World, placer: Placer, launcher: Launcher, moves: Moves) -> None:
        self._world = world
        self._placer = placer
        self._launcher = launcher
        self._moves = moves
        self._timed: dict[Job, float] = {}

    def follow(self, job: Job, attempt: Attempt) -> None:
        lead, lifetime = job.ask.handling.recycle_lead_time, attempt.node_lifetime
        if not (lead and lifetime and attempt.state is State.RUNNING):
            self.forget(job)
            if not lead and attempt.state is not State.STOPPING:
                self._launcher.races.leave(job)  # it has opted out
        elif self._timed.get(job) != lead:
            self._timed[job] = lead
            lead = min(lead, lifetime / 2)  # or it would do nothing but move
            admitted = attempt.times.get(Milestone.ADMITTED, self._world.now())
            self._try_at(job, admitted + lifetime - lead, lead)

    def forget(self, job: Job) -> None:
        if self._timed.pop(job, None):
            self._world.timers.cancel((job, Recycling))

    def _try_at(self, job: Job, at: float, lead: float) -> None:
        self._world.timers.set((job, Recycling), at, partial(self._renew, job, lead))

    def _renew(self, job: Job, lead: float) -> None:
        attempt = job.record.open
        if attempt is None or self._world.federation.mirror_of(attempt.cluster_id) is None:
            self.forget(job)
            return
        self._try_at(job, self._world.now() + max(1, lead / _TRIES_IN_A_LEAD_TIME), lead)
        placements = placements_of(self._placer.out_of_turn(job))
        if self._world.is_tied_down(job):
            placements = tuple(each for each in placements if each.mirror.name == attempt.cluster)
        if placements and placements[0].starts_at_once:
            self._moves.leave(job, placements[0], Cause.RECYCLED, "its nodes will soon expire")
        else:
            # The job keeps its one global charge, so the new nodes must stand for the same.
            charged = usage_of(attempt.charges)
            same = [each for each in placements if usage_of(each.charges) == charged]
            self._launcher.races.enter(job, [each for each in same if each.by_ticket])
