"""The table of Kueue's kinds, and what an API server does with an object by its schema alone."""

import re
import reprlib
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from multikueue.model import resources
from multikueue.model.decoding import decode, decode_strings, without_null
from multikueue.model.errors import FieldError
from multikueue.model.kueue import queues, setup, workload
from multikueue.model.kueue.common import Kind
from multikueue.model.objects import Object
from multikueue.model.resources import Resource

TYPES: dict[Resource, type[Kind]] = {
    resources.CLUSTER_QUEUE: queues.ClusterQueue,
    resources.LOCAL_QUEUE: queues.LocalQueue,
    resources.COHORT: queues.Cohort,
    resources.RESOURCE_FLAVOR: setup.ResourceFlavor,
    resources.TOPOLOGY: setup.Topology,
    resources.WORKLOAD_PRIORITY_CLASS: setup.WorkloadPriorityClass,
    resources.ADMISSION_CHECK: setup.AdmissionCheck,
    resources.MULTIKUEUE_CONFIG: setup.MultiKueueConfig,
    resources.MULTIKUEUE_CLUSTER: setup.MultiKueueCluster,
    resources.WORKLOAD: workload.Workload,
}


def with_defaults(resource: Resource, obj: Object) -> Object:
    """A copy with defaults filled in and nulls dropped. What is wrong with it stays wrong."""
    filled: Object = _fill(obj, _describe(resource))
    return filled


def decode_strictly(resource: Resource, obj: Object) -> Kind:
    """The typed object, less its status. Raises FieldError for anything outside the schema."""
    # A write ignores the status, so one that `kubectl get` left in a manifest may be anything.
    obj = with_defaults(resource, {name: obj[name] for name in obj if name != "status"})
    _check(obj, _describe(resource), "")
    return decode(obj, TYPES[resource])


def check_unique(values: list[Any], path: str) -> None:
    """`path` has `{}` where the index goes."""
    for index, value in enumerate(values):
        if value in values[:index]:
            raise FieldError(path.format(index), f"{reprlib.repr(value)} is listed twice")


@cache
def _describe(resource: Resource) -> inspect.Type:
    return inspect.type_info(TYPES[resource])


def _fill(value: Any, schema: inspect.Type) -> Any:
    schema = without_null(schema)
    if isinstance(schema, inspect.ListType) and isinstance(value, list):
        return [_fill(item, schema.item_type) for item in value]
    if not (isinstance(schema, inspect.StructType) and isinstance(value, dict)):
        return value
    filled = dict(value)
    for field in schema.fields:
        name = field.encode_name
        if value.get(name) is not None:
            filled[name] = _fill(value[name], field.type)
        elif field.default not in (None, msgspec.NODEFAULT):
            filled[name] = field.default
        elif isinstance(field.type, inspect.StructType) and not field.required:
            filled[name] = _fill({}, field.type)
        else:
            filled.pop(name, None)
    return filled


def _check(value: Any, annotated: inspect.Type, path: str) -> None:
    """What decoding would let pass, or would report without saying what is allowed."""
    match value, without_null(annotated):
        case dict(), inspect.StructType(fields=fields):
            _check_fields(value, {field.encode_name: field.type for field in fields}, path)
        case dict(), inspect.DictType(value_type=inspect.StrType()):
            decode_strings(value, path)
        case list(), inspect.ListType(item_type=item_type, max_length=most):
            if most is not None and len(value) > most:
                raise FieldError(path, f"has {len(value)} items, and at most {most} are allowed")
            for index, item in enumerate(value):
                _check(item, item_type, f"{path}[{index}]")
            _check_keys(value, annotated, path)
        case _, inspect.LiteralType(values=allowed) if value not in allowed:
            choices = ", ".join(str(choice) for choice in allowed if choice)
            raise FieldError(path, f"{reprlib.repr(value)} is not one of {choices}")
        case str(), inspect.StrType(pattern=str(pattern), max_length=int(most)):
            if len(value) > most or not re.fullmatch(pattern, value):
                rule = f"at most {most} characters that match {pattern}"
                raise FieldError(path, f"{reprlib.repr(value)} is not a valid name: use {rule}")


def _check_fields(value: Object, known: dict[str, inspect.Type], path: str) -> None:
    for name, inner in value.items():
        field = f"{path}.{name}" if path else name
        if name not in known:
            raise FieldError(field, f"unknown field; the fields here are {', '.join(known)}")
        _check(inner, known[name], field)


def _check_keys(items: list[Any], schema: inspect.Type, path: str) -> None:
    marks = schema.extra_json_schema if isinstance(schema, inspect.Metadata) else None
    if marks and marks.get("x-kubernetes-list-map-keys") == ["name"]:
        names = [item["name"] for item in items if isinstance(item, dict) and "name" in item]
        if len(names) == len(items):
            check_unique(names, path + "[{}].name")
