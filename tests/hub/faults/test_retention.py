"""Finished jobs do not fill etcd."""

from multikueue.model.objects import key_of
from multikueue.model.resources import JOB
from tests.support.waiting import until

CONFIG = {"keepFinished": "1s", "keepRemote": "1h"}


async def test_a_finished_job_goes_after_keep_finished_unless_it_has_its_own_time_to_live(fleet):
    team = await fleet.team(gke=3)
    running = await team.submit("running")
    lasting = await team.submit("lasting", seconds=0, ttlSecondsAfterFinished=3600)
    await lasting.until("Complete")
    for exit_code in (0, 1):
        job = await team.submit(exit_code=exit_code, seconds=0)
        fleet.checker.deleted({"metadata": {"uid": job.uid}})

    async def kept():
        jobs = await fleet.hub.client.items(JOB.path(team.name))
        return [key_of(job)[1] for job in jobs] == ["lasting", "running"]

    await until(kept)
    await team.until_holding(JOB, "gke", "gke")
    assert (await fleet.checker.verdict()).runs == 4
    for job in (running, lasting):
        await job.delete()
    await fleet.ends_clean()
