"""Finds the domains for a workload's pod sets, each in the room that those before it left."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from multikueue.admission.quota.holders import Holder, WorkloadId
from multikueue.admission.quota.layout import Layout
from multikueue.admission.quota.terrain import Footprint, Terrain, footprint_of
from multikueue.admission.quota.tree import Trial
from multikueue.admission.topology.demand import demand_of
from multikueue.admission.topology.packing import Packer, Shares
from multikueue.admission.topology.shortfall import NoDomain, left_out
from multikueue.admission.topology.vacancy import Vacancy
from multikueue.model.kueue.topology_assignments import Site
from multikueue.model.kueue.topology_requests import Locality
from multikueue.model.pods.pod_sets import PodSet


class Party(NamedTuple):
    """A pod set, and the leader that is placed together with it if it has one."""

    layout: Layout
    workers: PodSet
    leader: PodSet | None = None

    @property
    def locality(self) -> Locality:
        return self.workers.locality or Locality()


class Shortfall(NamedTuple):
    party: Party
    most: int


def parties_of(wanted: Iterable[tuple[PodSet, Layout]]) -> list[Party]:
    """In the order in which they are placed."""
    groups: dict[tuple[str, str | int], list[tuple[PodSet, Layout]]] = {}
    for index, each in enumerate(sorted(wanted, key=lambda each: each[1].flavor.name)):
        groups.setdefault((each[1].flavor.name, each[0].group or index), []).append(each)
    parties = []
    for members in groups.values():
        workers, *others = sorted((pod_set for pod_set, _ in members), key=lambda p: -p.count)
        if _is_led(workers, others):
            parties.append(Party(members[0][1], workers, others[0]))
        else:
            parties += [Party(layout, pod_set) for pod_set, layout in members]
    return parties


def _is_led(workers: PodSet, others: list[PodSet]) -> bool:
    locality = workers.locality
    has_level = locality is not None and locality.level is not None and not locality.layers
    return has_level and [other.count for other in others] == [1]


class Siting:
    """It works on a copy of the terrain as that is now, or as it would be if `idle`."""

    def __init__(self, terrain: Terrain, parties: Sequence[Party], *, idle: bool = False) -> None:
        self._parties = parties
        pod_sets: dict[Layout, list[PodSet]] = {}
        for party in parties:
            pod_sets.setdefault(party.layout, []).extend(filter(None, party[1:]))
        self.vacancies = {
            layout: Vacancy(terrain, layout, its, idle=idle) for layout, its in pod_sets.items()
        }
        self._gone: dict[WorkloadId, Holder] = {}

    def charge(self, usage: Footprint, sign: int = 1) -> None:
        for vacancy in self.vacancies.values():
            vacancy.charge(usage, sign)

    def without(self, holders: Iterable[Holder]) -> "Siting":
        """From now on these, and no others, count as gone."""
        gone = {holder.key: holder for holder in holders}
        for key in gone.keys() ^ self._gone.keys():
            self.charge((gone.get(key) or self._gone[key]).footprint, -1 if key in gone else 1)
        self._gone = gone
        return self

    def place(self) -> dict[str, Site] | Shortfall:
        """By pod set."""
        sites: dict[str, Site] = {}
        with Trial() as trial:
            for party in self._parties:
                vacancy = self.vacancies[party.layout]
                found = pack(party, vacancy, vacancy.counts[party.workers])
                if isinstance(found, Shortfall):
                    return found
                for pod_set, shares in found.items():
                    paths = ((party.layout.paths[leaf], n) for leaf, n in shares.items())
                    site = sites[pod_set.name] = party.layout.site(paths)
                    if party is not self._parties[-1]:
                        flavors = [party.layout.flavor.name]
                        trial.charge(self, footprint_of(site, flavors, dict(pod_set.requests)))
        return sites

    def explain(self, shortfall: Shortfall, *, has_quota: bool) -> NoDomain:
        (layout, workers, _), most = shortfall
        return NoDomain(
            workers.name,
            layout.flavor.name,
            layout.flavor.topology or "",
            shortfall.party.locality,
            workers.count,
            most,
            left_out(self.vacancies[layout], workers),
            has_quota,
        )


def pack(party: Party, vacancy: Vacancy, counts: list[int]) -> Mapping[PodSet, Shares] | Shortfall:
    """The pods of each of its pod sets, by leaf."""
    layout, workers, leader = party
    demand = demand_of(party.locality, layout.levels)
    led = vacancy.counts_beside(leader, workers) if leader else None
    packer = Packer(layout.children, demand, counts, led)
    # A last slice that is short is placed as a whole one, and gives back what it does not need.
    surplus = -workers.count % demand.sizes[0]
    if (most := packer.most()) < workers.count + surplus:
        return Shortfall(party, most)
    shares, leaders_leaf = packer.pack(workers.count + surplus)
    for leaf in sorted(shares, reverse=True) if surplus else ():
        shares[leaf], surplus = max(0, shares[leaf] - surplus), max(0, surplus - shares[leaf])
    if leader and leaders_leaf is not None:
        return {workers: shares, leader: {leaders_leaf: 1}}
    return {workers: shares}
