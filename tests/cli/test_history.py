import csv
from pathlib import Path

import yaml

from multikueue.model.resources import CLUSTER_QUEUE, LOCAL_QUEUE, NAMESPACE, RESOURCE_FLAVOR
from tests.cli.command import saved
from tests.hub.builders import job, manifest, queue


async def test_the_hubs_history_is_replayed_on_a_smaller_fleet(cli, team):
    await cli("submit", saved(job("one", seconds=1), job("two", seconds=1)), "--wait")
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

    assert code == 0 and "1 of its jobs have never run" in err, err
    first, second = csv.DictReader(Path("past.csv").read_text().splitlines())
    assert (first["team"], first["queue"], first["cpu"]) == (team.name, "main", "1")
    run = (await cli.json("trace", "one"))["stages"][-1]
    assert float(first["duration"]) == run["end"] - run["start"]
    free_at = float(first["submit"]) + 60 + float(first["duration"])
    [found] = yaml.safe_load(out)["candidates"]
    assert abs(found["mean"]["wait"]["p95"] - (free_at - float(second["submit"]))) < 0.01
