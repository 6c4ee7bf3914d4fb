"""Counts, amounts and durations that are easy to read."""

_BYTE_UNITS = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def figure(value: float, decimals: int = 3) -> str:
    return f"{value:.{decimals}f}".rstrip("0").removesuffix(".")


def amount(resource: str, value: float) -> str:
    """`value` is in base units. Bytes are rounded."""
    if not (resource.endswith(("memory", "storage")) or resource.startswith("hugepages-")):
        return figure(value)
    power = sum(value >= 1024**step for step in range(1, len(_BYTE_UNITS)))
    return figure(value / 1024**power, 1) + _BYTE_UNITS[power]


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.{int(seconds < 0.00995)}f} ms"
    if seconds < 59.995:
        return f"{seconds:.2f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"
