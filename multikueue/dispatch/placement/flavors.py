"""What hardware a flavor stands for, and which global flavors and jobs that suits."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Flavor
from multikueue.admission.quota.tree import Pair
from multikueue.dispatch.jobs.ask import Constraints
from multikueue.dispatch.policy import ClusterSettings, FlavorSettings, Policy
from multikueue.dispatch.remote.copies import Pin
from multikueue.model.durations import format_duration
from multikueue.model.hardware import capacity
from multikueue.model.hardware.accelerators import (
    MODEL_LABELS,
    accelerator_of,
    are_akin,
    is_accelerator,
    named_by,
    satisfies,
    wants_accelerator,
)
from multikueue.model.hardware.capacity import Capacity, capacity_of
from multikueue.model.hardware.colocation import why_not_lent
from multikueue.model.hardware.node_labels import TPU_TOPOLOGY
from multikueue.model.labels import COLOCATION
from multikueue.model.pods.pod_sets import PodSet
from multikueue.model.selectors import Requirement, Selector

LENT_COST = (-1, 0.0)
"""Of what colocation lends: it is paid for already, so it goes before every kind of capacity."""
_COMPARED_BY_MEANING = {*MODEL_LABELS, *capacity.CAPACITY_LABELS}
# A node has labels under these only where that provider, or that operator, made it.
_PROVIDERS = {*capacity.CLOUDS, "nvidia.com"}


class Hardware(NamedTuple):
    """One of a worker's flavors, by its labels and the admin's settings."""

    flavor: Flavor
    settings: FlavorSettings
    model: str | None
    capacity: Capacity
    cost: tuple[int, float] | None
    """Its kind's place in the order, and its price. None if that kind is not to be used."""
    delay: float
    """How long a job waits for something cheaper before it may have this."""
    longest_run: float | None


def hardware_of(flavor: Flavor, cluster: ClusterSettings, policy: Policy) -> Hardware:
    own, labels = cluster.flavors.get(flavor.name, FlavorSettings()), flavor.labels
    kind = own.capacity or capacity_of(labels) or cluster.capacity
    kind = kind or capacity.usual_capacity(labels)
    place, rule = next(((i, r) for i, r in enumerate(policy.capacity) if r.kind == kind), (0, None))
    price = next(p for p in (own.price, cluster.price, rule.price if rule else 0) if p is not None)
    longest: float | None = capacity.FLEX_START_SECONDS if kind == "flex-start" else None
    if (stated := labels.get(capacity.MAX_RUN_LABEL, "")).isdecimal():
        longest = int(stated)
    if COLOCATION in labels:
        return Hardware(flavor, own, None, kind, LENT_COST, cluster.spill_over_delay, longest)
    return Hardware(
        flavor,
        own,
        accelerator_of(labels, policy.accelerators),
        kind,
        (place, price) if rule or not policy.capacity else None,
        max(cluster.spill_over_delay, rule.after if rule else 0),
        own.longest_run or longest,
    )


def counterparts(
    group: Sequence[Flavor], theirs: Hardware, amounts: Mapping[str, int], policy: Policy
) -> list[str]:
    """The global flavors of one group that these amounts, run on `theirs`, may be charged to."""
    if mapped := theirs.settings.global_flavor:
        return [ours.name for ours in group if ours.name == mapped]
    scores = {ours.name: _likeness(ours, theirs, amounts, policy) for ours in group if ours.labels}
    # So that with both `h100` and `h100-spot`, spot nodes are charged to the second alone.
    best = max(filter(None, scores.values()), default=(0,))
    return [ours.name for ours in group if scores.get(ours.name, best) == best]


