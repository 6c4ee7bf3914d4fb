"""One copy of each value that many jobs have alike, so that a waiting job is small."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

_T = TypeVar("_T", bound=Hashable)

_REMEMBERED = 4096
_LONGEST = 8192  # a value outlives its job here, where no limit on storage counts it

_known: dict[tuple[type, Hashable], Any] = {}


def shared(value: _T, compact: Callable[[_T], _T] = lambda value: value) -> _T:
    """An equal value that was lately seen. Otherwise `compact` may share the parts of this one."""
    known: _T | None = _known.get((type(value), value))
    if known is not None:
        return known
    value = compact(value)
    if len(repr(value)) <= _LONGEST:
        if len(_known) >= _REMEMBERED:
            _known.clear()
        _known[type(value), value] = value
    return value
