"""Jobs that have a place and should leave it, and what becomes of a job whose attempt has ended."""

from collections.abc import Callable, Iterable, Iterator

from multikueue.dispatch.attempts.endings import Endings
from multikueue.dispatch.attempts.lifecycle import Attempts
from multikueue.dispatch.jobs.job import Job, in_order
from multikueue.dispatch.jobs.loans import (
    as_if_kept_from_loans,
    is_kept_from_loans,
    is_optional_loan,
)
from multikueue.dispatch.jobs.records import Attempt, Cause
from multikueue.dispatch.launch.launcher import Launcher
from multikueue.dispatch.launch.races import Race
from multikueue.dispatch.placement.books import Books
from multikueue.dispatch.placement.placer import Placer, placements_of
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.queueing.waiting import WaitingRoom
from multikueue.dispatch.workers.domains import tells_of_no_domain
from multikueue.dispatch.world import World

_MOST_DELETIONS = 5
_AVOIDED_SECONDS = {Cause.WITHDRAWN: 30, Cause.REFUSED: 30, Cause.UNSTARTED: 30}
_NO_DOMAIN_SECONDS = 5  # it is doubted for longer, unless it frees some nodes
_NO_LOAN_SECONDS = 30


class Moves:
    def __init__(
        self,
        world: World,
        placer: Placer,
        books: Books,
        waiting: WaitingRoom,
        attempts: Attempts,
        launcher: Launcher,
        endings: Endings,
    ) -> None:
        self._world = world
        self._placer = placer
        self._books = books
        self._waiting = waiting
        self._attempts = attempts
        self._launcher = launcher
        self._endings = endings
        self._moving: dict[Job, Cause] = {}

    def to_free_room(self) -> None:
        """Only if another worker has room, since a job that leaves loses its place in line."""
        self._attempts.review_stuck()
        for job in self._attempts.stuck_detector.stuck:
            self._waiting.reconsider(job)
        self._give_up_loans()
        for cause, jobs in (
            (Cause.WITHDRAWN, self._attempts.stuck_detector.stuck),
            (Cause.UNSTARTED, self._attempts.starts.overdue),
        ):
            free = [job for job in jobs if not self._world.is_tied_down(job)]
            for job, placement in self.with_room(free, or_provisioned=True):
                self.leave(job, placement, cause, jobs[job])
        self._leave_slow_lines()
        self._improve_races()

    def with_room(
        self,
        jobs: Iterable[Job],
        *,
        or_provisioned: bool = False,
        is_gain: Callable[[Job, Placement], bool] = lambda *_: True,
    ) -> Iterator[tuple[Job, Placement]]:
        """Those that another worker could take, in order. Take each place before the next."""
        hopeless = set()
        for job in in_order(jobs):
            attempt = job.record.open
            if attempt is None:
                continue
            # One that holds quota is waiting for nodes already, and another wait is no gain.
            mirror = self._world.federation.mirror_of(attempt.cluster_id)
            may_wait = or_provisioned and not (mirror and mirror.holder_for(attempt))
            if (case := (job.shape, attempt.cluster, may_wait)) in hopeless:
                continue
            found = self._placer.sooner_for(job, not_on=[attempt.cluster], or_provisioned=may_wait)
            if found and is_gain(job, found[0]):
                yield job, found[0]
            else:
                hopeless.add(case)

    def expect(self, job: Job, placement: Placement, cause: Cause) -> None:
        """Keeps the place until its attempt ends, or several would be stopped for one place."""
        self._books.claim(job, placement)
        self._moving[job] = cause

    def leave(self, job: Job, placement: Placement, cause: Cause, why: str) -> None:
        self.expect(job, placement, cause)
        self._launcher.stop(job, cause, why)

    def followed(self, job: Job, attempt: Attempt) -> None:
        if self._moving.get(job, attempt.cause) is not attempt.cause:
            self.cancel(job)  # it has started after all, or is being stopped for good

    def cancel(self, job: Job) -> None:
        if self._moving.pop(job, None):
            self._books.drop_claim(job)

    def after(self, job: Job, attempt: Attempt) -> None:
        record, moving = job.record, job in self._moving
        self.cancel(job)
        was_mismatch = attempt.ticket and record.direct_only  # a direct send will do there
        mirror = self._world.federation.mirror_of(attempt.cluster_id)
        lost_loan = attempt.cause in _AVOIDED_SECONDS and is_optional_loan(job, attempt.charges)
        # One that left while it could still borrow may be on its way to another lender.
        if lost_loan and (is_kept_from_loans(job) or not moving):
            self._keep_from_loans(job, attempt.cluster, attempt.message)
        elif mirror and attempt.cause is Cause.WITHDRAWN and tells_of_no_domain(attempt.message):
            seconds, freed = _NO_DOMAIN_SECONDS, mirror.domains_freed
            self._waiting.avoid(
                job, attempt.cluster, attempt.message, seconds=seconds, domains_freed=freed
            )
        elif attempt.cause in _AVOIDED_SECONDS and not was_mismatch:
            seconds = _AVOIDED_SECONDS[attempt.cause]
            self._waiting.avoid(job, attempt.cluster, attempt.message, seconds=seconds)
        self._waiting.reshape(job)
        renewed = attempt.cause in (Cause.RECYCLED, Cause.REVOKED)
        if renewed and job in self._launcher.races.of:
            self._launcher.carry_on_race(job)
            return
        self._launcher.call_off(job)
        if record.finished_at:
            self._endings.finished(job)
        elif record.deletions >= _MOST_DELETIONS:
            message = f"its copy was deleted {record.deletions} times"
            self._endings.fail(job, "DeletedOnWorker", message)
        elif record.failed_starts >= self._world.policy.start_attempts:
            tries, where = record.failed_starts, attempt.cluster
            message = f"its pods did not start in {tries} tries; on {where}: {attempt.message}"
            self._endings.fail(job, Cause.UNSTARTED, message)
        elif (
            moving
            and job.wants_to_run
            and (found := self._placer.sooner_for(job, or_provisioned=True))
        ):
            self._launcher.launch(job, found)  # at once, so no one else gets its quota
        else:
            self._waiting.enter(job)

    def _leave_slow_lines(self) -> None:
        """Only for a far shorter one, and not a job that has left a worker before.

        An idle worker looks quick, so slow ones would pass the same jobs round and round.
        """
        lagging, now = self._attempts.stuck_detector.lagging, self._world.now()

        def is_gain(job: Job, place: Placement) -> bool:
            return 2 * place.mirror.promptness.expected(now, provisioned=False) < now - lagging[job]

        free = [job for job in lagging if not (job.refusals or self._world.is_tied_down(job))]
        for job, placement in self.with_room(free, is_gain=is_gain):
            why = f"it was not started within {now - lagging[job]:.0f} s"
            self.leave(job, placement, Cause.WITHDRAWN, why)

    def _give_up_loans(self) -> None:
        """One that is stuck for want of lent capacity takes any other, on its own worker too.

        That comes before other lenders, or it could go round them all while there is plain room.
        """
        stuck, hopeless = self._attempts.stuck_detector.stuck, set()
        on_loan = [
            job
            for job in stuck
            if (attempt := job.record.open)
            and attempt.cause is None
            and is_optional_loan(job, attempt.charges)
        ]
        for job in in_order(on_loan):
            if job.shape in hopeless:
                continue
            with as_if_kept_from_loans(job):
                found = self._placer.sooner_for(job)
            if found:
                assert job.record.open
                self._keep_from_loans(job, job.record.open.cluster, stuck[job])
                self.leave(job, found[0], Cause.WITHDRAWN, stuck[job])
            else:
                hopeless.add(job.shape)

    def _keep_from_loans(self, job: Job, cluster: str, why: str) -> None:
        if not is_kept_from_loans(job):
            self._waiting.avoid(job, cluster, why, seconds=_NO_LOAN_SECONDS, only_lent=True)

    def _improve_races(self) -> None:
        """A racer takes free room if there is some now, and else any worker that could join."""
        races, hopeless = self._launcher.races, set()
        for job in in_order(job for job in races.of if job.run is None):
            race = races.of[job]
            patient = self._world.now() < race.began_at + self._world.policy.races.patience
            if (case := (job.shape, patient, *race.tickets)) in hopeless:
                continue
            placements = placements_of(self._placer.out_of_turn(job, patient=patient))
            if placements and placements[0].starts_at_once:
                self._launcher.launch(job, placements)
            elif not (races.enter(job, _by_ticket(placements)) or self._widen(job, race, patient)):
                hopeless.add(case)
            if job in races.of and placements and _is_better(placements[0], race):
                self._launcher.launch(job, placements)

    def _widen(self, job: Job, race: Race, patient: bool) -> bool:
        """A race that has gone on too long also tries other flavors and sizes, on other workers."""
        if patient or len(race.tickets) >= self._world.policy.races.clusters:
            return False
        found = self._placer.out_of_turn(job, not_on=[mirror.name for mirror in race.tickets])
        return self._launcher.races.enter(job, _by_ticket(placements_of(found)), any_charge=True)


def _by_ticket(placements: Iterable[Placement]) -> list[Placement]:
    return [each for each in placements if each.by_ticket]


def _is_better(placement: Placement, race: Race) -> bool:
    """Nodes that could be asked for now are worth more than any place behind a worker's natives."""
    is_asking = any(ticket.placement.offer.is_provisioned for ticket in race.tickets.values())
    return placement.offer.is_provisioned and not is_asking
