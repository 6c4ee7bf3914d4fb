import asyncio
import base64
import json
import ssl
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import aiohttp
import yaml

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"


class Answer(NamedTuple):
    code: int
    body: Any
    headers: Any

    @property
    def field(self):
        """The field that a 422 names."""
        assert (self.code, self.body["reason"]) == (422, "Invalid"), self.body
        return self.body["details"]["causes"][0]["field"]


class Http:
    """Sends exactly what it is given, and raises for no status."""

    def __init__(self, kubeconfig):
        config = yaml.safe_load(kubeconfig.read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self.session = aiohttp.ClientSession(
            cluster["server"],
            headers={"Authorization": f"Bearer {user['token']}"},
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=authority)),
            read_bufsize=2**22,
        )

    async def __call__(
        self, method, path, body=None, media="application/json", *, headers=None, **query
    ):
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        headers = {"Content-Type": media, **(headers or {})}
        payload = aiohttp.BytesPayload(data) if data else None
        async with self.session.request(
            method, path, data=payload, params=query, headers=headers
        ) as response:
            is_json = response.content_type == "application/json"
            read = await (response.json() if is_json else response.text())
            return Answer(response.status, read, response.headers)

    @asynccontextmanager
    async def watch(self, path, **query):
        """Gives a function that reads the next event's type and object, or None at the end."""
        async with self.session.get(path, params={"watch": "true", **query}) as response:
            assert response.status == 200

            async def following():
                line = await asyncio.wait_for(response.content.readline(), 90)
                return tuple(json.loads(line).values()) if line else None

            yield following
