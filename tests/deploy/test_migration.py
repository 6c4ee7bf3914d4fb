"""docs/admin/migration.md, between a real MultiKueue manager and a hub that share three workers."""

import asyncio
import json
import os
import re
import shlex
import shutil
import threading
from collections import defaultdict
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from multikueue.cli.client.jobs.watching import running
from multikueue.cli.migrate import gates
from multikueue.cli.migrate.sides import Side
from multikueue.kube.client import KubeClient, Unreachable
from multikueue.kube.informer import Informer
from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.objects import key_of, labels_of
from multikueue.model.resources import CLUSTER_QUEUE, JOB, POD, WORKLOAD
from multikueue.sandbox import launchers
from multikueue.sandbox.fleet import running_worker, sandbox_spec
from tests.cli.command import interrupt
from tests.deploy.manager import CUSTOM_KINDS, kueue_with_kinds, running_manager
from tests.kinds.examples import KINDS, example
from tests.support.kubectl import Kubectl
from tests.support.sandbox_jobs import result_of, simulated_job, submit
from tests.support.waiting import until

pytestmark = [
    pytest.mark.long,
    pytest.mark.timeout(600),
    pytest.mark.skipif(not os.environ.get("KUEUE_BIN"), reason="needs KUEUE_BIN"),
]

PAGE = (Path(__file__).parents[2] / "docs/admin/migration.md").read_text()
JOIN, COPY_SETUP, MOVE, MOVE_BACK = re.findall(r"^```sh\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
MANAGER = "--manager-kubeconfig", "manager.kubeconfig"


@pytest.fixture(scope="module")
async def servers(tmp_path_factory):
    folder, workers = tmp_path_factory.mktemp("migration"), {}
    async with AsyncExitStack() as stack:
        for spec in sandbox_spec().clusters:
            worker = running_worker(folder / spec.name, spec, kueue_with_kinds)
            workers[spec.name] = await stack.enter_async_context(worker)
        manager = await stack.enter_async_context(running_manager(folder / "manager", workers))
        hub = await stack.enter_async_context(launchers.hub(folder / "hub"))
        for plane in (manager, *(worker.plane for worker in workers.values())):
            shutil.copy(plane.kubeconfig, folder / f"{plane.name}.kubeconfig")
        clients = [worker.client for worker in workers.values()]
        yield SimpleNamespace(folder=folder, hub=hub, manager=manager, workers=clients)


@pytest.fixture
async def paste(servers, command, monkeypatch):
    """Runs a block of the page, and returns the last output. The first two have been run."""
    monkeypatch.chdir(servers.folder)
    monkeypatch.setenv("KUBECONFIG", str(servers.hub.kubeconfig))
    programs = {"multikueue": command, "kubectl": Kubectl(servers.hub.kubeconfig)}

    async def paste(block):
        for line in block.splitlines():
            words, _, file = line.partition(" > ")
            program, *arguments = shlex.split(words)
            output = await programs[program](*arguments)
            if file:
                Path(file).write_text(output)
        return output

    if not Path("setup.yaml").exists():
        await paste(JOIN + COPY_SETUP)
    return paste


@pytest.fixture
async def runs(servers):
    """By a job's name, the UIDs of all the pods that any worker has had for it."""
    found = defaultdict(set)

    def note(_, pod):
        if pod:
            found[labels_of(pod)["job-name"]].add(pod["metadata"]["uid"])

    async with running([Informer(client, POD, note) for client in servers.workers]):
        yield found


async def queue(side, team, name, cpus=1, seconds=0):
    job = simulated_job(team, seconds=seconds)
    job["metadata"] |= {"name": name, "labels": {labels.QUEUE_NAME: "default"}}
    job["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": cpus}}
    job = await submit(side, job)
    await until(lambda: workload_of(side, job))
    return job


async def workload_of(side, job):
    stored = await side.get(JOB.path(*key_of(job)))
    query = {"labelSelector": f"{labels.JOB_UID}={stored['metadata']['uid']}"}
    return next(iter(await side.items(WORKLOAD.path(key_of(job)[0]), query)), None)


async def until_admitted(side, job):
    async def is_admitted():
        return is_true(await workload_of(side, job), "Admitted")

    await until(is_admitted)


async def steer(side, job, **spec):
    await side.patch(WORKLOAD.path(*key_of(await workload_of(side, job))), {"spec": spec})


async def holders(job, *sides):
    return [side for side in sides if await side.find(JOB.path(*key_of(job)))]


