"""`multikueue retry` on pod groups, which the hub makes from their pods."""

from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.objects import key_of
from multikueue.model.resources import POD
from tests.kinds.jobs import WORKER, Queued, end, manifests, new_team, running_pods, submit


async def test_a_failed_group_runs_again_under_new_names_and_joins_no_other(fleet, cli):
    team, hub, worker = await new_team(fleet), fleet.hub.client, fleet.clients[WORKER]
    failed = await submit(team, "PodGroup")
    await end(worker, await running_pods(worker, team.name, 3), "Failed")
    await failed.until("Failed")
    await hub.patch(failed.path, {"metadata": {"labels": {"sweep": "lr"}}})
    retry, name = ("retry", "-n", team.name, "-l", "sweep=lr"), f"{failed.name}-r2"

    in_the_way = {"metadata": {"name": "stranger", "labels": {labels.POD_GROUP: name}}}
    await hub.create(POD.path(team.name), manifests("PodGroup", in_the_way)[0])
    code, out, _ = await cli.run(*retry)
    assert code == 1 and f"pod group {name} already exists" in out
    await hub.delete(POD.path(team.name, "stranger"))

    assert await cli(*retry) == f"podgroup/{failed.name} retried as {name}\n"
    again = Queued(fleet, await hub.get(POD_GROUP.resource.path(team.name, name)))
    wanted = {f"{key_of(pod)[1]}-r2" for pod in manifests("PodGroup")}
    assert {key_of(pod)[1] for pod in await again.pods(3)} == wanted

    await hub.patch(failed.path, {"metadata": {"annotations": {labels.RETRIED_AS: None}}})
    told = (await cli(*retry)).splitlines()
    assert told[0].endswith("skipped: it has been retried") and f"/{name} skipped" in told[1]
    await hub.delete(again.path)
