"""A job's state, and in one line why. It is worked out when asked for, and never stored."""

from collections.abc import Sequence

from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.reasons import Reason, Shortage, describe
from multikueue.dispatch.attempts.pod_starts import PODS_STARTED
from multikueue.dispatch.attempts.stuck import why_declined
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, JobRecord, State
from multikueue.dispatch.launch.races import Races
from multikueue.dispatch.placement.kept_room import KeptRoom
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.reports.job_reports import Summary
from multikueue.dispatch.reports.states import state_of
from multikueue.dispatch.workers.federation import Worker
from multikueue.dispatch.world import World
from multikueue.model import labels
from multikueue.model.conditions import find_condition
from multikueue.model.durations import format_duration
from multikueue.model.hardware.accelerators import accelerator_of, are_akin
from multikueue.model.labels import DEFAULT_QUEUE
from multikueue.model.paths import spell
from multikueue.model.workload_states import checks_of

_REASONS_IN_A_LINE = 8


class Summarizer:
    """Its `job` is made from the committed manifest and record, so it is not the live one."""

    def __init__(self, world: World, backlog: Backlog, races: Races, kept: KeptRoom) -> None:
        self._world = world
        self._backlog = backlog
        self._races = races
        self._kept = kept

    def summary(self, job: Job) -> Summary:
        state, reason = self._state(job)
        shown = job.record.shown
        flavors = (name for c in (shown.charges if shown else ()) for name in c.flavors.values())
        return Summary(
            state=state,
            queue=job.ask.local_queue[1],
            cluster=shown.cluster if shown else "",
            flavors=tuple(dict.fromkeys(flavors)),
            reason=reason,
        )

    def _state(self, job: Job) -> tuple[str, str]:
        result = job.kind.result({"status": job.status})
        state = state_of(result, job.record, suspended=job.ask.handling.suspended)
        if result:
            return state, result.message
        if attempt := job.record.open:
            return state, self._about_attempt(job, attempt)
        if job.ask.handling.suspended:
            field = spell(job.kind.suspend_path)
            return state, f"{field} is true; set it to false to queue the job again"
        if not job.record.active:
            return state, _why_inactive(job.record)
        return state, self._why_waiting(job)

    def _about_attempt(self, job: Job, attempt: Attempt) -> str:
        worker, live = self._world.federation.with_id(attempt.cluster_id), self._live(job)
        if worker is None or worker.live is None:
            trouble = worker.public_trouble if worker else "it is not one of the hub's workers"
            return f"cluster {attempt.cluster}: {trouble}; {self._outlook_while_away(job, worker)}"
        if live and live.run and live.run.trouble:
            return f"cluster {attempt.cluster}: {live.run.trouble}"
        if holdup := find_condition({"status": job.status}, PODS_STARTED):
            said = ": ".join(filter(None, (holdup["reason"], holdup["message"])))
            return f"cluster {attempt.cluster}: its pods have not started: {said}"
        if attempt.state is State.STOPPING and live and live.run and live.run.copy:
            is_told = job.kind.gating or job.kind.is_suspended(live.run.copy)
            step = "its pods to stop" if is_told else "it to be suspended"
            return f"{attempt.message}; waiting for {step} on {attempt.cluster}"
        if attempt.state is not State.SENT:
            return attempt.message
        workload = worker.live.workload_of(attempt)
        pending = [check["name"] for check in checks_of(workload) if check["state"] != "Ready"]
        if workload is None:
            why = "its queueing controller has not made a Workload for the job yet"
        elif pending and find_condition(workload, "QuotaReserved"):
            why = why_declined(workload) or f"waiting for admission checks {', '.join(pending)}"
        else:
            why = why_declined(workload) or "waiting to be admitted"
        return f"cluster {attempt.cluster}: {why}"

    def _outlook_while_away(self, job: Job, worker: Worker | None) -> str:
        is_silent = worker and worker.silent_since and worker.mode is not Mode.CORDONED
        if not (is_silent and job.wants_to_run and self._world.may_move(job)):
            return "the job may be running there, so it waits for its return or `declare-dead`"
        timeout = format_duration(self._world.policy.worker_lost_timeout)
        return f"the job moves once that has been silent for {timeout}, and another has room"

    def _why_waiting(self, job: Job) -> str:
        live = self._live(job)
        if job.ask.handling.lack:
            return job.ask.handling.lack
        if gate := job.ask.handling.gated_by:
            return f"held by {gate}, in the annotation {labels.ADMISSION_GATED_BY}"
        if live and live.shape is None:
            return str(self._world.priority_of(live))
        if live in self._races.of:
            return f"racing for a place; {'; '.join(self._races.describe(live))}"
        if live is None or live not in self._backlog:
            return "being placed"
        found = bearing_on(self._world, live, self._backlog.why_waiting(live))
        reasons = list(dict.fromkeys(map(str, found)))
        if reservation := self._kept.held.get(live):
            reasons.insert(0, f"room that comes free on {reservation.mirror.name} is kept for it")
        if len(reasons) > _REASONS_IN_A_LINE:
            reasons[_REASONS_IN_A_LINE:] = [f"and {len(reasons) - _REASONS_IN_A_LINE} more"]
        queue = job.ask.local_queue
        if queue[1] == DEFAULT_QUEUE and queue not in self._world.graph.catalog.local_queues:
            reasons.append(f"name a queue in the label {labels.QUEUE_NAME}")
        return describe(reasons) or "next in line"

    def _live(self, job: Job) -> Job | None:
        return self._world.jobs.get(job.uid)


def bearing_on(world: World, job: Job, reasons: Sequence[Reason]) -> Sequence[Reason]:
    """Without shortages of accelerators that the job did not ask for."""
    wanted, flavors = job.ask.constraints.accelerators, world.graph.catalog.flavors

    def is_unasked(reason: Reason) -> bool:
        if not (wanted and isinstance(reason, Shortage) and reason.flavor in flavors):
            return False
        model = accelerator_of(flavors[reason.flavor].labels, world.policy.accelerators)
        return model is not None and not any(are_akin(model, name) for name in wanted)

    return [reason for reason in reasons if not is_unasked(reason)] or reasons


def _why_inactive(record: JobRecord) -> str:
    how = "set spec.active on its Workload to queue it again"
    return f"{record.last.message}; {how}" if record.last else f"it is deactivated; {how}"
