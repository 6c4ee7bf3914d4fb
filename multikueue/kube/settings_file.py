"""A program's own settings: one YAML file, with flags over it."""

from pathlib import Path
from typing import TypeVar

from multikueue.kube.manifests import read_documents
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError, Problem
from multikueue.model.objects import Object, merge_patch

T = TypeVar("T")


def read_settings(file: Path | None, flags: Object, into: type[T]) -> T:
    """`flags` is a merge patch over the file."""
    document, *more = (read_documents(file) if file else None) or [{}]
    if more or not isinstance(document, dict):
        raise Problem(f"{file} must hold one map of settings")
    try:
        return decode(merge_patch(document, flags), into)
    except FieldError as error:
        raise Problem(f"{file}: {error if error.field else error.message}") from error
