"""The protobuf bodies that kubectl's generators and client-go's typed clients send."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.message import DecodeError, Message

from multikueue.hub.api.serving import statuses
from multikueue.model.objects import Object
from multikueue.model.resources import Resource

MEDIA_TYPE = "application/vnd.kubernetes.protobuf"
_MAGIC = b"k8s\0"
_DELETE_OPTIONS = "DeleteOptions"

# Field numbers are those of Kubernetes' generated.proto files. On the wire a map is a list of
# pairs, and the messages that end in "Entry" are those pairs.
_MESSAGES: dict[str, dict[int, tuple[str, str]]] = {
    "Envelope": {1: ("typeMeta", "TypeMeta"), 2: ("raw", "bytes")},
    "TypeMeta": {2: ("kind", "string")},
    "TextEntry": {1: ("key", "string"), 2: ("value", "string")},
    "BytesEntry": {1: ("key", "string"), 2: ("value", "bytes")},
    "ObjectMeta": {
        1: ("name", "string"),
        2: ("generateName", "string"),
        3: ("namespace", "string"),
        5: ("uid", "string"),
        6: ("resourceVersion", "string"),
        11: ("labels", "TextEntry"),
        12: ("annotations", "TextEntry"),
    },
    _DELETE_OPTIONS: {
        2: ("preconditions", "Preconditions"),
        3: ("orphanDependents", "bool"),
        4: ("propagationPolicy", "string"),
        5: ("dryRun", "[]string"),
    },
    "Preconditions": {1: ("uid", "string"), 2: ("resourceVersion", "string")},
    "Namespace": {1: ("metadata", "ObjectMeta")},
    "Secret": {
        1: ("metadata", "ObjectMeta"),
        2: ("data", "BytesEntry"),
        3: ("type", "string"),
        4: ("stringData", "TextEntry"),
        5: ("immutable", "bool"),
    },
    "ConfigMap": {
        1: ("metadata", "ObjectMeta"),
        2: ("data", "TextEntry"),
        3: ("binaryData", "BytesEntry"),
        4: ("immutable", "bool"),
    },
    "PriorityClass": {
        1: ("metadata", "ObjectMeta"),
        2: ("value", "int32"),
        3: ("globalDefault", "bool"),
        4: ("description", "string"),
        5: ("preemptionPolicy", "string"),
    },
    "SelfSubjectAccessReview": {2: ("spec", "AccessSpec")},
    "AccessSpec": {1: ("resourceAttributes", "OnResource"), 2: ("nonResourceAttributes", "OnPath")},
    "OnResource": {
        1: ("namespace", "string"),
        2: ("verb", "string"),
        3: ("group", "string"),
        5: ("resource", "string"),
        6: ("subresource", "string"),
        7: ("name", "string"),
    },
    "OnPath": {1: ("path", "string"), 2: ("verb", "string")},
    "SelfSubjectRulesReview": {2: ("spec", "RulesSpec")},
    "RulesSpec": {1: ("namespace", "string")},
}


def decode(resource: Resource, data: bytes) -> Object:
    """One of the resource's objects, or the options of a delete."""
    kind = resource.kind
    try:
        envelope: Any = _message("Envelope").FromString(data.removeprefix(_MAGIC))
        if envelope.typeMeta.kind == _DELETE_OPTIONS:
            kind = _DELETE_OPTIONS
        elif kind not in _MESSAGES:
            raise statuses.unsupported_media(
                f"the hub reads a {kind} as JSON, not protobuf: set the client's content type, or"
                " add `--dry-run=client -o yaml | kubectl apply -f -` to the command"
            )
        message = _message(kind).FromString(envelope.raw)
    except DecodeError:
        raise statuses.bad_request(f"the body is not a {kind} in protobuf") from None
    return _with_maps(json_format.MessageToDict(message))


def _with_maps(fields: Object) -> Object:
    for name, value in fields.items():
        if isinstance(value, list) and isinstance(value[0], dict):
            fields[name] = {pair.get("key", ""): pair.get("value", "") for pair in value}
        elif isinstance(value, dict):
            _with_maps(value)
    return fields


def _message(name: str) -> type[Message]:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="kubernetes.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, (name, spelled) in fields.items():
            kind = spelled.removeprefix("[]")
            is_list = kind != spelled or kind.endswith("Entry")
            label = "LABEL_REPEATED" if is_list else "LABEL_OPTIONAL"
            if kind in _MESSAGES:
                typed = {"type": "TYPE_MESSAGE", "type_name": kind}
            else:
                typed = {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=name, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool
