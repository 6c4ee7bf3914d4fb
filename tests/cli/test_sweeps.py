import re
from types import SimpleNamespace

from multikueue.cli.client.jobs.cancelling import _delete_unless_finished
from multikueue.cli.client.jobs.lookup import find_row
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

    code, _, err = await cli.run("submit", "jobs.yaml")
    first, others = err.splitlines()
    assert code == 1 and '"lr-0" already exists; if an earlier `submit` sent it' in first
    assert others.endswith("39 more jobs refused for the reason of jobs.yaml:1")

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


async def test_a_job_that_finishes_during_a_cancel_keeps_its_result(cli, team):
    hub = team.fleet.hub.client
    ending, edited = await team.submit("ending"), await team.submit("edited")
    await ending.until("Running")
    rows = [await find_row(hub, (team.name, f"{name}.job")) for name in ("ending", "edited")]
    await ending.finish()
    team.fleet.checker.deleted(await hub.patch(edited.path, {"metadata": {"labels": {"a": "b"}}}))

    outcomes = [await _delete_unless_finished(SimpleNamespace(client=hub), row) for row in rows]
    assert [each.state for each in outcomes] == ["Skipped", "Cancelled"]
    assert [row["state"] for row in (await cli.json("get"))["items"]] == ["Complete"]


def test_refusals_that_differ_only_in_a_name_are_taken_together():
    reasons = ('workloads "job-a-1f" is invalid', 'workloads "job-b-c3" is invalid', "it is late")
    outcomes = [Outcome("team", "a", "Job", REFUSED, reason, None) for reason in reasons]
    assert [(t.jobs, t.reason) for t in tallies_of(outcomes)] == [(2, reasons[0]), (1, reasons[2])]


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
