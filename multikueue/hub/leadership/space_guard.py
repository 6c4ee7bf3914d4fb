"""Keeps jobs from filling etcd as they run. A full etcd takes no commit, not even of a delete."""

import asyncio
import logging

from multikueue.hub.leadership.namespace_usage import NamespaceUsage
from multikueue.hub.leadership.runtime import Runtime
from multikueue.store.space import Space

log = logging.getLogger(__name__)

# What a Job's status and one attempt add to etcd's file. Retries and kept logs add more.
_RESULT_BYTES = 3 * 2**10
_LOOK_SECONDS = 0.5


class SpaceGuard:
    def __init__(self, space: Space, usage: NamespaceUsage, runtime: Runtime) -> None:
        self._space = space
        self._usage = usage
        self._runtime = runtime

    def shortage(self, uncommitted_bytes: int) -> str | None:
        """Each job that was accepted has room kept for its result, so that all of them can run."""
        self._keep_room()
        return self._space.shortage(uncommitted_bytes)

    async def run(self) -> None:
        """Should that room not do, no job starts until some are deleted."""
        world = self._runtime.dispatcher.world
        while True:
            self._keep_room()
            if (is_out := self._space.is_out(was=world.out_of_space)) != world.out_of_space:
                self._runtime.events().setup.space_changed(is_out=is_out)
                if is_out:
                    log.warning("etcd is almost full, so no job starts until some are deleted")
                else:
                    log.info("etcd has room for jobs to start again")
            await asyncio.sleep(_LOOK_SECONDS)

    def _keep_room(self) -> None:
        self._space.kept = self._usage.unfinished_jobs * _RESULT_BYTES
