"""One `WorkerLink` for each MultiKueueCluster, on the credentials that it names now."""

import asyncio
import base64
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.policy import checks_secrets, namespaces_of
from multikueue.hub.settings import HubSettings
from multikueue.hub.workers.link import WorkerLink
from multikueue.hub.workers.turnstile import Turnstile
from multikueue.kube.access import kubeconfig
from multikueue.model.errors import Problem
from multikueue.model.objects import Object, dig
from multikueue.model.resources import KUEUE_NAMESPACE, MULTIKUEUE_CLUSTER, SECRET
from multikueue.store.database import Database


@dataclass(frozen=True)
class _Credentials:
    origin: str
    path: Path | None = None
    content: bytes | None = None
    problem: str = ""

    def open(self) -> kubeconfig.Kubeconfig:
        if self.path:
            return kubeconfig.from_file(self.path)
        if self.content:
            return kubeconfig.from_untrusted(self.origin, self.content)
        raise Problem(f"{self.origin} {self.problem}")


class _Terms(NamedTuple):
    """Equal for as long as a link may stay as it is."""

    uid: str
    """So that a cluster that is deleted and added again is connected afresh."""
    credentials: _Credentials
    namespaces: frozenset[str] | None
    checks_secrets: bool


def cluster_for_flag(name: str, path: Path) -> Object:
    """What `--worker NAME=PATH` is short for."""
    source = {"kubeConfig": {"locationType": "Path", "location": str(path)}}
    return MULTIKUEUE_CLUSTER.manifest(name, spec={"clusterSource": source})


class LinkPool:
    def __init__(self, database: Database, settings: HubSettings, events: Callable[[], Dispatcher]):
        self.links: dict[str, WorkerLink] = {}
        self._database = database
        self._settings = settings
        self._events = events
        self._running: dict[str, tuple[_Terms, asyncio.Task[None]]] = {}
        self._outdated = asyncio.Event()
        self._turnstile = Turnstile()

    def refresh(self) -> None:
        """Call when a MultiKueueCluster or a Secret has changed."""
        self._outdated.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._outdated.clear()
                clusters = (e.object() for e in self._database.all_latest(MULTIKUEUE_CLUSTER))
                wanted = {c["metadata"]["name"]: self._terms(c) for c in clusters}
                for name in list(self._running):
                    if wanted.get(name) != self._running[name][0]:
                        await self._stop(name)
                urgency = self._events().setup.arrivals.urgency
                for name in sorted(wanted.keys() - self._running.keys(), key=urgency):
                    _, credentials, namespaces, secrets = wanted[name]
                    shared = self._events, self._database.hub_id, self._turnstile
                    link = WorkerLink(name, credentials.open, *shared, namespaces, secrets)
                    self.links[name] = link
                    self._running[name] = wanted[name], tasks.create_task(link.run())
                await self._outdated.wait()

    async def _stop(self, name: str) -> None:
        _, task = self._running.pop(name)
        task.cancel()
        await asyncio.wait([task])
        del self.links[name]
        self._events().workers.lost(name, "its credentials or namespaces have changed")

    def _terms(self, cluster: Object) -> _Terms:
        return _Terms(
            cluster["metadata"]["uid"],
            self._credentials(cluster),
            namespaces_of(cluster),
            checks_secrets(cluster),
        )

    def _credentials(self, cluster: Object) -> _Credentials:
        name = cluster["metadata"]["name"]
        source = dig(cluster, "spec", "clusterSource", "kubeConfig")
        if source is None:
            return _Credentials("clusterProfileRef", problem="is not supported; use kubeConfig")
        if source.get("locationType") == "Path":
            return self._from_path(name, Path(source["location"]))
        key = KUEUE_NAMESPACE, source["location"]
        origin = f"Secret {'/'.join(key)}"
        if (secret := self._database.latest(SECRET, key)) is None:
            return _Credentials(origin, problem="does not exist")
        content = base64.b64decode(dig(secret.object(), "data", "kubeconfig") or "")
        return _Credentials(origin, content=content, problem="has no key named kubeconfig")

    def _from_path(self, name: str, path: Path) -> _Credentials:
        """A file may run a command, so it must be one that the operator gave this process."""
        folder = self._settings.kubeconfig_dir
        if path == self._settings.workers.get(name) or (
            path.is_relative_to(folder) and ".." not in path.parts and ":" not in str(path)
        ):
            return _Credentials(str(path), path=path)
        problem = f"was not given to this hub; pass --worker {name}=FILE, or put it in {folder}"
        return _Credentials(str(path), problem=problem)
