"""What jobs name, on real workers that give the hub only the role of `cluster add`."""

import asyncio

import pytest

from multikueue.kube.metadata_informers import NameInformer
from multikueue.model import labels
from multikueue.model.resources import CLAIM, CONFIG_MAP, POD, SECRET, SERVICE_ACCOUNT
from tests.hub.builders import job as job_manifest
from tests.hub.checked_fleet import HUB, checked_fleet, running_hub
from tests.references.naming import claiming, mounting, with_secret
from tests.support.names import new_namespace, unique
from tests.support.waiting import until

A_CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


async def put(team, server, text):
    return await team.fleet.create(
        server, CONFIG_MAP, "cfg", namespace=team.name, data={"text": text}
    )


async def edit(team, server, text):
    path = CONFIG_MAP.path(team.name, "cfg")
    return await team.fleet.clients[server].patch(path, {"data": {"text": text}})


async def until_text(team, cluster, text):
    async def reached():
        found = await team.fleet.clients[cluster].find(CONFIG_MAP.path(team.name, "cfg"))
        return (found and found["data"]["text"]) == text

    await until(reached)


async def test_a_config_map_travels_is_kept_current_and_goes_with_its_last_job(fleet, cli):
    team = await fleet.team(gke=4)
    first = await team.submit(pod=mounting("cfg"))
    await first.until("Waiting", saying="gke: neither it nor the hub has a ConfigMap cfg")
    await put(team, HUB, "one")
    second = await team.submit(pod=mounting("cfg"))
    await second.until("Running")
    assert await team.held(CONFIG_MAP) == [("gke", "ConfigMap", "cfg")]
    assert "cfg: the hub's" in await cli("explain", "-n", team.name, second.name)
    await edit(team, HUB, "two")
    await until_text(team, "gke", "two")
    await edit(team, "gke", "changed behind its back")
    await until_text(team, "gke", "two")
    await first.delete()
    await second.finish()
    await until_text(team, "gke", None)


async def test_a_plain_pod_gets_its_config_map_and_keeps_its_end(hub, workers, cli):
    async with checked_fleet(hub, workers, []) as fleet:
        team = await fleet.team(gke=4)
        await put(team, HUB, "one")
        pod = job_manifest("one", seconds=0.1, exit_code=3, pod=mounting("cfg"))["spec"]["template"]
        pod["metadata"] |= {"name": "one", "labels": {labels.QUEUE_NAME: "main"}}
        await hub.client.create(POD.path(team.name), POD.manifest("one") | pod)

        async def explained():
            [attempt] = (await cli.json("explain", "-n", team.name, "one"))["attempts"] or [{}]
            return attempt["remains"] and attempt

        attempt = await until(explained)
        assert (attempt["configMaps"], attempt["remains"]["exitCode"]) == ({"cfg": "the hub's"}, 3)


async def test_a_workers_own_config_map_is_used_only_if_it_is_the_same(fleet):
    team = await fleet.team(gke=4)
    await put(team, "gke", "theirs")
    local = await team.submit(pod=mounting("cfg"))
    await local.until("Running")
    await put(team, HUB, "ours")
    job = await team.submit(pod=mounting("cfg"))
    await job.until("Waiting", saying="its own ConfigMap cfg differs from the hub's")
    own = await edit(team, "gke", "ours")
    await job.until("Running")
    got = [(await each.explain())["attempts"][0]["configMaps"]["cfg"] for each in (local, job)]
    assert got == ["the cluster's own", "the cluster's own, which matched the hub's"]
    assert await fleet.clients["gke"].get(CONFIG_MAP.path(team.name, "cfg")) == own


async def test_a_job_goes_where_its_claim_and_its_account_appear(fleet):
    team = await fleet.team(gke=4, aks=4)
    job = await team.submit(pod=claiming("data") | {"serviceAccountName": "trainer"})
    await job.until("Waiting", saying="it has no ServiceAccount named trainer")
    await fleet.create("gke", SERVICE_ACCOUNT, "trainer", namespace=team.name)
    await fleet.create("aks", CLAIM, "data", A_CLAIM, namespace=team.name)
    lacks = {"gke": "PersistentVolumeClaim named data", "aks": "ServiceAccount named trainer"}

    async def told():
        return await job.verdicts() == {k: ("Never", f"it has no {v}") for k, v in lacks.items()}

    await until(told)
    await fleet.create("aks", SERVICE_ACCOUNT, "trainer", namespace=team.name)
    await job.until("Running", on="aks")


