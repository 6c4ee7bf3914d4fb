"""Reads a job's pod sets by its kind's description. Every error names its path."""

import math
import reprlib
from collections.abc import Iterator, Sequence

import msgspec

from multikueue.model.errors import FieldError
from multikueue.model.kinds.description import PodSets, fields
from multikueue.model.kinds.kind import PodTemplate
from multikueue.model.kueue.topology_requests import Ranks
from multikueue.model.kueue.workload import MOST_POD_SETS
from multikueue.model.labels import COMPLETION_INDEX
from multikueue.model.names import is_dns_label
from multikueue.model.objects import Object
from multikueue.model.paths import Count, Path, find, read, spell


class _Metadata(msgspec.Struct):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class _Container(msgspec.Struct):
    env: list[Object] | None = None


class _Pod(msgspec.Struct, rename="camel"):
    containers: list[_Container]
    priority_class_name: str | None = None


class _Template(msgspec.Struct):
    """As much as is read of one before admission reads it all."""

    spec: _Pod
    metadata: _Metadata | None = None


def read_pod_sets(rules: Sequence[PodSets], job: Object) -> list[PodTemplate]:
    found = [each for rule in rules for each in _by_rule(rule, job)]
    if not found:
        raise FieldError(rules[0].each or "spec", "has no pod template")
    return checked(found)


def checked(found: list[PodTemplate]) -> list[PodTemplate]:
    """As a Workload can have them."""
    for index, each in enumerate(found):
        where, name = spell(each.path), reprlib.repr(each.name)
        if index == MOST_POD_SETS:
            raise FieldError(where, f"a job may have at most {MOST_POD_SETS} pod sets")
        if not is_dns_label(each.name):
            raise FieldError(where, f"its pod set's name, {name}, must be a DNS label")
        if any(each.name == earlier.name for earlier in found[:index]):
            raise FieldError(where, f"another pod set is also named {name}")
        if each.count >= 2**31:
            raise FieldError(where, f"{each.count} pods are more than a pod set may have")
    return found


def template_at(job: Object, path: Path) -> Object:
    read(job, path, _Template)
    template: Object = find(job, path)
    return template


def pods_of_job(job: Object, spec: Path) -> int:
    """How many the batch/v1 Job with this spec runs at once."""
    parallelism: int = read(job, (*spec, "parallelism"), Count, 1)
    completions: int = read(job, (*spec, "completions"), Count, parallelism)
    return min(parallelism, completions)


def _by_rule(rule: PodSets, job: Object) -> Iterator[PodTemplate]:
    for name, base in _members(rule, job):
        path = (*base, *fields(rule.template or rule.job_template or ""))
        if rule.optional and not rule.each and find(job, path) is None:
            continue
        count = math.prod(read(job, (*base, *fields(each)), Count, 1) for each in rule.count)
        ranks = Ranks(rule.index_label) if rule.index_label else None
        if rule.job_template:
            ranks = Ranks(COMPLETION_INDEX, rule.index_label, count)
            count, path = count * pods_of_job(job, (*path, "spec")), (*path, "spec", "template")
        yield PodTemplate(name.lower(), path, template_at(job, path), count, ranks=ranks)


def _members(rule: PodSets, job: Object) -> list[tuple[str, Path]]:
    if rule.each is None:
        return [(rule.name or "", ())]
    path = fields(rule.each)
    if rule.optional and find(job, path) is None:
        return []
    members = read(job, path, Object if rule.roles else Object | list[object])
    if isinstance(members, list):
        places: list[Path] = [(*path, index) for index in range(len(members))]
        return [(read(job, (*at, *fields(rule.name_field)), str), at) for at in places]
    if rule.roles and (strays := members.keys() - set(rule.roles)):
        raise FieldError(spell((*path, min(strays))), f"is not one of {', '.join(rule.roles)}")
    return [(key, (*path, key)) for key in rule.roles or sorted(members) if key in members]
