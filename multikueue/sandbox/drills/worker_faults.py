"""Drills that harm one worker, or the network to it. The other must keep getting jobs."""

import asyncio
from functools import partial

from multikueue.sandbox.drills.fleet import BYSTANDER, VICTIM, WORKER_LOST_SECONDS, WORKERS
from multikueue.sandbox.drills.stage import Stage
from multikueue.sandbox.drills.waiting import expecting

_DELAY_SECONDS = 0.3


async def worker_partition(stage: Stage) -> None:
    """A worker is cut off for longer than --worker-lost-timeout. Its jobs are marked Wait."""
    relay = stage.fleet.relays[VICTIM]
    await stage.strike(f"connections to {VICTIM} are dropped, and new ones refused")
    await relay.cut()
    await stage.see_unhealthy(VICTIM)
    await asyncio.gather(stage.probe(BYSTANDER), asyncio.sleep(WORKER_LOST_SECONDS + 1))
    await _mend_network(stage, VICTIM)


async def worker_loss(stage: Stage) -> None:
    """A job marked Move leaves a worker that is cut off. When that returns, one copy remains."""
    load = stage.load
    async with expecting("a job marked Move to run"):
        job, lost = await load.start_endless(None, policy="Move")
    [other] = set(WORKERS) - {lost}
    await stage.strike(f"connections to {lost}, where {job} is marked Move, are dropped")
    await stage.fleet.relays[lost].cut()
    stage.moves += 1
    await stage.see(f"{job} runs on {other} too", partial(load.running_pods, other, job))
    await _mend_network(stage, lost)

    async def has_stopped() -> bool:
        return not await load.running_pods(lost, job)

    await stage.see(f"{job} has stopped on {lost}", has_stopped)


async def worker_hang(stage: Stage) -> None:
    """A worker accepts connections and says nothing. What was sent to it arrives late."""
    await stage.strike(f"connections to {VICTIM} stay open, and nothing passes")
    stage.fleet.relays[VICTIM].hang()
    await stage.probe(BYSTANDER)
    await stage.see_unhealthy(VICTIM)
    await _mend_network(stage, VICTIM)


async def worker_delay(stage: Stage) -> None:
    """The network to a worker is slow, and then drops what was on its way."""
    relay = stage.fleet.relays[VICTIM]
    await stage.strike(f"all traffic with {VICTIM} takes {_DELAY_SECONDS} s longer each way")
    relay.delay(_DELAY_SECONDS)
    await asyncio.gather(stage.probe(BYSTANDER), stage.probe(VICTIM))
    stage.note("FAULT: its connections are dropped, with requests and replies in them")
    await relay.cut()
    await _mend_network(stage, VICTIM)


async def apiserver_restart(stage: Stage) -> None:
    """A worker's kube-apiserver is killed and started again."""
    apiserver = stage.fleet.workers[VICTIM].plane.apiserver
    await stage.strike(f"SIGKILL to {apiserver.name}")
    await apiserver.kill()
    await stage.see_unhealthy(VICTIM)
    await stage.probe(BYSTANDER)
    stage.note(f"starting {apiserver.name} again")
    await asyncio.gather(apiserver.start(), stage.recover(VICTIM))


async def agent_kill(stage: Stage) -> None:
    """A worker's only agent is killed and started again."""
    agent = stage.fleet.workers[VICTIM].agent
    await stage.strike(f"SIGKILL to {agent.name}")
    await agent.kill()
    await stage.probe(BYSTANDER)
    stage.note(f"starting {agent.name} again; it must wait out its own Lease")
    await asyncio.gather(agent.start(), stage.recover(VICTIM))


async def _mend_network(stage: Stage, cluster: str) -> None:
    await stage.fleet.relays[cluster].mend()
    stage.note(f"the network to {cluster} is mended")
    await stage.recover(cluster)
