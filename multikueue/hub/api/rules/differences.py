"""Where two objects differ in meaning, whichever client spelled them."""

from typing import Any

from multikueue.model.errors import FieldError
from multikueue.model.quantity import to_nanos


def first_difference(old: Any, new: Any, path: str) -> str | None:
    """Typed clients add empty objects and lists, and respell quantities."""
    if old == new or (old in (None, {}, []) and new in (None, {}, [])):
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        inner = ((old.get(name), new.get(name), f"{path}.{name}") for name in old | new)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        inner = ((old[index], new[index], f"{path}[{index}]") for index in range(len(old)))
    else:
        return None if ".resources." in path and _same_quantity(old, new) else path
    return next(filter(None, (first_difference(*each) for each in inner)), None)


def _same_quantity(old: object, new: object) -> bool:
    try:
        return to_nanos(old) == to_nanos(new)
    except FieldError:
        return False