def _likeness(
    ours: Flavor, theirs: Hardware, amounts: Mapping[str, int], policy: Policy
) -> tuple[int, ...] | None:
    mine, labels = ours.labels, theirs.flavor.labels
    model, kind = accelerator_of(mine, policy.accelerators), capacity_of(mine)
    differing = {key for key, value in mine.items() if labels.get(key, value) != value}
    equal = len(mine.items() & labels.items())
    if model and theirs.model:
        alike = (
            satisfies(theirs.model, model)
            and kind in (None, theirs.capacity)
            and mine.get(TPU_TOPOLOGY) in (None, labels.get(TPU_TOPOLOGY))
            and differing <= _COMPARED_BY_MEANING
        )
        return (1, model == theirs.model, kind is not None, equal) if alike else None
    is_anywhere = labels.keys() <= {COLOCATION}
    # A worker may keep CPU and memory in a group of their own, beside its accelerators.
    incidental = not wants_accelerator(amounts) and (model is not None or is_anywhere)
    same_kind = kind == theirs.capacity and mine.keys() <= _COMPARED_BY_MEANING and not model
    named_alike = ours.name == theirs.flavor.name
    alike = equal == len(mine) or same_kind or (not differing and (named_alike or incidental))
    return (0,) if alike else None


def why_unwanted(
    constraints: Constraints, pod_set: PodSet, amounts: Mapping[str, int], theirs: Hardware
) -> str | None:
    model, wanted = theirs.model, constraints.accelerators
    if theirs.cost is None:
        return f"{theirs.capacity} is not among the hub's kinds of capacity"
    if wanted and wants_accelerator(amounts) and not any(satisfies(model, w) for w in wanted):
        return f"it is {model or 'no known accelerator'}, and the job asks for {', '.join(wanted)}"
    if theirs.longest_run and constraints.declared_run > theirs.longest_run:
        declared, longest = map(format_duration, (constraints.declared_run, theirs.longest_run))
        return f"its nodes last {longest}, and the job declares {declared}"
    return why_not_lent(pod_set, theirs.flavor.labels) or _why_unselected(pod_set, theirs)


def _why_unselected(pod_set: PodSet, theirs: Hardware) -> str | None:
    """Kueue ignores a selector's keys that a flavor lacks, so compare what the labels mean."""
    model = theirs.model
    for need in _required(pod_set.node_selector):
        selected = (named_by(need.key, v) for v in need.values if need.key in MODEL_LABELS)
        names = sorted(filter(None, selected))
        if model and names and not any(are_akin(model, n) for n in names):
            return f"it is {model}, and the job selects {', '.join(names)}"
    return None


def why_no_node(pod_set: PodSet, worker: QuotaGraph) -> str | None:
    """Whether it selects by one provider's labels, on a worker whose flavors show another's."""
    keys = {key for flavor in worker.catalog.flavors.values() for key in flavor.labels}
    shown = {key.partition("/")[0] for key in keys} & _PROVIDERS
    absent = {"multikueue.dev", *(_PROVIDERS - shown if shown else ())}

    def foreign(selector: Selector) -> str | None:
        required = (need.key for need in _required(selector) if need.key not in keys)
        return next((key for key in required if key.partition("/")[0] in absent), None)

    by_term = [foreign(term) for term in pod_set.affinity]
    key = foreign(pod_set.node_selector) or (by_term[0] if by_term and all(by_term) else None)
    return key and f"none of its flavors has labels like {key}, which the job selects"


def is_filler(worker: QuotaGraph, pair: Pair) -> bool:
    """A flavor of CPU nodes lists the accelerators of its group, of which it has none anywhere."""
    flavor, tenants = worker.catalog.flavors.get(pair[0]), (worker.queues, worker.cohorts)
    if not is_accelerator(pair[1]) or (flavor and accelerator_of(flavor.labels)):
        return False
    quotas = [each for some in tenants for node in some.values() for each in node.quotas.items()]
    held = {resource for (name, resource), quota in quotas if name == pair[0] and quota.nominal}
    return bool(held) and pair[1] not in held


def pin_to(chosen: Flavor, rivals: Iterable[Flavor], pin: Pin) -> None:
    pin.wanted.update(chosen.labels)
    for rival in rivals:
        if all(chosen.labels.get(key, value) == value for key, value in rival.labels.items()):
            # A selector does not rule it out, and its labels would be added to the chosen ones.
            pin.unwanted.update(sorted(rival.labels.items() - chosen.labels.items())[:1])


def is_within(rival: Flavor, chosen: Flavor) -> bool:
    """Whether all its labels are the chosen one's too, so that no pin can rule it out."""
    return COLOCATION not in chosen.labels and rival.labels.items() <= chosen.labels.items()


def _required(selector: Selector) -> list[Requirement]:
    return [need for need in selector if need.operator in ("In", "Exists")]
