"""Runs cycles over the backlog, and hands their decisions to the caller."""

from multikueue.admission.assignment import impossible
from multikueue.admission.fitting.nomination import Nomination, nominate
from multikueue.admission.queueing.backlog import Backlog, Nominator
from multikueue.admission.queueing.cycle import Cycle
from multikueue.admission.queueing.decisions import Decision
from multikueue.admission.queueing.families import Families
from multikueue.admission.queueing.turns import Confirm, Umpire
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred

_BARRED_AT_A_TIME = 64


class Scheduler:
    """Add workloads to `backlog`, and call `cycle` for as long as `has_work` says so."""

    def __init__(
        self,
        graph: QuotaGraph,
        *,
        nominator: Nominator | None = None,
        confirm: Confirm | None = None,
        claim: Confirm | None = None,
        families: Families | None = None,
    ):
        """`confirm` is asked before quota is reserved, and `claim` before anyone is evicted.

        With `claim`, a preemptor has the first turn while its victims stop.
        """
        self.graph = graph
        nominator = nominator or (lambda w: nominate(graph, w.shape, queued_at=w.queued_at))
        self.backlog = Backlog(graph, nominator, families or Families())
        self._umpire = Umpire(self.backlog, nominator, confirm, claim)
        self._cycle: Cycle | None = None

    @property
    def tries(self) -> int:
        """The nominations so far, by which a caller can bound its work."""
        return self._umpire.tries

    def has_work(self) -> bool:
        return self.backlog.has_work() or self._cycle is not None

    def cycle(self, now: float) -> list[Decision]:
        """Try one workload from each queue of each tree in which something has changed.

        With many such queues, that takes several calls.
        """
        self.backlog.catch_up()
        for group in self.backlog.take_barred(_BARRED_AT_A_TIME):
            route = group.lane.route
            assert isinstance(route, Barred)
            never = Nomination(impossible([route], never=True))
            self._umpire.report(group, group.first, never, (route,))
        if self._cycle and self._cycle.is_outdated:
            self._cycle = self._cycle.start_over()
        cycle = self._cycle or Cycle(self._umpire)
        self._cycle = cycle if cycle.go_on(now) else None
        decisions = self._umpire.take_decisions()
        if self._cycle is None:
            cycle.close()
        return decisions

    def sample_usage(self, now: float) -> None:
        """With a usage policy, call this once in each of its sampling intervals."""
        for key in self.graph.catalog.local_queues:
            queue = self.graph.follow(key)
            if isinstance(queue, Queue):
                self._umpire.sample(key, queue, None, now)
