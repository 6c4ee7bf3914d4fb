"""An admission check that stands for a cloud: it grants nodes late, never, or only for a while."""

from functools import partial

from multikueue.model.conditions import find_condition, is_true
from multikueue.model.objects import Key, Object, format_time
from multikueue.model.resources import WORKLOAD
from multikueue.model.workload_states import checks_of
from multikueue.sim.timeline import EPOCH, Timeline
from multikueue.sim.worker.api import Api

_FICKLE_SECONDS = 200  # after that it always grants, so that the fleet can settle


class Provisioner:
    def __init__(self, timeline: Timeline, api: Api) -> None:
        self._timeline = timeline
        self._dice = timeline.dice
        self._api = api
        api.observers[WORKLOAD].append(self._changed)

    def _changed(self, key: Key, old: Object | None, new: Object | None) -> None:
        if new and _state(new) == "Pending" and (old is None or _state(old) != "Pending"):
            state = self._dice.choice(("Ready", "Ready", "Retry", "Rejected"))
            answer = partial(self._answer, key, _reservation(new), "Pending", state)
            self._timeline.after(self._dice.seconds(0.1, 60), answer)

    def _answer(self, key: Key, reservation: tuple[str, str], was: str, state: str) -> None:
        workload, now = self._api.objects[WORKLOAD].get(key), self._timeline.now
        if not workload or _state(workload) != was or _reservation(workload) != reservation:
            return
        is_fickle = now < EPOCH + _FICKLE_SECONDS
        state = state if is_fickle else "Ready"
        [check] = checks_of(workload)
        check = check | {"state": state, "message": state, "lastTransitionTime": format_time(now)}
        status = workload["status"] | {"admissionChecks": [check]}
        self._api.put_status(WORKLOAD, key, workload | {"status": status})
        if state == "Ready" and is_fickle and self._dice.chance(0.3):
            revoke = partial(self._answer, key, reservation, "Ready", "Rejected")
            self._timeline.after(self._dice.seconds(0.01, 60), revoke)


def _state(workload: Object) -> str | None:
    checks = checks_of(workload)
    is_asking = is_true(workload, "QuotaReserved") and not is_true(workload, "Finished")
    return checks[0]["state"] if checks and is_asking else None


def _reservation(workload: Object) -> tuple[str, str]:
    reserved = find_condition(workload, "QuotaReserved") or {}
    return workload["metadata"]["uid"], reserved.get("lastTransitionTime", "")
