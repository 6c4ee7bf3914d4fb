"""Manifests from files, folders and standard input, as `kubectl -f` finds them."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from multikueue.kube.files.documents import Document, parse
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError, Problem
from multikueue.model.nulls import without_nulls
from multikueue.model.objects import Object

STDIN = "-"
SUFFIXES = (".yaml", ".yml", ".json")


class Manifest(NamedTuple):
    place: str
    """Such as `jobs.yaml:12`, or `all.json:1: items[3]`."""
    obj: Object


class _Metadata(msgspec.Struct, rename="camel"):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None


class _Head(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    metadata: _Metadata


def read_documents(*paths: Path) -> list[Any]:
    """Whatever the files hold, be it Kubernetes objects or not."""
    return [document.value for path in paths for document in read_file(str(path))]


def read_manifests(sources: Iterable[str]) -> list[Manifest]:
    """In order, with each `List` replaced by its items."""
    return [
        manifest
        for source in sources
        for file in _files(source)
        for document in read_file(file)
        for manifest in _objects(f"{_label(file)}:{document.line}", document.value)
    ]


def _files(source: str) -> list[str]:
    try:
        if source in (STDIN, "") or not Path(source).is_dir():
            return [source]
        inside = sorted(Path(source).iterdir())
        files = [str(path) for path in inside if path.suffix in SUFFIXES and not path.is_dir()]
    except OSError as error:
        raise Problem(f"cannot read {source}: {error.strerror}") from error
    if not files:
        raise Problem(f"{source} has no {', '.join(SUFFIXES)} files; subfolders are not read")
    return files


def read_file(file: str) -> list[Document]:
    try:
        data = sys.stdin.buffer.read() if file == STDIN else Path(file).read_bytes()
    except OSError as error:
        raise Problem(f"cannot read {_label(file)}: {error.strerror}") from error
    return parse(_label(file), data)


def _label(file: str) -> str:
    return "<stdin>" if file == STDIN else file


def _objects(place: str, value: Any) -> Iterator[Manifest]:
    if not isinstance(value, dict):
        raise Problem(f"{place}: expected an object with apiVersion and kind")
    kind = value.get("kind")
    if isinstance(kind, str) and kind.endswith("List") and "items" in value:
        yield from _items(place, value)
        return
    try:
        obj = without_nulls(value)
        metadata = decode(value, _Head).metadata
    except FieldError as error:
        raise Problem(f"{place}: {error}") from None
    if not (metadata.name or metadata.generate_name):
        raise Problem(f"{place}: metadata.name or metadata.generateName is required")
    yield Manifest(place, obj)


def _items(place: str, listing: Object) -> Iterator[Manifest]:
    items, kind = listing["items"] or [], listing["kind"].removesuffix("List")
    if not isinstance(items, list):
        raise Problem(f"{place}: items must be a list")
    # The items of a server's `JobList` do not say what they are.
    implied = {"apiVersion": listing.get("apiVersion"), "kind": kind} if kind else {}
    for index, item in enumerate(items):
        typed = implied | item if isinstance(item, dict) else item
        yield from _objects(f"{place}: items[{index}]", typed)
