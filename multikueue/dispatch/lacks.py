"""What a job that found no place is waiting for, so that nothing else wakes it."""

from multikueue.admission.graph import QuotaGraph
from multikueue.admission.needs import Need
from multikueue.admission.queues import Queue
from multikueue.admission.supplies import Lack, Supply, headroom_for
from multikueue.dispatch.outlook import can_preempt
from multikueue.dispatch.survey import Survey
from multikueue.dispatch.vacancies import Demand, Ladder, Vacancy

_Want = tuple[Supply, int]


def lacks_of(graph: QuotaGraph, queue: Queue, workers: Survey, demand: Demand) -> tuple[Lack, ...]:
    """For each flavor, one thing of which too little is free. Empty if it is not that simple."""
    if (group := queue.flavors_for.get(demand.resource)) is None:
        return ()
    amounts = {r: x for r, x in demand.amounts.items() if queue.flavors_for.get(r) == group}
    amounts = {demand.resource: demand.amount} | amounts
    need, lacks = Need((demand.pod_set,), amounts, group), []
    for flavor in group:
        usage = {(flavor, resource): amount for resource, amount in amounts.items()}
        is_too_large = any(x > queue.account(pair).potential() for pair, x in usage.items())
        if is_too_large or need.why_not(graph.catalog.flavors[flavor], None):
            continue
        preempts = can_preempt(queue)
        if short := [each for each in usage.items() if not queue.has_room(dict([each]))]:
            want: _Want | None = headroom_for(queue, *short[0])
        else:
            ladder = workers.ladder(flavor)
            preempts |= ladder.may_displace
            want = _wanted_of(ladder, demand, preempts=preempts)
        if want is None:
            return ()
        # With victims making up the rest, any room at all may be enough.
        lacks.append(Lack(want[0], 1 if preempts else want[1], want[1], usage))
    return tuple(lacks)


def _wanted_of(ladder: Ladder, demand: Demand, *, preempts: bool) -> _Want | None:
    if preempts and [rung for rung in ladder.rungs if rung.mirror.promptness.is_busy]:
        return None  # it is kept from preempting only until that worker has caught up
    for resource, amount in ({demand.resource: demand.amount} | demand.amounts).items():
        if max((vacancy := Vacancy(ladder, resource)).rooms(), default=0) < amount:
            return vacancy, amount
    return None
