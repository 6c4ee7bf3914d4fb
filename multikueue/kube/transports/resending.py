"""Keeps aiohttp from sending a write again after a hang-up: a stored one would seem refused."""

import aiohttp

_RESENT_WRITES = "PUT", "DELETE"


class HungUp(aiohttp.ClientError):
    """Its cause is the error after which aiohttp would have sent the request again."""


def middlewares_for(method: str) -> tuple[aiohttp.ClientMiddlewareType, ...] | None:
    return (_only_once,) if method in _RESENT_WRITES else None


async def _only_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise  # it was never sent
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise HungUp from error
