"""The agent's work on its nodes: generated objects and colocation. It exists only if one is on."""

from collections.abc import Iterable, Iterator, Mapping

from multikueue.admission.nodes import Node, read_node
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.tree import Pair
from multikueue.agent.core import requests
from multikueue.agent.core.agenda import Agenda, Subject
from multikueue.agent.core.cache import Cache
from multikueue.agent.core.colocation.colocator import Colocator
from multikueue.agent.core.generated import objects
from multikueue.agent.core.generated.designer import Design, Designer
from multikueue.agent.core.generated.keeper import GeneratedKeeper
from multikueue.agent.core.generated.sorting import notice
from multikueue.agent.core.interests import Interest
from multikueue.agent.core.policy import Policy
from multikueue.agent.core.requests import Request
from multikueue.agent.core.residents import Residents
from multikueue.agent.core.workloads.cases import Cases
from multikueue.model.hardware.colocation import COHORT_NAME, STRANDED
from multikueue.model.objects import Key, Object, labels_of
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, NODE, POD, WORKLOAD, Resource
from multikueue.model.timers import Timers

_NODES_PER_SECOND = 500  # a design looks at every node, and pods come and go all the time
_SHUNNED_SECONDS = 600


class NodeKeeper:
    def __init__(
        self,
        policy: Policy,
        graph: QuotaGraph,
        caches: Mapping[Resource, Cache],
        cases: Cases,
        agenda: Agenda,
        timers: Timers,
    ) -> None:
        generate, colocation = policy.generate, policy.colocation
        self._caches = caches
        self._cases = cases
        self._agenda = agenda
        self._timers = timers
        self._has_queue = bool(generate and generate.queue)
        self._reads_pods = self._has_queue or colocation is not None
        self.interest = Interest(
            (NODE, POD) if self._reads_pods else (NODE,), lambda: True, self._found
        )
        self._nodes: dict[str, Node] = {}
        self._residents = Residents()
        self._keeper = GeneratedKeeper(graph, caches)
        self._designer = generate and Designer(generate, graph, caches)
        self._colocator = colocation and Colocator(
            colocation, graph, caches[NODE].objects, self._nodes, self._residents
        )
        self._lent: dict[Pair, int] = {}
        self._is_synced = False
        self._is_outdated = self._needs_review = True
        self._quiet_until = 0.0
        self._awaits_holders = False
        self._untold: dict[Subject, list[str]] = {}
        self._told: set[str] = set()

    @property
    def needs_metrics(self) -> bool:
        return bool(self._is_synced and self._colocator and not self._colocator.read_only)

    def sampled(self, nodes: Iterable[Object], pods: Iterable[Object], now: float) -> None:
        """The items of `metrics.k8s.io`."""
        assert self._colocator
        self._colocator.sampled(nodes, pods, now)
        self._needs_review = True

    def changed(self, resource: Resource, key: Key, old: Object | None, obj: Object | None) -> None:
        if resource is NODE:
            was = self._nodes.pop(key[1], None)
            if obj:
                self._nodes[key[1]] = read_node(obj)
            self._is_outdated |= was != self._nodes.get(key[1])
        elif resource is POD and self._reads_pods:
            self._is_outdated |= self._residents.follow(key, obj)
            if self._colocator:
                self._colocator.pod_changed(key)
        elif resource in objects.OWNED:
            self._is_outdated |= _essence(old) != _essence(obj)
        elif resource is WORKLOAD:
            self._is_outdated |= self._awaits_holders

    def catch_up(self, now: float) -> None:
        """With only some nodes or pods known, capacity would seem to have gone."""
        if not self._is_synced:
            return
        if self._colocator and self._needs_review:
            self._review(self._colocator, now)
        if self._is_outdated and now >= self._quiet_until:
            self._is_outdated = False
            self._quiet_until = now + max(1, len(self._nodes) / _NODES_PER_SECOND)
            self._redesign(now)
        elif self._is_outdated:
            self._timers.set((self, "gathered"), self._quiet_until, lambda: None)

    def next_request(self, subject: Subject, now: float) -> Request | None:
        resource, key = subject
        if (untold := self._untold.get(subject)) and (
            obj := self._caches[resource].objects.get(key)
        ):
            self._told.add(message := untold.pop())
            return requests.warn(resource, obj, message, now, "CannotGenerate")
        if resource is NODE and self._colocator:
            return self._colocator.next_request(key)
        return self._keeper.next_request(subject) if resource in objects.OWNED else None

    def _found(self, obstacle: str | None) -> None:
        self._is_synced = obstacle is None

    def _review(self, colocator: Colocator, now: float) -> None:
        """After each sample, and without one too, so that silence is noticed."""
        self._needs_review = False
        self._timers.set((self, "review"), now + colocator.settings.interval, self._ask_for_review)
        quota, evictions, outdated = colocator.review(now)
        if quota != self._lent:  # at once, or those that are evicted would be admitted again
            self._lent, self._is_outdated, self._quiet_until = quota, True, now
        for key in outdated:
            self._agenda.mark((NODE, key), urgent=True)
        for key, cause in evictions.items():
            self._cases.evict(key, cause)
            if cause.reason == STRANDED:
                self._cases.keep_from_lent(key, until=now + _SHUNNED_SECONDS)

    def _redesign(self, now: float) -> None:
        design = Design()
        if self._designer:
            design = self._designer.design(self._nodes, self._residents.reserved, self._lent, now)
        if self._colocator:
            design.objects += objects.lent_flavors()
        if self._colocator and self._colocator.read_only:
            fault = "get their batch and mid resources from another, so the agent only reads those"
            design.notices.append(notice(self._colocator.read_only, fault))
        design.objects += self._lent_quota_elsewhere()
        for subject in self._keeper.want(design.objects, retire=self._designer is not None):
            self._agenda.mark(subject, urgent=True)
        self._awaits_holders = design.awaits_holders or self._keeper.awaits_holders()
        if design.due is not None:
            self._timers.set((self, "design"), design.due, self._ask_for_design)
        about_nodes = [((NODE, ("", node)), message) for node, message in design.notices]
        self._tell([*about_nodes, *self._keeper.obstacles().items()])

    def _lent_quota_elsewhere(self) -> Iterator[Object]:
        """It is in the generated queue or else in the Cohort, and the other must have none."""
        apart = {} if self._has_queue else self._lent
        if apart or objects.is_generated(self._caches[COHORT].objects.get(("", COHORT_NAME))):
            yield objects.cohort(apart)
        if apart:
            queues = self._caches[CLUSTER_QUEUE].objects
            yield from objects.with_no_loans(queues.get(("", objects.QUEUE_NAME)))

    def _tell(self, notices: list[tuple[Subject, str]]) -> None:
        """Each once, for as long as it holds."""
        self._told &= {message for _, message in notices}
        self._untold = {}
        for subject, message in notices:
            if message not in self._told:
                self._untold.setdefault(subject, []).append(message)
                self._agenda.mark(subject)

    def _ask_for_review(self) -> None:
        self._needs_review = True

    def _ask_for_design(self) -> None:
        self._is_outdated = True


def _essence(obj: Object | None) -> object:
    """A queue's status changes with every job."""
    return obj and (obj.get("spec"), obj.get("value"), labels_of(obj))
