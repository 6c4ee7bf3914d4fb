"""Choosing victims. Evicting them is the caller's business."""

import math
from collections.abc import Sequence

from multikueue.admission.assignment import Assignment, Fit, Shape
from multikueue.admission.preemption.classic import classic_victims
from multikueue.admission.preemption.fair import fair_victims
from multikueue.admission.preemption.search import (
    AlsoFits,
    Contender,
    Eligible,
    Victim,
    VictimSearch,
)
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.tree import Pair, Usage
from multikueue.admission.reasons import Barred


def find_victims(
    graph: QuotaGraph,
    shape: Shape,
    assignment: Assignment,
    *,
    queued_at: float = math.inf,
    eligible: Eligible | None = None,
    also_fits: AlsoFits | None = None,
) -> tuple[Victim, ...]:
    """The holders that must go for an assignment to fit: none if none must, or none would do.

    If quota suffices and only `also_fits` fails, all of the assignment's pairs are contested.
    """
    queue = graph.route(shape.local_queue)
    if isinstance(queue, Barred) or assignment.fit is Fit.IMPOSSIBLE:
        return ()
    contender = Contender(graph, queue, shape.priority, queued_at, eligible)
    return search_victims(contender, assignment.usage, assignment.contested, also_fits)


def search_victims(
    contender: Contender, usage: Usage, contested: Sequence[Pair], also_fits: AlsoFits | None = None
) -> tuple[Victim, ...]:
    if not contender.queue.can_preempt:
        return ()
    usage = {pair: amount for pair, amount in usage.items() if amount}
    search = VictimSearch(contender, usage, contested or tuple(usage), also_fits)
    if search.fits():
        return ()
    return fair_victims(search) if contender.graph.fair_sharing else classic_victims(search)
