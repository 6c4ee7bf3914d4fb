"""`multikueue sandbox` and `multikueue demo`, as a user runs them."""

import asyncio
import os
import re
import signal
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import pytest

from multikueue.host.processes import Child
from multikueue.sandbox.demo.run import demo_jobs
from tests.support.kubectl import Kubectl
from tests.support.processes import descendants, is_alive, started_by
from tests.support.sandbox_jobs import simulated_job
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(600)


def command(folder, *args, ready_text):
    log = folder / "output.log"
    log.write_text("")

    async def ready():
        return ready_text in log.read_text()

    argv = [sys.executable, "-m", "multikueue", *args]
    return Child("multikueue", argv, log=log, ready=ready, env=os.environ | {"TMPDIR": str(folder)})


def printed_kubectl(child):
    return Kubectl(Path(re.search(r"export KUBECONFIG=(.*)", child.log.read_text())[1]))


async def signal_and_see_everything_end(child, number):
    family = started_by(child)
    assert [process.name() for process in family].count("etcd") == 4
    child.send_signal(number)
    ending = await child.ended()
    await until(lambda: not any(map(is_alive, family)))
    return str(ending)


@pytest.mark.long
async def test_a_sandbox_leaves_no_process_when_killed_and_carries_on_from_its_folder(tmp_path):
    args, job = ("sandbox", "--dir", tmp_path / "state"), simulated_job(seconds=3)
    name = f"job/{job['metadata']['name']}"
    async with command(tmp_path, *args, ready_text="Ctrl-C") as first:
        await printed_kubectl(first)("create", "-f", "-", stdin=job)
        await signal_and_see_everything_end(first, signal.SIGKILL)
    async with command(tmp_path, *args, ready_text="Ctrl-C") as second:
        await printed_kubectl(second)("wait", "--for=condition=Complete", name, "--timeout=100s")
        assert "exited with 0" in await signal_and_see_everything_end(second, signal.SIGTERM)
    assert "Traceback" not in second.log.read_text()


@pytest.mark.long
async def test_a_closed_pipe_ends_the_demo_and_leaves_nothing(tmp_path):
    reading, writing = os.pipe()
    argv, env = (sys.executable, "-m", "multikueue", "demo"), os.environ | {"TMPDIR": str(tmp_path)}
    demo = await asyncio.create_subprocess_exec(*argv, stdout=writing, stderr=PIPE, env=env)
    os.close(writing)
    with os.fdopen(reading) as output:
        await asyncio.to_thread(output.readline)
    _, errors = await asyncio.wait_for(demo.communicate(), 200)  # less than its patience for jobs
    assert (demo.returncode, errors) == (128 + signal.SIGPIPE, b"")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGHUP, marks=pytest.mark.long)]
)
async def test_ctrl_c_or_a_closed_terminal_while_it_starts_leaves_nothing(tmp_path, number):
    async with command(tmp_path, "sandbox", ready_text="Starting") as child:
        await until(lambda: any(p.name() == "kube-apiserver" for p in descendants(child.pid)))
        family = started_by(child)
        child.send_signal(number)
        assert "exited with 0" in str(await child.ended())
    await until(lambda: not any(map(is_alive, family)))
    assert [path.name for path in tmp_path.iterdir()] == ["output.log"]


async def test_the_demo_makes_jobs_wait_and_runs_each_once_on_three_clusters(tmp_path):
    async with command(tmp_path, "demo", ready_text="Starting") as child:
        ending = await child.ended()
    output, count = child.log.read_text(), len(demo_jobs())
    assert "exited with 0" in str(ending), output
    assert f"{count} of {count} jobs completed" in output
    assert f"made {count} runs" in output
    assert set(re.findall(r"Running +(\w+)", output)) == {"onprem", "gke", "aks"}
    assert "Dispatch latency" in output and "Waiting for quota" in output