async def test_a_watch_of_secrets_brings_their_names_and_nothing_more(workers):
    class Recording(NameInformer):
        def as_list(self, table):
            received.append(table)
            return super().as_list(table)

        def as_object(self, table):
            received.append(table)
            return super().as_object(table)

    async def apply(name):  # which also puts the data in an annotation
        secret = SECRET.manifest(name, namespace, stringData={"key": "hunter2"})
        await gke.kubectl("apply", "--validate=false", "-f", "-", stdin=secret)

    gke, received, seen = workers["gke"], [], []
    namespace = await new_namespace(gke.client)
    await apply("old")
    informer = Recording(
        gke.client, SECRET, lambda key, obj: seen.append((key, bool(obj))), namespace=namespace
    )
    watching = asyncio.create_task(informer.run())
    await informer.synced.wait()
    await apply("new")
    await gke.client.delete(SECRET.path(namespace, "old"))
    await until(lambda: len(seen) == 3)
    watching.cancel()
    old, new = (namespace, "old"), (namespace, "new")
    assert seen == [(old, True), (new, True), (old, False)]
    assert "hunter2" not in str(received) and "aHVudGVyMg" not in str(received)


@pytest.mark.long
async def test_secrets_are_checked_only_if_an_admin_asks(
    sandbox, workers, cli, tmp_path, monkeypatch
):
    gke, account = {"gke": workers["gke"]}, unique("hub")
    async with (
        running_hub(tmp_path / "hub", gke, kubeconfigs={}) as hub,
        checked_fleet(hub, gke) as fleet,
    ):
        monkeypatch.setenv("KUBECONFIG", str(hub.kubeconfig))
        team = await fleet.team(gke=4, wait=False)
        add = "cluster", "add", "gke", "--kubeconfig", sandbox.workers["gke"].plane.kubeconfig
        await cli(*add, "--account", account, "-n", team.name)
        may = "auth", "can-i", "list", "secrets", "-n", team.name
        may += (f"--as=system:serviceaccount:multikueue-system:{account}",)
        assert (await gke["gke"].kubectl.run(*may))[1] == "no\n"
        await put(team, HUB, "one")
        unchecked = await team.submit(
            pod=mounting("cfg") | {"imagePullSecrets": [{"name": "pull"}]}
        )
        await unchecked.until("Running")
        await until_text(team, "gke", "one")

        await cli(*add, "--check-secrets")
        await cli(*add)  # which changes nothing
        assert "Ready" in await cli("cluster", "check")
        await fleet.create(HUB, SECRET, "token", namespace=team.name)
        job = await team.submit(pod=with_secret("token"))
        await job.until("Waiting", saying="it has no Secret named token")
        assert await team.held(SECRET) == []
        await fleet.create("gke", SECRET, "token", namespace=team.name)
        await job.until("Running")

        await cli(*add, "--no-check-secrets")
        assert (await gke["gke"].kubectl.run(*may))[1] == "no\n"
        await cli("cluster", "remove", "gke", "--yes")
        assert await team.held(CONFIG_MAP) == []


@pytest.mark.long
async def test_a_restarted_hub_keeps_what_is_in_use_and_collects_the_rest(fleet):
    staying, ending = await fleet.team(gke=4), await fleet.team(gke=4)
    jobs = []
    for team in (staying, ending):
        await put(team, HUB, "one")
        jobs.append(await team.submit(pod=mounting("cfg")))
        await jobs[-1].until("Running")
    path = CONFIG_MAP.path(staying.name, "cfg")
    before = await fleet.clients["gke"].get(path)
    await fleet.hub.process.stop()
    await jobs[1].end_pods()
    await fleet.hub.process.start()
    await until_text(ending, "gke", None)
    assert await fleet.clients["gke"].get(path) == before
