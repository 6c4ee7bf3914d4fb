import asyncio
import json
import re

import pytest

from multikueue.cli.client.jobs import sweeps
from multikueue.cli.client.jobs.outcomes import REFUSED, Outcome, tallies_of
from multikueue.cli.client.jobs.retrying import successor_of
from multikueue.model.labels import RETRIED_AS
from multikueue.model.resources import JOB
from multikueue.model.resources import WORKLOAD_PRIORITY_CLASS as CLASSES
from tests.cli.command import saved, table
from tests.hub.builders import HIGH, job
from tests.hub.submitted import Submitted
from tests.support.waiting import until

SWEEP = "-l", "sweep=lr"


def counts(report):
    return [(each["jobs"], each["state"]) for each in report["summary"]]


async def test_a_sweep_is_submitted_summed_up_reprioritized_and_cancelled(cli, team):
    holder = await team.submit("holder", 2)
    await holder.until("Running")
    sizes = [1] * 38 + [64] * 2
    jobs = (job(f"lr-{n}", cpu, marks={"sweep": "lr"}) for n, cpu in enumerate(sizes))
    assert await cli("submit", saved(*jobs)) == "40 of 40 jobs submitted\n"

    async def is_summed_up():
        """The hub accepts a burst before it tries the jobs, which gives them their reasons."""
        summary = await cli.json("get", *SWEEP, "--summary")
        return counts(summary) == [(38, "Waiting"), (2, "Waiting")]

    await until(is_summed_up)
    code, out, err = await cli.run("get", *SWEEP)
    assert (code, len(table(out))) == (0, 41) and re.search(r"^ +38 +Waiting +lr-0 ", err, re.M)

    code, out, err = await cli.run("submit", "jobs.yaml", "-o", "json")
    *named, others = err.splitlines()
    assert code == 1 and '"lr-0" already exists; that job is left as it is' in named[0]
    assert len(named) == 32 and "8 more jobs refused for the reason of jobs.yaml:" in others
    assert [each["name"] for each in json.loads(out)["refused"]] == [f"lr-{n}" for n in range(40)]

    for wanted, priority in (("7", 7), (HIGH, 10), ("5", 5), (HIGH, 10)):
        assert counts(await cli.json("reprioritize", *SWEEP, "--to", wanted)) == [(40, "Changed")]
        assert (await cli.json("explain", "lr-39"))["priority"] == priority
    assert "skipped: it is Running" in await cli("reprioritize", "holder", "--to", HIGH)
    assert "the hub has fleet-high" in await cli.fails("reprioritize", *SWEEP, "--to", "hihg")
    assert (await cli.fails("reprioritize", *SWEEP, "--to", 2**31)).startswith("--to: ")

    for name in ("lr-0", "lr-1"):
        await team.fleet.hub.client.patch(
            JOB.path(team.name, name), {"metadata": {"labels": {"a": "b"}}}
        )
    assert await cli("retry", "-l", "a=b") == "2 jobs skipped, such as lr-0: it is Waiting\n"

    assert table(await cli("cancel", *SWEEP))[1][:2] == ["40", "Cancelled"]
    assert [row["name"] for row in (await cli.json("get"))["items"]] == ["holder"]


async def test_a_job_given_its_class_again_follows_that_class(cli, team):
    hub, name = team.fleet.hub.client, team.name
    await hub.create(CLASSES.path(), CLASSES.manifest(name, value=1))
    await team.submit("large", cpu=64)
    for wanted in (name, 5, name):
        await cli("reprioritize", "large", "--to", wanted)
    await hub.patch(CLASSES.path(name=name), {"value": 2})
    assert (await cli.json("explain", "large"))["priority"] == 2


@pytest.fixture
async def after_listing(monkeypatch):
    """Has a step run between a sweep's list and its changes, as one may in a long sweep."""
    loop, chosen_rows = asyncio.get_running_loop(), sweeps.chosen_rows

    def arrange(step):
        async def listed(*args, **options):
            found = await chosen_rows(*args, **options)
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(step(), loop))
            return found

        monkeypatch.setattr(sweeps, "chosen_rows", listed)

    return arrange


async def test_a_job_that_finishes_during_a_cancel_keeps_its_result(cli, team, after_listing):
    ending, edited, gone = [await team.submit(name) for name in ("ending", "edited", "gone")]
    await ending.until("Running")

    async def meanwhile():
        await ending.finish()
        await gone.delete()
        marked = await team.fleet.hub.client.patch(edited.path, {"metadata": {"labels": {"a": ""}}})
        team.fleet.checker.deleted(marked)

    after_listing(meanwhile)
    assert (await cli("cancel", "ending", "edited", "gone")).splitlines() == [
        "job/edited cancelled",
        "job/ending skipped: it is Complete; `kubectl delete` removes it",
        "job/gone skipped: it is gone",
    ]
    assert [row["state"] for row in (await cli.json("get"))["items"]] == ["Complete"]


async def test_a_job_that_starts_during_a_reprioritize_keeps_its_priority(cli, team, after_listing):
    holder = await team.submit("holder", 2)
    await holder.until("Running")
    next_in_line = await team.submit("next")

    async def meanwhile():
        await holder.finish()
        await next_in_line.until("Running")

    after_listing(meanwhile)
    assert await cli("reprioritize", "next", "--to", 5) == "job/next skipped: it is Running\n"


def test_refusals_that_differ_only_in_the_jobs_name_are_taken_together():
    alike = 'workloads "job-a-1f" is invalid', 'workloads "job-b-c3" is invalid'
    others = 'namespaces "visoin" not found', 'namespaces "speach" not found'
    outcomes = [Outcome("team", "a", "Job", REFUSED, reason, None) for reason in alike + others]
    tallies = {each.reason: each.jobs for each in tallies_of(outcomes)}
    assert tallies == {alike[0]: 2, others[0]: 1, others[1]: 1}


async def test_each_failed_job_is_retried_once(cli, team):
    hub, marks = team.fleet.hub.client, {"sweep": "lr"}
    good, bad = await team.submit("good", marks=marks), await team.submit("bad", marks=marks)
    await good.finish()
    await bad.finish(succeed=False)
    told = "job/bad retried as bad-r2\njob/good skipped: it is Complete\n"
    assert await cli("retry", *SWEEP) == told

    await hub.patch(bad.path, {"metadata": {"annotations": {RETRIED_AS: None}}})  # interrupted
    assert await cli("retry", "bad") == "job/bad skipped: it has been retried\n"
    await Submitted(team.fleet, await hub.get(JOB.path(team.name, "bad-r2"))).finish(succeed=False)

    await team.submit("bad-r3", cpu=64)
    code, out, _ = await cli.run("retry", *SWEEP)
    assert code == 1 and "job/bad-r2 refused: " in out and "already exists" in out


def test_long_names_that_differ_at_the_end_get_retries_that_differ():
    def retry_of(name):
        return successor_of({"metadata": {"name": name, "uid": name}})["metadata"]["name"]

    names = [retry_of("x" * 62 + last) for last in "ab"]
    assert names[0] != names[1] and {len(name) for name in names} == {63}
    assert retry_of("model-r50") == "model-r50-r2"
