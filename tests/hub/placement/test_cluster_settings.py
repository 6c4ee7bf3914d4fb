"""Cluster sets, and the settings on a MultiKueueCluster."""

import pytest

from multikueue.model import labels, resources
from multikueue.model.errors import ApiError
from multikueue.model.objects import labels_of
from multikueue.model.resources import LOCAL_QUEUE, MULTIKUEUE_CLUSTER, WORKLOAD
from tests.hub.builders import HIGH, queue
from tests.hub.checked_fleet import HUB
from tests.support.commands import multikueue
from tests.support.names import unique


async def test_a_queue_uses_only_the_clusters_of_its_set(fleet):
    team = await fleet.team(onprem=4, gke=1, aks=1)
    await team.edit_queue(HUB, await fleet.cluster_set("aks", "gke"))
    jobs = [await team.submit(), await team.submit()]
    assert {(await job.until("Running"))["cluster"] for job in jobs} == {"aks", "gke"}
    third, outsider = await team.submit(), await team.submit(clusters="onprem")
    await outsider.until("Waiting", saying=f"ClusterQueue {team.name} does not use it")
    await third.until("Waiting", saying="cluster aks")

    await team.edit_queue(HUB, await fleet.cluster_set("onprem"))
    for job in (third, outsider):
        await job.until("Running", on="onprem")
    assert [len(await job.attempts()) for job in jobs] == [1, 1]


async def test_a_job_spills_over_only_after_the_delay_unless_nothing_cheaper_could_run_it(fleet):
    await fleet.set_up("aks", spillOverDelay="1h")
    team = await fleet.team(onprem=1, aks=4)
    await (await team.submit()).until("Running", on="onprem")
    job = await team.submit()
    await job.until("Waiting", saying="kept for jobs that have waited 1h")
    await (await team.submit(cpu=2)).until("Running", on="aks")
    assert await job.attempts() == []

    await fleet.set_up("aks", spillOverDelay="1s")
    await job.until("Running", on="aks")
    await (await team.submit()).until("Running", on="aks")  # with nothing but time to wake it


async def test_a_copy_has_the_workers_own_names_for_its_queue_and_priority_class(fleet):
    theirs, team = unique("aks-high-priority"), await fleet.team(aks=1)
    await fleet.create("aks", resources.WORKLOAD_PRIORITY_CLASS, theirs, value=1000)
    await fleet.create(
        "aks", LOCAL_QUEUE, "batch", {"clusterQueue": team.name}, namespace=team.name
    )
    await fleet.set_up("aks", queueNames={"main": "batch"}, priorityClassNames={HIGH: theirs})
    job = await team.submit(priority=HIGH)
    await job.until("Running")

    [workload] = await fleet.clients["aks"].items(WORKLOAD.path(team.name))
    assert (workload["spec"]["queueName"], workload["spec"]["priority"]) == ("batch", 1000)
    ours = labels_of(await job.read())
    assert (ours[labels.QUEUE_NAME], ours[labels.PRIORITY_CLASS]) == ("main", HIGH)


async def test_pods_get_the_admins_patch_for_the_flavor_that_they_run_on(fleet):
    fabric = {"name": "NCCL_NET", "value": "FasTrak"}
    patch = {
        "metadata": {"annotations": {"example.invalid/fabric": "rdma"}},
        "spec": {"containers": [{"name": "*", "env": [fabric]}]},
    }
    await fleet.set_up("onprem", flavors={"dgx-h100": {"podTemplatePatch": patch}})
    team = await fleet.team(
        queue(gpus={"h100": 8, "a100-80gb": 8}), onprem=queue(gpus={"dgx-a100": 8, "dgx-h100": 8})
    )
    for accelerator, is_patched in (("h100", True), ("a100", False)):
        job = await team.submit(gpus=8, accelerators=accelerator)
        _, [pod] = await job.running_pods()
        assert (fabric in pod["spec"]["containers"][0]["env"]) is is_patched
        assert ("example.invalid/fabric" in pod["metadata"]["annotations"]) is is_patched
        assert "env" not in (await job.read())["spec"]["template"]["spec"]["containers"][0]


async def test_an_unknown_name_is_refused_with_the_nearest_known_ones(fleet):
    team = await fleet.team(wait=False)
    for constraints, words in (
        ({"accelerators": "a100,h1000"}, "no accelerator is named 'h1000'; the nearest are h100,"),
        ({"clusters": "gke,on-prem"}, "no cluster is named 'on-prem'; the nearest are onprem,"),
        ({"clusters": "gke", "notes": {"onprem": ""}}, "clusters]: put the whole list in quotes"),
        ({"notes": {labels.RECYCLE_LEAD_TIME: "soon"}}, "lead-time]: 'soon' is not a duration"),
    ):
        with pytest.raises(ApiError) as refused:
            await team.submit(**constraints)
        assert refused.value.code == 422 and words in str(refused.value)


async def test_bad_settings_are_refused_with_their_path_and_the_old_ones_stay(fleet):
    await fleet.set_up("aks", price=3)
    path = MULTIKUEUE_CLUSTER.path(name="aks")
    before = (await fleet.hub.client.get(path))["metadata"]["annotations"]
    for text, words in (
        ("spillOverDelay: soon", "settings].spillOverDelay: 'soon' is not a duration"),
        ("spilloverDelay: 1h", "unknown field spilloverDelay"),
        ("price: -1", "settings].price: expected float >= 0"),
        ("capacity: cheap", "settings].capacity: invalid enum value 'cheap'"),
        ("price: [1", "settings]: line 2: not valid YAML"),
        (
            "flavors: {nd-a100: {podTemplatePatch: {spec: {containers: [{image: x}]}}}}",
            "settings].flavors[nd-a100].podTemplatePatch",
        ),
    ):
        change = {"metadata": {"annotations": {labels.CLUSTER_SETTINGS: text}}}
        with pytest.raises(ApiError) as refused:
            await fleet.hub.client.patch(path, change)
        assert refused.value.code == 422 and words in str(refused.value)
    assert (await fleet.hub.client.get(path))["metadata"]["annotations"] == before


async def test_a_hub_with_a_bad_config_names_the_file_and_the_path_and_does_not_start(tmp_path):
    config = tmp_path / "hub.yaml"
    config.write_text("capacity:\n- kind: spot\n- {kind: on-demand, after: later}\n")
    code, _, errors = await multikueue("hub", "--data-dir", tmp_path / "hub", "--config", config)
    assert code == 1 and f"{config}: capacity[1].after: 'later' is not a duration" in errors
    assert not (tmp_path / "hub").exists()
