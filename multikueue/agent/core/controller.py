"""The agent as a state machine. Give it objects, answers and the time; it returns requests."""

from collections.abc import Callable
from functools import partial

from multikueue.admission.status import take_changed
from multikueue.agent.core.agenda import Agenda, Subject
from multikueue.agent.core.cache import Cache
from multikueue.agent.core.configuration import FOLLOWED, Configuration
from multikueue.agent.core.in_flight import InFlight
from multikueue.agent.core.interests import Interest, Interests
from multikueue.agent.core.jobs.outlines import Outlines
from multikueue.agent.core.jobs.pod_groups import QUEUED_POD, PodGroups
from multikueue.agent.core.node_keeper import NodeKeeper
from multikueue.agent.core.policy import Policy, kinds_of
from multikueue.agent.core.provisioning.provisioner import MADE, PROVISIONING, Provisioner
from multikueue.agent.core.queue_keeper import KEPT, QueueKeeper
from multikueue.agent.core.requests import Request
from multikueue.agent.core.topology.keeper import TERRAIN, TopologyKeeper
from multikueue.agent.core.workloads.cases import Cases
from multikueue.model import resources
from multikueue.model.conditions import find_condition
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.objects import Key, Object, dig, uid_of
from multikueue.model.resources import ADMISSION_CHECK, EVENT, JOB, WORKLOAD, Resource
from multikueue.model.timers import Timers

WATCHED = (*FOLLOWED, WORKLOAD, JOB)

Witness = Callable[[Key, Object | None, Object | None], None]
"""Told once of each version of a Workload, with the one before it."""

_STEPS_PER_POLL = 200  # so that a large change does not keep the caller from its sockets
_COALESCING_SECONDS = 1.0  # for counts and messages, on which no job waits
_LONGEST_REST_SECONDS = {"unanswered": 2.0, "refused": 30.0}


