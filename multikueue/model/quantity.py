"""Kubernetes quantities, such as `500m` and `1.5Gi`, as integers and back.

An *amount* is what quota counts: millicores for `cpu`, and base units for every other resource.
Figures that still have to be added up are kept in *nanos*, which is all the precision that
Kubernetes keeps.
"""

import re
import reprlib
from functools import lru_cache

from multikueue.model.errors import FieldError

NANOS_PER_UNIT = 10**9
_NANOS_PER_MILLI = 10**6
_MOST_NANOS = (2**63 - 1) * NANOS_PER_UNIT  # Kubernetes caps a larger quantity to this
_LONGEST_TEXT = 128
_WIDEST_EXPONENT = 2 * _LONGEST_TEXT  # past this, any digits give the cap or one nano

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_QUANTITY = re.compile(
    r"(?P<sign>[+-]?)(?=\.?[0-9])(?P<whole>[0-9]*)(?:\.(?P<fraction>[0-9]*))?"
    r"(?:[eE](?P<exponent>[+-]?[0-9]+)|(?P<suffix>[KMGTPE]i|[numkMGTPE]))?"
)


def to_nanos(quantity: object, field: str = "quantity") -> int:
    """The value in billionths, rounded away from zero. `field` is its path, for the error."""
    nanos = None
    if isinstance(quantity, str | float):
        text = str(quantity).strip()
        nanos = _parse(text) if len(text) <= _LONGEST_TEXT else None
    elif type(quantity) is int:
        nanos = quantity * NANOS_PER_UNIT
    if nanos is None:
        problem = f"{reprlib.repr(quantity)} is not a quantity, such as 2, 500m or 1.5Gi"
        raise FieldError(field, problem)
    return max(-_MOST_NANOS, min(nanos, _MOST_NANOS))


def to_non_negative_nanos(quantity: object, field: str) -> int:
    nanos = to_nanos(quantity, field)
    if nanos < 0:
        raise FieldError(field, "must not be negative")
    return nanos


def to_amount(resource: str, quantity: object, field: str = "quantity") -> int:
    return round_up(resource, to_nanos(quantity, field))


def round_up(resource: str, nanos: int) -> int:
    """The smallest amount that covers `nanos`."""
    return -(-nanos // _nanos_per_amount(resource))


def in_whole_millis(nanos: int) -> int:
    """The API server rounds each of a pod's figures up to this, before any are added."""
    return nanos + -nanos % _NANOS_PER_MILLI


def in_base_units(resource: str, amount: float) -> float:
    """Cores for `cpu`. Other amounts are in base units already."""
    return amount * _nanos_per_amount(resource) / NANOS_PER_UNIT


def format_amount(resource: str, amount: int) -> str:
    """Canonical text: a whole number with the largest suffix, a binary one for bytes."""
    if amount == 0:
        return "0"
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        for suffix, bits in reversed(_BINARY.items()):
            if amount % (1 << bits) == 0:
                return f"{amount >> bits}{suffix}"
    nanos = amount * _nanos_per_amount(resource)
    steps = ((suffix, 10 ** (power + 9)) for suffix, power in reversed(_DECIMAL.items()))
    return next(f"{nanos // step}{suffix}" for suffix, step in steps if nanos % step == 0)


def _nanos_per_amount(resource: str) -> int:
    return _NANOS_PER_MILLI if resource == "cpu" else NANOS_PER_UNIT


@lru_cache(maxsize=4096)
def _parse(text: str) -> int | None:
    match = _QUANTITY.fullmatch(text)
    if match is None:
        return None
    fraction, suffix = match["fraction"] or "", match["suffix"] or ""
    digits = int(match["whole"] + fraction) << _BINARY.get(suffix, 0)
    exponent = max(-_WIDEST_EXPONENT, min(int(match["exponent"] or 0), _WIDEST_EXPONENT))
    power = exponent + _DECIMAL.get(suffix, 0) - len(fraction) + 9
    nanos: int = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    return -nanos if match["sign"] == "-" else nanos


def positive(text: str, field: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) <= 10 and 0 < int(text) < 2**31):
        raise FieldError(field, f"{text[:64]!r} is not a positive whole number")
    return int(text)
