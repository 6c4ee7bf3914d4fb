"""A pod's log, read through from its worker."""

from contextlib import AsyncExitStack

import aiohttp
from aiohttp import web

from multikueue.hub.api.pods.lookup import find_pod, open_on, passed_on
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.api.serving.streams import Stream
from multikueue.kube.transports.interface import Body
from multikueue.model.resources import POD

_LOG_OPTIONS = (
    *("container", "follow", "previous", "timestamps"),
    *("sinceSeconds", "sinceTime", "tailLines", "limitBytes"),
)


async def log(call: Call) -> web.StreamResponse:
    copy, _ = await find_pod(call, call.name)
    path = POD.path(call.namespace, call.name, "log")
    async with AsyncExitStack() as stack:
        source = await open_on(stack, copy, path, passed_on(call, _LOG_OPTIONS))
        stream = Stream(call, "text/plain")
        await stream.flush()
        if not await stream.follow(_relay_log(source, stream)):
            stream.abort()
    return stream.response


async def _relay_log(source: Body, stream: Stream) -> None:
    try:
        async for chunk in source.iter_any():
            await stream.add(chunk)
            await stream.flush()
    except aiohttp.ClientError:
        stream.abort()
