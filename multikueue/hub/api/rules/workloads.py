"""A Workload is a view of its job. Only `spec.active` and `spec.priority` are its own."""

from typing import NamedTuple

from multikueue.hub.api.rules.differences import first_difference
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.kueue.common import Int32
from multikueue.model.objects import Object


class Steering(NamedTuple):
    active: bool
    priority: int


def steering(workload: Object) -> Steering:
    spec = decode(workload.get("spec"), Object, "spec")
    return Steering(
        decode(spec.get("active", True), bool, "spec.active"),
        decode(spec.get("priority", 0), Int32, "spec.priority"),
    )


def read_change(old: Object, new: Object) -> Steering:
    wanted = steering(new)
    pairs = [(old["spec"] | wanted._asdict(), new["spec"] | wanted._asdict(), "spec")]
    for name in ("labels", "annotations"):
        pairs.append((old["metadata"].get(name), new["metadata"].get(name), f"metadata.{name}"))
    for pair in pairs:
        if field := first_difference(*pair):
            rule = "on a Workload only spec.active and spec.priority can change: edit its job"
            raise FieldError(field, rule)
    return wanted
