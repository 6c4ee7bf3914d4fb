"""A TCP relay on loopback, to put a bad network between the hub and one server."""

import asyncio
from asyncio import StreamReader, StreamWriter
from contextlib import suppress
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import yaml

from multikueue.host.files import write_private
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.kube.files.manifests import read_documents


class Relay:
    """Use as `async with Relay(url) as relay`, and send the client to `relay.url`."""

    def __init__(self, target: str) -> None:
        self._target = urlsplit(target)
        self._port = reserve_port()
        self.url = f"{self._target.scheme}://{LOOPBACK}:{self._port}"
        self._server: asyncio.Server | None = None
        self._flowing = asyncio.Event()
        self._delay = 0.0
        self._connections: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        await self.mend()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.cut()

    def delay(self, seconds: float) -> None:
        """Every byte, in either direction, takes from once to twice this long to pass."""
        self._delay = seconds

    def hang(self) -> None:
        """Connections stay open and new ones are accepted, but nothing passes."""
        self._flowing.clear()

    async def cut(self) -> None:
        """Drops every connection with what it held back, and refuses new ones."""
        if self._server:
            self._server.close()
            self._server = None
        await asyncio.sleep(0)  # lets a connection that was just accepted join the set
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def mend(self) -> None:
        """What a hang held back is delivered, late."""
        self._delay = 0
        self._flowing.set()
        self._server = self._server or await asyncio.start_server(self._take, LOOPBACK, self._port)

    def rewrite(self, kubeconfig: Path, path: Path) -> Path:
        """Writes to `path` a kubeconfig like this one, which goes through the relay."""
        [document] = read_documents(kubeconfig)
        document["clusters"][0]["cluster"]["server"] = self.url
        write_private(path, yaml.safe_dump(document).encode())
        return path

    def _take(self, reader: StreamReader, writer: StreamWriter) -> None:
        connection = asyncio.create_task(self._join(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.transport.abort())

    async def _join(self, reader: StreamReader, writer: StreamWriter) -> None:
        with suppress(OSError):
            far_reader, far = await asyncio.open_connection(LOOPBACK, self._target.port)
            try:
                await asyncio.gather(self._pump(reader, far), self._pump(far_reader, writer))
            finally:
                far.transport.abort()

    async def _pump(self, reader: StreamReader, writer: StreamWriter) -> None:
        with suppress(OSError):
            while data := await reader.read(2**16):
                if self._delay:
                    await asyncio.sleep(self._delay)
                await self._flowing.wait()
                if writer.is_closing():  # uvloop refuses a write then, and not with an OSError
                    return
                writer.write(data)
                await writer.drain()
        await self._flowing.wait()
        writer.close()
