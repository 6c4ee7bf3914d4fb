"""`multikueue cluster add`"""

import base64
from dataclasses import dataclass

from multikueue.cli.client import terminal
from multikueue.cli.client.clusters import first_contact
from multikueue.cli.client.clusters.checking import reach_of, read_check, show_findings
from multikueue.cli.client.clusters.evacuation import read_evacuation
from multikueue.cli.client.clusters.worker_account import (
    account_kubeconfig,
    apply,
    as_administrator,
    revoke_others,
)
from multikueue.cli.client.connection import Hub, check_name, is_hub
from multikueue.cli.client.fleet.capacity import read_top
from multikueue.cli.client.jobs.submissions import creatable
from multikueue.cli.client.progress import progress
from multikueue.dispatch.policy import checks_secrets, namespaces_of
from multikueue.kube.access.kubeconfig import Kubeconfig
from multikueue.kube.client import KubeClient
from multikueue.model import labels
from multikueue.model.access.worker_role import ACCOUNT, grants
from multikueue.model.errors import Problem
from multikueue.model.objects import Object, annotations_of, dig, key_of, merge_patch
from multikueue.model.resources import (
    BY_KIND,
    KUEUE_NAMESPACE,
    MULTIKUEUE_CLUSTER,
    NAMESPACE,
    SECRET,
)


@dataclass(frozen=True)
class Wish:
    """What is not given stays as it was, for a worker that the hub has."""

    name: str | None
    account: str | None
    namespaces: frozenset[str]
    all_namespaces: bool
    server: str | None
    check_secrets: bool | None
    bootstrap: bool


@dataclass(frozen=True)
class _Terms:
    name: str
    account: str
    namespaces: frozenset[str] | None
    server: str | None
    check_secrets: bool


async def add(hub: Hub, kubeconfig: Kubeconfig, wish: Wish) -> bool:
    """Rights are granted first and taken away last, so the hub never lacks one that it uses."""
    async with KubeClient(kubeconfig) as worker:
        name = wish.name or _name_from(kubeconfig.context)
        known = await hub.client.find(MULTIKUEUE_CLUSTER.path(name=name))
        terms = _terms(name, wish, known or {})
        await _check_identity(hub, worker, name)
        if known and terms.namespaces:
            await _check_strands_nothing(hub, name, terms.namespaces)
        user = await _own_user(hub, known)
        kinds = [resource for resource, is_job in (await creatable(hub)).items() if is_job]
        secrets = terms.check_secrets
        wanted = grants(terms.account, terms.namespaces, user, secrets=secrets, kinds=kinds)
        with as_administrator(worker), progress(f"Making the hub's account on {name}"):
            await apply(worker, [*map(NAMESPACE.manifest, sorted(terms.namespaces or ())), *wanted])
            own = None if user else await account_kubeconfig(worker, terms.account, terms.server)
        await _register(hub, terms, own)
        with progress(f"Waiting for the hub to reach {name}"):
            report = await first_contact.once_connected(hub, name)
        with as_administrator(worker):
            await revoke_others(worker, terms.account, wanted)
        if wish.bootstrap and not report.is_shut_out:
            report = await first_contact.bootstrap(hub, worker, name)
    if report.is_shut_out:
        show_findings(report)
        raise Problem(f"{name} is registered, but the hub cannot use it; see also --server")
    terminal.say(f"cluster/{name} {'updated' if known else 'added'}, for {reach_of(report)}")
    if report.findings:
        show_findings(report)
    return True


def _terms(name: str, wish: Wish, known: Object) -> _Terms:
    notes = annotations_of(known)
    namespaces = None if wish.all_namespaces else wish.namespaces or namespaces_of(known)
    account = check_name(wish.account or notes.get(labels.ACCOUNT, ACCOUNT), "service account")
    secrets = checks_secrets(known) if wish.check_secrets is None else wish.check_secrets
    return _Terms(name, account, namespaces, wish.server or notes.get(labels.SERVER), secrets)


def _name_from(context: str) -> str:
    try:
        return check_name(context, "cluster")
    except Problem as problem:
        raise Problem(f"{problem}; give one, as in `multikueue cluster add gke ...`") from None


async def _check_identity(hub: Hub, worker: KubeClient, name: str) -> None:
    """Before anything is changed, since a slip here would cut the hub off from a good worker."""
    with as_administrator(worker):
        if await is_hub(worker):
            raise Problem(
                f"{worker.server} is a hub; here --context and --kubeconfig name the worker"
            )
        found = (await worker.get(NAMESPACE.path(name="kube-system")))["metadata"]["uid"]
    for cluster in (await read_top(hub)).clusters:
        if cluster.name != name and cluster.cluster_id == found:
            raise Problem(f"the hub has that cluster already, as {cluster.name}; use that name")
        if cluster.name == name and cluster.cluster_id not in (None, found):
            advice = f"give another name, or first run `multikueue cluster remove {name}`"
            raise Problem(f"the hub's {name} is a different cluster; {advice}")


async def _check_strands_nothing(hub: Hub, name: str, namespaces: frozenset[str]) -> None:
    if left := {job.namespace for job in (await read_evacuation(hub, name)).jobs} - namespaces:
        advice = "list those too, or wait for them to finish"
        raise Problem(f"{name} still has jobs of namespaces {', '.join(sorted(left))}; {advice}")


async def _own_user(hub: Hub, known: Object | None) -> str | None:
    """A hub that has a kubeconfig file for the worker keeps it, and its user gets the rights."""
    if not known or dig(known, "spec", "clusterSource", "kubeConfig", "locationType") != "Path":
        return None
    report = await read_check(hub, key_of(known)[1])
    if report.user is None:
        why = report.findings[0].fault if report.findings else "it does not say who the hub is"
        advice = "mend that file, or take it from the hub and `cluster remove` the worker"
        raise Problem(f"the hub has a kubeconfig file for {report.cluster}, and {why}; {advice}")
    return report.user


async def _register(hub: Hub, terms: _Terms, kubeconfig: bytes | None) -> None:
    cluster = MULTIKUEUE_CLUSTER.manifest(terms.name)
    cluster["metadata"]["annotations"] = {
        labels.CLUSTER_NAMESPACES: ",".join(sorted(terms.namespaces or ())) or None,
        labels.ACCOUNT: terms.account,
        labels.SERVER: terms.server,
        labels.CHECK_SECRETS: "true" if terms.check_secrets else None,
    }
    if kubeconfig:
        data = {"kubeconfig": base64.b64encode(kubeconfig).decode()}
        secret = SECRET.manifest(f"{terms.name}-kubeconfig", KUEUE_NAMESPACE, data=data)
        secret["metadata"]["labels"] = {labels.ACCOUNT: terms.account}
        await _put(hub.client, secret)
        source = {"locationType": "Secret", "location": key_of(secret)[1]}
        cluster["spec"] = {"clusterSource": {"kubeConfig": source, "clusterProfileRef": None}}
    await _put(hub.client, cluster)


async def _put(client: KubeClient, patch: Object) -> None:
    resource, (namespace, name) = BY_KIND[patch["kind"]], key_of(patch)
    if await client.find(resource.path(namespace, name)):
        await client.patch(resource.path(namespace, name), patch)
    else:
        await client.create(resource.path(namespace), merge_patch({}, patch))
