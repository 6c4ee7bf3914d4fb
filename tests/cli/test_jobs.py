import asyncio
import json
import re
import sys

import pytest

from multikueue.model.resources import CONFIG_MAP, JOB
from tests.cli.command import interrupt, line_with, saved, table
from tests.hub.builders import job, manifest
from tests.hub.checked_fleet import Submitted
from tests.support.exec_plugin import Plugin


async def test_a_job_is_submitted_waited_for_read_and_traced(cli, team):
    out = await cli("submit", saved(job("train", seconds=0.2)), "--wait")
    assert out.startswith("job/train submitted\n") and out.endswith("job/train Complete\n")

    assert table(await cli("get", "job/train"))[1][:5] == [
        "train",
        "Complete",
        "main",
        "gke",
        "1/1",
    ]
    logs = await cli("logs", "train")
    assert logs == await team.fleet.kubectl("logs", "-n", team.name, "job/train") != ""
    assert await cli("logs", "train", "-f") == logs
    assert await cli("logs", "train", "--tail", 1) == logs.splitlines(keepends=True)[-1]

    stages = [stage["name"] for stage in (await cli.json("trace", "train"))["stages"]]
    drawn = await cli("trace", "train")
    assert stages[:4] == ["queue", "prepare", "commit", "start"]
    assert re.findall(r"^(\w+) .*[█╱]", drawn, re.M) == stages  # noqa: RUF001
    assert drawn.startswith("Attempt 1 on gke")


async def test_waiting_exits_1_if_a_job_fails(cli, team):
    file = saved(job("good", seconds=0), job("bad", seconds=0, exit_code=3))
    code, out, _ = await cli.run("submit", file, "--wait", "-o", "json")
    states = {item["name"]: item["state"] for item in json.loads(out)["items"]}
    assert (code, states) == (1, {"good": "Complete", "bad": "Failed"})


async def test_a_field_that_the_worker_does_not_know_ends_the_wait(cli, team):
    code, out, _ = await cli.run("submit", saved(job("typo", warmStart=2)), "--wait")
    assert code == 1 and re.search("job/typo Failed: .*spec.warmStart", out), out


