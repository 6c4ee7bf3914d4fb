"""Request bodies, decoded within the limits on size, time and nesting."""

import asyncio
import zlib
from typing import Any

import msgspec
from aiohttp import web

from multikueue.hub.api.serving import protobuf, statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.model.errors import ApiError, FieldError
from multikueue.model.nulls import without_nulls
from multikueue.model.objects import Object, is_deeper
from multikueue.model.paths import find

MOST_BODY_BYTES = 3 * 2**20
MOST_OBJECT_BYTES = 2**20
MOST_DEPTH = 100
MOST_SECONDS = 60
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_MISENCODED = "the body is not encoded as its headers say"
_TOO_DEEP = f"objects and lists are nested more than {MOST_DEPTH} deep"


async def read_object(call: Call) -> Object:
    request = call.request
    data = await read_bytes(request)
    if request.content_type == protobuf.MEDIA_TYPE:
        if len(data) > MOST_OBJECT_BYTES:  # before the work of making it into JSON
            raise statuses.too_large("the object", MOST_OBJECT_BYTES)
        return protobuf.decode(call.resource, data)
    if request.content_type != "application/json" and "Content-Type" in request.headers:
        raise statuses.unsupported_media("send the object as application/json")
    obj = as_object(_decoded(data))
    if len(data) > MOST_OBJECT_BYTES:
        check_size(obj)  # before any work that grows with it
    _check_nesting(data, obj)
    try:
        return without_nulls(obj) if b"null" in data else obj
    except FieldError:
        call.name = call.name or str(find(obj, ("metadata", "name")) or "")[:256]  # for the message
        raise


def most_bytes(request: web.Request) -> int:
    """The room that its body may come to take."""
    if not request.body_exists:
        return 0
    stated = None if "Content-Encoding" in request.headers else request.content_length
    return min(stated or MOST_BODY_BYTES, MOST_BODY_BYTES)


async def read_bytes(request: web.Request) -> bytes:
    data, encoding = await receive(request), request.headers.get("Content-Encoding", "identity")
    return _inflated(data, encoding.lower()) if data and encoding != "identity" else data


async def receive(request: web.Request) -> bytes:
    """The body as it was sent."""
    if (request.content_length or 0) > MOST_BODY_BYTES:
        raise statuses.too_large("the request", MOST_BODY_BYTES)
    try:
        if request.content.is_eof():
            return await request.read()
        async with asyncio.timeout(MOST_SECONDS):
            return await request.read()
    except TimeoutError:
        raise ApiError(408, "Timeout", f"the body took over {MOST_SECONDS} s to arrive") from None
    except web.HTTPRequestEntityTooLarge:
        raise statuses.too_large("the request", MOST_BODY_BYTES) from None
    except web.RequestPayloadError:
        raise statuses.bad_request(_MISENCODED) from None


def _inflated(data: bytes, encoding: str) -> bytes:
    """aiohttp would go on inflating a body after it was refused, or one that nobody reads."""
    if encoding not in ("gzip", "deflate"):
        raise statuses.unsupported_media("send the body as it is, or compressed with gzip")
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        body = inflater.decompress(data, MOST_BODY_BYTES + 1)
    except zlib.error:
        raise statuses.bad_request(_MISENCODED) from None
    if len(body) > MOST_BODY_BYTES:
        raise statuses.too_large("the request", MOST_BODY_BYTES)
    if not inflater.eof or inflater.unused_data:
        raise statuses.bad_request(_MISENCODED)
    return body


def parse_json(data: bytes) -> Any:
    value = _decoded(data)
    _check_nesting(data, value)
    return value


def _decoded(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise statuses.bad_request(f"the body is not JSON: {error}") from None
    except RecursionError:
        raise statuses.bad_request(_TOO_DEEP) from None


def _check_nesting(data: bytes, value: object) -> None:
    if data.count(b"{") + data.count(b"[") > MOST_DEPTH:
        check_depth(value)


def as_object(value: object) -> Object:
    if not isinstance(value, dict):
        raise statuses.bad_request("expected a JSON object")
    return value


def check_depth(value: object) -> None:
    if is_deeper(value, MOST_DEPTH):
        raise statuses.bad_request(_TOO_DEEP)


def check_size(obj: Object) -> int:
    """Returns it."""
    try:
        size = len(msgspec.json.encode(obj))
    except RecursionError:
        raise statuses.bad_request(_TOO_DEEP) from None
    if size > MOST_OBJECT_BYTES:
        raise statuses.too_large("the object", MOST_OBJECT_BYTES)
    return size
