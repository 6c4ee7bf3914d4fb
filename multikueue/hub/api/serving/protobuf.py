"""The protobuf bodies that kubectl's generators and client-go's typed clients send."""

import base64
from collections.abc import Iterator
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.protobuf_fields import MESSAGES, READ_IN_PART
from multikueue.model.objects import Object
from multikueue.model.resources import Resource

MEDIA_TYPE = "application/vnd.kubernetes.protobuf"
_MAGIC = b"k8s\0"
_DELETE_OPTIONS = "DeleteOptions"
_WAY_ROUND = (
    'with client-go, set `config.ContentType = "application/json"`; with kubectl, add'
    " `--dry-run=client -o yaml` to the command, and pipe that to `kubectl apply -f -`"
)


def decode(resource: Resource, data: bytes) -> Object:
    """One of the resource's objects, or the options of a delete."""
    kind = resource.kind
    try:
        envelope: Any = _message("Envelope").FromString(data.removeprefix(_MAGIC))
        if envelope.typeMeta.kind == _DELETE_OPTIONS:
            kind = _DELETE_OPTIONS
        elif kind not in MESSAGES:
            raise statuses.unsupported_media(f"the hub reads a {kind} only as JSON: {_WAY_ROUND}")
        elif envelope.typeMeta.kind not in ("", kind):  # its fields' numbers mean other things
            raise DecodeError
        message = _message(kind).FromString(envelope.raw)
    except DecodeError:
        raise statuses.bad_request(f"the body is not a {kind} in protobuf") from None
    return _as_json(message, kind, is_strict=kind in READ_IN_PART)


def _as_json(message: Message, path: str, *, is_strict: bool) -> Object:
    unknown: Any = UnknownFieldSet(message)
    if is_strict and any(each.data != b"" for each in unknown):  # Go sends unset texts as empty
        raise statuses.unsupported_media(
            f"{path} has a field that the hub reads only as JSON: {_WAY_ROUND}"
        )

    def converted(value: Any, name: str) -> Any:
        if isinstance(value, Message):
            fields = _as_json(value, f"{path}.{name}", is_strict=is_strict)
            return fields.get("text", "") if value.DESCRIPTOR.name == "Quantity" else fields
        return base64.b64encode(value).decode() if isinstance(value, bytes) else value

    found: Object = {}
    for name, spelled, value in _fields_in(message):
        if spelled.endswith("Entry"):
            found[name] = {pair.key: converted(pair.value, name) for pair in value}
        elif spelled.startswith("[]"):
            found[name] = [converted(item, name) for item in value]
        else:
            found[name] = converted(value, name)
    return found


def _fields_in(message: Message) -> Iterator[tuple[str, str, Any]]:
    for field, value in message.ListFields():
        name, spelled = MESSAGES[message.DESCRIPTOR.name][field.number]
        if not spelled.startswith("-"):
            yield name, spelled, value


def _message(name: str) -> type[Message]:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="kubernetes.proto", syntax="proto3")
    for message_name, fields in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, (name, spelled) in fields.items():
            kind = spelled.lstrip("[]*-")
            is_list = spelled.startswith("[]") or kind.endswith("Entry")
            label = "LABEL_REPEATED" if is_list else "LABEL_OPTIONAL"
            if kind in MESSAGES:
                typed = {"type": "TYPE_MESSAGE", "type_name": kind}
            else:
                typed = {"type": f"TYPE_{kind.upper()}"}
            field = message.field.add(name=name, number=number, label=label, **typed)
            if spelled.startswith("*"):  # proto3 keeps a zero only in a oneof
                field.oneof_index = len(message.oneof_decl)
                message.oneof_decl.add(name=f"_{name}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool
