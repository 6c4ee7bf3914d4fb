"""A length of time, as kubectl writes an age."""

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
# Below so many seconds, a duration is written in these units.
_PRECISION = (
    (120, "s"),
    (10 * _UNITS["m"], "ms"),
    (3 * _UNITS["h"], "m"),
    (8 * _UNITS["h"], "hm"),
    (2 * _UNITS["d"], "h"),
    (8 * _UNITS["d"], "dh"),
    (2 * _UNITS["y"], "d"),
)


def duration(seconds: float) -> str:
    left, parts = max(0, int(seconds)), []
    for unit in next((units for bound, units in _PRECISION if left < bound), "yd"):
        count, left = divmod(left, _UNITS[unit])
        parts.append(f"{count}{unit}" if count else "")
    return "".join(parts) or "0s"
