"""Whether a workload could fit at all, were nothing else running."""

from collections.abc import Iterator

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.needs import Need, Veto, needs_of
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Pair
from multikueue.admission.reasons import Barred, Reason

_MOST_TRIES = 1000


def why_never(graph: QuotaGraph, shape: Shape, *, veto: Veto | None = None) -> tuple[Reason, ...]:
    """Why no choice of flavors could hold even its smallest size. Empty unless that is certain."""
    queue = graph.route(shape.local_queue)
    if isinstance(queue, Barred):
        return (queue,)
    smallest = [replace(p, count=p.min_count) if p.min_count else p for p in shape.pod_sets]
    needs = needs_of(queue, smallest)
    if isinstance(needs, Reason):
        return (needs,)
    idle = _IdleTree(graph, queue, veto)
    # Each alone first, since one that fails by itself gives the plainest reasons.
    for some in [[need] for need in needs] + ([needs] if len(needs) > 1 else []):
        idle.reasons.clear()
        if not idle.might_hold(some, {}):
            return tuple(idle.reasons.values())
    return ()


class _IdleTree:
    def __init__(self, graph: QuotaGraph, queue: Queue, veto: Veto | None):
        self._flavors = graph.catalog.flavors
        self._queue = queue
        self._veto = veto
        self._tries = 0
        self.reasons: dict[tuple[str, str], Reason] = {}  # the first, by pod set and flavor

    def might_hold(self, needs: list[Need], taken: dict[Pair, int]) -> bool:
        self._tries += 1
        if not needs or self._tries > _MOST_TRIES:
            return True
        return any(self.might_hold(needs[1:], more) for more in self._ways(needs[0], taken))

    def _ways(self, need: Need, taken: dict[Pair, int]) -> Iterator[dict[Pair, int]]:
        for name in need.flavors:
            wanted = {(name, r): x + taken.get((name, r), 0) for r, x in need.amounts.items()}
            shortages = (
                need.shortage(self._queue, pair, amount, idle=True)
                for pair, amount in wanted.items()
                if amount > self._queue.account(pair).potential()
            )
            reason = need.why_not(self._flavors[name], self._veto) or next(shortages, None)
            if reason is None:
                yield taken | wanted
            else:
                self.reasons.setdefault((need.pod_sets[0].name, name), reason)
