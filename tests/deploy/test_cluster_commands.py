"""`cluster add`, `check`, `bootstrap`, `import` and `role`, between a real hub and worker."""

import base64
import json
import socket

import pytest

from multikueue.cli.client.clusters import first_contact
from multikueue.host.kubeconfigs import write_kubeconfig
from multikueue.host.ports import LOOPBACK
from multikueue.model import labels
from multikueue.model.access.worker_role import ACCOUNT_NAMESPACE
from multikueue.model.errors import ApiError
from multikueue.model.resources import (
    CLUSTER_ROLE,
    JOB,
    KUEUE_NAMESPACE,
    LOCAL_QUEUE,
    MULTIKUEUE_CLUSTER,
    ROLE_BINDING,
    SECRET,
    SERVICE_ACCOUNT,
    WORKLOAD_PRIORITY_CLASS,
)
from multikueue.sandbox import launchers
from multikueue.sandbox.control_plane import control_plane
from multikueue.sandbox.manifests import CONFIGS
from tests.deploy.setups import new_team, runs_a_job, until_link_says
from tests.support.kubectl import Kubectl
from tests.support.names import new_namespace, unique
from tests.support.sandbox_jobs import result_of, simulated_job, submit
from tests.support.waiting import until

REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


@pytest.fixture
async def hub(tmp_path, monkeypatch):
    async with launchers.hub(tmp_path / "hub", flags=["--keep-remote", "1h"]) as hub:
        monkeypatch.setenv("KUBECONFIG", str(hub.kubeconfig))
        yield hub


@pytest.fixture
def account():
    return unique("hub")


@pytest.fixture
def add(worker, account):
    return "cluster", "add", "--kubeconfig", worker.plane.kubeconfig, "--account", account


async def may_create_jobs(worker, account, namespace):
    asked = {"verb": "create", "group": "batch", "resource": "jobs", "namespace": namespace}
    user = f"system:serviceaccount:{ACCOUNT_NAMESPACE}:{account}"
    review = await worker.client.create(
        REVIEWS, {"spec": {"user": user, "resourceAttributes": asked}}
    )
    return review["status"]["allowed"]


async def faults(command):
    """Each with its fix."""
    code, out, err = await command.run("cluster", "check", "gke", "-o", "json")
    found = {each["fault"]: each["fix"] for each in json.loads(out)[0]["findings"]}
    assert code == bool(found), err
    return found


async def test_a_hub_works_in_listed_namespaces_and_says_where_it_may_not(
    hub, worker, command, add, account
):
    inside, outside = [await new_team(worker.client, hub.client) for _ in range(2)]
    server = worker.client.server.replace("127.0.0.1", "localhost")
    said = await command(*add, "-n", inside, "--server", server)
    assert said == f"cluster/gke added, for namespaces {inside}\n"
    assert not await may_create_jobs(worker, account, outside)
    job = await submit(hub.client, simulated_job(inside))
    assert (await result_of(hub.client, job)).succeeded
    assert await command("logs", "-n", inside, job["metadata"]["name"])

    waiting = await submit(hub.client, simulated_job(outside))
    explanation = await command("explain", "-n", outside, waiting["metadata"]["name"])
    assert f"does not let the hub into namespace {outside}" in explanation
    assert inside not in explanation

    secrets = await hub.client.items(SECRET.path(KUEUE_NAMESPACE))
    said = await command("cluster", "add", "--kubeconfig", worker.plane.kubeconfig)
    assert said == f"cluster/gke updated, for namespaces {inside}\n"
    assert await hub.client.items(SECRET.path(KUEUE_NAMESPACE)) == secrets
    assert server.encode() in base64.b64decode(secrets[0]["data"]["kubeconfig"])
    assert hub.process.log.read_text().count("is connected") == 1

    await command(*add, "--all-namespaces")
    assert (await result_of(hub.client, waiting)).succeeded
    assert await worker.client.items(ROLE_BINDING.path(inside)) == []

    running = await submit(hub.client, simulated_job(outside, seconds="infinity"))
    await until(lambda: worker.client.get(JOB.path(outside, running["metadata"]["name"])))
    assert f"still has jobs of namespaces {outside}" in await command.fails(*add, "-n", inside)
    await command(*add, "-n", outside)
    assert not await may_create_jobs(worker, account, inside)

    await command("cluster", "remove", "gke", "--yes")
    assert await hub.client.items(SECRET.path(KUEUE_NAMESPACE)) == []


