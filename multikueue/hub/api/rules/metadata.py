"""An object's type, name, namespace, labels and annotations."""

import reprlib

import msgspec

from multikueue.hub.api.rules import exports
from multikueue.hub.api.serving import bodies, statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.model import labels
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.names import is_dns_label, is_dns_subdomain
from multikueue.model.nulls import without_nulls
from multikueue.model.objects import Object
from multikueue.model.resources import NAMESPACE
from multikueue.model.selectors import check_label, is_qualified_name

HUB_OWNED = ("uid", "resourceVersion", "creationTimestamp", "generation")
MOST_ANNOTATION_BYTES = 256 * 2**10

_LEFT_BY_GET = ("managedFields", "selfLink", "deletionTimestamp", "deletionGracePeriodSeconds")
_IGNORED = ("finalizers", "ownerReferences")
_CHOSEN = ("name", "generateName", "namespace", "labels", "annotations")
_KNOWN = frozenset((*HUB_OWNED, *_LEFT_BY_GET, *_IGNORED, *_CHOSEN))
_RESERVED = frozenset(
    (labels.HUB_ID, labels.ORIGIN_UID, labels.ATTEMPT, labels.RUN, labels.PREBUILT_WORKLOAD)
)


class _Owner(msgspec.Struct, rename="camel"):
    api_version: str = ""


class Given(msgspec.Struct, rename="camel"):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: Object = msgspec.field(default_factory=dict)
    annotations: Object = msgspec.field(default_factory=dict)
    finalizers: list[str] = msgspec.field(default_factory=list)
    owner_references: list[_Owner] = msgspec.field(default_factory=list)


def read(call: Call, obj: Object) -> Given:
    """What the object says of itself, which must agree with the URL."""
    resource, fields = call.resource, obj.get("metadata", {})
    for name, expected in (("apiVersion", resource.api_version), ("kind", resource.kind)):
        if obj.setdefault(name, expected) != expected:
            raise statuses.bad_request(f"at this URL the object's {name} must be {expected}")
    given = decode(fields, Given, "metadata")
    if resource.namespaced and given.namespace not in ("", call.namespace):
        problem = f"the object's namespace is not the one in the URL, {call.namespace}"
        raise statuses.bad_request(problem)
    call.name = call.name or given.name[:256]
    if unknown := fields.keys() - _KNOWN:
        problem = f"unknown field; the fields to set here are {', '.join(_CHOSEN)}"
        raise FieldError(f"metadata.{min(unknown)}", problem)
    if is_applied(call):
        _check_as_typed(given.annotations.get(labels.LAST_APPLIED))
    return given


def _check_as_typed(manifest: object) -> None:
    """`kubectl apply` drops keys with no value, slips too, from all but its note of the file."""
    if type(manifest) is str and "null" in manifest:
        without_nulls(bodies.parse_json(manifest.encode()))


def is_applied(call: Call) -> bool:
    """Whether `kubectl apply` sent it. A user can change either of the two signs."""
    has_manager = call.request.query.get("fieldManager") == "kubectl-client-side-apply"
    return has_manager or call.request.headers.get("Kubectl-Command") == "kubectl apply"


def build(call: Call, given: Given) -> Object:
    """The checked part of the stored metadata that is the user's to choose."""
    if not call.name:
        raise FieldError("metadata.name", "name or generateName is required")
    # A job's name becomes the value of a label on its pods.
    longest = 63 if call.resource is NAMESPACE or call.resource in call.leader.kinds else 253
    check_name(call.name, "metadata.name", longest, dots=call.resource is not NAMESPACE)
    exports.drop_marks_of_copy(call.resource, given.labels, given.annotations)
    values = (call.name, given.generate_name, call.namespace, given.labels, given.annotations)
    built = {name: value for name, value in zip(_CHOSEN, values, strict=True) if value}
    check_marks(built, "metadata")
    # Kueue's and the hub's are in whatever `kubectl get` prints, and nobody relies on them here.
    makers = (*given.finalizers, *(owner.api_version for owner in given.owner_references))
    if not all(maker.startswith(labels.PREFIXES) for maker in makers):
        call.warnings.append("the hub ignores metadata.finalizers and metadata.ownerReferences")
    return built


def check_name(name: str, field: str, longest: int, *, dots: bool) -> None:
    if len(name) > longest or not (is_dns_subdomain if dots else is_dns_label)(name):
        letters = (
            "lower-case letters, digits, '-' and '.'"
            if dots
            else "lower-case letters, digits and '-'"
        )
        rule = f"use at most {longest} {letters}, with a letter or digit at each end"
        raise FieldError(field, f"{reprlib.repr(name)} is not a valid name: {rule}")


def check_marks(metadata: Object, path: str) -> None:
    """Checks its labels and annotations."""
    size = 0
    for group in ("labels", "annotations"):
        for key, value in metadata.get(group, {}).items():
            field = f"{path}.{group}[{key}]"
            if type(value) is not str:
                raise FieldError(field, "must be a string: put it in quotes")
            if key in _RESERVED:
                raise FieldError(field, "is set by the hub alone: remove it")
            if group == "labels":
                check_label(key, (value,), field)
            elif is_qualified_name(key.lower()):
                size += len(key) + len(value.encode())
            else:
                raise FieldError(field, "is not a valid annotation key")
    if size > MOST_ANNOTATION_BYTES:
        raise FieldError(f"{path}.annotations", f"are over {MOST_ANNOTATION_BYTES >> 10} KiB")
