"""The one `Fleet`, whose spec holds the switches for the whole hub."""

from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.objects import Object

_FIELDS = ("apiVersion", "kind", "metadata", "spec")
_SWITCHES = ("paused", "restored")


def fleet_object(**spec: bool) -> Object:
    return {
        **FLEET.type_meta,
        "metadata": {"name": FLEET_NAME},
        "spec": spec,
    }


def settle_fleet(fleet: Object) -> None:
    """Raises FieldError."""
    spec = decode(fleet.setdefault("spec", {}), dict[str, object], "spec")
    unknown = [name for name in fleet if name not in _FIELDS]
    unknown += [f"spec.{name}" for name in spec if name not in _SWITCHES]
    if unknown:
        raise FieldError(unknown[0], "unknown field; a Fleet has spec.paused and spec.restored")
    for name, value in spec.items():
        if not isinstance(value, bool):
            raise FieldError(f"spec.{name}", "must be true or false")
