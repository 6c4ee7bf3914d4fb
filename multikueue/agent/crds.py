"""CustomResourceDefinitions, generated from the project's own types."""

import hashlib
from typing import Any

import msgspec
from msgspec import inspect

from multikueue.model import labels, resources
from multikueue.model.kueue.common import Condition
from multikueue.model.kueue.provisioning import ProvisioningRequest, ProvisioningRequestConfig
from multikueue.model.kueue.schema import TYPES
from multikueue.model.kueue.workload import Admission, PodSetSpec
from multikueue.model.objects import Object, merge_patch
from multikueue.model.resources import Resource

SERVED = (
    resources.RESOURCE_FLAVOR,
    resources.TOPOLOGY,
    resources.WORKLOAD_PRIORITY_CLASS,
    resources.ADMISSION_CHECK,
    resources.PROVISIONING_CONFIG,
    resources.COHORT,
    resources.CLUSTER_QUEUE,
    resources.LOCAL_QUEUE,
    resources.WORKLOAD,
)
_TYPES = TYPES | {
    resources.PROVISIONING_CONFIG: ProvisioningRequestConfig,
    resources.PROVISIONING_REQUEST: ProvisioningRequest,  # only the sandbox installs it
}


def _holds(condition: str) -> str:
    return f".status.conditions[?(@.type=='{condition}')].status"


_COUNTS = (
    ("Active", "string", _holds("Active")),
    ("Pending Workloads", "integer", ".status.pendingWorkloads"),
    ("Admitted Workloads", "integer", ".status.admittedWorkloads"),
)
_COLUMNS: dict[Resource, tuple[tuple[str, str, str], ...]] = {
    resources.WORKLOAD_PRIORITY_CLASS: (("Value", "integer", ".value"),),
    resources.ADMISSION_CHECK: (("Active", "string", _holds("Active")),),
    resources.COHORT: (("Parent", "string", ".spec.parentName"),),
    resources.CLUSTER_QUEUE: (("Cohort", "string", ".spec.cohortName"), *_COUNTS),
    resources.LOCAL_QUEUE: (("ClusterQueue", "string", ".spec.clusterQueue"), *_COUNTS),
    resources.PROVISIONING_REQUEST: tuple(
        (name, "string", _holds(name)) for name in ("Provisioned", "Failed", "CapacityRevoked")
    ),
    resources.WORKLOAD: (
        ("Queue", "string", ".spec.queueName"),
        ("Reserved in", "string", ".status.admission.clusterQueue"),
        ("Admitted", "string", _holds("Admitted")),
        ("Finished", "string", _holds("Finished")),
    ),
}
_IMMUTABLE = {
    resources.LOCAL_QUEUE: "clusterQueue",
    resources.ADMISSION_CHECK: "controllerName",
    resources.TOPOLOGY: "levels",
}
# Each has one writer. Without an owner for each of their fields, a Workload is cheaper to write.
_ATOMIC = (Admission, Condition, PodSetSpec)
# Fields of v1beta1 that could not be honoured without a conversion webhook.
_RESPELLED: dict[Resource, dict[str, tuple[Object, str]]] = {
    resources.CLUSTER_QUEUE: {
        "cohort": ({"type": "string"}, "cohortName"),
        "admissionChecks": (
            {"type": "array", "items": {"type": "string"}},
            "admissionChecksStrategy",
        ),
    }
}


