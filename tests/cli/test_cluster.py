"""`multikueue cluster ...` and `drill --evacuate`. The hub reaches gke through a relay."""

import asyncio
import os
import shutil
import sys

import pytest

from multikueue.hub.workers.pool import cluster_for_flag
from multikueue.model import labels
from multikueue.model.errors import Problem
from multikueue.model.resources import MULTIKUEUE_CLUSTER
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.relay import Relay
from tests.cli.command import interrupt, line_with, table
from tests.hub.checked_fleet import running_hub
from tests.support.waiting import until


@pytest.fixture(scope="module")
async def relay(workers):
    async with Relay(workers["gke"].client.server) as relay:
        yield relay


@pytest.fixture(scope="module")
def kubeconfigs(workers, relay, tmp_path_factory):
    relayed = relay.rewrite(workers["gke"].kubeconfig, tmp_path_factory.mktemp("gke") / "config")
    return {"gke": relayed, "aks": workers["aks"].kubeconfig}


@pytest.fixture(scope="module")
async def hub(workers, kubeconfigs, tmp_path_factory):
    folder, flags = tmp_path_factory.mktemp("hub"), ("--keep-remote", "1h")
    async with running_hub(folder, workers, flags, kubeconfigs) as hub:
        yield hub


@pytest.fixture
async def team(fleet, cli, relay, kubeconfigs):
    """It has 3 CPUs on gke and 1 on aks. Afterwards gke is back, and open."""
    yield await fleet.team(gke=3, aks=1)
    await relay.mend()
    await create_missing(fleet.hub.client, [cluster_for_flag("gke", kubeconfigs["gke"])])
    await cli("cluster", "uncordon", "gke")
    await fleet.until_health("gke", True)


@pytest.fixture
def typed(monkeypatch):
    """`typed("y")` puts a line on a terminal that is standard input."""
    keyboard, terminal = os.openpty()
    with os.fdopen(terminal) as stdin, monkeypatch.context() as patch:

        def type_line(text):
            patch.setattr(sys, "stdin", stdin)
            os.write(keyboard, f"{text}\n".encode())

        yield type_line
    os.close(keyboard)


async def on_gke(cli, team, *constraints):
    """Running jobs that could run on aks too."""
    await cli("cluster", "cordon", "aks")
    jobs = [await team.submit(**each) for each in constraints]
    for job in jobs:
        await job.running_pods()
        await job.until("Running", on="gke")
    await cli("cluster", "uncordon", "aks")
    return jobs


async def modes(cli):
    return {each["name"]: each["mode"] for each in (await cli.json("top"))["clusters"]}


async def test_a_cordoned_worker_keeps_its_jobs_and_gets_no_more_until_uncordoned(cli, team):
    [running] = await on_gke(cli, team, {})
    assert "keeps its 1 job" in await cli("cluster", "cordon", "gke")
    assert ["gke", "Ready,Cordoned", "1"] in [row[:3] for row in table(await cli("top"))]
    bound = await team.submit(clusters="gke")
    await bound.until("Waiting", saying="Cordoned")

    await cli("--kubeconfig", team.fleet.hub.kubeconfig, "cluster", "uncordon", "gke")
    await bound.until("Running", on="gke")
    await running.finish()
    assert await running.attempts() == [("gke", "Succeeded")]


async def test_a_rehearsal_says_what_would_move_and_what_would_not_fit(cli, team):
    moving = {"name": "first", "notes": {labels.ON_CLUSTER_LOST: "Move"}}
    jobs = await on_gke(cli, team, moving, {"name": "second"})
    out = await cli("drill", "--evacuate", "gke")
    assert [team.name, "first", "Move", "starts", "again", "on", "aks"] in table(out)
    assert [team.name, "second", "Wait", "waits:"] in [row[:4] for row in table(out)]
    assert "1 would move unaided, 0 would move after" in out and "1 would not fit" in out
    report = await cli.json("drill", "--evacuate", "gke")
    assert [job["destination"] for job in report["jobs"]] == ["aks", None]
    assert [await job.attempts() for job in jobs] == [[("gke", "Running")]] * 2


async def test_a_drain_asks_then_moves_jobs_and_waits_for_those_tied_there(cli, team, typed):
    free, tied = await on_gke(cli, team, {"name": "free"}, {"name": "tied", "completions": 2})

    async def has_completed_work():
        return (await tied.read())["status"].get("succeeded")

    await tied.end_pods()
    await until(has_completed_work)
    assert "no terminal" in await cli.fails("cluster", "drain", "gke")
    typed("")
    code, out, err = await cli.run("cluster", "drain", "gke")
    assert code == 1 and "Stop 1 job on gke?" in err and "nothing was changed" in err
    assert "starts again on aks" in out and "is left to finish" in out
    assert (await modes(cli))["gke"] == "Open"

    async with cli.running("cluster", "drain", "gke", "--yes") as draining:
        await line_with(draining.stderr, "waiting for 1 job on gke")
        await free.until("Running", on="aks")
        await tied.finish()
        await line_with(draining.stdout, "cluster/gke drained")
        assert await draining.wait() == 0
    assert await tied.attempts() == [("gke", "Succeeded")]


