"""From decoded JSON to typed structs, with errors that name the field."""

import re
from typing import TypeVar

import msgspec

from multikueue.model.durations import Duration, parse_duration
from multikueue.model.errors import FieldError

T = TypeVar("T")

_MISSING = re.compile(r"Object missing required field `(\w+)`")


def decode(value: object, into: type[T], path: str = "") -> T:
    """`value` as `into`, ignoring unknown fields. `path` is where it sits in its object."""
    try:
        return msgspec.convert(value, into, dec_hook=_own_type)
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


def _own_type(wanted: type, value: object) -> object:
    if wanted is not Duration:  # msgspec also asks here about a field of type `object`
        return value
    try:
        return parse_duration(str(value), "")
    except FieldError as error:
        raise ValueError(error.message) from None
