"""waitForPodsReady: the PodsReady condition, and the eviction of what does not start in time."""

from multikueue.agent.core.policy import WaitForPodsReady
from multikueue.agent.core.status import transitions
from multikueue.agent.core.status.draft import Draft
from multikueue.model.timers import backoff

# A job that ends sooner than this is spared the write.
_WORTH_RECORDING_SECONDS = 3


def record(draft: Draft, ready: bool, policy: WaitForPodsReady) -> None:
    """Only changes that a timeout depends on. An absent condition reads as WaitForStart."""
    recovering = draft.reason("PodsReady", False) == "WaitForRecovery"
    if not draft.holds("Admitted"):
        if recovering or draft.holds("PodsReady"):
            wait_for_start(draft)
    elif not ready:
        if draft.holds("PodsReady"):
            draft.set("PodsReady", False, "WaitForRecovery", "A pod is no longer ready")
    elif recovering:
        draft.set("PodsReady", True, "Recovered", "All pods are ready again")
    elif not draft.holds("PodsReady"):
        delay = 0 if policy.block_admission else _WORTH_RECORDING_SECONDS
        if draft.is_due(draft.since("Admitted") + min(delay, policy.timeout_seconds)):
            draft.set("PodsReady", True, "Started", "All pods are ready or have succeeded")


def wait_for_start(draft: Draft) -> None:
    draft.set("PodsReady", False, "WaitForStart", "Not all pods are ready or have succeeded")


def enforce(draft: Draft, policy: WaitForPodsReady) -> None:
    """For an admitted Workload."""
    if draft.holds("PodsReady"):
        return
    cause, since, limit = "WaitForStart", draft.since("Admitted"), policy.timeout_seconds
    if draft.reason("PodsReady", False) == "WaitForRecovery":
        cause, since = "WaitForRecovery", draft.since("PodsReady")
        if policy.recovery_timeout_seconds is not None:
            limit = policy.recovery_timeout_seconds
    if not limit or not draft.is_due(since + limit):
        return
    message = f"Its pods were not ready within {limit:g} s"
    count = (draft.status.get("requeueState") or {}).get("count", 0) + 1
    if policy.backoff_limit_count is not None and count > policy.backoff_limit_count:
        transitions.mark_for_deactivation(
            draft, "RequeuingLimitExceeded", f"{message}, and no retry is left"
        )
        return
    delay = backoff(count, first=policy.backoff_base_seconds, longest=policy.backoff_max_seconds)
    transitions.back_off(draft, draft.now + delay, count=count)
    transitions.evict(draft, "PodsReadyTimeout", message, cause)
