"""Runs an installed chart's pods as processes, since no container engine is at hand.

Their commands, variables, files, probes and accounts are those on the API server. What is simulated
is the isolation: mounts move into a folder, and addresses and ports onto loopback.
"""

import asyncio
import base64
import os
import re
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp

from multikueue.host.binaries import binary
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.host.processes import Child
from multikueue.model.resources import CONFIG_MAP, POD, SECRET, SERVICE_ACCOUNT, Resource

DEPLOYMENT = Resource("apps", "v1", "Deployment", "deployments", True)
STATEFUL_SET = Resource("apps", "v1", "StatefulSet", "statefulsets", True)
SERVICE = Resource("", "v1", "Service", "services", True)

_MULTIKUEUE = """
from pathlib import Path
from multikueue.kube.access import kubeconfig
kubeconfig.POD_ACCOUNT = Path("account")
from multikueue.cli.main import main
main()
"""


class Pod:
    def __init__(self, plane, workload, number, folder):
        self.name = f"{workload['metadata']['name']}-{number}"
        self.namespace = workload["metadata"]["namespace"]
        self.labels = workload["spec"]["template"]["metadata"]["labels"]
        self.spec = dict(workload["spec"]["template"]["spec"])
        claims = workload["spec"].get("volumeClaimTemplates", ())
        self.spec["volumes"] = self.spec["volumes"] + [
            {"name": claim["metadata"]["name"], "persistentVolumeClaim": {"claimName": self.name}}
            for claim in claims
        ]
        [self.container] = self.spec["containers"]
        self.ports = {each["containerPort"]: reserve_port() for each in self.container["ports"]}
        self.root = folder / self.name
        service = workload["spec"].get("serviceName")
        self.host = service and f"{self.name}.{service}.{self.namespace}.svc.cluster.local"
        self._plane = plane

    def port(self, name):
        """The container's own number for it."""
        return next(p["containerPort"] for p in self.container["ports"] if p["name"] == name)

    async def process(self, neighbours=()):
        """Yet to be started. Raises if the API server would not admit the pod."""
        pod = {"metadata": {"generateName": f"{self.name}-"}, "spec": self.spec}
        await self._plane.client.create(POD.path(self.namespace), pod, {"dryRun": "All"})
        local = self._localizer(neighbours)
        await self._mount(local)
        fields = {"status.podIP": LOOPBACK, "metadata.name": self.name}
        env = {
            each["name"]: each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
            for each in self.container.get("env", ())
        }
        program, *words = (
            local(re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], word))
            for word in self.container["command"] + self.container.get("args", [])
        )
        image = {"multikueue": [sys.executable, "-c", _MULTIKUEUE], "etcd": [await binary("etcd")]}
        env = {name: local(value) for name, value in env.items()} | await self._account()
        env |= {"PATH": os.environ["PATH"], "TMPDIR": local("/tmp")}
        argv, log = [*image[program], *words], self.root / "log"
        return Child(self.name, argv, log=log, ready=self._is_ready, env=env, cwd=self.root)

    async def passes(self, probe):
        probe = self.container[probe]
        action = probe.get("httpGet") or probe["tcpSocket"]
        port = self.ports[self.port(action["port"])]
        with suppress(aiohttp.ClientError, OSError):
            if "tcpSocket" in probe:
                return await _accepts(port)
            url = f"{action['scheme'].lower()}://{LOOPBACK}:{port}{action['path']}"
            async with aiohttp.ClientSession() as http, http.get(url, ssl=False) as response:
                return response.ok  # a kubelet checks no certificate either
        return False

    async def _is_ready(self):
        return await self.passes("readinessProbe") and await self.passes("livenessProbe")

    def _localizer(self, neighbours):
        mounts = [mount["mountPath"] for mount in self.container["volumeMounts"]]
        changes = {path: f"{self.root}{path}" for path in mounts} | {"0.0.0.0": LOOPBACK}
        changes |= {str(own): str(port) for own, port in self.ports.items()}
        for other in filter(lambda pod: pod.host, neighbours):
            changes |= {f"{other.host}:{a}": f"{LOOPBACK}:{b}" for a, b in other.ports.items()}
        pattern = rf"(?<![\w.])({'|'.join(map(re.escape, changes))})\b"
        return lambda text: re.sub(pattern, lambda found: changes[found[1]], text)

    async def _mount(self, local):
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            folder = self.root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in (await self._files(volumes[mount["name"]], local)).items():
                (folder / name).write_bytes(content)

    async def _files(self, volume, local):
        get = self._plane.client.get
        if source := volume.get("configMap"):
            data = (await get(CONFIG_MAP.path(self.namespace, source["name"])))["data"]
            return {name: local(text).encode() for name, text in data.items()}
        if source := volume.get("secret"):
            data = (await get(SECRET.path(self.namespace, source["secretName"])))["data"]
            items = source.get("items") or [{"key": key, "path": key} for key in data]
            return {item["path"]: base64.b64decode(data[item["key"]]) for item in items}
        return {}

    async def _account(self):
        if self.spec.get("automountServiceAccountToken") is False:
            return {}
        client, folder = self._plane.client, self.root / "account"
        path = SERVICE_ACCOUNT.path(self.namespace, self.spec["serviceAccountName"], "token")
        folder.mkdir(exist_ok=True)
        (folder / "token").write_text((await client.create(path, {"spec": {}}))["status"]["token"])
        (folder / "namespace").write_text(self.namespace)
        (folder / "ca.crt").write_bytes(self._plane.authority.pem)
        server = urlsplit(client.server)
        return {
            "KUBERNETES_SERVICE_HOST": server.hostname,
            "KUBERNETES_SERVICE_PORT": str(server.port),
        }


async def pods_of(plane, namespace, resource, name, folder):
    workload = await plane.client.get(resource.path(namespace, name))
    return [Pod(plane, workload, number, folder) for number in range(workload["spec"]["replicas"])]


async def _accepts(port):
    _, writer = await asyncio.open_connection(LOOPBACK, port)
    writer.close()
    return True
