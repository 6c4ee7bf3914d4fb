"""The parts of the agent, joined up, and which of them speaks for each subject."""

from multikueue.agent.core.agenda import Agenda, Subject
from multikueue.agent.core.cache import Cache
from multikueue.agent.core.configuration import FOLLOWED, Configuration
from multikueue.agent.core.jobs.pod_groups import QUEUED_POD
from multikueue.agent.core.node_keeper import NodeKeeper
from multikueue.agent.core.policy import Policy, kinds_of
from multikueue.agent.core.provisioning.provisioner import PROVISIONING, Provisioner
from multikueue.agent.core.queue_keeper import KEPT, QueueKeeper
from multikueue.agent.core.requests import Request
from multikueue.agent.core.topology.keeper import TERRAIN, TopologyKeeper
from multikueue.agent.core.workloads.cases import Cases
from multikueue.agent.core.workloads.writer import Writer
from multikueue.model import resources
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.resources import ADMISSION_CHECK, JOB, WORKLOAD
from multikueue.model.timers import Timers

WATCHED = (*FOLLOWED, WORKLOAD, JOB)


class Parts:
    def __init__(self, policy: Policy) -> None:
        self.now = 0.0
        """Of the latest poll."""
        self.timers = timers = Timers()
        self.agenda = agenda = Agenda(timers)
        self.kinds = kinds = kinds_of(policy)
        jobs = (QUEUED_POD if each is POD_GROUP.resource else each for each in kinds)
        self.optional = [each for each in (*kinds.blueprints, *jobs) if each not in WATCHED]
        cached = *WATCHED, *self.optional, *PROVISIONING, *TERRAIN
        self.caches = caches = {resource: Cache() for resource in cached}
        self.configuration = configuration = Configuration(policy)
        self.provisioner = Provisioner(caches)
        self.topology = TopologyKeeper(configuration, caches, agenda, timers)
        flavors, revisions = caches[resources.RESOURCE_FLAVOR].objects, self.topology.revisions
        self.cases = Cases(policy, configuration, revisions, agenda, timers)
        self._writer = Writer(self.cases, policy, configuration, flavors, self.provisioner, timers)
        self.node_keeper: NodeKeeper | None = None
        if policy.generate or policy.colocation:
            graph = configuration.graph
            self.node_keeper = NodeKeeper(policy, graph, caches, self.cases, agenda, timers)
        self._queue_keeper = QueueKeeper(configuration, self.cases.ledger.scheduler.backlog)

    def next_request(self, subject: Subject, now: float) -> Request | None:
        resource, key = subject
        if resource is WORKLOAD:
            return self._writer.next_request(key, now)
        if resource is resources.POD:
            return self.topology.next_request(key, now)
        if resource is ADMISSION_CHECK:
            return self.provisioner.keeper.next_request(key, now)
        if self.node_keeper and (request := self.node_keeper.next_request(subject, now)):
            return request
        if resource not in KEPT:
            return None
        return self._queue_keeper.next_request(
            resource, key, self.caches[resource].objects.get(key), now
        )