async def stop_policy(side, team):
    return (await side.get(CLUSTER_QUEUE.path(name=team)))["spec"]["stopPolicy"]


async def test_a_queue_moves_over_and_back_while_jobs_run(servers, paste, command, runs):
    hub, manager = servers.hub.client, servers.manager.client
    assert await command("migrate", "setup", *MANAGER) == ""
    # An endless job takes one CPU of the two, so small jobs go on starting while large ones wait.
    endless = [
        await queue(manager, t, f"endless-{t}", 1, "infinity") for t in ("vision", "language")
    ]
    for job in endless:
        await until_admitted(manager, job)
    large = [await queue(manager, "vision", f"large-{n}", 2) for n in range(3)]
    await steer(manager, large[-1], priority=7)
    small = [
        await queue(manager, team, f"{team}-{n}")
        for n in range(6)
        for team in ("vision", "language")
    ]

    await paste(MOVE)
    assert [await holders(job, hub, manager) for job in large] == [[hub]] * 3
    for job in (*large, *small):
        [side] = await holders(job, hub, manager)
        assert (await result_of(side, job)).succeeded
    assert next(name for name in runs if name.startswith("large")) == "large-2"
    await paste(MOVE)
    assert [await stop_policy(side, "vision") for side in (hub, manager)] == ["None", "Hold"]
    assert [await stop_policy(side, "language") for side in (hub, manager)] == ["Hold", "None"]

    await until_admitted(hub, on_hub := await queue(hub, "vision", "endless-hub", 1, "infinity"))
    returning = [await queue(hub, "vision", f"returning-{n}", 2) for n in range(3)]
    await steer(hub, returning[-1], priority=7)
    late = [await queue(hub, "vision", f"late-{n}") for n in range(6)]
    await paste(MOVE_BACK)
    assert [await holders(job, hub, manager) for job in returning] == [[manager]] * 3
    for job in late:
        [side] = await holders(job, hub, manager)
        assert (await result_of(side, job)).succeeded

    pods = [pod for client in servers.workers for pod in await client.items(POD.path())]
    live = {labels_of(pod)["job-name"] for pod in pods if pod["status"]["phase"] == "Running"}
    assert live == {"endless-vision", "endless-language", "endless-hub"}
    for side, job in ((hub, on_hub), *((manager, job) for job in endless)):
        await side.delete(JOB.path(*key_of(job)))
    await command("migrate", "to-manager", "vision", "--wait", *MANAGER)
    for job in returning:
        assert (await result_of(manager, job)).succeeded
    assert next(name for name in runs if name.startswith("returning")) == "returning-2"
    assert [await stop_policy(side, "vision") for side in (hub, manager)] == ["Hold", "None"]
    jobs = (*endless, *large, *small, on_hub, *returning, *late)
    assert {name: len(pods) for name, pods in runs.items()} == {key_of(j)[1]: 1 for j in jobs}


@contextmanager
def cut_after(writes):
    """The command's last write takes effect, and it hears no answer."""
    request, done = KubeClient.request, []

    async def cut(client, method, *args, **options):
        reply = await request(client, method, *args, **options)
        if method != "GET" and threading.current_thread() is not threading.main_thread():
            done.append(method)
            if len(done) == writes:
                raise Unreachable("the line is cut")
        return reply

    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(KubeClient, "request", cut)
        yield


async def test_a_move_that_is_cut_off_after_any_write_goes_on_from_there(servers, paste, command):
    hub, manager = servers.hub.client, servers.manager.client
    job = await queue(manager, "speech", "too-large", 3)

    async def waits_on(side):
        spec = (await workload_of(side, job) or {})["spec"]
        return (spec["queueName"], spec["active"]) == ("default", True)

    for writes in range(1, 10):
        for way, new in (("to-hub", hub), ("to-manager", manager)):
            with cut_after(writes):
                assert "run this again" in await command.fails("migrate", way, "speech", *MANAGER)
            if (writes, way) == (2, "to-hub"):
                back = await command.fails("migrate", "to-manager", "speech", *MANAGER)
                assert "first finish it with `multikueue migrate to-hub speech`" in back
            await command("migrate", way, "speech", *MANAGER)
            assert await holders(job, hub, manager) == [new]
            await until(partial(waits_on, new))
    await manager.delete(JOB.path(*key_of(job)))


