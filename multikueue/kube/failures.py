"""What a server's refusal says, and whether it will pass."""

import time

import msgspec

from multikueue.kube.transports.interface import Answer
from multikueue.model.errors import ApiError
from multikueue.model.objects import Object

_RESTART_SECONDS = 3.0  # for a server that answers 5xx. Longer would hide an outage


def passes(failure: ApiError, method: str, wait: str, began: float) -> bool:
    """Whether to heed its Retry-After. After any 5xx but 503, a write may have been stored."""
    if not wait.isdecimal():
        return False
    is_repeatable = failure.code == 503 or (failure.code >= 500 and method == "GET")
    is_brief = time.monotonic() + int(wait) < began + _RESTART_SECONDS
    return failure.code == 429 or (is_repeatable and is_brief)


class _Status(msgspec.Struct):
    message: str
    reason: str = ""
    details: Object | None = None


async def error_in(response: Answer, method: str, path: str) -> ApiError:
    body = await response.read()
    try:
        status = msgspec.json.decode(body, type=_Status)
    except msgspec.DecodeError:  # from a proxy, or for a path that is not served
        status = _Status(f"{method} {path}: {response.status} {response.reason}")
    return ApiError(response.status, status.reason, status.message, status.details)
