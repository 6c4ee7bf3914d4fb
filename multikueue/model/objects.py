"""Kubernetes objects as decoded JSON, and the parts that all of them share."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

Object = dict[str, Any]

Key = tuple[str, str]
"""Namespace and name. The namespace of a cluster-scoped object is empty."""


def key_of(obj: Object) -> Key:
    meta = obj["metadata"]
    return meta.get("namespace", ""), meta["name"]


def labels_of(obj: Object) -> dict[str, str]:
    return (obj.get("metadata") or {}).get("labels") or {}


def annotations_of(obj: Object) -> dict[str, str]:
    return (obj.get("metadata") or {}).get("annotations") or {}


def is_terminating(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def controller_of(obj: Object) -> Object | None:
    """The reference to the owner that controls it."""
    owners = obj["metadata"].get("ownerReferences") or ()
    return next((owner for owner in owners if owner.get("controller")), None)


def dig(obj: Any, *path: str) -> Any:
    """The value at `path`, or None where a step is absent or null."""
    for step in path:
        if obj is None:
            return None
        obj = obj.get(step)
    return obj


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7386. Neither argument is changed; the result shares what the patch left alone."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge_patch(merged.get(name), value)
    return merged


def is_deeper(value: Any, most: int) -> bool:
    """Whether objects and lists are nested more than `most` deep. It takes any depth."""
    level = [value]
    for _ in range(most):
        inner = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        if not (level := [each for values in inner for each in values]):
            return False
    return any(type(each) in (dict, list) for each in level)


def nest(path: tuple[str, ...], value: Any) -> Any:
    """The merge patch that sets `path` to `value`."""
    for step in reversed(path):
        value = {step: value}
    return value


def format_time(seconds: float) -> str:
    return _format_whole(int(seconds))


@lru_cache(maxsize=8)  # nearly all are the present second
def _format_whole(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def uid_of(obj: Object) -> str:
    uid: str = obj["metadata"]["uid"]
    return uid


def created_at(obj: Object) -> float:
    return parse_time(obj["metadata"]["creationTimestamp"])


def is_newer(obj: Object, known: Object) -> bool:
    """Of two versions of one object."""
    return int(version_of(obj)) > int(version_of(known))


def version_of(obj: Object) -> str:
    version: str = obj["metadata"]["resourceVersion"]
    return version
