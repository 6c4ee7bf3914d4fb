"""From flavors to domains: what a nomination becomes once its pods must also find their nodes."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from multikueue.admission.assignment import AssignedPodSet, Assignment, Fit, impossible
from multikueue.admission.preemption.search import Contender, Victim
from multikueue.admission.preemption.victims import search_victims
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.layout import Layout
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.terrain import Terrain, footprint_of
from multikueue.admission.quota.tree import Pair, Trial
from multikueue.admission.reasons import Reason, Remark
from multikueue.admission.topology.siting import Shortfall, Siting, parties_of
from multikueue.model.hardware.colocation import LENT_FLAVORS
from multikueue.model.kueue.topology_assignments import Site
from multikueue.model.pods.pod_sets import PodSet


def with_sites(
    contender: Contender,
    terrain: Terrain,
    pod_sets: Sequence[PodSet],
    assignment: Assignment,
    *,
    preempt: bool,
) -> tuple[Assignment, tuple[Victim, ...]]:
    """An assignment that is blocked, and has no victims, gets the sites that it waits for."""
    graph, queue = contender.graph, contender.queue
    wanted = _wanted(graph, queue, terrain, pod_sets, assignment)
    if isinstance(wanted, Reason):
        return impossible([wanted]), ()
    assignment, wanted = _with_flavors_settled(graph, queue, assignment, wanted)
    parties = parties_of(wanted)
    siting, reasons = Siting(terrain, parties), assignment.reasons
    if assignment.fits:
        if not isinstance(sites := siting.place(), Shortfall):
            return _sited(assignment, wanted, sites), ()
        reasons = (siting.explain(sites, has_quota=True),)
    idle = Siting(terrain, parties, idle=True)
    if isinstance(sites := idle.place(), Shortfall):
        never = () if assignment.fits else (idle.explain(sites, has_quota=False),)
        return impossible((*reasons, *never)), ()
    contested = (*assignment.contested, *_pairs_of(assignment, sites))
    assignment = replace(
        assignment,
        fit=Fit.NEEDS_PREEMPTION,
        contested=tuple(dict.fromkeys(contested)),
        reasons=reasons,
    )

    def also_fits(gone: Sequence[Holder]) -> bool:
        return not isinstance(siting.without(gone).place(), Shortfall)

    victims: tuple[Victim, ...] = ()
    if preempt:
        victims = search_victims(contender, assignment.usage, assignment.contested, also_fits)
    if victims:
        sites = siting.without(victim.holder for victim in victims).place()
        assert not isinstance(sites, Shortfall)
    return _sited(assignment, wanted, sites), victims


def has_domains(graph: QuotaGraph, assignment: Assignment, gone: Iterable[Holder]) -> bool:
    """Whether the room at its sites is still free, once these holders have left."""
    assert graph.terrain
    flavors = {name for each in assignment.pod_sets if each.site for name in each.flavors.values()}
    layouts = filter(None, map(graph.layout, flavors))
    with Trial() as trial:
        for holder in gone:
            trial.charge(graph.terrain.booked, holder.footprint, -1)
        return all(graph.terrain.has_room(layout, assignment.footprint) for layout in layouts)


def _wanted(
    graph: QuotaGraph,
    queue: Queue,
    terrain: Terrain,
    pod_sets: Sequence[PodSet],
    assignment: Assignment,
) -> list[tuple[PodSet, Layout]] | Reason:
    """The pod sets that need sites, each with the layout of its one flavor that has a topology."""
    flavors = {
        each.name: {name for name in each.flavors.values() if name in queue.levels}
        for each in assignment.pod_sets
    }
    lent = set(LENT_FLAVORS.values())
    borrowers = {each.name for each in assignment.pod_sets if lent & {*each.flavors.values()}}
    wanted = []
    for pod_set in pod_sets:
        if not pod_set.count or not (pod_set.locality or queue.implies_topology):
            continue
        if pod_set.name in borrowers and not pod_set.locality:
            continue
        # A leader that requests nothing goes by its workers' flavor.
        mates = (flavors[p.name] for p in pod_sets if p.group and p.group == pod_set.group)
        names = flavors[pod_set.name] or set[str]().union(*mates)
        if len(names) != 1:
            has = " and ".join(sorted(names)) or "none, since it requests nothing from one"
            return Remark(f"pod set {pod_set.name} needs one flavor with a topology, and has {has}")
        if terrain.obstacle:
            return Remark(f"the nodes are not known: {terrain.obstacle}")
        layout = graph.layout(*names)
        assert layout
        wanted.append((pod_set, layout))
    return wanted


def _with_flavors_settled(
    graph: QuotaGraph, queue: Queue, assignment: Assignment, wanted: list[tuple[PodSet, Layout]]
) -> tuple[Assignment, list[tuple[PodSet, Layout]]]:
    """Each gets its topology's flavor by name. Those whose nodes are yet to come are put off."""
    parts, now = {each.name: each for each in assignment.pod_sets}, []
    for pod_set, layout in wanted:
        part, flavor = parts[pod_set.name], layout.flavor.name
        if flavor not in part.flavors.values():
            covered = (resource for resource, names in queue.flavors_for.items() if flavor in names)
            part = replace(part, flavors=part.flavors | {next(covered): flavor})
        if not graph.catalog.provisioning_checks.isdisjoint(queue.checks_for([flavor])):
            part = replace(part, awaits_nodes=True)
        else:
            now.append((pod_set, layout))
        parts[pod_set.name] = part
    return replace(assignment, pod_sets=tuple(parts.values())), now


def _pairs_of(assignment: Assignment, sites: dict[str, Site]) -> Iterable[Pair]:
    placed = (each for each in assignment.pod_sets if each.name in sites)
    return ((each.flavors[r], r) for each in placed for r, amount in each.usage.items() if amount)


def _sited(
    assignment: Assignment, wanted: list[tuple[PodSet, Layout]], sites: dict[str, Site]
) -> Assignment:
    requests = {pod_set.name: dict(pod_set.requests) for pod_set, _ in wanted}
    parts: list[AssignedPodSet] = []
    footprint: dict[Pair, int] = {}
    for part in assignment.pod_sets:
        if site := sites.get(part.name):
            for pair, x in footprint_of(site, part.flavors.values(), requests[part.name]).items():
                footprint[pair] = footprint.get(pair, 0) + x
        parts.append(replace(part, site=site))
    return replace(assignment, pod_sets=tuple(parts), footprint=footprint)
