"""A job's priority, from the classes that it names."""

from collections.abc import Iterable
from typing import NamedTuple

from multikueue.admission.reasons import Barred
from multikueue.model import labels
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Object, labels_of
from multikueue.model.resources import PRIORITY_CLASS, WORKLOAD_PRIORITY_CLASS, Resource


class Priority(NamedTuple):
    value: int
    reference: Object | None = None
    """A Workload's `priorityClassRef`."""


class Priorities:
    def __init__(self) -> None:
        self.values: dict[tuple[Resource, str], int] = {}
        self._defaults: dict[str, int] = {}

    def apply(self, resource: Resource, name: str, obj: Object | None) -> None:
        if resource is PRIORITY_CLASS:
            self._defaults.pop(name, None)
        if obj is None:
            self.values.pop((resource, name), None)
            return
        value = self.values[resource, name] = obj.get("value", 0)
        if resource is PRIORITY_CLASS and obj.get("globalDefault"):
            self._defaults[name] = value

    def of_job(self, kind: JobKind, job: Object) -> Priority | Barred:
        pod_classes = kind.pod_classes(job, kind.pod_templates(job))
        return self.resolve(labels_of(job).get(labels.PRIORITY_CLASS), pod_classes)

    def resolve(
        self, workload_class: str | None, pod_classes: Iterable[str | None] = ()
    ) -> Priority | Barred:
        """The WorkloadPriorityClass, or the first PriorityClass named, or the default, or 0."""
        if workload_class:
            return self._named(WORKLOAD_PRIORITY_CLASS, workload_class)
        name = next(filter(None, pod_classes), None)
        if name is None and self._defaults:
            name = min(self._defaults, key=lambda each: (self._defaults[each], each))
        return Priority(0) if name is None else self._named(PRIORITY_CLASS, name)

    def _named(self, resource: Resource, name: str) -> Priority | Barred:
        value = self.values.get((resource, name))
        if value is None:
            return Barred(f"{resource.kind}NotFound", f"{resource.kind} {name} does not exist")
        return Priority(value, {"group": resource.group, "kind": resource.kind, "name": name})