async def test_in_a_terminal_waiting_draws_a_board(cli, team, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    async with cli.running("submit", saved(job("shown")), "--wait") as submit:
        await line_with(submit.stdout, "shown", "Running", "gke")
        stored = await team.fleet.hub.client.get(JOB.path(team.name, "shown"))
        await Submitted(team.fleet, stored).finish()
        out, _ = await submit.communicate()
    assert submit.returncode == 0 and b"0 of 1 job finished" in out and b"Complete" in out


async def test_a_refused_job_is_named_by_its_line_and_holds_up_no_other(cli, team):
    file = saved(job("wrong", parallelism=-1), job("fine"))
    assert re.match(r"jobs.yaml:1: .*spec.parallelism", await cli.fails("submit", file))
    assert [row["name"] for row in (await cli.json("get"))["items"]] == ["fine"]
    assert "metadata.generateName" in await cli.fails("submit", saved(job("fine")))


async def test_what_jobs_need_goes_first_and_is_never_changed(cli, team):
    settings = manifest(CONFIG_MAP, "settings", data={"rate": "1"})
    out = await cli("submit", saved(job("a"), settings))
    assert out == "configmap/settings created\njob/a submitted\n"
    out = await cli("submit", saved(job("b"), settings))
    assert out == "configmap/settings unchanged\njob/b submitted\n"

    complaint = await cli.fails("submit", saved(job("c"), settings | {"data": {"rate": "2"}}))
    assert complaint.endswith("change it with `kubectl apply`; no job was sent")
    stored = await team.fleet.hub.client.get(CONFIG_MAP.path(team.name, "settings"))
    assert stored["data"] == {"rate": "1"}


async def test_a_file_that_cannot_be_right_sends_nothing(cli, team):
    elsewhere = job("b") | {"metadata": {"name": "b", "namespace": "other"}}
    for second, cause in [
        (job("a"), "job a is also at jobs.yaml:1"),
        (job("b") | {"apiVersion": "v1"}, "write apiVersion: batch/v1"),
        (elsewhere, "its namespace is other"),
    ]:
        assert cause in await cli.fails("submit", saved(job("a"), second))
    assert await cli.run("get") == (0, "", f"No jobs in namespace {team.name}.\n")


async def test_a_waiting_job_says_why_and_cancelling_makes_room(cli, team):
    holder = await team.submit("holder", 2, marks={"stage": "test"})
    await holder.until("Running")
    waiter = await team.submit("waiter", 1)
    await waiter.until("Waiting", saying="cpu")

    explained = await cli("explain", "waiter")
    assert ["Place", "1", "in", "line"] in table(explained)
    assert re.search(r"^Limit .*cpu", explained, re.M) and re.search("^gke +Full", explained, re.M)
    assert await cli.json("explain", "waiter") == await waiter.explain()
    assert "add -f to wait" in await cli.fails("logs", "waiter")
    assert table(await cli("get", "-A", "-l", "stage=test"))[1][:2] == [team.name, "holder"]

    team.fleet.checker.deleted(await holder.read())
    assert await cli("cancel", "-l", "stage=test") == "job/holder cancelled\n"
    await waiter.finish()
    assert (await cli("cancel", "waiter")).startswith("job/waiter skipped: it is Complete")
    assert [row["name"] for row in (await cli.json("get"))["items"]] == ["waiter"]


async def test_a_missing_job_is_one_line(cli):
    for command in ("get", "logs", "cancel", "explain", "trace"):
        assert (await cli.fails(command, "nope")).startswith("no job nope in namespace default;")


async def test_streams_outlast_a_restart_of_the_hub_and_ctrl_c_is_clean(cli, team):
    async with (
        cli.running("submit", "-", "--wait") as submit,
        cli.running("get", "-w") as watch,
    ):
        submit.stdin.write(json.dumps(job("long")).encode())
        submit.stdin.close()
        await line_with(submit.stdout, "job/long Running on gke")
        await line_with(watch.stdout, "long", "Running")
        assert "The hub keeps 1 job" in await interrupt(submit)

        async with cli.running("logs", "long", "-f") as logs:
            first = await line_with(logs.stdout)
            await team.fleet.hub.process.kill()
            assert (await cli.fails("get")).startswith("cannot reach https://127.0.0.1:")
            await team.fleet.hub.process.start()
            await team.submit("later")
            await line_with(watch.stdout, "later", "Running")

            await cli("cancel", "long")
            await line_with(watch.stdout, "long", "Deleted")
            out, err = await logs.communicate()
            assert first not in out.decode()
            assert err.decode().endswith("multikueue: job long was deleted\n")
        said = (await interrupt(watch)).splitlines()
        assert said and all(line.startswith(("No jobs", "warning: ")) for line in said), said


@pytest.mark.parametrize(
    "words", ["cancel a", "submit jobs.yaml", "get", "logs a", "explain a", "trace", "top", "tree"]
)
async def test_another_cluster_is_not_taken_for_the_hub(cli, workers, words):
    saved(CONFIG_MAP.manifest("stray"), job("stray"))
    complaint = await cli.fails(*words.split(), "--kubeconfig", workers["gke"].kubeconfig)
    assert not await workers["gke"].client.find(CONFIG_MAP.path("default", "stray"))
    assert "is not a multikueue hub" in complaint


async def test_a_small_command_signs_in_by_a_plugin_too(cli, hub, tmp_path):
    plugin = Plugin(tmp_path, hub.kubeconfig)
    plugin.answer(plugin.admin_token)
    assert "gke" in await cli("top", "--kubeconfig", plugin.kubeconfig)
    assert len(plugin.runs) == 1


@pytest.mark.parametrize("words", ["get", "cancel a"])
async def test_a_wrong_token_is_refused_and_not_shown(cli, hub, tmp_path, words):
    text = re.sub(r"token: .*", "token: s3cret", hub.kubeconfig.read_text())
    (tmp_path / "stale").write_text(text)
    complaint = await cli.fails(*words.split(), "--kubeconfig", "stale")
    assert "refuses these credentials" in complaint and "s3cret" not in complaint


@pytest.mark.parametrize("words", ["logs -f quiet", "get -w"])
async def test_a_quiet_stream_ends_when_its_reader_has_left(cli, team, words):
    await team.submit("quiet")
    script = '"$0" -m multikueue "$@" | head -1; echo ${PIPESTATUS[0]}'
    argv = "bash", "-c", script, sys.executable, *cli.flags, *words.split()
    shell = await asyncio.create_subprocess_exec(*argv, stdout=asyncio.subprocess.PIPE)
    out, _ = await shell.communicate()
    assert out.splitlines()[1:] == [b"141"]
