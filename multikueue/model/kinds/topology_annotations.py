"""From the annotations of a job's pod templates to its pod sets' `topologyRequest`."""

import reprlib
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import msgspec

from multikueue.model import labels
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.kinds.kind import PodTemplate
from multikueue.model.kueue.workload import SliceConstraint
from multikueue.model.objects import Object, annotations_of
from multikueue.model.paths import spell
from multikueue.model.quantity import positive
from multikueue.model.selectors import check_label

MODES = {
    labels.REQUIRED_TOPOLOGY: "required",
    labels.PREFERRED_TOPOLOGY: "preferred",
    labels.UNCONSTRAINED_TOPOLOGY: "unconstrained",
}

_TRUTHS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)
_LAYERS = msgspec.json.Decoder(
    Annotated[list[SliceConstraint], msgspec.Meta(min_length=1, max_length=3)]
)


def topology_requests(templates: Sequence[PodTemplate]) -> list[Object | None]:
    """One for each. Raises FieldError."""
    requests: list[Object | None] = []
    for each in templates:
        notes = {
            key: decode(value, str, _field(each, key))
            for key, value in annotations_of(each.template).items()
            if key.startswith(labels.POD_SET_PREFIX)
        }
        request = _request(each, notes) if notes else {}
        requests.append(request | (each.ranks.as_fields() if each.ranks else {}) or None)
    has_groups = any(request and "podSetGroupName" in request for request in requests)
    if has_groups and not any(each.final_size for each in templates):
        _check_groups(templates, [request or {} for request in requests])
    return requests


def _request(pod_set: PodTemplate, notes: dict[str, str]) -> Object:
    request = _slices(pod_set, notes)
    if len(modes := [key for key in MODES if key in notes]) > 1:
        raise FieldError(_field(pod_set, modes[1]), f"cannot be set together with {modes[0]}")
    for key in modes:
        if key != labels.UNCONSTRAINED_TOPOLOGY:
            check_label(notes[key], (), _field(pod_set, key))
            request[MODES[key]] = notes[key]
        elif (truth := _TRUTHS.get(notes[key].lower())) or (truth is False and request):
            request["unconstrained"] = truth
        else:
            raise FieldError(_field(pod_set, key), 'must be "true", or be left out')
    if (group := notes.get(labels.POD_SET_GROUP)) is not None:
        if request.keys() not in ({"required"}, {"preferred"}):
            why = "needs a required or a preferred level, and no slices"
            raise FieldError(_field(pod_set, labels.POD_SET_GROUP), why)
        if group.isdecimal() or not 0 < len(group) <= 256:
            why = "must be a name of up to 256 characters, and not a number"
            raise FieldError(_field(pod_set, labels.POD_SET_GROUP), why)
        request["podSetGroupName"] = group
    return request


def _slices(pod_set: PodTemplate, notes: dict[str, str]) -> Object:
    level, size = notes.get(labels.SLICE_TOPOLOGY), notes.get(labels.SLICE_SIZE)
    if labels.SLICE_LAYERS in notes:
        field = _field(pod_set, labels.SLICE_LAYERS)
        if level is not None or size is not None:
            raise FieldError(field, "takes the place of the annotations for one layer of slices")
        layers = _layers(notes[labels.SLICE_LAYERS], field)
        _check_size(pod_set, layers[0].size, field)
        return {"podsetSliceRequiredTopologyConstraints": msgspec.to_builtins(layers)}
    if level is None and size is None:
        return {}
    if level is None or size is None:
        missing = labels.SLICE_SIZE if size is None else labels.SLICE_TOPOLOGY
        raise FieldError(
            _field(pod_set, missing), "is required, since slices have a level and a size"
        )
    check_label(level, (), _field(pod_set, labels.SLICE_TOPOLOGY))
    pods = positive(size, field := _field(pod_set, labels.SLICE_SIZE))
    _check_size(pod_set, pods, field)
    return {"podSetSliceRequiredTopology": level, "podSetSliceSize": pods}


def _layers(text: str, field: str) -> list[SliceConstraint]:
    try:
        layers: list[SliceConstraint] = _LAYERS.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        example = '[{"topology": LEVEL, "size": 8}]'
        raise FieldError(field, f"must be 1 to 3 layers, such as {example}: {error}") from None
    for layer in layers:
        check_label(layer.topology, (), field)
    if len({layer.topology for layer in layers}) < len(layers):
        raise FieldError(field, "names a level twice")
    for outer, inner in pairwise(layers):
        if outer.size % inner.size:
            raise FieldError(field, f"the size {inner.size} must divide the {outer.size} before it")
    return layers


def _check_size(pod_set: PodTemplate, size: int, field: str) -> None:
    most = pod_set.final_size or pod_set.count
    # Partial admission lowers the count of a job that has started.
    if size > most and not pod_set.min_count:
        raise FieldError(field, f"a slice of {size} is more than all {most} pods")


def _check_groups(templates: Sequence[PodTemplate], requests: list[Object]) -> None:
    groups: dict[str, list[tuple[PodTemplate, Object]]] = {}
    for each, request in zip(templates, requests, strict=True):
        if name := request.get("podSetGroupName"):
            groups.setdefault(name, []).append((each, request))
    for name, members in groups.items():
        field, group = _field(members[-1][0], labels.POD_SET_GROUP), reprlib.repr(name)
        if len(members) != 2 or all(each.count != 1 for each, _ in members):
            raise FieldError(field, f"group {group} must be two pod sets, one of them of one pod")
        if len({(request.get("required"), request.get("preferred")) for _, request in members}) > 1:
            raise FieldError(field, f"both pod sets of group {group} must ask for the same level")


def _field(pod_set: PodTemplate, key: str) -> str:
    return f"{spell(pod_set.path)}.metadata.annotations[{key}]"
