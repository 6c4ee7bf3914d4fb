"""What is kept of an attempt once its pods are gone, and the way into one that runs."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from functools import partial
from unittest.mock import Mock

import pytest
import yaml

from multikueue.dispatch.actions import DeleteTicket, Examine
from multikueue.host.binaries import binary
from multikueue.hub.workers.link import WorkerLink
from multikueue.hub.workers.turnstile import Turnstile
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient
from multikueue.model.kinds.table import KINDS
from multikueue.model.resources import JOB, POD
from tests.hub.builders import HIGH, LOW, queue
from tests.support.waiting import until

# The simulated kubelet runs nothing, so this stands in for the last step alone.
KUBECTL = """#!{python}
import json, os, sys
if {{"exec", "port-forward"}} & set(sys.argv):
    print(json.dumps(sys.argv[1:]))
    sys.exit(7)
os.execv({real!r}, ["kubectl", "--cache-dir={cache}", *sys.argv[1:]])
"""


async def remains_of(job):
    async def kept():
        return (await job.explain())["attempts"][0]["remains"]

    return await until(kept)


async def test_a_failed_attempt_keeps_its_end_once_its_pods_are_gone(fleet, cli):
    team = await fleet.team(gke=4)
    job = await team.submit(seconds=0.1, exit_code=3)
    await job.until("Failed")
    await team.until_nothing_is_held()
    remains = await remains_of(job)
    cli.flags = "-n", team.name
    explained = await cli("explain", job.name)
    assert f"Attempt 1 on gke: pod {job.name}-" in explained
    assert f"node {remains['node']}, exit code 3, Error\n" in explained
    assert explained.endswith("  exited with code 3\n")
    for flags in ((), ("-f",), ("--attempt", 1)):
        log = await cli("logs", job.name, *flags)
        assert log.startswith(f"simulated pod started on {remains['node']};")
    assert await cli("logs", job.name, "--tail", 1) == "exited with code 3\n"
    assert "it has those of 1" in await cli.fails("logs", job.name, "--attempt", 2)


async def test_a_preempted_attempt_keeps_what_it_said_as_it_was_stopped(fleet):
    preempting = queue(1, preemption={"withinClusterQueue": "LowerPriority"})
    team = await fleet.team(preempting, gke=1)
    victim = await team.submit(priority=LOW, stop_seconds=0.3)
    node = await victim.node()
    await (await team.submit(priority=HIGH)).until("Running")
    await victim.until_attempts(("gke", "Preempted"))
    remains = await remains_of(victim)
    assert (remains["node"], remains["exitCode"]) == (node, 143)
    assert remains["log"].endswith("received SIGTERM\nexited with code 143")


async def test_a_log_that_never_comes_does_not_hold_back_the_next_request(fleet, monkeypatch):
    @asynccontextmanager
    async def stream(client, path, *args, **options):
        if path.endswith("/log"):
            asked.set()
            await asyncio.Future()
        async with real_stream(client, path, *args, **options) as body:
            yield body

    team, dispatcher = await fleet.team(gke=1), Mock()
    job = await team.submit()
    await job.running_pods()
    asked, real_stream, key = asyncio.Event(), KubeClient.stream, (team.name, job.name)
    monkeypatch.setattr(KubeClient, "stream", stream)
    dispatcher.world.kinds, kubeconfig = KINDS, partial(from_file, fleet.workers["gke"].kubeconfig)
    link = WorkerLink("gke", kubeconfig, lambda: dispatcher, "other", Turnstile())
    running = asyncio.create_task(link.run())
    try:
        await until(lambda: link.client)
        link.send(Examine("gke", key, KINDS[JOB], "uid", "job-name", has_failed=False), None, None)
        link.send(following := DeleteTicket("gke", key, "uid"), None, None)
        await asked.wait()
        await until(lambda: dispatcher.replied.called)
        assert [call.args[0] for call in dispatcher.replied.call_args_list] == [following]
    finally:
        running.cancel()
        await asyncio.wait([running])


@pytest.fixture
async def own_kubeconfig(sandbox, hub, tmp_path, monkeypatch):
    """Its contexts: the hub's, `gke` which leads elsewhere, and one that leads to gke."""
    (script := tmp_path / "kubectl").write_text(
        KUBECTL.format(python=sys.executable, real=str(await binary("kubectl")), cache=tmp_path)
    )
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    merged = {"clusters": [], "users": [], "contexts": [], "current-context": "hub"}
    planes = {"gke": sandbox.workers["aks"].plane, "cloud_gke_1": sandbox.workers["gke"].plane}
    for name, server in ({"hub": hub} | planes).items():
        one = yaml.safe_load(server.kubeconfig.read_text())
        for section in ("clusters", "users"):
            merged[section].append(one[section][0] | {"name": name})
        merged["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    (path := tmp_path / "kubeconfig").write_text(json.dumps(merged))
    return path


async def test_exec_and_port_forward_run_kubectl_only_where_the_pod_is(
    fleet, cli, own_kubeconfig, monkeypatch
):
    async def arguments(*args):
        async with cli.running(*args) as process:
            out, err = await process.communicate()
        assert process.returncode == 7, err
        return json.loads(out)

    team = await fleet.team(1, gke=1)
    job, waiting = await team.submit(), await team.submit()
    _, [pod] = await job.running_pods()
    name, cli.flags = pod["metadata"]["name"], ("-n", team.name)
    assert "none has that in its name" in await cli.fails("exec", job.name, "--", "ls")
    monkeypatch.setenv("KUBECONFIG", str(own_kubeconfig))
    assert "It is Waiting" in await cli.fails("exec", waiting.name, "--", "ls")
    assert f"it has {name}" in await cli.fails("exec", job.name, "--pod", "x", "--", "ls")
    assert "is not a port" in await cli.fails("port-forward", job.name, "--", "--address=::")
    assert "it is the hub" in await cli.fails(
        "port-forward", job.name, "80", "--cluster-context=hub"
    )

    namesake = {"containers": [{"name": "main", "image": "other"}], "schedulerName": "none"}
    await fleet.create("aks", POD, name, namesake, namespace=team.name)
    place = ["--context=cloud_gke_1", f"--namespace={team.name}"]
    ran, forwarded = await asyncio.gather(
        arguments("exec", job.name, "-it", "-c", "main", "--", "sh", "-c", "echo $A; b"),
        arguments("port-forward", job.name, "8000:80", "--cluster-context", "cloud_gke_1"),
    )
    command = ["--", "sh", "-c", "echo $A; b"]
    assert ran == [*place, "exec", "--stdin", "--tty", "--container=main", f"pod/{name}", *command]
    assert forwarded == [*place, "port-forward", f"pod/{name}", "8000:80"]
