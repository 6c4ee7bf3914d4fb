"""Which of a worker's flavors is the same hardware as a global one, or as a job asks for."""

from collections.abc import Iterable, Mapping

from multikueue.admission.graph import QuotaGraph
from multikueue.admission.queues import Flavor
from multikueue.dispatch.copies import Pin
from multikueue.model.accelerators import (
    MODEL_LABELS,
    PORTABLE_LABEL,
    accelerator_of,
    named_by,
    satisfies,
    wants_accelerator,
)
from multikueue.model.pods import PodSet
from multikueue.model.selectors import Requirement, Selector

_TPU_TOPOLOGY = "cloud.google.com/gke-tpu-topology"
# A node has labels under these only where that provider, or that operator, made it.
_PROVIDERS = (
    "cloud.google.com",
    "kubernetes.azure.com",
    "eks.amazonaws.com",
    "karpenter.k8s.aws",
    "nvidia.com",
)


def corresponds(ours: Flavor, theirs: Flavor, amounts: Mapping[str, int]) -> bool:
    """Whether these `amounts`, run on their flavor, may be charged to ours."""
    if ours.labels.items() <= theirs.labels.items():
        return True
    our_model, their_model = accelerator_of(ours.labels), accelerator_of(theirs.labels)
    differing = {
        key for key, value in ours.labels.items() if theirs.labels.get(key, value) != value
    }
    if our_model and their_model:
        same_slice = ours.labels.get(_TPU_TOPOLOGY) in (None, theirs.labels.get(_TPU_TOPOLOGY))
        return satisfies(their_model, our_model) and same_slice and differing <= set(MODEL_LABELS)
    if differing:
        return False
    # A worker may keep CPU and memory in a group of their own, beside its accelerators.
    return ours.name == theirs.name or (
        not wants_accelerator(amounts) and (our_model is not None or not theirs.labels)
    )


def why_unwanted(
    wanted: tuple[str, ...], pod_set: PodSet, amounts: Mapping[str, int], flavor: Flavor
) -> str | None:
    """Kueue ignores a selector's keys that a flavor lacks, so compare the hardware that they name."""
    model = accelerator_of(flavor.labels)
    if wanted and wants_accelerator(amounts) and not any(satisfies(model, w) for w in wanted):
        return f"it is {model or 'no known accelerator'}, and the job asks for {', '.join(wanted)}"
    for need in _required(pod_set.node_selector):
        selected = {named_by(need.key, v) for v in need.values if need.key in MODEL_LABELS}
        names = [name for name in selected if name]
        if model and names and not any(satisfies(model, n) or satisfies(n, model) for n in names):
            return f"it is {model}, and the job selects {', '.join(names)}"
    return None


def why_no_node(pod_set: PodSet, worker: QuotaGraph) -> str | None:
    """Whether it selects by one provider's labels, on a worker whose flavors show another's."""
    keys = (key for flavor in worker.catalog.flavors.values() for key in flavor.labels)
    shown = {key.partition("/")[0] for key in keys}.intersection(_PROVIDERS)

    def foreign(selector: Selector) -> str | None:
        for need in _required(selector):
            provider = need.key.partition("/")[0]
            if need.key == PORTABLE_LABEL or (shown and provider in {*_PROVIDERS} - shown):
                return need.key
        return None

    by_term = [foreign(term) for term in pod_set.affinity]
    key = foreign(pod_set.node_selector) or (by_term[0] if by_term and all(by_term) else None)
    return key and f"none of its flavors has labels like {key}, which the job selects"


def pin_to(chosen: Flavor, rivals: Iterable[Flavor], pin: Pin) -> None:
    pin.wanted.update(chosen.labels)
    for rival in rivals:
        if all(chosen.labels.get(key, value) == value for key, value in rival.labels.items()):
            # A selector does not rule it out, and its labels would be added to the chosen ones.
            pin.unwanted.update(sorted(rival.labels.items() - chosen.labels.items())[:1])


def _required(selector: Selector) -> list[Requirement]:
    return [need for need in selector if need.operator in ("In", "Exists")]
