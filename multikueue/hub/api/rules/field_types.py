"""The types of the built-in kinds' fields, as kubernetes_asyncio's generated models give them.

One stored field of the wrong type would make every typed client fail to list its namespace.
"""

from datetime import datetime
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from kubernetes_asyncio import client

from multikueue.hub.api.rules.misspellings import Speller
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.objects import Object
from multikueue.model.quantity import to_nanos

# The models call a quantity a string, and give no integer's width.
_QUANTITY_MAPS = ("limits", "requests", "overhead")
_QUANTITIES = ("sizeLimit", "divisor")
_WIDE_INTEGERS = (
    *("runAsUser", "runAsGroup", "fsGroup", "supplementalGroups", "seconds", "tolerationSeconds"),
    *("activeDeadlineSeconds", "terminationGracePeriodSeconds", "expirationSeconds"),
)
_BOUNDS = {"int": 2**31, "int64": 2**63}
_WANTED = {
    "str": "a string: put it in quotes",
    "bool": "true or false",
    "int": "a whole number that fits in 32 bits",
    "int64": "a whole number that fits in 64 bits",
}


class Unknown(Enum):
    """What becomes of a field that the models lack. A worker may be newer than they are."""

    REFUSED = auto()
    REFUSED_IF_MISSPELT = auto()
    PASSED = auto()


class _Model(NamedTuple):
    types: dict[str, str]
    required: tuple[str, ...]
    speller: Speller


def check(obj: Object, kind: str, unknown: Unknown) -> None:
    """Raises FieldError, and turns quantities into strings. Metadata is checked elsewhere."""
    metadata = obj.pop("metadata")
    _check_fields(obj, _model(f"V1{kind}"), "", unknown)
    obj["metadata"] = metadata


def check_part(part: Object, kind: str, path: str, unknown: Unknown) -> None:
    """As `check`, for what another object holds at `path`."""
    _check_fields(part, _model(f"V1{kind}"), f"{path}.", unknown)


def _check_fields(obj: Object, model: _Model, prefix: str, unknown: Unknown) -> None:
    for name, value in obj.items():
        if (kind := model.types.get(name)) is None:
            _check_unknown(obj, name, model, prefix, unknown)
        elif kind != "str" or type(value) is not str:
            obj[name] = _checked(value, kind, prefix + name, unknown)
    for name in model.required:
        if name not in obj:
            raise FieldError(prefix + name, "is required")


def _check_unknown(obj: Object, name: str, model: _Model, prefix: str, unknown: Unknown) -> None:
    if unknown is Unknown.PASSED:
        return
    if (meant := model.speller.meant(name)) and meant not in obj:
        raise FieldError(prefix + name, f"unknown field; the nearest is {meant}")
    if unknown is Unknown.REFUSED:
        known = ", ".join(model.types)
        raise FieldError(prefix + name, f"unknown field; the fields here are {known}")


def _checked(value: Any, kind: str, path: str, unknown: Unknown) -> Any:
    if kind.startswith("list["):
        if type(value) is not list:
            raise FieldError(path, "must be a list")
        return [_checked(item, kind[5:-1], f"{path}[{i}]", unknown) for i, item in enumerate(value)]
    if kind.startswith("dict(") or kind[0].isupper():
        if type(value) is not dict:
            raise FieldError(path, "must be an object")
        if kind[0].isupper():
            _check_fields(value, _model(kind), f"{path}.", unknown)
            return value
        inner = kind.removeprefix("dict(str, ")[:-1]
        return {
            key: _checked(item, inner, f"{path}[{key}]", unknown) for key, item in value.items()
        }
    return _scalar(value, kind, path)


def _scalar(value: Any, kind: str, path: str) -> Any:
    if kind == "object":  # a port: a number or a name
        kind = "str" if type(value) is str else "int"
    if kind == "quantity":
        to_nanos(value, path)
        return str(value).strip()
    if kind == "datetime":
        decode(value, datetime, path)
    elif kind in _BOUNDS:
        if type(value) is not int or not -_BOUNDS[kind] <= value < _BOUNDS[kind]:
            raise FieldError(path, f"must be {_WANTED[kind]}")
    elif type(value).__name__ != kind:
        raise FieldError(path, f"must be {_WANTED[kind]}")
    return value


@cache
def _model(name: str) -> _Model:
    generated = getattr(client, name)
    wire = generated.attribute_map
    types = {wire[a]: _refined(wire[a], kind) for a, kind in generated.openapi_types.items()}
    required = tuple(wire[a] for a in wire if _is_required(generated, a))
    return _Model(types, required, Speller(types))


def _refined(field: str, kind: str) -> str:
    if field in _QUANTITY_MAPS:
        return kind.replace("str)", "quantity)")
    if field in _WIDE_INTEGERS:
        return kind.replace("int", "int64")
    return "quantity" if field in _QUANTITIES else kind


def _is_required(generated: Any, attribute: str) -> bool:
    """A model tells only by refusing None."""
    blank = generated.__new__(generated)
    blank.local_vars_configuration = _validating()
    try:
        setattr(blank, attribute, None)
    except ValueError:
        return True
    return False


@cache
def _validating() -> client.Configuration:
    return client.Configuration()