async def test_a_job_that_starts_in_the_middle_of_its_move_stays(servers, paste, command, runs):
    hub, manager = servers.hub.client, servers.manager.client
    await until_admitted(manager, first := await queue(manager, "speech", "first", 2, "infinity"))
    second = await queue(manager, "speech", "second", 2, "infinity")
    with cut_after(1):
        await command.fails("migrate", "to-hub", "speech", *MANAGER)
    assert await holders(second, hub, manager) == [hub, manager]
    await manager.delete(JOB.path(*key_of(first)))
    await until_admitted(manager, second)

    assert "it is running" in await command("migrate", "to-hub", "speech", *MANAGER)
    assert await holders(second, hub, manager) == [manager]
    assert len(await until(lambda: runs["second"])) == 1
    await manager.delete(JOB.path(*key_of(second)))


async def test_two_runs_at_once_move_each_job_once(servers, paste, command):
    hub, manager = servers.hub.client, servers.manager.client
    jobs = [await queue(manager, "speech", f"many-{n:02}", 3) for n in range(40)]
    start = partial(command.running, "migrate", "to-hub", "speech", *MANAGER)
    async with start() as one, start() as other:
        said = await asyncio.gather(one.communicate(), other.communicate())
    assert not any(b"Traceback" in errors for _, errors in said), said
    await command("migrate", "to-hub", "speech", *MANAGER)
    for job in jobs:
        assert await holders(job, hub, manager) == [hub], said
        assert (await workload_of(hub, job))["spec"]["queueName"] == "default"
    places = [await command.json("explain", "-n", "speech", key_of(job)[1]) for job in jobs]
    assert [each["place"] for each in places] == list(range(1, 41))


async def test_ctrl_c_leaves_each_job_on_one_side(servers, paste, command):
    hub, manager = servers.hub.client, servers.manager.client
    jobs = [await queue(hub, "speech", f"sweep-{n:02}", 3) for n in range(80)]
    everything = {key_of(job) for job in await hub.items(JOB.path("speech"))}
    async with command.running("migrate", "to-manager", "speech", *MANAGER) as process:
        await until(lambda: manager.find(JOB.path(*key_of(jobs[0]))))
        assert "run this again" in await interrupt(process)
    found = [job for side in (hub, manager) for job in await side.items(JOB.path("speech"))]
    assert sorted(map(key_of, found)) == sorted(everything)
    assert {labels_of(job)[labels.QUEUE_NAME] for job in found} == {"default"}
    assert await holders(jobs[-1], hub, manager) == [hub]
    for side in (hub, manager):
        for job in await side.items(JOB.path("speech")):
            await side.delete(JOB.path(*key_of(job)))


@pytest.mark.parametrize("victim", ["hub", "manager"])
async def test_a_server_that_is_killed_in_mid_move_loses_no_job(servers, paste, command, victim):
    hub, manager = servers.hub.client, servers.manager.client
    process = servers.hub.process if victim == "hub" else servers.manager.apiserver
    jobs = [await queue(manager, "speech", f"{victim}-{n:02}", 3) for n in range(20)]
    move = "migrate", "to-hub", "speech", *MANAGER
    async with command.running(*move) as first:
        await until(lambda: hub.find(JOB.path(*key_of(jobs[3]))))
        await process.kill()
        assert b"run this again" in (await first.communicate())[1]
    await process.start()
    await command(*move)
    for job in jobs:
        assert await holders(job, hub, manager) == [hub]
        assert (await workload_of(hub, job))["spec"]["queueName"] == "default"
        await hub.delete(JOB.path(*key_of(job)))


async def test_what_a_user_does_to_a_half_moved_job_is_kept(servers, paste, command):
    hub, manager = servers.hub.client, servers.manager.client
    for way, old, new in (("to-hub", manager, hub), ("to-manager", hub, manager)):
        move = "migrate", way, "speech", *MANAGER
        job = await queue(old, "speech", f"edited-{way}", 3)
        with cut_after(6 if old is manager else 5):  # it is committed
            await command.fails(*move)
        await old.patch(JOB.path(*key_of(job)), {"metadata": {"labels": {"run": "2"}}})
        await command(*move)
        assert await holders(job, hub, manager) == [new]
        assert labels_of(await new.get(JOB.path(*key_of(job))))["run"] == "2"
        await new.delete(JOB.path(*key_of(job)))

        job = await queue(old, "speech", f"parked-{way}", 3)
        with cut_after(1):
            await command.fails(*move)
        await steer(old, job, active=False)
        assert "it is deactivated" in await command(*move)
        assert await holders(job, hub, manager) == [old]
        await old.delete(JOB.path(*key_of(job)))


