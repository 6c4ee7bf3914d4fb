"""Gives a job the outline of the runtime that it names. That is never written to the job."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from multikueue.agent.core.cache import Cache
from multikueue.model import labels
from multikueue.model.errors import FieldError
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.table import Kinds
from multikueue.model.objects import Key, Object, merge_patch
from multikueue.model.resources import Resource


class Outlines:
    def __init__(self, kinds: Kinds, caches: Mapping[Resource, Cache]) -> None:
        self._kinds = kinds
        self._caches = caches

    def added(self, kind: JobKind, job: Object) -> Object:
        """In place of any that it came with, since only this cluster's runtime counts here."""
        if kind.blueprints is None:
            return job
        named = _named_by(kind, job)
        blueprint = named and self._caches[named[0]].objects.get(named[1])
        note = {labels.BLUEPRINT: kind.blueprints.outline(blueprint) if blueprint else None}
        return dict(merge_patch(job, {"metadata": {"annotations": note}}))

    def jobs_that_name(self, resource: Resource, key: Key) -> Iterator[tuple[JobKind, Object]]:
        for kind in self._kinds.values():
            for job in self._caches[kind.resource].objects.values() if kind.blueprints else ():
                if _named_by(kind, job) == (resource, key):
                    yield kind, job


def _named_by(kind: JobKind, job: Object) -> tuple[Resource, Key] | None:
    with suppress(FieldError):  # reading its pod sets will report it
        return kind.blueprints.named_by(job) if kind.blueprints else None
    return None
