"""What the parts of the dispatcher share: the clock, the books, and the way out."""

from collections.abc import Callable
from dataclasses import dataclass, field

from multikueue.admission.graph import QuotaGraph
from multikueue.dispatch.actions import Action, Reply, Request, Save
from multikueue.dispatch.federation import Federation
from multikueue.dispatch.jobs import Job
from multikueue.dispatch.policy import Policy
from multikueue.dispatch.records import JobRecord
from multikueue.dispatch.timers import Timers
from multikueue.model.objects import Object


@dataclass
class World:
    hub_id: str
    policy: Policy
    now: Callable[[], float]
    emit: Callable[[Action], None]
    graph: QuotaGraph
    """The global cohort graph. Its holders' keys are `Job`s."""
    federation: Federation
    jobs: dict[str, Job] = field(default_factory=dict)
    """By UID."""
    timers: Timers = field(default_factory=Timers)
    _awaited: dict[str, dict[Request, Callable[[Reply], None]]] = field(default_factory=dict)

    def save(self, job: Job, record: JobRecord, status: Object) -> None:
        if (record, status) != (job.record, job.status):
            job.record, job.status = record, status
            self.emit(Save(job.kind, job.key, record, status))

    def send(self, request: Request, on_reply: Callable[[Reply], None]) -> None:
        self._awaited.setdefault(request.cluster, {})[request] = on_reply
        self.emit(request)

    def deliver(self, request: Request, reply: Reply) -> None:
        if on_reply := self._awaited.get(request.cluster, {}).pop(request, None):
            on_reply(reply)

    def forget_requests(self, cluster: str) -> None:
        self._awaited.pop(cluster, None)
