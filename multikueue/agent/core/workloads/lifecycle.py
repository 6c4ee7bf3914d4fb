"""The rules that move a Workload along. All that apply at one time go out in one write."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from multikueue.agent.core.configuration import Queues
from multikueue.agent.core.policy import WaitForPodsReady
from multikueue.agent.core.status import checks, transitions
from multikueue.agent.core.status.draft import Draft
from multikueue.agent.core.workloads import readiness
from multikueue.model.objects import Object
from multikueue.model.workload_states import is_active


class Cause(NamedTuple):
    reason: str
    message: str


class Progress(NamedTuple):
    """What a Workload's job is doing."""

    stopped: bool
    """It is suspended, is as it was before it started, and has no pods."""
    ready: bool
    reclaimable: dict[str, int]


class Sites(Protocol):
    """Keeps the topology assignments of a Workload that holds quota."""

    def place(self, draft: Draft) -> bool: ...
    def mend(self, draft: Draft) -> None: ...


@dataclass(frozen=True, slots=True)
class Facts:
    queues: Queues
    answer_checks: Callable[[Draft], None]
    """Brings up to date the checks that the agent itself answers."""
    sites: Sites
    job: Progress | None = None
    ending: Cause | None = None
    admission: Object | None = None
    """Quota that the scheduler has set aside, and that is not stored yet."""
    preemption: Cause | None = None
    refusal: Cause | None = None
    requests: list[Object] | None = None
    """What the scheduler refused."""


def advance(workload: Object, facts: Facts, wait: WaitForPodsReady | None, now: float) -> Draft:
    draft = Draft(workload, now)
    if draft.holds("Finished"):
        return draft
    if facts.ending:
        draft.set("Finished", True, *facts.ending)
        return draft
    if facts.job:
        _record_reclaimable(draft, facts.job.reclaimable)
    if is_active(workload):
        _decide(draft, facts)
        if facts.job and wait:
            readiness.record(draft, facts.job.ready and not facts.job.stopped, wait)
        if _is_undisturbed(draft):
            _disturb(draft, facts, wait)
    else:
        _deactivate(draft)
    # Only a job can say that its pods are gone. A bare Workload waits for whoever made it.
    if facts.job and facts.job.stopped and draft.holds("Evicted") and "admission" in draft.status:
        _release_evicted(draft)
    if is_active(workload) and "admission" not in draft.status:
        _requeue(draft, facts.queues)
    if facts.job and wait and not draft.holds("Admitted") and _has_changed(draft, workload):
        readiness.wait_for_start(draft)  # not worth a write of its own
    return draft


def _has_changed(draft: Draft, workload: Object) -> bool:
    return draft.status != (workload.get("status") or {})


def _is_undisturbed(draft: Draft) -> bool:
    return "admission" in draft.status and not (
        draft.holds("Evicted") or draft.holds("DeactivationTarget")
    )


def _record_reclaimable(draft: Draft, reclaimable: dict[str, int]) -> None:
    counts = {
        pod_set["name"]: min(reclaimable.get(pod_set["name"], 0), pod_set["count"])
        for pod_set in draft.spec["podSets"]
    }
    draft.put(
        "reclaimablePods", [{"name": name, "count": n} for name, n in counts.items() if n > 0]
    )


def _decide(draft: Draft, facts: Facts) -> None:
    if facts.admission:
        transitions.reserve(draft, facts.admission)
    elif facts.refusal and "admission" not in draft.status:
        draft.set("QuotaReserved", False, *facts.refusal)
        if facts.requests:
            draft.put("resourceRequests", facts.requests)
    if facts.queues.cluster:
        checks.list_checks(draft, facts.queues.cluster)
    if not _is_undisturbed(draft):
        return
    facts.answer_checks(draft)
    if draft.holds("Admitted"):
        facts.sites.mend(draft)
    elif closed := facts.queues.closure:
        transitions.release(draft, "Inadmissible", closed)
    elif checks.are_ready(draft.workload) and facts.sites.place(draft):
        draft.set("Admitted", True, "Admitted", "The workload is admitted")


def _disturb(draft: Draft, facts: Facts, wait: WaitForPodsReady | None) -> None:
    """Evicts or deactivates a holder, for the first cause that applies."""
    if rejected := checks.in_state(draft.workload, "Rejected"):
        transitions.mark_for_deactivation(draft, "AdmissionCheck", checks.describe(rejected))
    elif retrying := checks.in_state(draft.workload, "Retry"):
        if (at := checks.retry_time(retrying)) > draft.now:
            transitions.back_off(draft, at)
        transitions.evict(draft, "AdmissionCheck", checks.describe(retrying))
    elif facts.preemption:
        transitions.evict(draft, "Preempted", facts.preemption.message)
        draft.set("Preempted", True, *facts.preemption)
    elif not draft.holds("Admitted"):
        return
    elif draining := [k for k, v in facts.queues.stop_policies.items() if v == "HoldAndDrain"]:
        transitions.evict(draft, f"{draining[0]}Stopped", f"Its {draining[0]} is stopped")
    elif not _enforce_time_limit(draft) and wait:
        readiness.enforce(draft, wait)


def _enforce_time_limit(draft: Draft) -> bool:
    limit = draft.spec.get("maximumExecutionTimeSeconds")
    past = draft.status.get(transitions.PAST_SECONDS, 0)
    if not limit or not draft.is_due(draft.since("Admitted") + limit - past):
        return False
    draft.put(transitions.PAST_SECONDS, None)
    message = f"It has run for its limit of {limit} s"
    transitions.mark_for_deactivation(draft, transitions.OUT_OF_TIME, message)
    return True


def _deactivate(draft: Draft) -> None:
    if not draft.holds("Evicted"):
        why = draft.message("DeactivationTarget")
        message = f"The workload is deactivated: {why}" if why else "The workload is deactivated"
        transitions.evict(draft, "Deactivated", message, draft.reason("DeactivationTarget", True))
    draft.drop("DeactivationTarget")
    draft.put("requeueState", None)


def _release_evicted(draft: Draft) -> None:
    reason, message = draft.reason("Evicted", True), draft.message("Evicted")
    draft.set("Requeued", reason in ("Preempted", "NodeFailures"), reason, message)
    transitions.release(draft, "Pending", message)


def _requeue(draft: Draft, queues: Queues) -> None:
    if (at := transitions.requeue_time(draft.workload)) is not None:
        if not draft.is_due(at):
            return
        state = draft.status["requeueState"]
        draft.put("requeueState", {name: state[name] for name in state if name != "requeueAt"})
    reason = draft.reason("Requeued", False)
    kind = reason.removesuffix("Stopped")
    if reason in ("PodsReadyTimeout", "AdmissionCheck"):
        draft.set("Requeued", True, "BackoffFinished", "The backoff is over")
    elif reason.startswith("Deactivated"):
        draft.set("Requeued", True, "Reactivated", "The workload is active again")
    elif queues.stop_policies.get(kind) == "None":
        draft.set("Requeued", True, f"{kind}Restarted", f"Its {kind} runs again")
