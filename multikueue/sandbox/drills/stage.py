"""What a drill acts through: the fleet, the load, and a timeline of what it did and saw."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from multikueue.kube.client import KubeClient
from multikueue.model.conditions import is_true
from multikueue.model.resources import MULTIKUEUE_CLUSTER
from multikueue.sandbox.drills.fleet import DrillFleet
from multikueue.sandbox.drills.load import Load
from multikueue.sandbox.drills.results import Event
from multikueue.sandbox.drills.waiting import expecting, until

_BURST = 6
_DISPATCH_SECONDS = 0.1


@dataclass
class Stage:
    fleet: DrillFleet
    hub: KubeClient
    """A standby's, which no drill harms."""
    load: Load
    show: Callable[[Event], None]
    timeline: list[Event] = field(default_factory=list)
    seconds_to_recover: float | None = None
    moves: int = 0
    """How many jobs the drill has made run again, as their owners chose."""
    _began: float = field(default_factory=time.monotonic)

    def note(self, text: str) -> None:
        self.timeline.append(Event(seconds=round(time.monotonic() - self._began, 2), text=text))
        self.show(self.timeline[-1])

    async def strike(self, fault: str) -> None:
        """Do the harm as soon as this returns: several jobs are then at some step of dispatch."""
        for _ in range(_BURST):
            self.load.submit()
        await asyncio.sleep(random.uniform(0, _DISPATCH_SECONDS))
        self.note(f"FAULT: {fault}")

    async def see(self, what: str, check: Callable[[], Awaitable[object]]) -> None:
        async with expecting(f"this: {what}"):
            await until(check)
        self.note(what)

    async def see_unhealthy(self, cluster: str) -> None:
        async def is_inactive() -> bool:
            return not is_true(await self.hub.get(MULTIKUEUE_CLUSTER.path(name=cluster)), "Active")

        await self.see(f"the hub shows {cluster} as unhealthy", is_inactive)

    async def probe(self, cluster: str) -> float:
        began = time.monotonic()
        async with expecting(f"a new job to start on {cluster}"):
            await self.load.probe(cluster)
        seconds = round(time.monotonic() - began, 2)
        self.note(f"a new job started on {cluster}, {seconds:.2f} s after it was first sent")
        return seconds

    async def recover(self, cluster: str) -> None:
        """The time to recover counts from this call."""
        self.seconds_to_recover = await self.probe(cluster)


Drill = Callable[[Stage], Awaitable[None]]
"""It leaves every process running. Its docstring is what users read about it."""
