"""One agent leads at a time: the holder of a Lease."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime

from multikueue.agent.settings import NAME
from multikueue.kube.client import KubeClient
from multikueue.kube.informer import Informer
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Key, Object, dig, version_of
from multikueue.model.resources import LEASE

log = logging.getLogger(__name__)

# Of the lease's time. What is left lets a deposed leader's last writes land before another starts.
_TRUSTED_PART = 0.75
_RENEWAL_PART = 0.2
_RETRY_SECONDS = 0.25


class Deposed(Problem):
    def __init__(self) -> None:
        super().__init__("this agent could not renew its Lease, and has stopped leading")


class Lease:
    """Clocks are never compared: a Lease has run out once it is seen unchanged for its time."""

    def __init__(self, client: KubeClient, namespace: str, identity: str, seconds: int) -> None:
        self._client = client
        self._namespace = namespace
        self._path = LEASE.path(namespace, NAME)
        self._identity = identity
        self._seconds = seconds
        self._known: Object | None = None
        self._trusted_until = 0.0

    async def acquire(self) -> None:
        changed = asyncio.Event()

        def note(_: Key, lease: Object | None) -> None:
            # One that was deleted still runs its time: its holder may not have noticed yet.
            self._known = lease or (self._known and self._known | {"metadata": {}})
            changed.set()

        self._known = await self._client.find(self._path)
        only = {"fieldSelector": f"metadata.name={NAME}"}
        informer = Informer(self._client, LEASE, note, namespace=self._namespace, query=only)
        if rival := self._rival():
            log.info("standing by while %s leads", rival)
        async with asyncio.TaskGroup() as tasks:
            watch = tasks.create_task(informer.run_forever())
            while True:
                changed.clear()
                patience = dig(self._known, "spec", "leaseDurationSeconds") if self._rival() else 0
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), patience or 0)
                if not changed.is_set() and await self._claim():
                    break
            watch.cancel()

    async def keep(self) -> None:
        """Ends only by raising."""
        delay = self._seconds * _RENEWAL_PART
        while True:
            await asyncio.sleep(delay)
            self.check()
            try:
                async with asyncio.timeout(self._trusted_until - time.monotonic()):
                    renewed = await self._claim()
            except (Problem, TimeoutError):
                renewed = False
            if self._rival():
                raise Deposed
            delay = self._seconds * _RENEWAL_PART if renewed else _RETRY_SECONDS

    def check(self) -> None:
        """Call it before each write: a process that was frozen does not know that it was."""
        if time.monotonic() > self._trusted_until:
            raise Deposed

    async def release(self) -> None:
        self._trusted_until = 0.0
        with suppress(Problem, TimeoutError):  # it then runs out by itself
            async with asyncio.timeout(self._seconds * _RENEWAL_PART):
                self._known = await self._client.get(self._path)
                if not self._rival():
                    metadata = {"resourceVersion": version_of(self._known)}
                    change = {"metadata": metadata, "spec": {"holderIdentity": None}}
                    await self._client.patch(self._path, change)

    def _rival(self) -> str | None:
        holder: str | None = dig(self._known, "spec", "holderIdentity")
        return None if holder == self._identity else holder

    async def _claim(self) -> bool:
        began, version = time.monotonic(), dig(self._known, "metadata", "resourceVersion")
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": self._seconds,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        try:
            if version:
                change = {"metadata": {"resourceVersion": version}, "spec": spec}
                self._known = await self._client.patch(self._path, change)
            else:
                lease = {"metadata": {"name": NAME}, "spec": spec}
                self._known = await self._client.create(LEASE.path(self._namespace), lease)
        except ApiError as error:
            if error.code != 409 and not (version and error.code == 404):
                raise
            self._known = await self._client.find(self._path)
            return False
        self._trusted_until = began + self._seconds * _TRUSTED_PART
        return True
