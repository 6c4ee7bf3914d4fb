"""Finds new nodes for the pods of a host that has failed. No other pod moves."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from multikueue.admission.quota.layout import Layout
from multikueue.admission.quota.terrain import Terrain, footprint_of
from multikueue.admission.reasons import Reason, Remark
from multikueue.admission.topology.siting import Party, Shortfall, Siting, pack
from multikueue.model.kueue.topology_assignments import Domain, Site
from multikueue.model.kueue.topology_requests import Locality
from multikueue.model.pods.pod_sets import PodSet


def replace_host(
    terrain: Terrain, placed: Sequence[tuple[PodSet, Layout]], sites: Mapping[str, Site], host: str
) -> dict[str, Site] | Reason:
    """The new sites of the pod sets that had pods on it. Nobody is preempted for them."""
    kept: dict[PodSet, Counter[Domain]] = {}
    lost: dict[Party, PodSet] = {}
    for pod_set, layout in placed:
        kept[pod_set] = Counter()
        for (*_, name), count in sites[pod_set.name].pods:
            if name == host:
                lost[Party(layout, _remnant(pod_set, count))] = pod_set
            elif node := terrain.hosts.get(name):
                kept[pod_set][layout.path_of(node)] += count
            elif layout.ends_in_hosts:
                return Remark(f"node {name} is gone too")
    siting, repaired = Siting(terrain, list(lost)), {}
    for party, pod_set in lost.items():
        layout, remnant, _ = party
        within = _bounds(pod_set, remnant.count, layout, kept[pod_set])
        vacancy = siting.vacancies[layout]
        counts = [
            count if path[: len(within)] == within and path[-1] != host else 0
            for path, count in zip(layout.paths, vacancy.counts[remnant], strict=True)
        ]
        if isinstance(found := pack(party, vacancy, counts), Shortfall):
            where = f"{layout.levels[len(within) - 1]} {within[-1]}" if within else "the flavor"
            return Remark(f"{where} has room for {found.most} of its {remnant.count} pods")
        added = {layout.paths[leaf]: count for leaf, count in found[remnant].items()}
        site, flavors = layout.site(added.items()), [layout.flavor.name]
        siting.charge(footprint_of(site, flavors, dict(pod_set.requests)))
        kept[pod_set].update(added)
        repaired[pod_set.name] = layout.site(kept[pod_set].items())
    return repaired


def _remnant(pod_set: PodSet, count: int) -> PodSet:
    """The lost pods, which keep to those layers of which they make whole slices."""
    locality = pod_set.locality or Locality()
    whole = tuple(layer for layer in locality.layers if count % layer.size == 0)
    return replace(pod_set, count=count, locality=locality._replace(layers=whole))


def _bounds(pod_set: PodSet, lost: int, layout: Layout, kept: Counter[Domain]) -> Domain:
    """The path of the domain in which the lost pods must stay. It is empty if there is none."""
    locality = pod_set.locality or Locality()
    for level, size in reversed(locality.layers):
        depth, totals = layout.levels.index(level) + 1, Counter[Domain]()
        for path, count in kept.items() if lost % size else ():
            totals[path[:depth]] += count
        if broken := next((path for path, n in totals.items() if (n + lost) % size == 0), None):
            return broken
    if locality.mode == "required" and locality.level and kept:
        return next(iter(kept))[: layout.levels.index(locality.level) + 1]
    return ()