def definition(resource: Resource) -> Object:
    """Its digest annotation marks it as ours, and tells whether an installed one is current."""
    schema = _schema(inspect.type_info(_TYPES[resource]))
    schema["properties"]["metadata"] = {"type": "object"}
    if field := _IMMUTABLE.get(resource):
        schema = _with_rule(schema, field, {}, "self == oldSelf", "cannot be changed")
    if resource is resources.CLUSTER_QUEUE:
        why = "the agent does not move a job to a better flavor: remove it"
        schema = _with_rule(schema, "concurrentAdmissionPolicy", {}, "false", why)
    versions = [_version(resource, resource.version, schema)]
    # Each served version has its own watch cache, which would double the cost of a Workload.
    if resource.group == resources.KUEUE_GROUP and resource is not resources.WORKLOAD:
        versions.append(_older_version(resource, schema))
    names = {"kind": resource.kind, "plural": resource.plural, "shortNames": resource.short_names}
    spec = {
        "group": resource.group,
        "scope": "Namespaced" if resource.namespaced else "Cluster",
        "names": names,
        "versions": versions,
    }
    digest = hashlib.sha256(msgspec.json.encode(spec, order="sorted")).hexdigest()[:16]
    return {
        **resources.CRD.type_meta,
        "metadata": {"name": resource.name, "annotations": {labels.CRD_DIGEST: digest}},
        "spec": spec,
    }


def _version(resource: Resource, name: str, schema: Object) -> Object:
    columns = (*_COLUMNS.get(resource, ()), ("Age", "date", ".metadata.creationTimestamp"))
    return {
        "name": name,
        "served": True,
        "storage": name == resource.version,
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}} if "status" in schema["properties"] else {},
        "additionalPrinterColumns": [
            {"name": title, "type": kind, "jsonPath": path} for title, kind, path in columns
        ],
    }


def _older_version(resource: Resource, schema: Object) -> Object:
    for old, (shape, new) in _RESPELLED.get(resource, {}).items():
        advice = f"use apiVersion {resource.api_version}, where this is spec.{new}"
        schema = _with_rule(schema, old, shape, "false", advice)
    return _version(resource, "v1beta1", schema) | {"deprecated": True}


def _with_rule(schema: Object, field: str, shape: Object, rule: str, message: str) -> Object:
    checked = shape | {"x-kubernetes-validations": [{"rule": rule, "message": message}]}
    changed: Object = merge_patch(
        schema, {"properties": {"spec": {"properties": {field: checked}}}}
    )
    return changed


def _schema(node: inspect.Type) -> Object:
    """A structural schema: no references, and one type for each value."""
    match node:
        case inspect.Metadata(type=inner, extra_json_schema=extra):
            return _annotated(inner, extra or {})
        case inspect.UnionType(types=types):
            (only,) = (each for each in types if not isinstance(each, inspect.NoneType))
            return _schema(only)
        case inspect.StructType(cls=cls, fields=fields):
            return _given(
                type="object",
                **{"x-kubernetes-map-type": "atomic" if cls in _ATOMIC else None},
                properties={field.encode_name: _property(field) for field in fields},
                required=[field.encode_name for field in fields if field.required] or None,
            )
        case inspect.ListType(item_type=item, min_length=least, max_length=most):
            return _given(type="array", items=_schema(item), minItems=least, maxItems=most)
        case inspect.DictType(value_type=value, max_length=most):
            return _given(type="object", additionalProperties=_schema(value), maxProperties=most)
        case inspect.LiteralType(values=values):
            return {"type": "string", "enum": list(values)}
        case inspect.StrType(min_length=least, max_length=most, pattern=pattern):
            return _given(type="string", minLength=least, maxLength=most, pattern=pattern)
        case inspect.IntType(ge=least, le=most):
            return _given(type="integer", minimum=least, maximum=most)
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.AnyType():
            return {"x-kubernetes-preserve-unknown-fields": True}
    raise TypeError(f"no schema for {node}")


def _annotated(inner: inspect.Type, extra: Object) -> Object:
    if "x-kubernetes-int-or-string" in extra:
        return dict(extra)
    if "x-kubernetes-preserve-unknown-fields" in extra:
        # Atomic, so that the API server does not track an owner for each field of a pod template.
        return {"type": "object", "x-kubernetes-map-type": "atomic", **extra}
    return _schema(inner) | extra


def _property(field: inspect.Field) -> Object:
    schema = _schema(field.type)
    if field.default not in (None, msgspec.NODEFAULT):
        schema["default"] = field.default
    elif isinstance(field.type, inspect.StructType) and not field.required:
        schema["default"] = {}
    return schema


def _given(**members: Any) -> Object:
    return {name: value for name, value in members.items() if value is not None}
