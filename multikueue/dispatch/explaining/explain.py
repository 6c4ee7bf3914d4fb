"""All that bears on one job: its place in line, the limits that it meets, each worker's answer."""

from collections import Counter
from collections.abc import Container, Iterator

from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred, Shortage
from multikueue.dispatch.explaining.summaries import Summarizer, bearing_on
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, State
from multikueue.dispatch.launch.races import Races
from multikueue.dispatch.placement.candidates import CandidateCache, OnCluster
from multikueue.dispatch.placement.kept_room import KeptRoom
from multikueue.dispatch.placement.prediction import Offer
from multikueue.dispatch.placement.suitability import Terms
from multikueue.dispatch.reports.job_reports import (
    AttemptReport,
    ClusterVerdict,
    Explanation,
)
from multikueue.dispatch.reports.states import OF_ATTEMPTS, requests_of
from multikueue.dispatch.world import World
from multikueue.model.quantity import format_amount

_HOLDERS_NAMED = 5


class Explainer:
    """Its `job` is made from the committed manifest and record, so it is not the live one."""

    def __init__(
        self,
        world: World,
        backlog: Backlog,
        candidates: CandidateCache,
        races: Races,
        kept: KeptRoom,
    ) -> None:
        self._world = world
        self._backlog = backlog
        self._candidates = candidates
        self.summary = Summarizer(world, backlog, races, kept).summary

    def priority(self, job: Job) -> int:
        found = self._world.priority_of(job)
        return 0 if isinstance(found, Barred) else found

    def is_inadmissible(self, job: Job) -> bool:
        return isinstance(self._world.graph.route(job.ask.local_queue), Barred)

    def explain(self, job: Job, named: Container[str] | None = None) -> Explanation:
        """With `named`, it names no ClusterQueue but those."""
        live, graph = self._world.jobs.get(job.uid), self._world.graph
        queue, local = graph.route(job.ask.local_queue), graph.catalog.local_queues
        in_line = live if live and live in self._backlog else None
        routed = in_line and isinstance(queue, Queue) and (in_line, queue)
        return Explanation(
            summary=self.summary(job),
            cluster_queue=getattr(local.get(job.ask.local_queue), "cluster_queue", ""),
            priority=self.priority(job),
            requests=requests_of(job.ask),
            place=self._backlog.place(in_line) if in_line else None,
            limits=tuple(self._limits(*routed, named)) if routed else (),
            clusters=tuple(self._verdicts(*routed)) if routed else (),
            attempts=tuple(map(_report, job.record.attempts)),
        )

    def _limits(self, job: Job, queue: Queue, named: Container[str] | None) -> Iterator[str]:
        assert job.shape
        found = nominate(self._world.graph, job.shape, preempt=False)
        for reason in bearing_on(self._world, job, found.assignment.reasons):
            holders = ""
            if isinstance(reason, Shortage) and not reason.even_if_idle:
                holders = self._holders(queue, reason, named)
            yield f"{reason}; held by {holders}" if holders else str(reason)

    def _holders(self, queue: Queue, shortage: Shortage, named: Container[str] | None) -> str:
        pair = shortage.flavor, shortage.resource
        limiting = queue.account(pair).binding(idle=False).node
        under = (q for q in self._world.graph.queues.values() if limiting in q.path())
        held: Counter[str] = Counter()
        for each in under:
            name = each.name if named is None or each.name in named else "other queues"
            held[name] += each.tally.reserved_usage.get(pair, 0)
        most = (+held).most_common(_HOLDERS_NAMED)
        return ", ".join(f"{name} ({format_amount(pair[1], amount)})" for name, amount in most)

    def _verdicts(self, job: Job, queue: Queue) -> Iterator[ClusterVerdict]:
        assert job.shape
        found = self._candidates.of(queue, job.shape)
        for predictor in found.usable:
            mirror, answer = (
                predictor.mirror,
                predictor.predict(Terms(None, found.waited), preempt=True),
            )
            if isinstance(answer, Offer):
                yield ClusterVerdict(cluster=mirror.name, verdict="Fits", message=_how(answer))
            else:
                detail = OnCluster(mirror.name, answer).detail
                yield ClusterVerdict(cluster=mirror.name, verdict="Full", message=detail)
        for verdict, clusters in (("Unavailable", found.unavailable), ("Never", found.never)):
            for each in clusters:
                yield ClusterVerdict(cluster=each.cluster, verdict=verdict, message=each.detail)


def _how(offer: Offer) -> str:
    flavors = ", ".join(dict.fromkeys(flavor for flavor, _ in offer.assignment.usage))
    if offer.is_provisioned:
        return f"in {flavors}, once nodes are provisioned"
    if offer.victims:
        return f"in {flavors}, by preempting {offer.victims}"
    return f"in {flavors}, by borrowing" if offer.assignment.height else f"in {flavors or 'any'}"


def _report(attempt: Attempt) -> AttemptReport:
    ended = attempt.state is State.ENDED
    state = str(attempt.cause) if ended else OF_ATTEMPTS[attempt.state]
    return AttemptReport(
        number=attempt.number,
        cluster=attempt.cluster,
        state=state,
        message=attempt.message,
        config_maps=attempt.config_maps,
        remains=attempt.remains if attempt.remains and attempt.remains.pod else None,
    )
