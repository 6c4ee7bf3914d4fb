"""Starting up: CRDs, and clusters on which the agent must not run."""

import asyncio
from asyncio.subprocess import PIPE

from multikueue.agent import install
from multikueue.agent.crds import definition
from multikueue.host.kubeconfigs import write_kubeconfig
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.kube.discovery import unserved
from multikueue.model import labels
from multikueue.model.kueue.schema import with_defaults
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    CRD,
    LOCAL_QUEUE,
    MUTATING_WEBHOOKS,
    TOPOLOGY,
    WORKLOAD,
)
from tests.agent.builders import manifest, quota
from tests.agent.cluster import COMMAND
from tests.agent.tenant import refusal
from tests.support.waiting import until

OLD = {"apiVersion": "kueue.x-k8s.io/v1beta1"}


async def complaint(*flags):
    """The one line with which the agent refuses to start."""
    process = await asyncio.create_subprocess_exec(*COMMAND, *flags, stderr=PIPE)
    try:
        (line,) = (await asyncio.wait_for(process.stderr.read(), 120)).decode().splitlines()
        assert await process.wait() == 1
    finally:
        if process.returncode is None:
            process.kill()
    return line


async def test_an_unreachable_api_server_is_one_line(spare, tmp_path):
    path, server = tmp_path / "kubeconfig", f"https://{LOOPBACK}:{reserve_port()}"
    write_kubeconfig(path, name="away", server=server, ca=spare.plane.authority.pem, token="x")
    assert f"cannot reach {server}" in await complaint("--kubeconfig", path)


async def test_it_refuses_to_run_beside_kueue(spare):
    rule = {"apiGroups": [WORKLOAD.group], "apiVersions": ["*"], "resources": ["workloads"]}
    hook = {
        "name": "mworkload.kb.io",
        "rules": [rule | {"operations": ["CREATE"]}],
        "matchConditions": [{"name": "never", "expression": "false"}],
        "clientConfig": {"url": f"https://{LOOPBACK}:{reserve_port()}"},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    configuration = manifest(MUTATING_WEBHOOKS, "kueue", webhooks=[hook])
    await spare.client.create(MUTATING_WEBHOOKS.path(), configuration)
    try:
        assert "Kueue is installed" in await complaint("--kubeconfig", spare.account)
    finally:
        await spare.client.delete(MUTATING_WEBHOOKS.path(name="kueue"))


async def test_its_own_crds_are_updated_and_another_installers_are_not(spare):
    path = CRD.path(name=TOPOLOGY.name)

    async def names_after_installing(digest):
        change = {"metadata": {"annotations": {labels.CRD_DIGEST: digest}}}
        await spare.client.patch(path, change | {"spec": {"names": {"shortNames": ["changed"]}}})
        await install.install_crds(spare.client, [TOPOLOGY])
        return (await spare.client.get(path))["spec"]["names"].get("shortNames")

    assert await names_after_installing(None) == ["changed"]
    assert await names_after_installing("outdated") is None


async def test_a_missing_crd_is_one_line_that_gives_the_flag(spare):
    async def is_missed():
        return await unserved(spare.client, [TOPOLOGY])

    await spare.client.delete(CRD.path(name=TOPOLOGY.name))
    await until(is_missed)
    try:
        line = await complaint("--kubeconfig", spare.account)
        assert "topologies; run the agent with --install-crds" in line
    finally:
        await until(lambda: spare.client.create(CRD.path(), definition(TOPOLOGY)))
        await install.install_crds(spare.client, [TOPOLOGY])


async def test_the_api_server_fills_in_the_same_defaults_as_the_model(tenant):
    sent = manifest(CLUSTER_QUEUE, tenant.name, {"fairSharing": {}})
    stored = await tenant.client.create(CLUSTER_QUEUE.path(), sent)
    assert stored["spec"] == with_defaults(CLUSTER_QUEUE, sent)["spec"]


async def test_the_schema_refuses_what_it_can_with_the_fields_path(tenant):
    wrong = tenant.add(CLUSTER_QUEUE, tenant.name, {"queueingStrategy": "Random"})
    assert "spec.queueingStrategy" in str(await refusal(wrong))

    await tenant.queue(1)
    moved = tenant.edit(LOCAL_QUEUE, "main", spec={"clusterQueue": "other"})
    assert "spec.clusterQueue" in str(await refusal(moved))


async def test_kubectl_knows_the_short_names_and_columns(shared, tenant):
    queue = await tenant.queue(1)
    await tenant.run("train")

    head, row = (await shared.kubectl("get", "wl", f"-n={tenant.name}")).splitlines()

    assert head.split() == ["NAME", "QUEUE", "RESERVED", "IN", "ADMITTED", "FINISHED", "AGE"]
    assert row.split()[1:4] == ["main", queue, "True"]


async def test_v1beta1_manifests_work_unless_they_need_converting(shared, tenant):
    spec = {"namespaceSelector": {}, "resourceGroups": quota(tenant.name, 1)}
    apply = ("apply", f"-n={tenant.name}", "-f", "-")

    respelled = manifest(CLUSTER_QUEUE, tenant.name, spec | {"cohort": "all"}) | OLD
    assert "spec.cohortName" in await shared.kubectl.fails(*apply, stdin=respelled)

    await shared.kubectl(*apply, stdin=manifest(CLUSTER_QUEUE, tenant.name, spec) | OLD)
    local = manifest(LOCAL_QUEUE, "main", {"clusterQueue": tenant.name})
    await shared.kubectl(*apply, stdin=local | OLD)
    await tenant.run("train")


async def test_a_policy_that_the_agent_would_ignore_is_refused(shared, tenant):
    spec = {"concurrentAdmissionPolicy": {"migration": {"mode": "TryPreferredFlavors"}}}
    queue = manifest(CLUSTER_QUEUE, tenant.name, spec)
    assert "better flavor" in await shared.kubectl.fails("apply", "-f", "-", stdin=queue)