async def test_a_wrong_server_is_undone_and_a_former_account_is_named(
    hub, worker, command, add, account, monkeypatch
):
    team = await new_team(worker.client, hub.client)
    await command(*add)
    await until_link_says(hub.client, "gke", "Connected")
    with monkeypatch.context() as patch, socket.socket() as closed:
        patch.setattr(first_contact, "_CONNECT_SECONDS", 0)
        closed.bind((LOOPBACK, 0))
        wrong = f"https://{LOOPBACK}:{closed.getsockname()[1]}"
        code, _, err = await command.run(*add, "--server", wrong)
    assert code == 1 and f"cannot use gke at {wrong}" in err and "as it did before" in err
    assert await runs_a_job(hub.client, team)

    code, _, err = await command.run(*add[:-1], unique("hub"))
    assert code == 0 and f"The account {account} keeps its rights on gke" in err
    await Kubectl(worker.plane.kubeconfig)(*err.split("`")[1].split()[1:])
    assert await runs_a_job(hub.client, team)

    async def has_no_rights():
        return not await may_create_jobs(worker, account, team)

    await until(has_no_rights)


@pytest.mark.long
async def test_check_names_what_is_missing_and_add_mends_it(hub, worker, command, add, account):
    first, second = [await new_team(worker.client, hub.client) for _ in range(2)]
    await command(*add, "-n", f"{first},{second}")
    assert "gke: Ready" in await command("cluster", "check")

    role = await worker.client.get(CLUSTER_ROLE.path(name=f"{account}:jobs"))
    rules = [rule for rule in role["rules"] if rule["resources"] != ["pods/log"]]
    await worker.client.patch(CLUSTER_ROLE.path(name=f"{account}:jobs"), {"rules": rules})
    await worker.client.delete(ROLE_BINDING.path(second, f"{account}:jobs"))
    await hub.process.stop()
    await hub.process.start()
    assert await runs_a_job(hub.client, first)  # one shut namespace leaves the others in use
    found = await faults(command)
    verbs = "get, list, watch, create, patch, delete"
    assert "cluster add gke" in found[f"the hub cannot {verbs} jobs.batch in namespace {second}"]
    assert [fault for fault in found if fault.endswith(first)] == [
        f"the hub cannot get pods/log in namespace {first}"
    ]

    await worker.client.delete(LOCAL_QUEUE.path(first, "default"))
    await command(*add)
    assert await runs_a_job(hub.client, second)
    [(fault, fix)] = (await faults(command)).items()
    assert fault == f"LocalQueue {first}/default does not exist" and "cluster bootstrap gke" in fix


@pytest.mark.long
async def test_a_team_on_the_hub_gets_gpus_from_a_workers_nodes_and_another_hub_imports_it(
    hub, worker, command, add, tmp_path
):
    on_worker, on_hub = Kubectl(worker.plane.kubeconfig), Kubectl(hub.kubeconfig)
    await on_hub("apply", "-f", CONFIGS / "sandbox/hub.yaml", "-f", CONFIGS / "sandbox/teams.yaml")
    assert "LocalQueue vision/default does not exist" in await command(*add)

    await on_worker("apply", "-f", "-", stdin=await command("cluster", "bootstrap", "gke"))
    assert await runs_a_job(hub.client, "vision", gpus=8, accelerators="h100")
    assert await faults(command) == {}
    assert await command("cluster", "bootstrap", "gke") == ""

    async with launchers.hub(tmp_path / "second", {"gke": worker.plane.kubeconfig}) as second:
        command.flags = "--kubeconfig", str(second.kubeconfig)
        await until_link_says(second.client, "gke", "Connected")
        await Kubectl(second.kubeconfig)(
            "apply", "-f", "-", stdin=await command("cluster", "import")
        )
        assert await runs_a_job(second.client, "speech", gpus=8, accelerators="h100")
        assert len(await second.client.items(WORKLOAD_PRIORITY_CLASS.path())) == 2
        assert await command("cluster", "import") == ""


