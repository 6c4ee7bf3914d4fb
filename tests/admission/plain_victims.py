"""The rules for victims with no short cut: every queue is looked at again for each one."""

from itertools import pairwise, takewhile

from multikueue.admission.preemption.search import Victim
from multikueue.admission.quota.tree import share_with


def plain_victims(search):
    """The keys of the victims, each with its cause."""
    if search.fits():
        return []
    is_fair = search.contender.graph.fair_sharing
    for order, borrowing in [(_fair(search), True)] if is_fair else _classic(search):
        with search:
            for victim in order:
                search.remove(victim)
                if search.fits(borrowing=borrowing):
                    return [(v.holder.key, v.reason) for v in search.fewest(borrowing=borrowing)]
    return []


def _candidates(search):
    """By queue, in order."""
    own = search.queue
    queues = (q for q in search.contender.graph.queues.values() if q.root is own.root)
    giving = (q for q in queues if q is own or search.is_over_quota(q))
    return {queue: sorted(search.candidates_in(queue), key=search.rank) for queue in giving}


def _branch(own, queue):
    """Its path, up to where it meets the other's."""
    return list(takewhile(lambda node: node not in own.path(), queue.path()))


def _classic(search):
    own, rule = search.queue, search.queue.spec.preemption.borrow_within_cohort
    left, has_advantage, entitled_under = dict(search.usage), False, set()
    for node, parent in pairwise(own.path()):
        accounts = {pair: node.account(pair) for pair in left}
        has_advantage |= all(a.used + left[pair] <= a.subtree for pair, a in accounts.items())
        left = {pair: max(0, left[pair] - a.private_free()) for pair, a in accounts.items()}
        entitled_under |= {parent} if has_advantage else set()
    found = []
    for queue, holders in _candidates(search).items():
        branch = _branch(own, queue)
        for holder in holders if all(map(search.is_over_quota, branch)) else ():
            outranked = rule.policy != "Never" and holder.priority < search.contender.priority
            kind, cause = 1, "InCohortReclaimWhileBorrowing" if outranked else "InCohortReclamation"
            if queue is own:
                kind, cause = 2, "InClusterQueue"
            elif branch[-1].parent in entitled_under:
                kind, cause = 0, "InCohortReclamation"
            found.append((kind, Victim(holder, queue, cause)))
    found.sort(key=lambda each: (not each[1].holder.evicted, each[0], search.rank(each[1].holder)))

    def order(borrowing):
        for kind, victim in found:
            is_usable = not (borrowing and kind == 1 and victim.reason == "InCohortReclamation")
            if is_usable and all(map(search.is_over_quota, _branch(own, victim.queue))):
                yield victim

    kinds, attempts = {kind for kind, _ in found}, (True, False)
    is_full = any(own.account(p).used >= own.account(p).nominal for p in search.contested)
    if kinds <= {2} or (rule.policy == "Never" and is_full):
        attempts = (True,)
    elif rule.policy == "Never" and 0 not in kinds:
        attempts = False, True
    return [(order(borrowing), borrowing) for borrowing in attempts]


def _choose(search, pools, node):
    """The queue with the highest share, of those that have candidates left."""
    if not (node.overdrawn or node in search.queue.path()):
        return None
    if not node.children:
        return node if pools.get(node) else None
    by_rank = sorted(node.children, key=lambda x: [*map(search.rank, pools.get(x, ())[:1])])
    by_share = sorted(
        by_rank, key=lambda x: share_with(x, search.queue, search.usage), reverse=True
    )
    return next(filter(None, (_choose(search, pools, child) for child in by_share)), None)


def _fair(search):
    own, pools = search.queue, _candidates(search)
    is_reclaiming = search.is_within_nominal(search.contested)

    def passes(strategy, queue, holder):
        theirs, ours = (
            _branch(own, queue)[-1],
            share_with(_branch(queue, own)[-1], own, search.usage),
        )
        if strategy == "LessThanInitialShare":
            return ours < theirs.share()
        return ours <= share_with(theirs, queue, holder.usage, -1)

    for number, strategy in enumerate(search.contender.graph.strategies):
        set_aside = {}
        while queue := _choose(search, pools, own.root):
            cause = "InCohortReclamation" if is_reclaiming else "InCohortFairSharing"
            pool = pools.pop(queue)[:1] if number else pools[queue]
            while pool:
                holder = pool.pop(0)
                if queue is own or is_reclaiming or passes(strategy, queue, holder):
                    yield Victim(holder, queue, "InClusterQueue" if queue is own else cause)
                    break
                set_aside.setdefault(queue, []).append(holder)
        pools = set_aside
