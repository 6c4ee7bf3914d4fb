"""A kind of job, as data. Settings have these fields too: see `docs/reference/kinds.md`."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta

from multikueue.model.decoding import Section
from multikueue.model.kueue.common import LabelKey
from multikueue.model.paths import Fields

Dotted = str
"""A path such as `spec.runPolicy.suspend`."""

_FIELD = r"[A-Za-z_][A-Za-z0-9_]*"  # as CEL can name it, in the agent's webhook
_GROUP_AND_VERSION = r"[a-z0-9][-a-z0-9]*(\.[-a-z0-9]+)*/[a-z][a-z0-9]*"


def fields(path: Dotted) -> Fields:
    return tuple(path.split("."))


class Sign(Section, frozen=True):
    """Something that a job's status may show."""

    condition: str | None = None
    field: Dotted | None = None
    among: tuple[str, ...] = msgspec.field(default=(), name="in")
    """With none, any value counts but zero, false and empty text."""

    def __post_init__(self) -> None:
        if (self.condition is None) == (self.field is None) or (self.among and self.condition):
            raise ValueError("give either a condition, or a field and perhaps `in`")
        _expect(rf"status(\.({_FIELD}|\*))+", "status.phase", field=self.field)


class PodSets(Section, frozen=True):
    """One pod set, or with `each` one for every member of a list or a map."""

    name: str | None = None
    each: Dotted | None = None
    name_field: Dotted = "name"
    roles: tuple[str, ...] = ()
    """The keys that a map may have, in the order of their pod sets."""
    template: Dotted | None = None
    job_template: Dotted | None = None
    count: tuple[Dotted, ...] = ()
    """Multiplied together. One that is absent is 1."""
    optional: bool = False
    index_label: LabelKey | None = None
    """The label that numbers its pods, or with `job_template` its Jobs."""

    def __post_init__(self) -> None:
        if (self.name is None) == (self.each is None):
            raise ValueError("give either name or each")
        if (self.template is None) == (self.job_template is None):
            raise ValueError("give either template or jobTemplate")
        _expect_in_spec(each=self.each)
        paths = [("template", self.template), ("jobTemplate", self.job_template)]
        for key, path in (*paths, *(("count", each) for each in self.count)):
            if self.each:
                _expect(rf"{_FIELD}(\.{_FIELD})*", "template, from the member", **{key: path})
            else:
                _expect_in_spec(**{key: path})


class Description(Section, frozen=True):
    api_version: str
    kind: str
    plural: str
    suspend: Dotted
    pod_sets: Annotated[tuple[PodSets, ...], Meta(min_length=1)]
    succeeded: tuple[Sign, ...] = ()
    failed: tuple[Sign, ...] = ()
    active: tuple[Sign, ...] = ()
    ready: tuple[Sign, ...] = ()
    message: Dotted = "status.message"
    managed_by: Dotted | None = None
    time_to_live: Dotted | None = None
    deadline: Dotted | None = None
    priority_class: Dotted | None = None
    autoscaling: Dotted | None = None
    prebuilt_workloads: bool = False

    def __post_init__(self) -> None:
        _expect(_GROUP_AND_VERSION, "example.com/v1", apiVersion=self.api_version)
        _expect("[A-Z][A-Za-z0-9]{0,62}", "Sweep", kind=self.kind)
        _expect("[a-z][a-z0-9]{0,62}", "sweeps", plural=self.plural)
        _expect(rf"status(\.{_FIELD})+", "status.message", message=self.message)
        _expect_in_spec(
            suspend=self.suspend,
            managedBy=self.managed_by,
            timeToLive=self.time_to_live,
            deadline=self.deadline,
            autoscaling=self.autoscaling,
            priorityClass=self.priority_class,
        )


def _expect_in_spec(**given: Dotted | None) -> None:
    _expect(rf"spec(\.{_FIELD})+", "spec.a.b", **given)


def _expect(pattern: str, example: str, **given: str | None) -> None:
    for key, text in given.items():
        if text is not None and not re.fullmatch(pattern, text):
            raise ValueError(f"its {key} is {text[:100]!r}, and must be such as {example}")
