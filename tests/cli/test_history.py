import asyncio
import csv
from pathlib import Path

import yaml

from multikueue.model.resources import CLUSTER_QUEUE, LOCAL_QUEUE, NAMESPACE, RESOURCE_FLAVOR
from tests.cli.command import saved
from tests.hub.builders import job, manifest, queue
from tests.support.kubectl import Kubectl


async def test_the_hubs_history_is_replayed_on_a_smaller_fleet(cli, team):
    await cli("submit", saved(job("one", seconds=1), job("two", seconds=1)), "--wait")
    await cli("submit", saved(job("tiny", cpu=0, seconds=0)), "--wait")
    await cli("submit", saved(job("too-large", cpu=99)))
    objects = [
        manifest(NAMESPACE, team.name),
        manifest(RESOURCE_FLAVOR, "general"),
        manifest(CLUSTER_QUEUE, "small", queue(cpu=1)),
        manifest(LOCAL_QUEUE, "main", {"clusterQueue": "small"}, namespace=team.name),
    ]
    Path("fleet/only").mkdir(parents=True)
    Path("fleet/teams.yaml").write_text(yaml.safe_dump_all(objects))

    code, out, err = await cli.run(
        "simulate", "fleet", "--history", "1h", "--save-trace", "past.csv", "-o", "json"
    )

    assert code == 0 and "never run, so have no length, and are left out: 1" in err, err
    assert "ask for no resources, and are left out: 1" in err
    first, second = csv.DictReader(Path("past.csv").read_text().splitlines())
    assert (first["team"], first["queue"], first["cpu"]) == (team.name, "main", "1")
    run = (await cli.json("trace", "one"))["stages"][-1]
    assert float(first["duration"]) == run["end"] - run["start"]
    free_at = float(first["submit"]) + 60 + float(first["duration"])
    [found] = yaml.safe_load(out)["candidates"]
    assert abs(found["mean"]["wait"]["p95"] - (free_at - float(second["submit"]))) < 0.01


async def test_a_running_fleets_objects_are_a_set_up(cli, team, workers):
    """As `docs/reference/planning.md` exports them."""

    async def export(kubeconfig, file, more=""):
        kinds = "namespaces,priorityclasses,workloadpriorityclasses,resourceflavors"
        kinds += f",admissionchecks,cohorts,clusterqueues,localqueues{more}"
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text(await Kubectl(kubeconfig)("get", kinds, "-A", "-o", "yaml"))

    await asyncio.gather(
        export(
            team.fleet.hub.kubeconfig, "today/hub.yaml", ",multikueueconfigs,multikueueclusters"
        ),
        *(export(each.kubeconfig, f"today/{name}/queues.yaml") for name, each in workers.items()),
    )
    Path("jobs.csv").write_text(
        "submit,duration,team,queue,cpu\n" + f"0,1h,{team.name},main,1\n" * 3
    )
    cli.flags = ()

    [found] = (await cli.json("simulate", "today", "--trace", "jobs.csv"))["candidates"]

    assert found["mean"]["wait"] == {"jobs": 3, "mean": 3660 / 3, "p95": 3660}