async def test_a_job_submitted_as_the_queue_closes_is_not_started(servers, paste, runs):
    manager, late = servers.manager.client, []
    side, path = Side(manager, is_hub=False), CLUSTER_QUEUE.path(name="speech")
    await gates.reopen(side, "speech")

    async def unstarted():
        """Finds none, and at the last look is overtaken by a submission."""
        if (await manager.get(path))["spec"]["namespaceSelector"]:
            late.append(await queue(manager, "speech", "just-in-time"))
            await until(is_turned_away)
        return []

    async def is_turned_away():
        return "doesn't match" in json.dumps((await workload_of(manager, *late)).get("status"))

    assert await gates.hold_if_none(side, "speech", unstarted)
    spec = (await manager.get(path))["spec"]
    assert (spec["stopPolicy"], spec["namespaceSelector"]) == ("Hold", {})
    assert len(late) == 1 and not runs["just-in-time"]
    await gates.reopen(side, "speech")
    assert (await result_of(manager, *late)).succeeded


@pytest.mark.parametrize("name", CUSTOM_KINDS)
async def test_another_kind_moves_over_and_back_and_then_starts(servers, paste, command, name):
    hub, manager = servers.hub.client, servers.manager.client
    kind = KINDS.named(name)
    job = example(name, namespace="speech", labels={labels.QUEUE_NAME: "default"})
    path, queue_path = kind.resource.path(*key_of(job)), CLUSTER_QUEUE.path(name="speech")
    first = await manager.create(kind.resource.path("speech"), job)

    async def workload():
        uid = (await manager.get(path))["metadata"]["uid"]
        return await manager.find(WORKLOAD.path("speech", kind.workload_name(key_of(job)[1], uid)))

    async def is_admitted():
        return is_true(await workload(), "Admitted")

    await until(workload)
    for way, new in (("to-hub", hub), ("to-manager", manager)):
        await command("migrate", way, "speech", *MANAGER)
        assert [side for side in (hub, manager) if await side.find(path)] == [new]
    assert (await manager.get(path))["spec"] == first["spec"]
    before = (await manager.get(queue_path))["spec"]["resourceGroups"]
    quotas = [{"name": each, "nominalQuota": "1Ti"} for each in ("cpu", "memory")]
    roomy = {
        "coveredResources": ["cpu", "memory"],
        "flavors": [{"name": "any", "resources": quotas}],
    }
    await manager.patch(queue_path, {"spec": {"resourceGroups": [roomy]}})
    await until(is_admitted)
    await manager.delete(path)
    await manager.patch(queue_path, {"spec": {"resourceGroups": before}})


async def test_what_cannot_move_stays_as_it_was(servers, paste, command):
    hub, manager = servers.hub.client, servers.manager.client
    move = "migrate", "to-hub", "language", *MANAGER
    cancelled = await queue(manager, "language", "cancelled", 3)
    with cut_after(1):
        await command.fails(*move)
    await manager.delete(JOB.path(*key_of(cancelled)))
    await steer(manager, await queue(manager, "language", "parked", 3), active=False)
    for side in (hub, manager):
        twin = await queue(side, "language", "twin", 3)

    code, out, _ = await command.run(*move, "-o", "json")
    assert code == 1
    assert {each["name"]: each["reason"] for each in json.loads(out)["items"]} == {
        "parked": "it is deactivated",
        "twin": "the hub has another job of that name",
    }
    assert await holders(cancelled, hub, manager) == []
    assert (await workload_of(manager, twin))["spec"]["active"]
    assert await stop_policy(manager, "language") == "None"


async def test_the_hub_also_takes_what_kubectl_prints_of_the_manager(servers, tmp_path):
    await queue(servers.manager.client, "speech", "printed", 3)
    kinds = "resourceflavors,multikueueconfigs,multikueueclusters,admissionchecks,clusterqueues"
    printed = partial(Kubectl(servers.manager.kubeconfig), "get", "-o", "yaml")
    async with launchers.hub(tmp_path / "hub") as hub:
        for what in ([kinds], ["namespace", "speech"], ["-n", "speech", "localqueues,jobs"]):
            await Kubectl(hub.kubeconfig)("apply", "-f", "-", stdin=await printed(*what))
        job = await hub.client.get(JOB.path("speech", "printed"))
        assert not job["spec"]["suspend"]
        path = CLUSTER_QUEUE.path(name="speech")
        ours, theirs = [await side.get(path) for side in (hub.client, servers.manager.client)]
        assert ours["spec"] == theirs["spec"]
