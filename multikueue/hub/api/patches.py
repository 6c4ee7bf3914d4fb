"""The three kinds of patch. No message quotes the object, which may be a Secret."""

from collections.abc import Callable
from typing import Any

import jsonpatch
import jsonpointer
import msgspec

from multikueue.hub.api import bodies, statuses
from multikueue.model.errors import FieldError
from multikueue.model.objects import Object, merge_patch

MOST_OPERATIONS = 1000

# The lists in the built-in kinds that a strategic patch merges, and what tells their items apart.
_MERGE_KEYS = {
    "containers": "name",
    "initContainers": "name",
    "env": "name",
    "volumes": "name",
    "imagePullSecrets": "name",
    "schedulingGates": "name",
    "resourceClaims": "name",
    "ports": "containerPort",
    "volumeMounts": "mountPath",
    "volumeDevices": "devicePath",
    "hostAliases": "ip",
    "topologySpreadConstraints": "topologyKey",
}
_ORDER = "$setElementOrder/"
_DIRECTIVES = ("$patch", "$retainKeys", _ORDER, "$deleteFromPrimitiveList/")


def patcher(media_type: str) -> Callable[[Object, Any], Any]:
    """A function of an object, which it may change, and a patch."""
    match media_type:
        case "application/merge-patch+json":
            return merge_patch
        case "application/strategic-merge-patch+json":
            return strategic_patch
        case "application/json-patch+json":
            return json_patch
        case "application/apply-patch+yaml" | "application/apply-patch+cbor":
            message = "the hub has no server-side apply: use kubectl apply without --server-side"
        case _:
            message = "send a merge, strategic merge or JSON patch, with that Content-Type"
    raise statuses.unsupported_media(message)


def json_patch(target: Any, operations: Any) -> Any:
    if not isinstance(operations, list) or len(operations) > MOST_OPERATIONS:
        raise statuses.bad_request(f"a JSON patch is a list of up to {MOST_OPERATIONS} operations")
    copied = 0
    for index, operation in enumerate(operations):
        try:
            if operation["op"] == "copy":  # a few of these could double the object again and again
                copied += len(
                    msgspec.json.encode(jsonpointer.resolve_pointer(target, operation["from"]))
                )
            if copied > bodies.MOST_OBJECT_BYTES:
                raise statuses.too_large("what the patch copies", bodies.MOST_OBJECT_BYTES)
            target = jsonpatch.apply_patch(target, [operation], in_place=True)
        except jsonpatch.JsonPatchTestFailed:
            raise FieldError(f"patch[{index}]", "the test does not hold") from None
        except _MISFITS:
            raise FieldError(f"patch[{index}]", "is malformed, or its path is absent") from None
    bodies.check_depth(target)
    return target


# The library lets built-in errors through when an operation has the wrong shape.
_MISFITS = (
    jsonpatch.JsonPatchException,
    jsonpointer.JsonPointerException,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


def strategic_patch(target: Any, patch: Any) -> Any:
    """A merge patch that also merges some lists item by item, and takes `$` directives."""
    if not isinstance(patch, dict):
        return patch
    if patch.get("$patch") == "delete":
        return None
    replaces = patch.get("$patch") == "replace" or not isinstance(target, dict)
    merged = {} if replaces else dict(target)
    if isinstance(kept := patch.get("$retainKeys"), list):
        merged = {name: merged[name] for name in kept if isinstance(name, str) and name in merged}
    for name, value in patch.items():
        if name in _MERGE_KEYS and isinstance(value, list):
            merged[name] = _merge_items(merged.get(name), value, name)
        elif not name.startswith(_DIRECTIVES):
            merged[name] = strategic_patch(merged.get(name), value)
    for name in _MERGE_KEYS.keys() & merged.keys():
        if isinstance(order := patch.get(_ORDER + name), list) and isinstance(merged[name], list):
            merged[name] = _in_order(merged[name], order, name)
    return {name: value for name, value in merged.items() if value is not None}


def _merge_items(target: Any, patch: list[Any], name: str) -> list[Any]:
    if {"$patch": "replace"} in patch or not isinstance(target, list):
        target, patch = [], [item for item in patch if item != {"$patch": "replace"}]
    items = list(target)
    places = {_identity(item, name): place for place, item in reversed(list(enumerate(items)))}
    for item in patch:
        place = places.setdefault(_identity(item, name), len(items))
        if place == len(items):
            items.append(None)
        items[place] = strategic_patch(items[place], item)
    return [item for item in items if item is not None]


def _in_order(items: list[Any], order: list[Any], name: str) -> list[Any]:
    """Items that the order leaves out go last."""
    if [_identity(item, name) for item in items] == [_identity(item, name) for item in order]:
        return items  # as it is, even where a name comes twice
    ranks = {_identity(item, name): rank for rank, item in enumerate(order)}
    return sorted(items, key=lambda item: ranks.get(_identity(item, name), len(order)))


def _identity(item: Any, name: str) -> str | int:
    key = _MERGE_KEYS[name]
    if not (isinstance(item, dict) and isinstance(found := item.get(key), str | int)):
        raise statuses.bad_request(f"a strategic merge needs `{key}` in each item of `{name}`")
    return found
