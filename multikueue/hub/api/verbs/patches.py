"""The three kinds of patch. No message quotes the object, which may be a Secret."""

from collections.abc import Callable
from typing import Any

import jsonpatch
import jsonpointer
import msgspec
from aiohttp import web

from multikueue.hub.api.serving import bodies, statuses
from multikueue.model.errors import FieldError
from multikueue.model.nulls import check_patch, without_nulls
from multikueue.model.objects import Object, merge_patch
from multikueue.model.strategic_patch import strategic_patch

MOST_OPERATIONS = 1000


async def read_patch(request: web.Request) -> Callable[[Object], Object]:
    """A function that patches an object, which it may change."""
    apply, data = patcher(request.content_type), await bodies.read_bytes(request)
    patch = bodies.parse_json(data)

    def patched(target: Object) -> Object:
        if apply is not json_patch and b"null" in data:
            check_patch(patch, target)
        return bodies.as_object(without_nulls(apply(target, patch)))

    return patched


def patcher(media_type: str) -> Callable[[Object, Any], Any]:
    """A function of an object, which it may change, and a patch."""
    match media_type:
        case "application/merge-patch+json":
            return merge_patch
        case "application/strategic-merge-patch+json":
            return strategic_patch
        case "application/json-patch+json":
            return json_patch
        case "application/apply-patch+yaml" | "application/apply-patch+cbor":
            message = "the hub has no server-side apply: use kubectl apply without --server-side"
        case _:
            message = "send a merge, strategic merge or JSON patch, with that Content-Type"
    raise statuses.unsupported_media(message)


def json_patch(target: Any, operations: Any) -> Any:
    if not isinstance(operations, list) or len(operations) > MOST_OPERATIONS:
        raise statuses.bad_request(f"a JSON patch is a list of up to {MOST_OPERATIONS} operations")
    copied = 0
    for index, operation in enumerate(operations):
        try:
            if operation["op"] == "copy":  # a few of these could double the object again and again
                copied += len(
                    msgspec.json.encode(jsonpointer.resolve_pointer(target, operation["from"]))
                )
            if copied > bodies.MOST_OBJECT_BYTES:
                raise statuses.too_large("what the patch copies", bodies.MOST_OBJECT_BYTES)
            target = jsonpatch.apply_patch(target, [operation], in_place=True)
        except jsonpatch.JsonPatchTestFailed:
            raise FieldError(f"patch[{index}]", "the test does not hold") from None
        except _MISFITS:
            raise FieldError(f"patch[{index}]", "is malformed, or its path is absent") from None
    bodies.check_depth(target)
    return target


# The library lets built-in errors through when an operation has the wrong shape.
_MISFITS = (
    jsonpatch.JsonPatchException,
    jsonpointer.JsonPointerException,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)