@pytest.mark.parametrize("command", ["drain", "remove"])
async def test_a_job_that_comes_while_it_asks_is_not_stopped_unasked(
    cli, team, monkeypatch, command
):
    await on_gke(cli, team, {"name": "early"})
    loop, questions = asyncio.get_running_loop(), []

    async def start_another():
        await (await team.submit("late", clusters="gke")).until("Running")

    async def agree_only_at_first(question, *, yes):
        questions.append(question)
        if questions[1:]:
            raise Problem("nothing was changed")
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(start_another(), loop))

    monkeypatch.setattr("multikueue.cli.client.clusters.modes.confirm", agree_only_at_first)
    assert await cli.fails("cluster", command, "gke") == "nothing was changed"
    assert questions[1] == "Also stop 1 job that came since?"
    assert (await modes(cli))["gke"] == "Open"


async def test_only_a_lost_worker_can_be_declared_dead(cli, fleet, team, relay, typed):
    [job] = await on_gke(cli, team, {})
    assert "drain it instead" in await cli.fails("cluster", "declare-dead", "gke")
    await relay.cut()
    await fleet.until_health("gke", False)
    assert "no terminal" in await cli.fails("cluster", "declare-dead", "gke")

    fleet.checker.may_run_twice(await job.read())
    typed("y")
    out = await cli("cluster", "declare-dead", "gke")
    assert "starts again on aks" in out and "will run twice" in out
    await job.until("Running", on="aks")
    assert "was declared dead" in await cli.fails("cluster", "drain", "gke")

    async def only_the_new_copy_remains():
        return list(await job.copies()) == ["aks"]

    await relay.mend()
    await until(only_the_new_copy_remains)


async def test_a_removed_worker_keeps_nothing_of_the_hubs(cli, team):
    finished, running = await on_gke(cli, team, {}, {})
    await finished.finish()
    assert "no terminal" in await cli.fails("cluster", "remove", "gke")
    assert "cluster/gke removed" in await cli("cluster", "remove", "gke", "--yes")
    assert await modes(cli) == {"aks": "Open"}
    await running.until("Running", on="aks")
    assert (await finished.copies(), list(await running.copies())) == ({}, ["aks"])


async def test_a_worker_that_is_away_is_removed_only_once_declared_dead(cli, fleet, team, relay):
    await relay.cut()
    await fleet.until_health("gke", False)
    async with cli.running("cluster", "remove", "gke", "--yes") as removing:
        await line_with(removing.stderr, "waiting for gke to connect", "declare-dead")
        await interrupt(removing)
    assert (await modes(cli))["gke"] == "Removing"
    await cli("cluster", "declare-dead", "gke", "--yes")
    await cli("cluster", "remove", "gke")
    assert await fleet.hub.client.find(MULTIKUEUE_CLUSTER.path(name="gke")) is None


async def test_a_paused_fleet_finishes_jobs_and_starts_none_until_resumed(cli, team):
    [running] = await on_gke(cli, team, {})
    await cli("cluster", "pause")
    assert "The fleet is paused" in await cli("top")
    waiting = await team.submit()
    await waiting.until("Waiting", saying="paused")
    await running.finish()
    assert await waiting.copies() == {}

    await cli("cluster", "resume")
    await waiting.until("Running")
    assert "paused" not in await cli("top")


async def test_a_restored_hub_shows_the_differences_and_asks_before_it_resumes(cli, fleet, team):
    hub = fleet.hub
    await cli("backup", "hub.backup", "--data-dir", hub.data_dir)
    later = await team.submit("later", clusters="gke")
    await later.running_pods()
    await hub.process.stop()
    shutil.rmtree(hub.data_dir / "etcd")
    await cli("restore", "hub.backup", "--data-dir", hub.data_dir)
    await hub.process.start()

    async def all_are_compared():
        return not (await cli.json("cluster", "differences"))["unseen"]

    await until(all_are_compared)
    assert "submitted after the backup" in await cli("cluster", "differences")
    code, out, err = await cli.run("cluster", "resume")
    assert code == 1 and "later" in out and "no terminal" in err
    assert (await cli.json("top"))["paused"]

    await cli("cluster", "resume", "--yes")
    await later.finish()
    await (await team.submit()).until("Running")
    assert not (await cli.json("cluster", "differences"))["restored"]


@pytest.mark.parametrize("command", ["cluster cordon", "cluster remove", "drill --evacuate"])
@pytest.mark.parametrize("name", ["gek", ""])
async def test_a_wrong_name_gets_the_right_ones(cli, command, name):
    assert "the hub has aks, gke" in await cli.fails(*command.split(), name)
