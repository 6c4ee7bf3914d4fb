"""docs/admin/deployment.md and then docs/jobs.md, word for word, on the sandbox's clusters."""

import os
import re
import sys
from pathlib import Path

import aiohttp
import pytest

from multikueue.host.binaries import binary
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.host.processes import Child
from tests.support.waiting import until

DOCS = Path(__file__).parents[2] / "docs"
TEAMS = ["robotics", "search"]
HOURS = "multikueue_accelerator_hours_total"
DONE = "the guide is done"


def blocks_of(page, before):
    steps = (DOCS / page).read_text().partition(before)[0]
    return re.findall(r"^```sh\n(.*?)^```", steps, re.MULTILINE | re.DOTALL)


@pytest.mark.long
@pytest.mark.timeout(900)
async def test_the_guide_ends_with_two_teams_jobs_traces_and_metrics(tmp_path):
    blocks = [
        *blocks_of("admin/deployment.md", before="## On Kubernetes"),
        "export KUBECONFIG=robotics.kubeconfig\n",
        *blocks_of("jobs.md", before="## After a failure"),
    ]
    programs = Path(sys.executable).parent, (await binary("kubectl")).parent, os.environ["PATH"]
    env = os.environ | {
        "PATH": os.pathsep.join(map(str, programs)),
        "KUBECACHEDIR": str(tmp_path / "kubectl-cache"),
        "MULTIKUEUE_LISTEN": f"{LOOPBACK}:{reserve_port()}",  # since 8443 may be in use
    }
    script, log = "".join([*blocks, f"echo {DONE}; wait"]), tmp_path / "terminal"
    argv = ["bash", "-euo", "pipefail", "-c", script]
    async with Child("the guide", argv, log=log, env=env, cwd=tmp_path) as shell:
        await until(lambda: DONE in log.read_text() or not shell.running, seconds=600)
        terminal = log.read_text()
        assert DONE in terminal, terminal

        assert len(re.findall(r"^\w+: Ready \(as ", terminal, re.MULTILINE)) == 3
        assert re.findall(r"^(\w+) +first +Complete", terminal, re.MULTILINE) == TEAMS
        assert len(re.findall(r"^ *admit ", terminal, re.MULTILINE)) == len(TEAMS)
        assert re.findall(rf'^{HOURS}.*namespace="(\w+)"', terminal, re.MULTILINE) == TEAMS
        audit = (tmp_path / "hub.log").read_text()
        assert re.findall(r"user=token:(\w+) verb=create resource=jobs.*=first ", audit) == TEAMS
        assert len(re.findall(r"^job/lr-\d submitted", terminal, re.MULTILINE)) == 8
        assert len(re.findall(r"^wide-\d-\w+ .* Completed .* gke ", terminal, re.MULTILINE)) == 2
        await check_prometheus_sees_both_teams(tmp_path)


async def check_prometheus_sees_both_teams(folder):
    address = f"{LOOPBACK}:{reserve_port()}"
    flags = "--config.file=prometheus.yaml", f"--web.listen-address={address}"

    async def teams():
        url, query = (
            f"http://{address}/api/v1/query",
            {"query": f"sum by (namespace) ({HOURS}) > 0"},
        )
        try:
            async with aiohttp.request("GET", url, params=query, raise_for_status=True) as response:
                series = (await response.json())["data"]["result"]
        except aiohttp.ClientError:
            return None
        return sorted(each["metric"]["namespace"] for each in series)

    argv = [await binary("prometheus"), *flags]
    async with Child("prometheus", argv, log=folder / "prometheus.log", cwd=folder):
        assert await until(teams) == TEAMS
