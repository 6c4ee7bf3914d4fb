"""Jobs that have no place: their turn in line, the workers that they avoid, and their delays."""

import dataclasses
from bisect import bisect_right

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred
from multikueue.dispatch.jobs.ages import Ages
from multikueue.dispatch.jobs.ask import Constraints
from multikueue.dispatch.jobs.job import Job, Refusal
from multikueue.dispatch.jobs.sharing import shared
from multikueue.dispatch.placement.candidates import CandidateCache
from multikueue.dispatch.placement.making_way import is_large
from multikueue.dispatch.placement.reservations import Reservations
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.queueing.rechecks import Test
from multikueue.dispatch.world import World
from multikueue.model.hardware.colocation import opted_out
from multikueue.model.text import clipped
from multikueue.model.timers import backoff

_LONGEST_AVOIDANCE_SECONDS = 600
_LEAST_DOUBT_SECONDS = 60
_FOR_NOW = ("Stopped", "ClusterQueueIsInactive")


class WaitingRoom:
    def __init__(
        self, world: World, backlog: Backlog, candidates: CandidateCache, reservations: Reservations
    ) -> None:
        self._world = world
        self._backlog = backlog
        self._candidates = candidates
        self._reservations = reservations
        self._homes: set[str] = set()
        self._ages = Ages(world.timers, self._widen)

    def follow_workers(self) -> list[Test]:
        """After a change to their settings. Returns how to tell the shapes that it outdates."""
        world, workers = self._world, self._world.federation.workers.values()
        delays = {rule.after for rule in world.policy.capacity}
        delays |= {worker.settings.spill_over_delay for worker in workers}
        old_delays, old_homes = world.delays, self._homes
        world.delays = sorted(filter(None, delays))
        self._homes = {each.name for each in workers if each.mode not in (Mode.DEAD, Mode.REMOVING)}
        if old_delays != world.delays:
            return [_is_unfinished]
        return [has_home] if old_homes != self._homes else []

    def has_old_priority(self, job: Job) -> bool:
        return _is_unfinished(job) and self._priority(job) != (job.shape and job.shape.priority)

    def reshape(self, job: Job) -> None:
        """After a change to its manifest, its priority, its age or the workers that it avoids."""
        ask, constraints, priority = job.ask, self._constraints(job), self._priority(job)
        pod_sets, now = ask.pod_sets, self._world.now
        if job.refusals and any(r.only_lent and r.until > now() for r in job.refusals.values()):
            pod_sets = opted_out(pod_sets)
        job.shape = (
            None if priority is None else Shape(ask.local_queue, priority, pod_sets, constraints)
        )

    def enter(self, job: Job) -> None:
        """Puts it in line at its original place, or takes it out, as its state now says."""
        if job.record.finished_at is not None:
            return
        self.reshape(job)
        if job.is_placed:
            return
        status = job.kind.status.suspended(
            job.status, job.ask.handling.suspended, self._world.now()
        )
        self._world.save(job, job.record, status)
        if job.shape and job.wants_to_run and not job.ask.handling.gated_by:
            job.shape = self._backlog.add(job, job.shape, job.record.received_at)
            self._reservations.reshaped(job)
        else:
            self._backlog.remove(job)
            self._reservations.release(job)

    def leave(self, job: Job) -> None:
        self._backlog.remove(job)
        self._reservations.release(job)
        self._ages.expect(job, None)
        self._world.timers.cancel(job.uid)
        job.refusals = None

    def avoid(
        self,
        job: Job,
        cluster: str,
        message: str,
        *,
        seconds: float,
        invalid: bool = False,
        only_provisioning: bool = False,
        only_lent: bool = False,
        domains_freed: int | None = None,
    ) -> None:
        """For `seconds` at first, and twice as long each time after."""
        job.refusals, now = job.refusals or {}, self._world.now()
        last = job.refusals.get(cluster)
        times, first_at = (last.times + 1, last.first_at) if last else (1, now)
        until = now + backoff(times, first=seconds, longest=_LONGEST_AVOIDANCE_SECONDS)
        # With no upper limit, or a worker that always refuses it would cost a victim each time.
        doubted_until = max(until, now + _LEAST_DOUBT_SECONDS, now + 2 * (now - first_at))
        job.refusals[cluster] = Refusal(
            clipped(message),
            invalid,
            only_provisioning,
            times,
            first_at,
            until,
            doubted_until,
            domains_freed,
            only_lent,
        )
        self.reshape(job)

    def reconsider(self, job: Job) -> None:
        """A worker that had no domain for it is not doubted once some of its nodes are freed."""
        refusals = job.refusals or {}
        for name, refusal in refusals.items():
            worker = self._world.federation.workers.get(name)
            if (
                worker
                and worker.live
                and refusal.domains_freed not in (None, worker.live.domains_freed)
            ):
                refusals[name] = dataclasses.replace(
                    refusal, doubted_until=refusal.until, domains_freed=None
                )
                self.reshape(job)

    def why_invalid_everywhere(self, job: Job) -> str | None:
        queue, refusals = self._world.graph.route(job.ask.local_queue), job.refusals
        if not (job.shape and refusals and isinstance(queue, Queue)):
            return None
        found = self._candidates.of(queue, job.shape)
        names = [
            *(o.mirror.name for o in found.usable),
            *(each.cluster for each in found.unavailable),
        ]
        for each in found.never:  # one whose queue is on hold has not been asked
            if any(isinstance(why, Barred) and why.code in _FOR_NOW for why in each.reasons):
                names.append(each.cluster)
        if names and all(name in refusals and refusals[name].invalid for name in names):
            return f"cluster {names[0]}: {refusals[names[0]].message}"
        return None

    def _priority(self, job: Job) -> int | None:
        found = self._world.priority_of(job)
        return None if isinstance(found, Barred) else found

    def _widen(self, job: Job) -> None:
        self.enter(job)
        if job.is_placed:
            self._world.stir()

    def _constraints(self, job: Job) -> Constraints:
        constraints, now, born = job.ask.constraints, self._world.now(), job.record.received_at
        home = job.record.home if job.record.home in self._homes else None
        if home and home in (constraints.clusters or (home,)) and not self._world.may_move(job):
            constraints = replace(constraints, clusters=(home,))
        delays, policy = self._world.delays, self._world.policy
        if policy.make_way_after and is_large(policy, job.ask):
            delays = sorted([*delays, policy.make_way_after])
        passed = bisect_right(delays, now, key=lambda delay: born + delay)
        self._ages.expect(job, delays[passed] if passed < len(delays) else None)
        if job.refusals:
            constraints = _with_refusals(constraints, job.refusals, now)
            ends = (at for r in job.refusals.values() for at in (r.until, r.doubted_until))
            if soonest := min((at for at in ends if at > now), default=None):
                self._world.timers.set(job.uid, soonest, self._widen, job)
        return shared(replace(constraints, waited=delays[passed - 1])) if passed else constraints


def has_home(job: Job) -> bool:
    return bool(job.record.home)


def _is_unfinished(job: Job) -> bool:
    return job.record.finished_at is None


def _with_refusals(
    constraints: Constraints, refusals: dict[str, Refusal], now: float
) -> Constraints:
    doubted = sorted(
        (n, r) for n, r in refusals.items() if r.doubted_until > now and not r.only_lent
    )
    recent = [(name, each) for name, each in doubted if each.until > now]
    return replace(
        constraints,
        avoided=tuple((name, r.message) for name, r in recent if not r.only_provisioning),
        unprovisioned=tuple((name, r.message) for name, r in recent if r.only_provisioning),
        doubted=tuple((name, r.only_provisioning) for name, r in doubted),
    )
