"""Kubernetes' strategic merge patch, for the lists that jobs and pods have."""

from typing import Any

from multikueue.model.errors import ApiError
from multikueue.model.objects import Object, dig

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


def patch_pod_template(template: Object, patch: Object) -> Object:
    """A container named `*` in the patch stands for each of the template's containers."""
    if isinstance(spec := patch.get("spec"), dict) and isinstance(spec.get("containers"), list):
        everyone = [each["name"] for each in dig(template, "spec", "containers")]
        containers = [
            each | {"name": name}
            for each in spec["containers"]
            for name in (everyone if _identity(each, "containers") == "*" else [each["name"]])
        ]
        patch = patch | {"spec": spec | {"containers": containers}}
    patched: Object = strategic_patch(template, patch)
    return patched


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
        raise ApiError(400, "BadRequest", f"a strategic merge needs `{key}` in each of `{name}`")
    return found
