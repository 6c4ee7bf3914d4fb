import re

from multikueue.cli.client.jobs.retrying import successor_of
from multikueue.model.labels import RETRIED_AS
from multikueue.model.resources import JOB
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

    for wanted, priority in (("7", 7), (HIGH, 10)):
        assert counts(await cli.json("reprioritize", *SWEEP, "--to", wanted)) == [(40, "Changed")]
        assert (await cli.json("explain", "lr-39"))["priority"] == priority
    assert "skipped: it is Running" in await cli("reprioritize", "holder", "--to", HIGH)
    assert "the hub has fleet-high" in await cli.fails("reprioritize", *SWEEP, "--to", "hihg")

    for name in ("lr-0", "lr-1"):
        await team.fleet.hub.client.patch(
            JOB.path(team.name, name), {"metadata": {"labels": {"a": "b"}}}
        )
    assert await cli("retry", "-l", "a=b") == "2 jobs skipped, such as lr-0: it is Waiting\n"

    assert table(await cli("cancel", *SWEEP))[1][:2] == ["40", "Cancelled"]
    assert [row["name"] for row in (await cli.json("get"))["items"]] == ["holder"]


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
