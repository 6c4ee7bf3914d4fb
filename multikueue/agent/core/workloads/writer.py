"""The next write that a case needs. It is worked out afresh each time, one write at a time."""

from collections.abc import Mapping
from functools import partial

from multikueue.agent.core import requests
from multikueue.agent.core.configuration import Configuration
from multikueue.agent.core.jobs import job_workload
from multikueue.agent.core.jobs.job_control import CannotStart
from multikueue.agent.core.policy import Policy
from multikueue.agent.core.provisioning.provisioner import Provisioner
from multikueue.agent.core.requests import Request
from multikueue.agent.core.workloads import lifecycle, pairing
from multikueue.agent.core.workloads.case import Case, is_over
from multikueue.agent.core.workloads.cases import Cases
from multikueue.agent.core.workloads.lifecycle import Cause, Facts
from multikueue.agent.core.workloads.routes import route_of
from multikueue.model.conditions import is_true
from multikueue.model.errors import Problem
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.objects import Key, Object, dig
from multikueue.model.resources import POD, WORKLOAD
from multikueue.model.timers import Timers
from multikueue.model.workload_states import is_active

_OUT_OF_SYNC = Cause("OutOfSync", "The prebuilt Workload does not match its job")


class Writer:
    def __init__(
        self,
        cases: Cases,
        policy: Policy,
        configuration: Configuration,
        flavors: Mapping[Key, Object],
        provisioner: Provisioner,
        timers: Timers,
    ) -> None:
        self._cases = cases
        self._policy = policy
        self._configuration = configuration
        self._priorities = configuration.graph.priorities
        self._flavors = flavors
        self._provisioner = provisioner
        self._timers = timers

    def next_request(self, key: Key, now: float) -> Request | None:
        if (case := self._cases.all.get(key)) is None:
            return None
        self._timers.cancel((self, key))
        if warning := _warning(case, now):
            return warning
        try:
            live = case.workload if case.is_live else None
            request = self._next_write(case, now) or self._provisioner.next_request(key, live)
        except CannotStart as conflict:
            self._fail(case, Cause("FailedToStart", str(conflict)))
            return None
        except Problem as problem:
            case.complaint = str(problem)
            return _warning(case, now)
        if request is None:
            case.complaint = case.told = None
            self._cases.drop_if_empty(case)
        return request

    def _next_write(self, case: Case, now: float) -> Request | None:
        if request := pairing.settle_ownership(case, self._priorities):
            return request
        workload, job = case.workload, case.job
        if workload is None:
            return None
        if job and job.kind.result(job.obj):
            job = None
        if is_over(workload):
            return job and pairing.steer(job, workload, self._flavors)
        if job and job.prebuilt and not case.failure and not job_workload.describes(workload, job):
            self._fail(case, _OUT_OF_SYNC)
        if job and case.failure and (stopping := pairing.stop(job, workload)):
            return stopping
        if request := self._advance(case, workload, now):
            return request
        if is_true(workload, "DeactivationTarget") and is_active(workload):
            return requests.patch(WORKLOAD, workload, {"spec": {"active": False}})
        if case.class_changed and (request := pairing.follow_class(workload, self._priorities)):
            return request
        case.class_changed = False
        return job and (
            pairing.steer(job, workload, self._flavors)
            or pairing.follow_edits(job, workload, self._priorities)
        )

    def _advance(self, case: Case, workload: Object, now: float) -> Request | None:
        key, ledger, job = case.key, self._cases.ledger, case.job
        admission = ledger.admission(key)
        local_queue, holding = route_of(workload)
        facts = Facts(
            self._configuration.queues(local_queue, dig(admission, "clusterQueue") or holding),
            partial(self._provisioner.answer, obstacle=case.complaint),
            ledger.revisions,
            job and pairing.progress_of(job, workload),
            case.ending,
            admission,
            ledger.preemptions.get(key),
            refusal := ledger.refusal(key),
            refusal and ledger.requests(key),
        )
        draft = lifecycle.advance(workload, facts, self._policy.wait_for_pods_ready, now)
        if admission and (facts.preemption or "admission" not in draft.status):
            ledger.release(key)  # overtaken before it was stored
            self._cases.rebook([key])
            return None
        if draft.wake_at is not None:
            self._timers.set((self, key), draft.wake_at, partial(self._cases.rebook, [key]))
        if draft.status == (workload.get("status") or {}):
            return None
        if case.is_spent:
            return requests.delete(WORKLOAD, workload, in_place_of=draft.workload)
        return requests.put_status(WORKLOAD, workload, draft.status)

    def _fail(self, case: Case, cause: Cause) -> None:
        case.failure = cause
        self._cases.rebook([case.key])


def _warning(case: Case, now: float) -> Request | None:
    """An Event, for what cannot be said in a Workload's status."""
    if case.complaint is None or case.complaint == case.told:
        return None
    case.told = case.complaint
    if job := case.job or next(iter(case.jobs.values()), None):
        if job.kind is POD_GROUP:
            return requests.warn(POD, job.obj["members"][0], case.complaint, now)
        return requests.warn(job.kind.resource, job.obj, case.complaint, now)
    return requests.warn(WORKLOAD, case.workload, case.complaint, now) if case.workload else None
