"""Drills that harm the hub's replicas or its etcd."""

import asyncio

from multikueue.sandbox.drills.fleet import VICTIM
from multikueue.sandbox.drills.stage import Stage
from multikueue.sandbox.drills.waiting import Failure
from multikueue.store.election import LEASE_SECONDS


async def leader_kill(stage: Stage) -> None:
    """The leading hub is killed."""
    leader = await stage.fleet.replicas.leader()
    await stage.strike(f"SIGKILL to the leader, {leader.data_dir.name}")
    await leader.process.kill()
    await stage.recover(VICTIM)
    await leader.process.start()
    stage.note(f"{leader.data_dir.name} was started again, and stands by")


async def leader_freeze(stage: Stage) -> None:
    """The leading hub is frozen past its lease, and then thawed."""
    replicas = stage.fleet.replicas
    leader = await replicas.leader()
    await stage.strike(f"SIGSTOP to the leader, {leader.data_dir.name}")
    leader.process.freeze()
    await stage.recover(VICTIM)
    leader.process.thaw()
    stage.note(f"SIGCONT to {leader.data_dir.name}, which still takes itself to lead")

    async def stands_by() -> bool:
        await leader.process.until_ready()
        return await replicas.leader() is not leader

    await stage.see(f"{leader.data_dir.name} stands by", stands_by)
    await stage.probe(VICTIM)


async def etcd_member_loss(stage: Stage) -> None:
    """The etcd member that leads the other two is killed."""
    member = await stage.fleet.etcd.leader()
    await stage.strike(f"SIGKILL to etcd's leader, {member.name}")
    await member.kill()
    await stage.recover(VICTIM)
    await member.start()
    stage.note(f"{member.name} was started again")


async def quorum_loss(stage: Stage) -> None:
    """Two etcd members of three are killed, for longer than the hub's lease."""
    etcd = stage.fleet.etcd
    lost = etcd.members[:2]
    await stage.strike(f"SIGKILL to {lost[0].name} and {lost[1].name}")
    await asyncio.gather(*(member.kill() for member in lost))
    submitting = stage.load.submit()
    acknowledged, _ = await asyncio.wait([submitting], timeout=LEASE_SECONDS + 1)
    if acknowledged:
        raise Failure("the hub acknowledged a job while etcd had no quorum")
    stage.note("a job sent meanwhile was not acknowledged; starting both members again")
    await asyncio.gather(etcd.mend(), stage.recover(VICTIM))
