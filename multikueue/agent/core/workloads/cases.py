"""Every Workload and queued job, kept in step with the ledger."""

from collections import OrderedDict
from collections.abc import Iterable

from multikueue.agent.core.agenda import Agenda
from multikueue.agent.core.configuration import Configuration
from multikueue.agent.core.jobs import job_workload
from multikueue.agent.core.jobs.job_workload import Job
from multikueue.agent.core.policy import Policy, kinds_of
from multikueue.agent.core.requests import Request
from multikueue.agent.core.topology.revisions import Revisions
from multikueue.agent.core.workloads.case import Case
from multikueue.agent.core.workloads.ledger import Ledger
from multikueue.agent.core.workloads.lifecycle import Cause
from multikueue.agent.core.workloads.routes import Routes, route_of
from multikueue.model import labels
from multikueue.model.errors import ApiError
from multikueue.model.hardware.colocation import Tier, tier_for
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object, dig, labels_of, uid_of
from multikueue.model.resources import WORKLOAD
from multikueue.model.timers import Timers
from multikueue.model.workload_states import checks_of


class Cases:
    def __init__(
        self,
        policy: Policy,
        configuration: Configuration,
        revisions: Revisions,
        agenda: Agenda,
        timers: Timers,
    ) -> None:
        self._policy = policy
        self._kinds = kinds_of(policy)
        self._agenda = agenda
        self._timers = timers
        self._routes = Routes(configuration)
        self.ledger = Ledger(configuration, policy, revisions, timers)
        self.all: dict[Key, Case] = {}
        self.unbooked: OrderedDict[Key, None] = OrderedDict()
        """Those whose changes the ledger has yet to hear of."""

    def workload_changed(self, key: Key, workload: Object | None) -> None:
        self._changed(key).see(workload)

    def job_changed(self, kind: JobKind, old: Object | None, new: Object | None) -> None:
        if old is not None and self._is_queued(old):
            case = self._changed(Job(kind, old).workload_key)
            del case.jobs[uid_of(old)]
            owner = case.owner
            if owner is None or owner.uid == uid_of(old):
                case.departed, case.unqueued = uid_of(old), None
        if new is not None and self._is_queued(new):
            job = Job(kind, new)
            self._changed(job.workload_key).jobs[uid_of(new)] = job

    def owner_read(self, key: Key, found: Object | None) -> None:
        case = self._changed(key)
        if (owner := case.missing_owner) is None:
            return
        if found and uid_of(found) == owner.uid and Job(owner.kind, found).prebuilt == key[1]:
            case.unqueued = owner.uid
        else:
            case.departed = owner.uid

    def classes_changed(self, names: set[str]) -> None:
        for key, case in self.all.items():
            if case.workload and job_workload.class_named_by(case.workload) in names:
                case.class_changed = True
            if case.class_changed or case.complaint:
                self._agenda.mark((WORKLOAD, key))

    def queues_changed(self) -> None:
        for key in self._routes.take_affected():
            self._agenda.mark((WORKLOAD, key))

    def provisioning_changed(self, keys: Iterable[Key]) -> None:
        """Also of a Workload that is gone, and has left a request behind."""
        for key in keys:
            self._changed(key)

    def checks_changed(self) -> None:
        for key, case in self.all.items():
            if case.workload and checks_of(case.workload):
                self._agenda.mark((WORKLOAD, key))

    def rebook(self, keys: Iterable[Key]) -> None:
        self.unbooked.update(dict.fromkeys(keys))

    def book(self) -> None:
        """Tells the ledger of the oldest change."""
        key = self.unbooked.popitem(last=False)[0]
        if (case := self.all.get(key)) is None:
            return
        live = case.workload if case.is_live else None
        urgent = bool(dig(case.workload, "status", "admission"))
        if live:
            resting, job = (WORKLOAD, key) in self._agenda.resting, case.job
            is_partial = case.missing_owner or (job and job.kind.lack(job.obj))
            may_queue = not (resting or is_partial)
            self.ledger.follow(key, live, may_queue=may_queue, tier=self._tier_of(case))
        else:
            self.ledger.forget(key)
        self._routes.file(key, route_of(live) if live else None)
        self._agenda.mark((WORKLOAD, key), urgent=urgent)

    def evict(self, key: Key, cause: Cause) -> None:
        self.ledger.evict(key, cause)
        self._agenda.mark((WORKLOAD, key), urgent=True)

    def keep_from_lent(self, key: Key, *, until: float) -> None:
        def relent() -> None:
            case.may_borrow = True
            self.rebook([key])

        case = self.all[key]
        case.may_borrow = False
        self._timers.set((key, Cases.keep_from_lent), until, relent)

    def refused(self, key: Key, request: Request, error: ApiError) -> None:
        """The server has not taken this write, and never will."""
        case = self.all[key]
        self.rebook([key])
        if self.ledger.admission(key):
            self.ledger.release(key)
        job = case.job
        starting = job and request.body and dig(request.body, *job.kind.suspend_path) is False
        if starting and error.code == 422:
            case.failure = Cause("FailedToStart", error.message)
        elif error.code not in (401, 429):
            case.complaint = error.message

    def drop_if_empty(self, case: Case) -> None:
        if case.workload is None and not case.jobs and case.key not in self.unbooked:
            del self.all[case.key]

    def _tier_of(self, case: Case) -> Tier | None:
        colocation = self._policy.colocation
        if colocation and case.may_borrow and (job := case.job):
            return tier_for(colocation.profiles, *job)
        return None

    def _changed(self, key: Key) -> Case:
        self._agenda.rouse((WORKLOAD, key))
        self.unbooked[key] = None
        if key not in self.all:
            self.all[key] = Case(key, self._kinds)
        return self.all[key]

    def _is_queued(self, job: Object) -> bool:
        meta = job["metadata"]
        return (
            bool(labels_of(job).get(labels.QUEUE_NAME))
            and meta["namespace"] not in self._policy.ignored_namespaces
            and "deletionTimestamp" not in meta
            and not self._kinds.is_part_of_job(job)  # whose quota covers it
        )
