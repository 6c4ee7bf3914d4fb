"""Pod sets: groups of identical pods, reduced to what admission reads."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from multikueue.model.decoding import decode, decode_strings
from multikueue.model.errors import FieldError
from multikueue.model.kueue.topology_requests import Locality, locality_of
from multikueue.model.labels import COLOCATION
from multikueue.model.objects import Object, dig
from multikueue.model.paths import find
from multikueue.model.pods.lent_resources import in_plain_names
from multikueue.model.pods.requests import PodResources, pod_requests
from multikueue.model.selectors import (
    Operator,
    Requirement,
    Selector,
    Toleration,
    could_match,
    equal_to,
    requirement,
)

NODE_NAME_FIELD = "metadata.name"
"""The one key of an affinity's `matchFields`, which here join its other requirements."""


class PodSet(msgspec.Struct, frozen=True, gc=False):
    """Pod sets that admission cannot tell apart are equal. `msgspec.structs.replace` edits one."""

    name: str
    count: int
    requests: tuple[tuple[str, int], ...]
    """The amounts for one pod, sorted by resource."""
    min_count: int | None = None
    node_selector: Selector = ()
    affinity: tuple[Selector, ...] = ()
    """Required node affinity: if there are terms, one of them must hold."""
    tolerations: tuple[Toleration, ...] = ()
    group: str | None = None
    """Pod sets of one group get the same flavors."""
    unschedulable: str | None = None
    """Why no such pod could be created, such as a request above its limit."""
    locality: Locality | None = None
    tier: str | None = None
    """Of the lent capacity that it may have: see `colocation`."""

    def accepts_nodes(self, labels: Mapping[str, str]) -> bool:
        """Whether its selector and affinity allow nodes that have these labels, among others."""
        return could_match(self.node_selector, labels) and (
            not self.affinity or any(could_match(term, labels) for term in self.affinity)
        )


class _Expression(msgspec.Struct):
    key: str
    operator: Operator
    values: list[str] | None = None


class _Field(msgspec.Struct):
    operator: str = ""
    values: list[str] | None = None


class _Term(msgspec.Struct, rename="camel"):
    match_expressions: list[_Expression] | None = None
    match_fields: list[_Field] | None = None


class _Required(msgspec.Struct, rename="camel"):
    node_selector_terms: list[_Term] | None = None


class _NodeAffinity(msgspec.Struct, rename="camel"):
    required_during_scheduling_ignored_during_execution: _Required | None = None


class _Affinity(msgspec.Struct, rename="camel"):
    node_affinity: _NodeAffinity | None = None


class _PodSpec(PodResources):
    node_selector: dict[str, object] | None = None
    affinity: _Affinity | None = None
    tolerations: list[Toleration] | None = None
    runtime_class_name: str | None = None
    priority_class_name: str | None = None


class _Template(msgspec.Struct):
    spec: _PodSpec


def read_pod_set(
    template: object,
    path: str,
    *,
    name: str = "main",
    count: int = 1,
    min_count: int | None = None,
    topology_request: Object | None = None,
    limit_ranges: Sequence[Object] = (),
    overheads: Mapping[str, Object] | None = None,
) -> PodSet:
    """The pod set of a pod template that sits at `path`, such as `spec.template`.

    `limit_ranges` are the namespace's, and `overheads` has `overhead.podFixed` by RuntimeClass.
    Raises FieldError for a template that cannot be read.
    """
    locality = locality_of(topology_request, f"{path.removesuffix('.template')}.topologyRequest")
    pod, path = decode(template, _Template, path).spec, f"{path}.spec"
    if not pod.containers:
        raise FieldError(f"{path}.containers", "needs at least one container")
    overhead = (overheads or {}).get(pod.runtime_class_name or "")
    # A queued pod is made a borrower as it is created, which is before it is admitted.
    tier = find(template, ("metadata", "labels", COLOCATION))
    borrower = in_plain_names(pod, tier) if isinstance(tier, str) else None
    requests = pod_requests(borrower or pod, path, limit_ranges, overhead)
    selector_path = f"{path}.nodeSelector"
    selector = decode_strings(pod.node_selector or {}, selector_path)
    if borrower:
        selector = selector | {COLOCATION: tier}
    return PodSet(
        name,
        count,
        requests.amounts,
        min_count,
        equal_to(selector, selector_path),
        tuple(_affinity_terms(pod, path)),
        tuple(sorted({_plain(each) for each in pod.tolerations or ()}, key=repr)),
        dig(topology_request, "podSetGroupName"),
        requests.unschedulable,
        locality,
        selector.get(COLOCATION),
    )


def _affinity_terms(pod: _PodSpec, path: str) -> Iterator[Selector]:
    node = pod.affinity.node_affinity if pod.affinity else None
    required = node.required_during_scheduling_ignored_during_execution if node else None
    if required is None:
        return
    path += ".affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
    for index, term in enumerate(required.node_selector_terms or ()):
        where = f"{path}.nodeSelectorTerms[{index}].matchExpressions"
        yield tuple(
            requirement(each.key, each.operator, each.values or (), f"{where}[{position}]")
            for position, each in enumerate(term.match_expressions or ())
        ) + tuple(
            Requirement(
                NODE_NAME_FIELD, "In" if each.operator == "In" else "NotIn", tuple(each.values)
            )
            for each in term.match_fields or ()
            if each.values
        )


def _plain(toleration: Toleration) -> Toleration:
    """One spelling for all tolerations that tolerate the same taints."""
    return Toleration(
        toleration.key or None,
        toleration.operator or "Equal",
        toleration.value or None,
        toleration.effect or None,
    )
