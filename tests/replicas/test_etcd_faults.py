import pytest

from multikueue.host.etcd import borrowed_etcd
from multikueue.model.errors import ApiError
from multikueue.model.resources import CONFIG_MAP, JOB
from tests.hub.builders import manifest
from tests.hub.checked_fleet import checked_fleet, running_hub
from tests.replicas.load import WORKER, steady_load
from tests.support.names import new_namespace
from tests.support.stores import FOREIGN, compact, connected, delete_from, fill_until_alarm
from tests.support.waiting import until

pytestmark = pytest.mark.long


async def test_every_job_runs_once_as_each_member_in_turn_dies_or_hangs(cluster, fleet):
    """So one of them is the member that the hub is on, and one is etcd's leader."""
    async with steady_load(fleet) as load:
        await (await cluster.leader()).kill()
        await load.progresses()
        for member in cluster.members:
            await cluster.mend()
            member.freeze()
            await load.progresses()
        await cluster.mend()


async def test_without_quorum_writes_get_503_jobs_run_on_and_the_hub_recovers(cluster, fleet):
    team = await fleet.team(**{WORKER: 100})
    job = await team.submit()
    await job.until("Running")
    for member in cluster.members[:2]:
        await member.kill()

    async def says_why():
        with pytest.raises(ApiError) as refusal:
            await team.submit(seconds=0)
        assert refusal.value.code == 503
        return "it has no quorum" in refusal.value.message

    await until(says_why)
    await job.end_pods()
    await cluster.mend()
    await job.until("Complete")
    await (await until(lambda: team.submit(seconds=0))).until("Complete")
    assert len(await job.attempts()) == 1


async def test_standbys_outlast_a_compaction_of_what_they_had_not_seen(cluster, replicas):
    leader, standbys = await replicas.leader(), await replicas.standbys()
    path = CONFIG_MAP.path(await new_namespace(leader.client))
    for hub in standbys:
        hub.process.freeze()
    for member in cluster.members:  # so that no watch of theirs lives to be sent the change
        await member.kill()
        await cluster.mend()
    made = await until(lambda: leader.client.create(path, manifest(CONFIG_MAP, "unseen")))
    async with connected(cluster.endpoint) as etcd:
        await compact(etcd)
    await replicas.mend()
    await leader.process.stop()
    successor = await replicas.leader()
    assert await successor.client.items(path) == [made]
    assert "reads afresh" in successor.process.log.read_text()


async def test_a_full_etcd_refuses_new_jobs_lets_others_finish_and_recovers(workers, tmp_path):
    (config := tmp_path / "hub.yaml").write_text("{etcd: {quota: 16Mi}, limits: {storage: 1Gi}}")
    async with (
        running_hub(tmp_path, workers, [f"--config={config}"]) as hub,
        checked_fleet(hub, workers) as fleet,
    ):
        team = await fleet.team(**{WORKER: 100})
        first, second = await team.submit(), await team.submit()
        await first.until("Running")
        await second.until("Running")
        bulky, stored = {"marks": {"kueue.x-k8s.io/queue-name": "none", "bulky": "yes"}}, []

        async def refused_for_good():
            try:
                stored.append(await team.submit(notes={"pad": "x" * 200_000}, **bulky))
            except ApiError as error:
                assert error.code == 503
                return len(stored) >= 35 and error.message

        assert "nearly full" in await until(refused_for_good)
        await first.finish()
        for job in stored:
            await job.delete()
        await (await until(lambda: team.submit(seconds=0))).until("Complete")
        assert "NOSPACE" not in hub.process.log.read_text()

        async with borrowed_etcd(tmp_path) as endpoint, connected(endpoint) as etcd:
            await fill_until_alarm(etcd)
            with pytest.raises(ApiError, match="full") as refusal:
                await team.submit(seconds=0)
            assert refusal.value.code == 503
            await second.end_pods()
            await delete_from(etcd, FOREIGN)
        await second.until("Complete")
        await (await until(lambda: team.submit(seconds=0))).until("Complete")
        assert not await hub.client.items(JOB.path(team.name), {"labelSelector": "bulky"})
