"""Durations as Kubernetes' tools spell them, such as `90s` and `1h30m`."""

import re
import reprlib

from multikueue.model.errors import FieldError

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = rf"([0-9]{{1,18}}(?:\.[0-9]{{0,18}})?|\.[0-9]{{1,18}})({'|'.join(_SECONDS)})"
_LONGEST = 36500 * _SECONDS["d"]  # as good as for ever, and a date that far off can be written


class Duration(float):
    """Seconds, in a field that users spell as a duration."""


def parse_duration(text: str, field: str) -> Duration:
    """Go's spelling with no sign, and days besides. It gives at most a hundred years."""
    if text != "0" and not re.fullmatch(f"(?:{_PART}){{1,8}}", text):
        raise FieldError(field, f"{reprlib.repr(text)} is not a duration, such as 90s or 1h30m")
    seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_PART, text))
    return Duration(min(seconds, _LONGEST))


def format_duration(seconds: float) -> str:
    if seconds % 1 or not seconds:
        return f"{seconds:.3f}".rstrip("0").removesuffix(".") + "s"
    parts, left = [], int(seconds)
    for unit in "dhms":
        whole, left = divmod(left, int(_SECONDS[unit]))
        parts.append(f"{whole}{unit}" if whole else "")
    return "".join(parts)
