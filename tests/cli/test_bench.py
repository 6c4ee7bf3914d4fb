import json

from multikueue.model.resources import JOB
from tests.cli.command import saved
from tests.hub.builders import job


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


async def test_a_file_that_is_not_one_job_is_refused_before_anything_starts(offline):
    file = saved(job("one"), job("two"))
    assert "must hold one batch/v1 Job" in await offline.fails("bench", "-f", file)
