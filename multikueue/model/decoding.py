"""From decoded JSON to typed structs, with errors that name the field."""

import re
from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec import inspect

from multikueue.model.durations import Duration, parse_duration
from multikueue.model.errors import FieldError

T = TypeVar("T")

_MISSING = re.compile(r"Object missing required field `(\w+)`")


class Section(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """Settings, among which an unknown field is a mistake."""


def own_type(wanted: type, value: object) -> object:
    if wanted is not Duration:  # msgspec also asks here about a field of type `object`
        return value
    try:
        return parse_duration(str(value), "")
    except FieldError as error:
        raise ValueError(error.message) from None


def decode(
    value: object,
    into: type[T],
    path: str = "",
    dec_hook: Callable[[type, object], object] = own_type,
) -> T:
    """`value` as `into`, ignoring unknown fields. `path` is where it sits in its object."""
    try:
        return msgspec.convert(value, into, dec_hook=dec_hook)
    except msgspec.ValidationError as error:
        message, found, location = str(error).rpartition(" - at `")
        message, location = (message, location) if found else (location, "")
        field = path + location.partition("$")[2].rstrip("`")
        if missing := _MISSING.fullmatch(message):
            field, message = f"{field}.{missing[1]}", "is required"
        message = message[0].lower() + message[1:].replace("`", "").replace(" | null", "")
        raise FieldError(field.lstrip("."), message) from None


def decode_strings(values: dict[str, object], path: str) -> dict[str, str]:
    """A map of strings. Unlike `decode`, its error names the key."""
    return {key: decode(value, str, f"{path}[{key}]") for key, value in values.items()}


def without_null(schema: inspect.Type) -> inspect.Type:
    """Without annotations, and without the null that makes it optional."""
    if isinstance(schema, inspect.Metadata):
        return without_null(schema.type)
    if isinstance(schema, inspect.UnionType) and len(schema.types) == 2 and schema.includes_none:
        return without_null(next(t for t in schema.types if not isinstance(t, inspect.NoneType)))
    return schema
