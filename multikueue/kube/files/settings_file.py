"""A program's own settings: one YAML file, `MULTIKUEUE_*` variables over it, and flags over those.

The struct that they are read into is the only list of them. A new field, or a field that is a
struct of its own, gets its key in the file, its variable and its errors from that alone.
"""

import os
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import inspect

from multikueue.kube.files.documents import Document
from multikueue.kube.files.manifests import read_file
from multikueue.kube.files.setting_values import convert, from_text
from multikueue.model.decoding import decode, without_null
from multikueue.model.errors import FieldError, Problem
from multikueue.model.objects import Object

T = TypeVar("T")

VARIABLE_PREFIX = "MULTIKUEUE_"
_UNKNOWN = re.compile(r"object contains unknown field (.*)", re.DOTALL)
_WITH_ENTRIES = (inspect.StructType, inspect.DictType, inspect.CollectionType)


class Override(NamedTuple):
    source: str
    """The flag or the variable, as the user spells it."""
    setting: str
    """Such as `etcd.ca`."""
    given: str | Path | bool | Sequence[str] | None
    """None for one that was not given."""


def read_settings(
    into: type[T],
    file: Path | None,
    flags: Iterable[Override] = (),
    environment: Mapping[str, str] = os.environ,
    beneath: Iterable[Path] = (),
) -> T:
    """A path starts from the file's folder if the file gives it, and else from the current one.

    The files `beneath` it, which were read without fault before, give the keys that it lacks.
    """
    types, given = dict(_settings_in(inspect.type_info(into))), Object()
    for each in filter(None, (*beneath, file)):
        given |= _document(each, types)
    in_file = _without_blanks(given, types)
    # Other variables are left alone: Kubernetes sets some with this prefix, for its Services.
    variables = (Override(_variable(s), s, environment.get(_variable(s)) or None) for s in types)
    overrides = [each for each in (*variables, *flags) if each.given is not None]
    document = in_file
    for override in overrides:
        value = _value(override, types[override.setting])
        document = _with(document, override.setting.split("."), value, types[override.setting])
    folder = file.absolute().parent if file else Path.cwd()
    try:
        return decode(document, into, dec_hook=partial(convert, folder))
    except FieldError as error:
        is_files = not error.field or re.split(r"[.\[]", error.field)[0] in in_file
        raise Problem(_explain(error, types, overrides, file if is_files else None)) from None


def _settings_in(section: inspect.Type, above: str = "") -> Iterator[tuple[str, inspect.Type]]:
    """Each section comes before what is in it."""
    if isinstance(section := without_null(section), inspect.StructType):
        for field in section.fields:
            yield above + field.encode_name, field.type
            yield from _settings_in(field.type, f"{above}{field.encode_name}.")


def _variable(setting: str) -> str:
    return VARIABLE_PREFIX + re.sub(r"\.|(?<=[a-z0-9])(?=[A-Z])", "_", setting).upper()


def _document(file: Path, types: Mapping[str, inspect.Type]) -> Object:
    (_, document, blank_keys), *more = read_file(str(file)) or [Document(1, {})]
    if more or not isinstance(document, dict):
        raise Problem(f"{file} must hold one map of settings")
    if isinstance(kind := document.get("kind"), str) and "apiVersion" in document:
        what = "Kueue's own" if kind == "Configuration" else "a Kubernetes"
        advice = "a settings file has only the keys that docs/reference/configuration.md lists"
        raise Problem(f"{file} holds {what} {reprlib.repr(kind)}, and {advice}")
    # `null` turns a section off, but one whose entries are all commented out keeps its default.
    blank = {key for key in blank_keys & types.keys() if _is_optional_section(types[key])}
    return {key: value for key, value in document.items() if key not in blank}


def _is_optional_section(wanted: inspect.Type | None) -> bool:
    return isinstance(wanted, inspect.UnionType) and _is_section(wanted)


def _is_section(wanted: inspect.Type) -> bool:
    return isinstance(without_null(wanted), inspect.StructType)


def _without_blanks(section: Object, types: Mapping[str, inspect.Type], above: str = "") -> Object:
    """A key whose entries are all commented out is null, and means that there are none."""
    kept: Object = {}
    for key, value in section.items():
        wanted = types.get(above + key)
        if wanted and isinstance(value, dict):
            kept[key] = _without_blanks(value, types, f"{above}{key}.")
        elif isinstance(value, bool) and _is_optional_section(wanted):
            kept[key] = {} if value else None  # as in a variable
        elif value is not None or not isinstance(wanted, _WITH_ENTRIES):
            kept[key] = value
    return kept


def _value(override: Override, wanted: inspect.Type) -> object:
    given = override.given
    try:
        return from_text(wanted, given if isinstance(given, Sequence) else str(given))
    except ValueError as error:
        raise Problem(f"{override.source}: {error}") from None


def _with(old: object, steps: list[str], value: object, wanted: inspect.Type) -> Object:
    """A section keeps what it had besides. Any other value is replaced whole."""
    section, (key, *rest) = old if isinstance(old, dict) else {}, steps
    had = section.get(key)
    if rest:
        value = _with(had, rest, value, wanted)
    elif _is_section(wanted) and isinstance(had, dict) and isinstance(value, dict):
        value = had | value
    return section | {key: value}


def _explain(
    error: FieldError, settings: Iterable[str], overrides: list[Override], file: Path | None
) -> str:
    field, message = error.field, error.message
    if unknown := _UNKNOWN.fullmatch(message):
        spellings = {setting.lower(): setting for setting in settings}
        nearest = get_close_matches(f"{field}.{unknown[1][:100]}".lstrip(".").lower(), spellings, 1)
        message = f"unknown field {unknown[1]}"
        message += f"; the nearest setting is {spellings[nearest[0]]}" if nearest else ""
    for source, setting, _ in reversed(overrides):
        if within := re.fullmatch(rf"{re.escape(setting)}([.\[].*)?", field, re.DOTALL):
            return f"{source}: {field}: {message}" if within[1] else f"{source}: {message}"
    if message == "is required" and field in settings:
        return f"set {field}: in the --config file, as {_variable(field)}, or by its flag"
    return ": ".join(filter(None, (str(file or ""), field, message)))
