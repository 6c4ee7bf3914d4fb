"""Refusals, with the codes and the wording that Kubernetes clients expect."""

from multikueue.model.errors import ApiError, FieldError
from multikueue.model.objects import Object
from multikueue.model.resources import Resource


def details(resource: Resource, name: str) -> Object:
    return {"name": name, "group": resource.group, "kind": resource.plural}


def bad_request(message: str) -> ApiError:
    return ApiError(400, "BadRequest", message)


def not_found(resource: Resource, name: str) -> ApiError:
    return ApiError(404, "NotFound", f'{resource.name} "{name}" not found', details(resource, name))


def not_allowed(message: str) -> ApiError:
    return ApiError(405, "MethodNotAllowed", message)


def already_exists(resource: Resource, name: str) -> ApiError:
    message = f'{resource.name} "{name}" already exists'
    return ApiError(409, "AlreadyExists", message, details(resource, name))


def conflict(resource: Resource, name: str, why: str) -> ApiError:
    message = f'Operation cannot be fulfilled on {resource.name} "{name}": {why}'
    return ApiError(409, "Conflict", message, details(resource, name))


def too_large(what: str, most: int) -> ApiError:
    return ApiError(413, "RequestEntityTooLarge", f"{what} is over the limit of {most >> 20} MiB")


def too_many(why: str, seconds: int = 1) -> ApiError:
    message = f"too many requests: {why}"
    return ApiError(429, "TooManyRequests", message, {"retryAfterSeconds": seconds})


def unsupported_media(message: str) -> ApiError:
    return ApiError(415, "UnsupportedMediaType", message)


def invalid(resource: Resource, name: str, error: FieldError) -> ApiError:
    cause = {"reason": "FieldValueInvalid", "field": error.field, "message": error.message}
    found = details(resource, name) | {"kind": resource.kind, "causes": [cause]}
    return ApiError(422, "Invalid", f'{resource.kind} "{name}" is invalid: {error}', found)


def unavailable(message: str, *, retry: bool = False) -> ApiError:
    """With `retry`, clients repeat the request by themselves, so that must be safe."""
    return ApiError(503, "ServiceUnavailable", message, {"retryAfterSeconds": 1} if retry else None)


def in_doubt(why: str) -> ApiError:
    return unavailable(f"the change may or may not be stored: {why}")


def version_too_large(asked: int, current: int) -> ApiError:
    message = f"Too large resource version: {asked}, current: {current}"
    cause = {"reason": "ResourceVersionTooLarge", "message": "Too large resource version"}
    return ApiError(504, "Timeout", message, {"causes": [cause]})
