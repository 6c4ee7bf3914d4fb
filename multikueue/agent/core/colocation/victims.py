"""Which Workloads must give their lent capacity back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.tree import Pair
from multikueue.agent.core.residents import Loan, Resident
from multikueue.model.objects import Key

T = TypeVar("T")


def on_nodes(
    offers: Mapping[str, Loan], borrowers: Iterable[Resident], holders: Mapping[Key, Holder]
) -> dict[Key, str]:
    """Each with a node that has lent more than it offers, even once all who are leaving go."""
    by_node = defaultdict[str, list[Resident]](list)
    for pod in borrowers:
        if pod.node in offers and not pod.is_leaving:
            by_node[pod.node].append(pod)
    victims: dict[Key, str] = {}
    for node, pods in sorted(by_node.items()):
        excess, shares = Counter[object](), defaultdict[Key, Counter[object]](Counter)
        excess.subtract(offers[node])
        for pod in pods:
            holder = holders.get(pod.workload) if pod.workload else None
            if holder and (holder.evicted or holder.key in victims):
                continue
            excess.update(pod.loan)
            if holder:
                shares[holder.key].update(pod.loan)
        candidates = [(key, shares[key]) for key in _by_worth(holders[key] for key in shares)]
        victims |= dict.fromkeys(_fewest(candidates, excess), node)
    return victims


def over_quota(
    quota: Mapping[Pair, int], staying: Sequence[Holder], settled: set[Key]
) -> list[Key]:
    """Of those whose pods are not all on nodes yet: admitted for capacity that has since gone."""
    excess = Counter[Pair]({pair: -amount for pair, amount in quota.items()})
    for holder in staying:
        excess.update({pair: x for pair, x in holder.usage.items() if pair in quota})
    shares = {each.key: each.usage for each in staying}
    order = _by_worth(each for each in staying if each.key not in settled)
    return _fewest([(key, shares[key]) for key in order], excess)


def _by_worth(holders: Iterable[Holder]) -> list[Key]:
    """The lowest priority first, and then the least work lost."""
    return [h.key for h in sorted(holders, key=lambda h: (h.priority, -h.reserved_at, h.key))]


def _fewest(candidates: Sequence[tuple[Key, Mapping[T, int]]], excess: Counter[T]) -> list[Key]:
    """Takes them in order while that helps, and then spares those that later ones made needless."""
    taken = []
    for key, share in candidates:
        if any(amount and excess[name] > 0 for name, amount in share.items()):
            taken.append((key, share))
            excess.subtract({name: x for name, x in share.items() if name in excess})
    needed = []
    for key, share in reversed(taken):
        counted = {name: amount for name, amount in share.items() if name in excess}
        if all(excess[name] + amount <= 0 for name, amount in counted.items()):
            excess.update(counted)
        else:
            needed.append(key)
    return needed
