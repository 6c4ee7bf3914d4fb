"""Which domain of a pod set's site each of its gated pods goes to."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

from sortedcontainers import SortedSet

from multikueue.model import labels
from multikueue.model.kueue.topology_assignments import Domain, Site, sites_of
from multikueue.model.kueue.topology_requests import Ranks, ranks_in
from multikueue.model.objects import Key, Object, dig, key_of, labels_of, uid_of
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


class Seats:
    """The places of one pod set, and its pods. A pod's change takes no longer for there being many.

    Rank i takes the site's i-th place. If the ranks do not allow that, the vacancies fill in order.
    """

    def __init__(self, site: Site, numbering: Numbering) -> None:
        self.site = site
        self._numbering = numbering
        self._ends = list(accumulate(count for _, count in site.pods))
        self._size = site.size
        self._room = Counter[Domain]()
        for domain, count in site.pods:
            self._room[domain] += count
        self._order = {domain: index for index, domain in enumerate(self._room)}
        self._vacant = SortedSet(+self._room, key=self._order.__getitem__)
        self._pods: dict[Key, tuple[int | None, Domain | None]] = {}
        self._waiting = SortedSet[tuple[int, Key]]()
        self._ranks = Counter[int | None]()
        self._out_of_rank: set[Key] = set()

    def __contains__(self, domain: Domain) -> bool:
        return domain in self._order

    def domain_in(self, selector: Mapping[str, str] | None) -> Domain:
        return tuple((selector or {}).get(level, "") for level in self.site.levels)

    def enter(self, pod: Object, domain: Domain | None) -> None:
        """With no domain it waits for one."""
        self.leave(key := key_of(pod))
        rank = self._numbering.rank_of(pod, self._size)
        self._pods[key] = rank, domain
        self._ranks[rank] += 1
        if (own := self._domain_of(rank)) is None or domain not in (None, own):
            self._out_of_rank.add(key)
        if domain is None:
            self._waiting.add((rank or 0, key))
        else:
            self._take(domain, 1)

    def leave(self, key: Key) -> None:
        if key not in self._pods:
            return
        rank, domain = self._pods.pop(key)
        self._ranks[rank] -= 1
        if not self._ranks[rank]:
            del self._ranks[rank]
        self._out_of_rank.discard(key)
        if domain is None:
            self._waiting.remove((rank or 0, key))
        else:
            self._take(domain, -1)

    def offers(self) -> dict[Key, Domain]:
        """To those that wait, as far as there is room."""
        waiting = (key for _, key in self._waiting)
        if self._out_of_rank or len(self._ranks) < len(self._pods):
            vacancies = (domain for domain in self._vacant for _ in range(self._room[domain]))
            return dict(zip(waiting, vacancies, strict=False))
        return {key: own for key in waiting if (own := self._domain_of(self._pods[key][0]))}

    def _domain_of(self, rank: int | None) -> Domain | None:
        if rank is None or not 0 <= rank < self._size:
            return None
        return self.site.pods[bisect_right(self._ends, rank)][0]

    def _take(self, domain: Domain, places: int) -> None:
        if domain in self:
            self._room[domain] -= places
            (self._vacant.add if self._room[domain] > 0 else self._vacant.discard)(domain)


def seats_of(workload: Object) -> dict[str, Seats]:
    """Empty ones, for each of its pod sets that has a site."""
    sites = sites_of(workload["status"]["admission"])
    return {name: Seats(site, numbering_of(workload, name)) for name, site in sites.items()}


def basis_of(workload: Object) -> object:
    """While this stays the same, so do its seats."""
    return uid_of(workload), workload["status"]["admission"]


def _group(pod_set: Object) -> str | None:
    name: str | None = dig(pod_set, "topologyRequest", "podSetGroupName")
    return name


def _number(text: object) -> int | None:
    return int(text) if isinstance(text, str) and text.isdecimal() and len(text) <= 10 else None
