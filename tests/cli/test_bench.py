import asyncio
import json
from types import SimpleNamespace

from multikueue.cli.bench.load import Driver, Load, template_from
from multikueue.model.resources import JOB
from tests.cli.command import saved
from tests.hub.builders import job
from tests.support.waiting import until


async def test_a_load_on_a_hub_is_timed_by_stage_and_then_deleted(cli, team):
    bystander = await team.submit("bystander", cpu=0.1, seconds=0)
    flags = "--kubeconfig", team.fleet.hub.kubeconfig, "--queue", "main", "-o", "json"
    async with cli.running("bench", "--jobs", "3", *map(str, flags)) as process:
        report = json.loads((await process.communicate())[0])

    assert (process.returncode, report["jobs"], report["completed"]) == (0, 3, 3)
    assert report["completedPerSecond"] * report["seconds"] >= 2.99
    seen = {row["stage"]: row for row in report["fromSubmission"]}
    assert seen["accepted"]["p99"] <= seen["finished"]["p99"] <= report["seconds"]
    counts = {(row["stage"], row["cluster"]): row["count"] for row in report["stages"]}
    assert counts["dispatch", ""] == counts["prepare", "gke"] == 3
    left = await team.fleet.hub.client.items(JOB.path(team.name))
    assert [each["metadata"]["name"] for each in left] == [bystander.name]


async def test_jobs_that_a_plain_cluster_never_runs_are_reported_and_deleted(cli, team):
    worker, file = team.fleet.workers["gke"], saved(job("too-large", cpu=3))
    flags = "--kubeconfig", worker.kubeconfig, "-f", file, "--timeout", "200ms"
    async with cli.running("bench", "--jobs", "2", *map(str, flags)) as process:
        out, err = await process.communicate()

    assert process.returncode == 1 and out.startswith(b"0 of 2 jobs completed")
    assert b"2 jobs did not finish" in err
    await team.until_nothing_is_held()


async def test_jobs_that_are_on_their_way_at_ctrl_c_are_deleted_too():
    sent, landed, may_land = [], [], asyncio.Event()

    async def create(_, obj):
        sent.append(obj)
        await may_land.wait()
        landed.append(obj)

    async def delete_all(*_):
        landed.append("delete")

    client = SimpleNamespace(create=create, request=delete_all)
    driver = Driver(client, "team", Load(template_from(None, None), 100, 0, 60), lambda: None)
    submitting = asyncio.create_task(driver._submit_all())
    await until(lambda: len(sent) == 16)
    submitting.cancel()
    await asyncio.wait([submitting])
    asyncio.get_running_loop().call_soon(may_land.set)
    await driver.clean_up()
    assert landed == [*sent, "delete"]


async def test_a_file_that_is_not_one_job_is_refused_before_anything_starts(offline):
    file = saved(job("one"), job("two"))
    assert "must hold one batch/v1 Job" in await offline.fails("bench", "-f", file)
