"""Request bodies, decoded within the limits on size and nesting."""

from typing import Any

import msgspec
from aiohttp import web

from multikueue.hub.api import protobuf, statuses
from multikueue.hub.api.calls import Call
from multikueue.model.objects import Object

MOST_BODY_BYTES = 3 * 2**20
MOST_OBJECT_BYTES = 2**20
MOST_DEPTH = 100
_TOO_DEEP = f"objects and lists are nested more than {MOST_DEPTH} deep"


async def read_object(call: Call) -> Object:
    request = call.request
    data = await read_bytes(request)
    if request.content_type == protobuf.MEDIA_TYPE:
        return protobuf.decode(call.resource, data)
    if request.content_type != "application/json" and "Content-Type" in request.headers:
        raise statuses.unsupported_media("send the object as application/json")
    obj = as_object(parse_json(data))
    if len(data) > MOST_OBJECT_BYTES:
        check_size(obj)  # before any work that grows with it
    return without_nulls(obj) if b"null" in data else obj


async def read_bytes(request: web.Request) -> bytes:
    if (request.content_length or 0) > MOST_BODY_BYTES:
        raise statuses.too_large("the request", MOST_BODY_BYTES)
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise statuses.too_large("the request", MOST_BODY_BYTES) from None
    except web.RequestPayloadError:
        raise statuses.bad_request("the body is not encoded as its headers say") from None


def parse_json(data: bytes) -> Any:
    try:
        value = msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise statuses.bad_request(f"the body is not JSON: {error}") from None
    except RecursionError:
        raise statuses.bad_request(_TOO_DEEP) from None
    if data.count(b"{") + data.count(b"[") > MOST_DEPTH:
        check_depth(value)
    return value


def as_object(value: object) -> Object:
    if not isinstance(value, dict):
        raise statuses.bad_request("expected a JSON object")
    return value


def check_depth(value: object) -> None:
    level = [value]
    for _ in range(MOST_DEPTH):
        inner = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        level = [each for values in inner for each in values]  # type: ignore[attr-defined]
    if any(type(each) in (dict, list) for each in level):
        raise statuses.bad_request(_TOO_DEEP)


def check_size(obj: Object) -> None:
    if len(msgspec.json.encode(obj)) > MOST_OBJECT_BYTES:
        raise statuses.too_large("the object", MOST_OBJECT_BYTES)


def without_nulls(value: Any) -> Any:
    """A copy. To Kubernetes a null field is an absent one."""
    if type(value) is dict:
        return {name: without_nulls(inner) for name, inner in value.items() if inner is not None}
    return [without_nulls(item) for item in value] if type(value) is list else value
