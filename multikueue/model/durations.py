"""Durations as Kubernetes' tools spell them, such as `90s` and `1h30m`."""

import re
import reprlib

from multikueue.model.errors import FieldError

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h|d)"


def parse_duration(text: str, field: str) -> float:
    """In seconds."""
    if text != "0" and not re.fullmatch(f"(?:{_PART}){{1,5}}", text):
        raise FieldError(field, f"{reprlib.repr(text)} is not a duration, such as 90s or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))
