"""Keys with no value in a manifest. Most mean nothing, but YAML also makes them of slips."""

import re
from typing import Any

from multikueue.model.errors import FieldError
from multikueue.model.objects import Object
from multikueue.model.paths import Path, spell

_CONTENTS = ("data", "stringData", "binaryData")
_TEXT_MAPS_IN = {"metadata": ("labels", "annotations"), "spec": ("nodeSelector",)}
_RUN_TOGETHER = re.compile(r"[:=\s]")
_DECIMALS = re.compile(r"[0-9]+(\.[0-9]+)?[A-Za-z]{0,2}")
_OF_A_VARIABLE = ("name", "value", "valueFrom")


def without_nulls(obj: Any) -> Any:
    """A copy. To Kubernetes a null field is absent, and a null in a map of texts is empty text."""
    return _without_nulls(obj, (), _CONTENTS)


def check_patch(patch: Any, target: Object) -> None:
    """A null removes a key. One for a key that the object has nowhere may be a slip."""
    without_nulls(_without_removals(patch, _keys_in(target)))


def _keys_in(obj: Object) -> set[str]:
    keys: set[str] = set()
    pending: list[Any] = [obj]
    while pending:
        if type(value := pending.pop()) is dict:
            keys.update(value)
            pending += value.values()
        elif type(value) is list:
            pending += value
    return keys


def _without_removals(patch: Any, keys: set[str]) -> Any:
    if type(patch) is list:
        return [_without_removals(item, keys) for item in patch]
    if type(patch) is not dict:
        return patch
    kept = (name for name, inner in patch.items() if inner is not None or name not in keys)
    return {name: _without_removals(patch[name], keys) for name in kept}


def _without_nulls(value: Any, path: Path, text_maps: tuple[str, ...] = ()) -> Any:
    if type(value) is list:
        return [_without_nulls(item, (*path, index)) for index, item in enumerate(value)]
    if type(value) is not dict:
        return value
    kept = {}
    for name, inner in value.items():
        if inner is None:
            _check_not_run_together(name, path)
            _check_not_decimals(name, path)
            _check_not_rest_of_value(name, path)
        elif type(inner) not in (dict, list):
            kept[name] = inner
        elif name in text_maps and type(inner) is dict:
            kept[name] = _as_texts(inner, (*path, name))
        else:
            kept[name] = _without_nulls(inner, (*path, name), _TEXT_MAPS_IN.get(name, ()))
    return kept


def _as_texts(texts: Object, path: Path) -> Object:
    empty = {name: "" for name, text in texts.items() if text is None}
    for name in empty:
        _check_not_run_together(name, path)
    kept: Object = _without_nulls(texts | empty, path)
    return kept


def _check_not_run_together(key: str, path: Path) -> None:
    """YAML reads `{cpu:2}` as a key with no value. Without that key a job asks for less."""
    if joint := _RUN_TOGETHER.search(key):
        field = spell((*path, key[: joint.start()]))  # the rest may be a credential
        raise FieldError(field, "put a colon and then a space before its value")


def _check_not_decimals(key: str, path: Path) -> None:
    """It reads `{cpu: 0,5}` as two keys."""
    if _DECIMALS.fullmatch(key):
        why = "has no value: if it is part of a number, write that with no comma, as 1500 or 1.5"
        raise FieldError(spell((*path, key)), why)


def _check_not_rest_of_value(key: str, path: Path) -> None:
    """It ends the variable `{name: A, value: hello, world}` at the comma."""
    if path[-2:-1] == ("env",) and type(path[-1]) is int and key not in _OF_A_VARIABLE:
        why = "has no value: if it follows a comma in a text, put that whole text in quotes"
        raise FieldError(spell((*path, key)), why)
