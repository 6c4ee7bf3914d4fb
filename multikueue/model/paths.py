"""Places in an object whose shape nothing has checked, and that may lie inside lists."""

from typing import Annotated, Any

from msgspec import Meta

from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.objects import Object

Path = tuple[str | int, ...]
Fields = tuple[str, ...]
"""A path through no list, so a merge patch can name it."""

Count = Annotated[int, Meta(ge=0, lt=2**31)]

_REQUIRED = object()


def spell(path: Path) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path).lstrip(".")


def find(obj: Any, path: Path) -> Any:
    """None where a step is absent, or the object has another shape."""
    for step in path:
        if isinstance(obj, dict):
            obj = obj.get(step)
        elif isinstance(step, int) and isinstance(obj, list | tuple) and step < len(obj):
            obj = obj[step]
        else:
            return None
    return obj


def find_all(obj: Any, path: Fields) -> list[Any]:
    """A step `*` stands for each member of a list or a map."""
    if "*" not in path:
        return [] if (found := find(obj, path)) is None else [found]
    star = path.index("*")
    members = find(obj, path[:star])
    members = members.values() if isinstance(members, dict) else members
    is_plural = not isinstance(members, str | int | float | None)
    return [x for each in members for x in find_all(each, path[star + 1 :])] if is_plural else []


def read(obj: Any, path: Path, into: Any, default: Any = _REQUIRED) -> Any:
    """Raises a FieldError that names the first step that is missing or of the wrong type."""
    for depth, step in enumerate(path):
        if isinstance(step, str) and not isinstance(obj, dict):
            raise FieldError(spell(path[:depth]), "must be an object")
        if (obj := find(obj, (step,))) is None:
            if default is _REQUIRED:
                raise FieldError(spell(path[: depth + 1]), "is required")
            return default
    return decode(obj, into, spell(path))


def put(obj: Any, path: Path, value: Any) -> Any:
    """A copy with `value` at `path`. It shares all the rest."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        return [*obj[:step], put(obj[step], rest, value), *obj[step + 1 :]]
    return (obj or {}) | {step: put((obj or {}).get(step), rest, value)}


def patch_between(old: Object, new: Object) -> Object:
    """The merge patch that turns one into the other. It holds the whole of a list that differs."""
    patch: Object = dict.fromkeys(name for name in old if name not in new)
    for name, value in new.items():
        if value is not (was := old.get(name)) and value != was:
            are_maps = isinstance(value, dict) and isinstance(was, dict)
            patch[name] = patch_between(old[name], value) if are_maps else value
    return patch
