"""A TCP relay on loopback, to put a bad network between the hub and one server."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

import yaml

from multikueue.host.ports import LOOPBACK, reserve_port


class Relay:
    """Use as `async with Relay(url) as relay`, and send the client to `relay.url`."""

    def __init__(self, target):
        self._target = urlsplit(target)
        self._port = reserve_port()
        self.url = f"{self._target.scheme}://{LOOPBACK}:{self._port}"
        self._server = None
        self._flowing = asyncio.Event()
        self._connections = set()

    async def __aenter__(self):
        await self.mend()
        return self

    async def __aexit__(self, *_):
        await self.cut()

    def hang(self):
        """Connections stay open and new ones are accepted, but nothing passes."""
        self._flowing.clear()

    async def cut(self):
        """Drops every connection with what it held back, and refuses new ones."""
        if self._server:
            self._server.close()
            self._server = None
        await asyncio.sleep(0)  # lets a connection that was just accepted join the set
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def mend(self):
        """What a hang held back is delivered, late."""
        self._flowing.set()
        self._server = self._server or await asyncio.start_server(self._take, LOOPBACK, self._port)

    def rewrite(self, kubeconfig, path):
        """Writes to `path` a kubeconfig like this one, which goes through the relay."""
        document = yaml.safe_load(kubeconfig.read_bytes())
        document["clusters"][0]["cluster"]["server"] = self.url
        path.write_text(yaml.safe_dump(document))
        return path

    def _take(self, reader, writer):
        connection = asyncio.create_task(self._join(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.transport.abort())

    async def _join(self, reader, writer):
        with suppress(OSError):
            far_reader, far = await asyncio.open_connection(LOOPBACK, self._target.port)
            try:
                await asyncio.gather(self._pump(reader, far), self._pump(far_reader, writer))
            finally:
                far.transport.abort()

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                await self._flowing.wait()
                writer.write(data)
                await writer.drain()
        await self._flowing.wait()
        writer.close()
