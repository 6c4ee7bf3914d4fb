"""Which domain of a pod set's site each of its gated pods goes to."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

from multikueue.model import labels
from multikueue.model.kueue.topology_assignments import Domain, Site
from multikueue.model.kueue.topology_requests import Ranks, ranks_in
from multikueue.model.objects import Key, Object, dig, labels_of
from multikueue.model.paths import find


class Numbering(NamedTuple):
    ranks: Ranks | None
    first: int
    """The index that has rank 0."""

    def rank_of(self, pod: Object, count: int) -> int | None:
        """It may be out of range, for a pod set of `count`."""
        marks = labels_of(pod)
        if self.ranks is None or (index := _number(marks.get(self.ranks.index_label))) is None:
            return None
        if self.ranks.group_label is None:
            return index - self.first
        group, groups = _number(marks.get(self.ranks.group_label)), self.ranks.groups or 0
        if group is None or not (group < groups and index < count // groups):
            return None
        return group * (count // groups) + index - self.first


def numbering_of(workload: Object, name: str) -> Numbering:
    """Workers are numbered on from their leader."""
    pod_sets = workload["spec"]["podSets"]
    pod_set: Object = next((each for each in pod_sets if each.get("name", "main") == name), {})
    offset = find(pod_set, ("template", "metadata", "annotations", labels.POD_INDEX_OFFSET))
    first = _number(offset) or 0
    if group := _group(pod_set):
        members = (each for each in pod_sets if _group(each) == group)
        leader = min(members, key=lambda each: each.get("count", 1))
        first += 0 if leader is pod_set else leader.get("count", 1)
    return Numbering(ranks_in(pod_set.get("topologyRequest")), first)


def seat(
    site: Site, numbering: Numbering, pods: Mapping[Key, Object], seated: Mapping[Key, Domain]
) -> dict[Key, Domain]:
    """For those of `pods` that are not `seated`, as far as there is room.

    Rank i takes the site's i-th place. If the ranks do not allow that, the vacancies fill in order.
    """
    ends = list(accumulate(count for _, count in site.pods))
    size = ends[-1] if ends else 0
    ranks = {key: numbering.rank_of(pod, size) for key, pod in pods.items()}
    by_rank = {
        key: site.pods[bisect_right(ends, rank)][0]
        for key, rank in ranks.items()
        if rank is not None and 0 <= rank < size
    }
    waiting = sorted(pods.keys() - seated.keys(), key=lambda key: (ranks[key] or 0, key))
    are_distinct = len(set(ranks.values())) == len(by_rank) == len(pods)
    if are_distinct and all(by_rank[key] == domain for key, domain in seated.items()):
        return {key: by_rank[key] for key in waiting}
    taken = Counter(seated.values())
    vacancies = (domain for domain, count in site.pods for _ in range(count - taken[domain]))
    return dict(zip(waiting, vacancies, strict=False))


def _group(pod_set: Object) -> str | None:
    name: str | None = dig(pod_set, "topologyRequest", "podSetGroupName")
    return name


def _number(text: object) -> int | None:
    return int(text) if isinstance(text, str) and text.isdecimal() and len(text) <= 10 else None
