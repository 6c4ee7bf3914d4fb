"""Real helm and a real API server, with the pods run as `pods.py` says."""

import asyncio
import base64
import ssl
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import urlsplit

import aiohttp
import pytest
import yaml
from cryptography import x509

from multikueue.agent.settings import Settings
from multikueue.agent.webhook.address import choose_address
from multikueue.host.etcd import embedded_etcd
from multikueue.host.ports import LOOPBACK
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient
from multikueue.kube.files.settings_file import read_settings
from multikueue.model.labels import QUEUE_NAME
from multikueue.model.resources import CONFIG_MAP, JOB, MUTATING_WEBHOOKS, SECRET
from tests.deploy.pods import DEPLOYMENT, SERVICE, STATEFUL_SET, pods_of
from tests.deploy.setups import (
    AGENT_NAMESPACE,
    AGENT_VALUES,
    IMAGE,
    new_team,
    restricted,
    runs_a_job,
)
from tests.support.helm import CHARTS, Helm
from tests.support.names import unique
from tests.support.sandbox_jobs import simulated_job

HUB_VALUES = {"image": IMAGE, "config": {"advertise": [LOOPBACK]}}


@asynccontextmanager
async def running(pods, neighbours):
    """All at once, since none is ready without the others."""
    async with AsyncExitStack() as stack:
        processes = [await pod.process(neighbours) for pod in pods]
        for process in processes:
            stack.push_async_callback(process.kill)
            await process.spawn()
        await asyncio.gather(*(process.until_ready() for process in processes))
        yield processes


def admin_kubeconfig(pod):
    return pod.root / "var/lib/multikueue/admin.kubeconfig"


async def new_secret(helm, plane, files):
    data = {name: base64.b64encode(path.read_bytes()).decode() for name, path in files.items()}
    secret = SECRET.manifest(unique("secret"), helm.namespace, data=data)
    return (await plane.client.create(SECRET.path(helm.namespace), secret))["metadata"]["name"]


async def leads_to(plane, namespace, service, port, pod):
    """The container's port behind that one of the Service."""
    spec = (await plane.client.get(SERVICE.path(namespace, service)))["spec"]
    assert spec["selector"].items() <= pod.labels.items()
    return next(pod.port(each["targetPort"]) for each in spec["ports"] if each["port"] == port)


@pytest.mark.long
async def test_three_hubs_on_the_bundled_etcd_run_jobs_across_an_upgrade(worker, command, tmp_path):
    plane = worker.plane
    helm = await restricted(plane, unique("hub"))
    await helm.install("hub", **HUB_VALUES)
    members = await pods_of(plane, helm.namespace, STATEFUL_SET, "hub-etcd", tmp_path)
    hubs = await pods_of(plane, helm.namespace, DEPLOYMENT, "hub", tmp_path)
    assert (len(members), len(hubs)) == (3, 3)
    assert await leads_to(plane, helm.namespace, "hub", 8443, hubs[0]) == 8443

    async with running(members, members), AsyncExitStack() as old:
        await old.enter_async_context(running(hubs, members))
        kubeconfig = admin_kubeconfig(hubs[0])
        on_worker = ("--kubeconfig", plane.kubeconfig, "--account", unique("hub"))
        await command("cluster", "add", *on_worker, "--hub-kubeconfig", kubeconfig)
        async with KubeClient(from_file(kubeconfig)) as hub:
            team = await new_team(worker.client, hub)
            assert await runs_a_job(hub, team)

        await helm.install("hub", **HUB_VALUES, env=[{"name": "OTEL_SERVICE_NAME", "value": "new"}])
        new, *_ = await pods_of(plane, helm.namespace, DEPLOYMENT, "hub", tmp_path / "new")
        async with running([new], members):  # so the etcd that still runs takes its certificate
            await old.aclose()
            moved = kubeconfig.read_text().replace(f":{hubs[0].ports[8443]}", f":{new.ports[8443]}")
            kubeconfig.write_text(moved)
            async with KubeClient(from_file(kubeconfig)) as hub:
                assert await runs_a_job(hub, team)

        await check_etcd_knows_only_the_hub(members)
    await check_members_are_in_their_certificate(plane, helm.namespace, members)


async def check_etcd_knows_only_the_hub(members):
    url = f"https://{LOOPBACK}:{members[0].ports[2379]}/version"
    tls = ssl.create_default_context(cafile=members[0].root / "etc/etcd/ca.crt")
    async with aiohttp.ClientSession() as http:
        with pytest.raises(aiohttp.ClientError) as refused:
            await http.get(url, ssl=tls)
    assert not isinstance(refused.value, aiohttp.ClientConnectorCertificateError)