class Controller:
    """Give it all that exists of `WATCHED` before the first `poll`, or it will over-admit."""

    def __init__(
        self, policy: Policy, most_requests: int, witness: Witness = lambda *_: None
    ) -> None:
        self.timers = Timers()
        self._policy = policy
        self._witness = witness
        self.kinds = kinds = kinds_of(policy)
        jobs = (QUEUED_POD if each is POD_GROUP.resource else each for each in kinds)
        self.optional = [each for each in (*kinds.blueprints, *jobs) if each not in WATCHED]
        """To be watched too, from when the cluster serves them."""
        cached = *WATCHED, *self.optional, *PROVISIONING, *TERRAIN
        self._caches = {resource: Cache() for resource in cached}
        self._pod_groups = PodGroups()
        self._outlines = Outlines(kinds, self._caches)
        self._agenda = Agenda(self.timers)
        self._configuration = Configuration(policy)
        flavors = self._caches[resources.RESOURCE_FLAVOR].objects
        self._provisioner = Provisioner(self._caches)
        self._topology = TopologyKeeper(
            self._configuration, self._caches, self._agenda, self.timers
        )
        self._cases = Cases(
            policy,
            self._configuration,
            flavors,
            self._provisioner,
            self._topology.revisions,
            self._agenda,
            self.timers,
        )
        self.node_keeper: NodeKeeper | None = None
        if policy.generate or policy.colocation:
            graph = self._configuration.graph
            self.node_keeper = NodeKeeper(
                policy, graph, self._caches, self._cases, self._agenda, self.timers
            )
        self.interests = Interests(
            Interest(PROVISIONING, self._needs_provisioning, self._provisioning_found),
            Interest(TERRAIN, self._topology.is_needed, self._topology.found, holds_up=True),
            *([self.node_keeper.interest] if self.node_keeper else ()),
        )
        self._scheduler = self._cases.ledger.scheduler
        self.backlog = self._scheduler.backlog
        self._keeper = QueueKeeper(self._configuration, self.backlog)
        self._in_flight = InFlight(self._agenda, self._caches, most_requests)
        self._edited: dict[Resource, set[Key]] = {}
        self._sampled_at = self._now = 0.0

    def observe(self, resource: Resource, key: Key, obj: Object | None) -> None:
        """An event of a watch."""
        cache = self._caches[resource]
        old = cache.objects.get(key)
        if cache.watched(key, obj):
            self._changed(resource, key, old)

    def _needs_provisioning(self) -> bool:
        return bool(self._provisioner.keeper.keys)

    def _provisioning_found(self, obstacle: str | None) -> None:
        keeper = self._provisioner.keeper
        keeper.is_synced, keeper.obstacle = obstacle is None, obstacle
        self._cases.provisioning_changed(self._provisioner.owners)
        self._checks_changed()

    @property
    def awaits_answers(self) -> bool:
        return bool(self._in_flight)

    def has_work(self) -> bool:
        """Whether to `poll` again at once."""
        if self.interests.awaited:
            return False
        can_send = self._agenda and self._in_flight.has_room
        return bool(self._cases.unbooked or self._scheduler.has_work() or can_send)

    def poll(self, now: float) -> list[Request]:
        """Each request must be given `answered` or `failed`. Then look for new `interests`."""
        self._now = now
        self.timers.fire(now)
        reconfigured = self._follow_edits()
        for _ in range(_STEPS_PER_POLL):
            if not self._cases.unbooked:
                break
            self._cases.book()
        if self._cases.unbooked or self.interests.awaited:
            return []  # nothing is decided on half of the news
        self._topology.catch_up(now)
        if self.node_keeper:
            self.node_keeper.catch_up(now)
        self._schedule(now)
        for subject in take_changed(self.backlog):
            self._agenda.mark_by(subject, now + _COALESCING_SECONDS)
            if reconfigured:
                self._agenda.mark(subject)
        return self._take_requests(now)

    def answered(self, request: Request, obj: Object) -> None:
        subject = self._in_flight.end(request)
        if request.in_place_of:
            self._witness(request.key, request.target, request.in_place_of)
        lingers = request.resource is QUEUED_POD or dig(obj, "metadata", "finalizers")
        if request.method == "DELETE" and not lingers:
            self._learn_gone(request)
        elif request.resource is not EVENT:
            self._learn(request, obj)
        if request.method == "GET" and request.resource in self.kinds:
            self._cases.owner_read(subject[1], obj)
        if request.resource in KEPT and request.subresource == "status":
            self._agenda.mark_by(subject, self._now + _COALESCING_SECONDS)
        else:
            self._look_again(subject)

    def failed(self, request: Request, problem: Problem, now: float) -> bool:
        """Returns whether this is worth reporting, as a lost race is not."""
        subject, code = self._in_flight.end(request), getattr(problem, "code", 500)
        # Without a name, a 404 says that the resource is not served, as while a server starts.
        if code == 404 and isinstance(problem, ApiError) and _is_about(problem, request):
            self._learn_gone(request)
            if request.method == "GET" and request.resource in self.kinds:
                self._cases.owner_read(subject[1], None)
        elif code == 409 and request.resource is not EVENT and not _is_name_taken(request):
            self._in_flight.read_next(subject, request)
        elif request.resource is not EVENT:
            self._rest(subject, request, problem, now)
            return True
        self._look_again(subject)
        return code not in (404, 409)

    def _rest(self, subject: Subject, request: Request, problem: Problem, now: float) -> None:
        refused = isinstance(problem, ApiError) and problem.code < 500 and problem.code != 408
        longest = _LONGEST_REST_SECONDS["refused" if refused else "unanswered"]
        self._agenda.rest(subject, now, longest, partial(self._look_again, subject))
        if subject[0] is not WORKLOAD or self._in_flight.is_follow_up(subject, request):
            return
        if isinstance(problem, ApiError) and refused:
            self._cases.refused(subject[1], request, problem)
        elif request.method in ("PUT", "PATCH"):
            # It may yet land, so its quota stays taken and nothing else is decided until it cannot.
            self._in_flight.fence_next(subject, request)

    def _look_again(self, subject: Subject) -> None:
        self._agenda.rouse(subject)
        if subject[0] is WORKLOAD:
            self._cases.rebook([subject[1]])
        else:
            self._agenda.mark(subject)

    def _learn(self, request: Request, obj: Object) -> None:
        cache = self._caches[request.resource]
        old = cache.objects.get(request.key)
        if cache.put(request.key, obj):
            self._changed(request.resource, request.key, old)

    def _learn_gone(self, request: Request) -> None:
        cache = self._caches[request.resource]
        old = cache.objects.get(request.key)
        if request.target and cache.remove(request.key, uid_of(request.target)):
            self._changed(request.resource, request.key, old)

    def _changed(self, resource: Resource, key: Key, old: Object | None) -> None:
        new = self._caches[resource].objects.get(key)
        if self.node_keeper:
            self.node_keeper.changed(resource, key, old, new)
        self._hand_on(resource, key, old, new)
        if resource in KEPT and _is_edit(old, new):
            self._agenda.mark((resource, key))
        elif resource in KEPT:
            self._agenda.mark_by((resource, key), self._now + _COALESCING_SECONDS)
        elif resource in (ADMISSION_CHECK, resources.PROVISIONING_CONFIG):
            self._checks_changed()

    def _hand_on(
        self, resource: Resource, key: Key, old: Object | None, new: Object | None
    ) -> None:
        if resource is WORKLOAD:
            self._cases.workload_changed(key, new)
            self._topology.workload_changed(key)
            self._witness(key, old, new)
        elif kind := self.kinds.get(resource):
            self._cases.job_changed(kind, old, new and self._outlines.added(kind, new))
        elif resource is QUEUED_POD:
            pods = (
                pod if pod and not self.kinds.is_part_of_job(pod) else None for pod in (old, new)
            )
            for before, after in self._pod_groups.changed(*pods):
                self._cases.job_changed(POD_GROUP, before, after)
        elif resource in self.kinds.blueprints:
            for kind, job in self._outlines.jobs_that_name(resource, key):
                self._cases.job_changed(kind, job, self._outlines.added(kind, job))
        elif resource in TERRAIN:
            self._topology.changed(resource, key, old)
        elif resource in MADE:
            self._cases.provisioning_changed(self._provisioner.made_changed(resource, key, old))
        elif resource in FOLLOWED and self._configuration.apply(resource, key, new):
            self._edited.setdefault(resource, set()).add(key)

    def _checks_changed(self) -> None:
        if keys := self._provisioner.keeper.keys:
            self._cases.checks_changed()
        for key in keys:
            self._agenda.mark((ADMISSION_CHECK, key))

    def _follow_edits(self) -> bool:
        edited, self._edited = self._edited, {}
        if not edited:
            return False
        self.interests.review()
        self._cases.queues_changed()
        if resources.WORKLOAD_PRIORITY_CLASS in edited or resources.PRIORITY_CLASS in edited:
            classes = edited.get(resources.WORKLOAD_PRIORITY_CLASS, ())
            self._cases.classes_changed({name for _, name in classes})
        if resources.RUNTIME_CLASS in edited:
            self._cases.rebook(self._cases.all)
        elif namespaces := {namespace for namespace, _ in edited.get(resources.LIMIT_RANGE, ())}:
            self._cases.rebook(key for key in self._cases.all if key[0] in namespaces)
        return True

    def _schedule(self, now: float) -> None:
        usage = self._policy.admission_fair_sharing
        if usage and now >= self._sampled_at + usage.usage_sampling_seconds:
            self._sampled_at = now
            self._scheduler.sample_usage(now)
            self.timers.set("sample", now + usage.usage_sampling_seconds, lambda: None)
        most_tries = self._scheduler.tries + _STEPS_PER_POLL
        for _ in range(_STEPS_PER_POLL):
            if self._scheduler.tries >= most_tries or not self._scheduler.has_work():
                break
            for key, urgent in self._cases.ledger.cycle(now):
                workload = self._caches[WORKLOAD].objects[key]
                if urgent or find_condition(workload, "QuotaReserved") is None:
                    self._agenda.mark((WORKLOAD, key), urgent=urgent)
                else:
                    self._agenda.mark_by((WORKLOAD, key), now + _COALESCING_SECONDS)

    def _take_requests(self, now: float) -> list[Request]:
        taken = []
        for _ in range(_STEPS_PER_POLL):
            if not self._in_flight.has_room:
                break
            # Until the scheduler is at rest, a waiting Workload may only not have had its turn.
            if (subject := self._agenda.take(only_urgent=self._scheduler.has_work())) is None:
                break
            if request := self._next_request(subject, now):
                self._in_flight.begin(subject, request)
                taken.append(request)
            else:
                self._agenda.settled(subject)
        return taken

    def _next_request(self, subject: Subject, now: float) -> Request | None:
        resource, key = subject
        if follow_up := self._in_flight.take_follow_up(subject):
            return follow_up
        if resource is WORKLOAD:
            return self._cases.next_request(key, now)
        if resource is resources.POD:
            return self._topology.next_request(key, now)
        if resource is ADMISSION_CHECK:
            return self._provisioner.keeper.next_request(key, now)
        if self.node_keeper and (request := self.node_keeper.next_request(subject, now)):
            return request
        if resource not in KEPT:
            return None
        return self._keeper.next_request(
            resource, key, self._caches[resource].objects.get(key), now
        )


def _is_edit(old: Object | None, new: Object | None) -> bool:
    """Of more than its status."""
    if old is None or new is None:
        return True
    fields = ("uid", "generation", "finalizers", "deletionTimestamp")
    return any(old["metadata"].get(name) != new["metadata"].get(name) for name in fields)


def _is_name_taken(conflict: Request) -> bool:
    """By what may be another's object, of which no watch would tell. So it counts as refused."""
    return conflict.method == "POST" and conflict.resource in MADE


def _is_about(error: ApiError, request: Request) -> bool:
    return request.method != "POST" and error.details.get("name") == request.key[1]
