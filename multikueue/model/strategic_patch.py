"""Kubernetes' strategic merge patch, for the lists that jobs and pods have."""

from typing import Any

import msgspec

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
_MOST_REMERGED_BYTES = 2**20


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
    return _Merge().value(target, patch)


class _Merge:
    def __init__(self) -> None:
        self._remerged_bytes = 0

    def value(self, target: Any, patch: Any) -> Any:
        if not isinstance(patch, dict):
            return patch
        if (directive := patch.get("$patch", "merge")) not in ("merge", "replace", "delete"):
            raise _malformed("`$patch` must be merge, replace or delete")
        if directive == "delete":
            return None
        merged = dict(target) if directive == "merge" and isinstance(target, dict) else {}
        if (kept := patch.get("$retainKeys")) is not None:
            if not (isinstance(kept, list) and all(isinstance(name, str) for name in kept)):
                raise _malformed("`$retainKeys` must be a list of names")
            merged = {name: merged[name] for name in kept if name in merged}
        for name, value in patch.items():
            if name in _MERGE_KEYS and isinstance(value, list):
                merged[name] = self._items(merged.get(name), value, name)
            elif not name.startswith(_DIRECTIVES):
                merged[name] = self.value(merged.get(name), value)
        for name in _MERGE_KEYS.keys() & merged.keys():
            order = patch.get(_ORDER + name)
            if isinstance(order, list) and isinstance(merged[name], list):
                merged[name] = _in_order(merged[name], order, name)
        return {name: value for name, value in merged.items() if value is not None}

    def _items(self, target: Any, patch: list[Any], name: str) -> list[Any]:
        if {"$patch": "replace"} in patch or not isinstance(target, list):
            target, patch = [], [item for item in patch if item != {"$patch": "replace"}]
        items, patched = list(target), set()
        places = {_identity(item, name): place for place, item in reversed(list(enumerate(items)))}
        for item in patch:
            place = places.setdefault(_identity(item, name), len(items))
            if place == len(items):
                items.append(None)
            if place in patched:
                self._count_repeat(items[place], name)
            patched.add(place)
            items[place] = self.value(items[place], item)
        return [item for item in items if item is not None]

    def _count_repeat(self, item: Any, name: str) -> None:
        """Each merge into an item copies it, so repeating one would take quadratic time."""
        self._remerged_bytes += len(msgspec.json.encode(item))
        if self._remerged_bytes > _MOST_REMERGED_BYTES:
            raise _malformed(f"it names the same item of `{name}` too often: name each once")


def _in_order(items: list[Any], order: list[Any], name: str) -> list[Any]:
    """Items that the order leaves out go last."""
    if [_identity(item, name) for item in items] == [_identity(item, name) for item in order]:
        return items  # as it is, even where a name comes twice
    ranks = {_identity(item, name): rank for rank, item in enumerate(order)}
    return sorted(items, key=lambda item: ranks.get(_identity(item, name), len(order)))


def _identity(item: Any, name: str) -> str | int:
    key = _MERGE_KEYS[name]
    if not (isinstance(item, dict) and isinstance(found := item.get(key), str | int)):
        raise _malformed(f"it needs `{key}` in each of `{name}`")
    return found


def _malformed(why: str) -> ApiError:
    return ApiError(400, "BadRequest", f"cannot merge this strategic patch: {why}")
