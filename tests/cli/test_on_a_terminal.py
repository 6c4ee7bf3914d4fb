"""Completion of the hub's names, progress bars, and what `submit` passes on."""

import json
import sys
from pathlib import Path

import yaml

from tests.cli.command import saved
from tests.hub.builders import HIGH, job


async def test_the_hubs_names_are_completed(cli, team):
    for name in ("eval", "train-a", "train-b", "tune"):
        await team.submit(name, cpu=64)
    assert await cli.completions("logs", "tr") == ["train-a", "train-b"]
    assert await cli.completions("cancel", "eval", "tu") == ["tune"]
    assert await cli.completions("logs", "job/tu") == ["job/tune"]
    assert await cli.completions("logs", "Jobs.batch/e") == ["Jobs.batch/eval"]
    assert await cli.completions("logs", "jobset/") == []
    assert await cli.completions("reprioritize", "--to", HIGH[:-1]) == [HIGH]
    cli.flags = ()
    assert await cli.completions("logs", "tr") == []
    assert await cli.completions("get", "-n", team.name[:-1]) == [team.name]
    assert await cli.completions("cluster", "drain", "g") == ["gke"]
    assert await cli.completions("logs", "--kubeconfig", "absent", "") == []


async def test_a_sweep_has_a_bar_and_each_warning_once(cli, team, monkeypatch):
    jobs = [job(f"lr-{number}", cpu=64) for number in range(33)]
    for each in jobs:
        each["metadata"]["finalizers"] = ["example.invalid/keep"]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    code, out, err = await cli.run("submit", saved(*jobs))
    assert (code, out) == (0, "33 of 33 jobs submitted\n")
    assert "Submitting" in err and "33/33" in err
    assert err.count("warning: ") == err.count("warning: jobs.yaml:1: ") == 1


async def test_manifests_and_kubeconfigs_come_as_json_too(cli):
    listed = await cli.json("cluster", "role")
    assert listed["items"] == list(yaml.safe_load_all(await cli("cluster", "role")))
    for command in (["import"], ["bootstrap", "gke"]):
        assert (await cli.json("cluster", *command))["kind"] == "List"
    await cli("token", "create", "json", "--role=viewer", "-A", "-o", "json", "--output=team")
    assert json.loads(Path("team").read_text())["kind"] == "Config"
    assert "json" in await cli("token", "revoke", "json")
    assert "write -o json" in await cli.fails(
        "token", "create", "a", "--role=admin", "--output=json"
    )
