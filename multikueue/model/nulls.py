"""Keys with no value in a manifest. Most mean nothing, but YAML also makes them of slips."""

import re
from typing import Any

from multikueue.model.errors import FieldError
from multikueue.model.objects import Object
from multikueue.model.paths import Path, spell

_CONTENTS = ("data", "stringData", "binaryData")
_TEXT_MAPS_IN = {"metadata": ("labels", "annotations"), "spec": ("nodeSelector",)}
_RUN_TOGETHER = re.compile(r"[:=\s]")
_DECIMALS = re.compile(r"[0-9]+[A-Za-z]{0,2}")


def without_nulls(obj: Any) -> Any:
    """A copy. To Kubernetes a null field is absent, and a null in a map of texts is empty text."""
    return _without_nulls(obj, (), _CONTENTS)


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