async def test_a_worker_from_a_file_keeps_it_and_its_user_gets_the_rights(
    worker, command, add, tmp_path, monkeypatch
):
    plane, file = worker.plane, tmp_path / "gke.kubeconfig"
    home = await new_namespace(plane.client)
    await plane.client.create(SERVICE_ACCOUNT.path(home), SERVICE_ACCOUNT.manifest("own"))
    issued = await plane.client.create(SERVICE_ACCOUNT.path(home, "own", "token"), {"spec": {}})
    where = {"name": "gke", "server": plane.client.server, "ca": plane.authority.pem}
    write_kubeconfig(file, **where, token="expired")
    async with launchers.hub(tmp_path / "hub", {"gke": file}) as hub:
        monkeypatch.setenv("KUBECONFIG", str(hub.kubeconfig))
        assert list(await faults(command)) == ["it refuses the hub's credentials"]
        assert "mend that file" in await command.fails(*add)

        write_kubeconfig(file, **where, token=issued["status"]["token"])
        assert "the hub cannot get namespaces/kube-system" in await faults(command)
        team = await new_team(worker.client, hub.client)
        assert "has a kubeconfig file" in await command.fails(*add, "--server", plane.client.server)
        await command(*add, "-n", team)
        assert await runs_a_job(hub.client, team)
        assert await hub.client.items(SECRET.path(KUEUE_NAMESPACE)) == []

        role = await command(
            "cluster",
            "role",
            "--account",
            add[-1],
            "-n",
            team,
            "--user",
            f"system:serviceaccount:{home}:own",
        )
        await Kubectl(plane.kubeconfig)("diff", "--server-side", "-f", "-", stdin=role)


async def test_add_changes_nothing_for_the_wrong_cluster_and_check_names_missing_crds(
    hub, worker, command, add, tmp_path
):
    await command(*add)
    assert "already, as gke" in await command.fails(*add, "twin")
    assert "is a hub" in await command.fails("cluster", "add", "--context", "multikueue")
    bad = {"metadata": {"annotations": {labels.CLUSTER_NAMESPACES: "a,,B"}}}
    with pytest.raises(ApiError, match=labels.CLUSTER_NAMESPACES):
        await hub.client.patch(MULTIKUEUE_CLUSTER.path(name="gke"), bad)

    async with control_plane(tmp_path / "bare", "gke_project_zone", controllers=True) as bare:
        other = "cluster", "add", "--kubeconfig", bare.kubeconfig
        assert "give one, as in" in await command.fails(*other)
        assert "gke is a different cluster" in await command.fails(*other, "gke")
        assert await bare.client.find(CLUSTER_ROLE.path(name="multikueue-hub")) is None

        report = await command(*other, "bare")
        assert "CRD: it does not serve workloads.kueue.x-k8s.io v1beta2" in report
        assert report.count("CRD:") == 8 and report.count("Fix: install Kueue") == 1
        assert "cluster check bare" in await command.fails("cluster", "import")


@pytest.mark.long
async def test_add_grants_a_declared_kind_and_check_misses_it(
    worker, command, add, account, tmp_path, monkeypatch
):
    flags = ["--config", str(CONFIGS / "examples/declared/kinds.yaml")]
    async with launchers.hub(tmp_path / "hub", flags=flags) as hub:
        monkeypatch.setenv("KUBECONFIG", str(hub.kubeconfig))
        await command(*add)
        assert await faults(command) == {}

        role = "cluster", "role", "--account", account
        on_worker = Kubectl(worker.plane.kubeconfig)
        await on_worker("apply", "-f", "-", stdin=await command(*role))
        [fault] = await until(lambda: faults(command))
        assert fault.endswith("create, patch, delete sweeps.example.com in all namespaces")
        with_sweeps = await command(*role, "--kind", "sweeps.example.com")
        await on_worker("apply", "-f", "-", stdin=with_sweeps)
        assert await faults(command) == {}
