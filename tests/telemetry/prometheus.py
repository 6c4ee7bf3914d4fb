"""A real Prometheus, which scrapes a hub and an agent and has the project's alert rules."""

import base64
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import yaml

from multikueue.host.binaries import binary
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.host.processes import Child

ALERTS = Path(__file__).parents[2] / "deploy" / "alerts.yaml"


class Prometheus:
    def __init__(self, http):
        self._http = http

    async def get(self, path, **query):
        async with self._http.get(f"/api/v1/{path}", params=query) as response:
            return (await response.json())["data"]

    async def value(self, query):
        """None unless the query gives one series."""
        found = (await self.get("query", query=query))["result"]
        return float(found[0]["value"][1]) if len(found) == 1 else None

    async def is_ready(self):
        with suppress(aiohttp.ClientError):
            async with self._http.get("/-/ready") as response:
                return response.ok


@asynccontextmanager
async def running_prometheus(folder, hub_kubeconfig, agent_address):
    kubeconfig, address = yaml.safe_load(hub_kubeconfig.read_text()), f"{LOOPBACK}:{reserve_port()}"
    cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
    (folder / "ca.crt").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    hub = {
        "job_name": "hub",
        "scheme": "https",
        "tls_config": {"ca_file": "ca.crt"},
        "authorization": {"credentials": user["token"]},
        "static_configs": [{"targets": [cluster["server"].removeprefix("https://")]}],
    }
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [
            hub,
            {"job_name": "agent", "static_configs": [{"targets": [agent_address]}]},
        ],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    argv = [str(await binary("prometheus")), f"--web.listen-address={address}"]
    async with aiohttp.ClientSession(f"http://{address}") as http:
        client = Prometheus(http)
        log = folder / "prometheus.log"
        async with Child("Prometheus", argv, log=log, ready=client.is_ready, cwd=folder):
            yield client