async def check_members_are_in_their_certificate(plane, namespace, members):
    """On loopback they were reached by address, which a cluster would not do."""
    config = (await plane.client.get(CONFIG_MAP.path(namespace, "hub")))["data"]["hub.yaml"]
    pem = (members[0].root / "etc/etcd/member.crt").read_bytes()
    extensions = x509.load_pem_x509_certificate(pem).extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    hosts = [urlsplit(url).hostname for url in yaml.safe_load(config)["etcd"]["urls"]]
    assert names.get_values_for_type(x509.DNSName) == hosts == [pod.host for pod in members]


async def test_a_hub_on_another_etcd_takes_its_workers_from_a_secret(worker, tmp_path):
    plane = worker.plane
    helm = await restricted(plane, unique("hub"))
    async with embedded_etcd(tmp_path) as etcd:
        files = {"ca.crt": etcd.ca, "tls.crt": etcd.cert, "tls.key": etcd.key}
        external = {"urls": etcd.urls, "secret": await new_secret(helm, plane, files)}
        secret = await new_secret(helm, plane, {"gke": plane.kubeconfig})
        workers = {"secret": secret, "names": ["gke"]}
        await helm.install("hub", **HUB_VALUES, etcd={"external": external}, workers=workers)
        assert await plane.client.items(STATEFUL_SET.path(helm.namespace)) == []

        pod, *_ = await pods_of(plane, helm.namespace, DEPLOYMENT, "hub", tmp_path)
        async with running([pod], ()), KubeClient(from_file(admin_kubeconfig(pod))) as hub:
            assert await runs_a_job(hub, await new_team(worker.client, hub))


async def test_the_agents_webhook_outlasts_an_upgrade_and_its_service_leads_to_it(worker, tmp_path):
    plane, name = worker.plane, "multikueue-agent"
    paths = MUTATING_WEBHOOKS.path(name=name), SECRET.path(AGENT_NAMESPACE, name)
    hooks, secret = [await plane.client.get(path) for path in paths]
    await Helm(plane, AGENT_NAMESPACE).install("agent", **AGENT_VALUES, podLabels={"new": "label"})
    assert (await plane.client.get(paths[0]))["webhooks"][0] == hooks["webhooks"][0]
    assert (await plane.client.get(paths[1]))["data"] == secret["data"]
    job = simulated_job()
    job["metadata"]["labels"] = {QUEUE_NAME: "any"}
    assert (await plane.client.create(JOB.path("default"), job, {"dryRun": "All"}))["spec"][
        "suspend"
    ]

    # With an API server on loopback the agent needs no Service, so ask what it would do in a pod.
    [pod] = await pods_of(plane, AGENT_NAMESPACE, DEPLOYMENT, name, tmp_path)
    config = (await plane.client.get(CONFIG_MAP.path(AGENT_NAMESPACE, name)))["data"]["agent.yaml"]
    (tmp_path / "agent.yaml").write_text(config)
    settings = read_settings(Settings, tmp_path / "agent.yaml", (), {})
    address = choose_address(settings, "https://api.invalid", "api.invalid")
    service = address.service["namespace"], address.service["name"]
    assert await leads_to(plane, *service, 443, pod) == address.port


@pytest.mark.parametrize(("chart", "more"), [("hub", {"secret": "scraper"}), ("agent", {})])
async def test_a_pod_monitor_selects_the_pods_and_a_port_of_theirs(worker, chart, more):
    values = {"image": IMAGE, "podMonitor": {"enabled": True} | more}
    text = await Helm(worker.plane, "any")("template", chart, CHARTS / chart, **values)
    by_kind = {
        obj["kind"]: obj["spec"] for obj in yaml.safe_load_all(text) if "spec" in (obj or ())
    }
    monitor, pod = by_kind["PodMonitor"], by_kind["Deployment"]["template"]

    assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    probe = pod["spec"]["containers"][0]["livenessProbe"]["httpGet"]
    [endpoint] = monitor["podMetricsEndpoints"]
    assert endpoint["port"] == probe["port"]
    assert endpoint.get("scheme", "http") == probe.get("scheme", "http").lower()


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        ({"image": {"repository": ""}}, "set image.repository"),
        ({"replicaCount": 1}, "replicaCount"),
        ({"config": {"etcd": {"urls": []}}}, "config.etcd is the chart's to set"),
        ({"etcd": {"external": {"urls": ["https://a.invalid"]}}}, "needs etcd.external.secret"),
        ({"workers": {"names": ["gke"]}}, "workers.names needs workers.secret"),
    ],
)
async def test_wrong_values_are_refused_by_name(worker, values, advice):
    helm = Helm(worker.plane, "any")
    code, _, err = await helm.run("template", CHARTS / "hub", **{"image": IMAGE} | values)
    assert code == 1 and advice in err
