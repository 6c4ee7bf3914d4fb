"""Durations as Kubernetes' tools spell them, such as `90s` and `1h30m`."""

import re
import reprlib

from multikueue.model.errors import FieldError

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h|d)"


class Duration(float):
    """Seconds, in a field that users spell as a duration."""


def parse_duration(text: str, field: str) -> Duration:
    if text != "0" and not re.fullmatch(f"(?:{_PART}){{1,5}}", text):
        raise FieldError(field, f"{reprlib.repr(text)} is not a duration, such as 90s or 1h30m")
    return Duration(sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_PART, text)))


def format_duration(seconds: float) -> str:
    if seconds % 1 or not seconds:
        return f"{seconds:g}s"
    parts, left = [], int(seconds)
    for unit in "dhms":
        whole, left = divmod(left, int(_SECONDS[unit]))
        parts.append(f"{whole}{unit}" if whole else "")
    return "".join(parts)
