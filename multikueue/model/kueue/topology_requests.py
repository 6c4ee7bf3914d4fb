"""A pod set's `topologyRequest`: how close together its pods must run."""

from typing import Literal, NamedTuple

from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.kueue.workload import TopologyRequest
from multikueue.model.objects import Object

Mode = Literal["required", "preferred", "unconstrained"]


class Layer(NamedTuple):
    """Each `size` pods of consecutive ranks, a *slice*, stay within one domain of the level."""

    level: str
    size: int


class Locality(NamedTuple):
    mode: Mode = "unconstrained"
    level: str | None = None
    layers: tuple[Layer, ...] = ()
    """The outermost first."""

    @property
    def levels(self) -> list[str]:
        return [*filter(None, [self.level]), *(layer.level for layer in self.layers)]


class Ranks(NamedTuple):
    """The labels by which a job numbers the pods of one pod set."""

    index_label: str
    group_label: str | None = None
    """For a pod set of several equal groups, in each of which the indexes start again."""
    groups: int | None = None

    def as_fields(self) -> Object:
        groups = {"subGroupIndexLabel": self.group_label, "subGroupCount": self.groups}
        return {"podIndexLabel": self.index_label} | (groups if self.group_label else {})


def ranks_in(request: Object | None) -> Ranks | None:
    if not (request and (label := request.get("podIndexLabel"))):
        return None
    return Ranks(label, request.get("subGroupIndexLabel"), request.get("subGroupCount"))


def locality_of(request: Object | None, path: str) -> Locality | None:
    """None if it asks for nothing, as one with only rank labels does. Raises FieldError."""
    if not request:
        return None
    typed = decode(request, TopologyRequest, path)
    layers = _layers(typed, path)
    if typed.required:
        return Locality("required", typed.required, layers)
    if typed.preferred:
        return Locality("preferred", typed.preferred, layers)
    return Locality(layers=layers) if layers or typed.unconstrained else None


def _layers(request: TopologyRequest, path: str) -> tuple[Layer, ...]:
    if listed := request.podset_slice_required_topology_constraints:
        return tuple(Layer(each.topology, each.size) for each in listed)
    level, size = request.pod_set_slice_required_topology, request.pod_set_slice_size
    if not level:
        return ()
    if size is None or size < 1:
        raise FieldError(f"{path}.podSetSliceSize", "must be a positive whole number")
    return (Layer(level, size),)
