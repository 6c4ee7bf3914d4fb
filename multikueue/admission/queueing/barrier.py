"""What the keepers that a cycle has called leave of a root's quota, at each turn."""

from multikueue.admission.fitting.stakes import has_own_victims
from multikueue.admission.fitting.supplies import Lack
from multikueue.admission.queueing.groups import Waiting
from multikueue.admission.queueing.ordering import Head, Standing, prospect
from multikueue.admission.queueing.rounds import to_keep_back
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair


class Barrier:
    def __init__(self, graph: QuotaGraph) -> None:
        self._graph = graph
        self._kept: dict[tuple[Node, Pair], list[tuple[Standing, int]]] = {}
        self._free: dict[tuple[Node, Pair], int] = {}  # as the cycle found it

    def add(self, keeper: Head) -> None:
        _, waiting, queue, nomination, *_ = keeper
        standing = prospect(self._graph, queue, waiting, nomination.assignment.usage)
        for pair, amount in to_keep_back(keeper).items():
            shared = max(0, queue.account(pair).at_root(amount))
            self._kept.setdefault((queue.root, pair), []).append((standing, shared))
            self._free[queue.root, pair] = queue.root.account(pair).available()

    def left(self, root: Node, pair: Pair, turn: Standing) -> int:
        """At most, for those who come at that turn or later."""
        free = self._free.get((root, pair), root.account(pair).available())
        return free - sum(x for standing, x in self._kept.get((root, pair), ()) if standing < turn)

    def is_closed(self, root: Node, pair: Pair, turn: Standing) -> bool:
        return (root, pair) in self._kept and self.left(root, pair, turn) <= 0

    def shuts_out(self, head: Head) -> bool:
        """From all that it lacks, so that it may rest, and no roll call will wake it in vain."""
        _, waiting, queue, nomination, *_ = head
        return head.may_rest and all(
            needs_free_quota(queue, waiting, lack)
            and self.is_closed(
                queue.root, lack.pair, prospect(self._graph, queue, waiting, lack.usage)
            )
            for lack in nomination.lacks
        )


def needs_free_quota(queue: Queue, waiting: Waiting, lack: Lack) -> bool:
    """Whether it cannot do without some of the root's, since it can have no victims."""
    return (
        queue.spec.preemption.reclaim_within_cohort == "Never"
        and not has_own_victims(queue, waiting.shape.priority)
        and queue.account(lack.pair).at_root(lack.usage.get(lack.pair, 0)) > 0
    )
