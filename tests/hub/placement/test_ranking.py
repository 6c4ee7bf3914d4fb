"""The order among workers that all have room. `tests/dispatch/placement` has the rest."""

import base64

from multikueue.model import resources
from multikueue.model.errors import ApiError
from multikueue.model.resources import JOB, KUEUE_NAMESPACE, MULTIKUEUE_CLUSTER
from multikueue.sandbox.manifests import create_missing
from tests.hub.builders import job, manifest, queue
from tests.hub.checked_fleet import HUB
from tests.support.waiting import until


async def add_unlisted(fleet, cluster):
    """By a Secret, so it has no place in the order of the hub's `--worker` flags."""
    data = {"kubeconfig": base64.b64encode(fleet.workers[cluster].kubeconfig.read_bytes()).decode()}
    await create_missing(fleet.hub.client, [manifest(resources.NAMESPACE, KUEUE_NAMESPACE)])
    await fleet.create(HUB, resources.SECRET, cluster, namespace=KUEUE_NAMESPACE, data=data)
    source = {"kubeConfig": {"locationType": "Secret", "location": cluster}}
    made = manifest(MULTIKUEUE_CLUSTER, cluster, {"clusterSource": source})
    await create_missing(fleet.hub.client, [made])


async def test_price_goes_before_the_listed_order_and_that_before_tight_packing(own_fleet, workers):
    fleet = await own_fleet(kubeconfigs={})
    for cluster in workers:
        await add_unlisted(fleet, cluster)
    team = await fleet.team(
        queue(gpus={"h100": 8, "a100-40gb": 8}),
        onprem=queue(gpus={"dgx-h100": 8}),
        gke=queue(gpus={"a3-high": 4}),
        aks=queue(gpus={"nd-a100": 8}),
    )
    await (await team.submit(gpus=1)).until("Running", on="gke")

    await team.edit_queue(HUB, await fleet.cluster_set("onprem", "gke", "aks"))
    await (await team.submit(gpus=1)).until("Running", on="onprem")

    for cluster, price in {"onprem": 3, "gke": 2.5, "aks": 2}.items():
        await fleet.set_up(cluster, price=price)
    await (await team.submit(gpus=1)).until("Running", on="aks")


async def test_a_worker_that_has_refused_jobs_is_passed_over_for_the_next(own_fleet):
    fleet = await own_fleet()
    team, onprem = await fleet.team(onprem=8, gke=8), fleet.clients["onprem"]
    quotas = f"/api/v1/namespaces/{team.name}/resourcequotas"
    no_jobs = {"hard": {"count/jobs.batch": "0"}}
    await onprem.create(quotas, {"metadata": {"name": "none"}, "spec": no_jobs})
    status = no_jobs | {"used": no_jobs["hard"]}
    await onprem.patch(f"{quotas}/none/status", {"status": status})

    async def refuses():
        try:
            await onprem.create(JOB.path(team.name), job("trial"), {"dryRun": "All"})
        except ApiError as error:
            return error.code == 403
        return False

    await until(refuses)
    bound = [await team.submit(clusters="onprem") for _ in range(4)]
    for each in bound:
        await each.until("Waiting", saying="exceeded quota")
        await each.delete()
    await onprem.delete(f"{quotas}/none")

    other = await fleet.team(sharing=team)
    await (await other.submit()).until_attempts(("gke", "Running"))
