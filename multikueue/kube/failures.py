"""What a failed request means, in words that quote no credential, and whether it will pass."""

import os
import time

import aiohttp
import msgspec

from multikueue.model.errors import ApiError
from multikueue.model.objects import Object

CLOSED = "the connection closed"
_RESTART_SECONDS = 3.0  # for a server that answers 5xx. Longer would hide an outage


def passes(failure: ApiError, method: str, wait: str, began: float) -> bool:
    """Whether to heed its Retry-After. After any 5xx but 503, a write may have been stored."""
    if not wait.isdecimal():
        return False
    is_repeatable = failure.code == 503 or (failure.code >= 500 and method == "GET")
    is_brief = time.monotonic() + int(wait) < began + _RESTART_SECONDS
    return failure.code == 429 or (is_repeatable and is_brief)


def in_words(error: Exception) -> str:
    """aiohttp's own text for the first two quotes a proxy's URL, password and all."""
    if isinstance(error, aiohttp.InvalidURL | aiohttp.NonHttpUrlClientError):
        return "its address, or its proxy's, is not a valid http:// or https:// URL"
    if isinstance(error, aiohttp.ClientResponseError):
        is_refusal = isinstance(error, aiohttp.ClientHttpProxyError)
        return f"its proxy answers {error.status}" if is_refusal else "the answer is not HTTP"
    if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError):
        return CLOSED
    cause = getattr(error, "os_error", error)
    if isinstance(cause, ConnectionError) and cause.errno:
        return os.strerror(cause.errno)  # asyncio's own text is only "Connect call failed"
    return getattr(cause, "strerror", None) or str(cause) or "no answer in time"


class _Status(msgspec.Struct):
    message: str
    reason: str = ""
    details: Object | None = None


async def error_in(response: aiohttp.ClientResponse) -> ApiError:
    body = await response.read()
    try:
        status = msgspec.json.decode(body, type=_Status)
    except msgspec.DecodeError:  # from a proxy, or for a path that is not served
        status = _Status(
            f"{response.method} {response.url.path}: {response.status} {response.reason}"
        )
    return ApiError(response.status, status.reason, status.message, status.details)
