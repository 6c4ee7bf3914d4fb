"""`multikueue cluster add`"""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass

from multikueue.cli.client import terminal
from multikueue.cli.client.clusters import first_contact
from multikueue.cli.client.clusters.checking import reach_of, read_check, show_findings
from multikueue.cli.client.clusters.evacuation import read_evacuation
from multikueue.cli.client.clusters.registration import Terms, register, undone_on_failure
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
from multikueue.dispatch.onboarding.reports import Check
from multikueue.dispatch.policy import checks_secrets, namespaces_of
from multikueue.dispatch.reports.fleet_reports import ClusterUse
from multikueue.kube.access.kubeconfig import Kubeconfig
from multikueue.kube.client import KubeClient
from multikueue.model import labels
from multikueue.model.access.worker_role import ACCOUNT, grants
from multikueue.model.errors import Problem
from multikueue.model.objects import Object, annotations_of, dig, key_of
from multikueue.model.resources import (
    MULTIKUEUE_CLUSTER,
    NAMESPACE,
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


async def add(hub: Hub, kubeconfig: Kubeconfig, wish: Wish) -> bool:
    """Rights are granted first and taken away last, so the hub never lacks one that it uses."""
    async with KubeClient(kubeconfig) as worker:
        name = wish.name or _name_from(kubeconfig.context)
        known = await hub.client.find(MULTIKUEUE_CLUSTER.path(name=name))
        terms = _terms(name, wish, known or {})
        clusters = (await read_top(hub)).clusters
        await _check_identity(worker, name, clusters)
        if known and terms.namespaces:
            await _check_strands_nothing(hub, name, terms.namespaces)
        user = await _own_user(hub, known)
        if user and wish.server:
            raise Problem(f"the hub has a kubeconfig file for {name}; put --server's URL in that")
        kinds = [resource for resource, is_job in (await creatable(hub)).items() if is_job]
        secrets = terms.check_secrets
        wanted = grants(terms.account, terms.namespaces, user, secrets=secrets, kinds=kinds)
        with as_administrator(worker), progress(f"Making the hub's account on {name}"):
            await apply(worker, [*map(NAMESPACE.manifest, sorted(terms.namespaces or ())), *wanted])
            own = None if user else await account_kubeconfig(worker, terms.account, terms.server)
        is_in_use = any(each.name == name and not each.trouble for each in clusters)
        async with undone_on_failure(hub, known) if known and is_in_use else nullcontext():
            report = await _connect(hub, terms, own)
        with as_administrator(worker):
            await revoke_others(worker, terms.account, wanted)
        if wish.bootstrap:
            report = await first_contact.bootstrap(hub, worker, name)
    terminal.say(f"cluster/{name} {'updated' if known else 'added'}, for {reach_of(report)}")
    if report.findings:
        show_findings(report)
    if (former := annotations_of(known or {}).get(labels.ACCOUNT, terms.account)) != terms.account:
        terminal.note(
            f"The account {former} keeps its rights on {name}. Unless another hub uses it, run"
            f" `kubectl delete clusterrolebindings,rolebindings -A -l {labels.ACCOUNT}={former}`"
            " there."
        )
    return True


async def _connect(hub: Hub, terms: Terms, kubeconfig: bytes | None) -> Check:
    await register(hub, terms, kubeconfig)
    with progress(f"Waiting for the hub to reach {terms.name}"):
        report = await first_contact.once_connected(hub, terms.name)
    if report.is_shut_out:
        show_findings(report)
        where = f" at {terms.server}" if terms.server and kubeconfig else ""
        raise Problem(f"the hub cannot use {terms.name}{where}; --server gives it another URL")
    return report


def _terms(name: str, wish: Wish, known: Object) -> Terms:
    notes = annotations_of(known)
    namespaces = None if wish.all_namespaces else wish.namespaces or namespaces_of(known)
    account = check_name(wish.account or notes.get(labels.ACCOUNT, ACCOUNT), "service account")
    secrets = checks_secrets(known) if wish.check_secrets is None else wish.check_secrets
    return Terms(name, account, namespaces, wish.server or notes.get(labels.SERVER), secrets)


def _name_from(context: str) -> str:
    try:
        return check_name(context, "cluster")
    except Problem as problem:
        raise Problem(f"{problem}; give one, as in `multikueue cluster add gke ...`") from None


async def _check_identity(worker: KubeClient, name: str, clusters: Iterable[ClusterUse]) -> None:
    """Before anything is changed, since a slip here would cut the hub off from a good worker."""
    with as_administrator(worker):
        if await is_hub(worker):
            raise Problem(
                f"{worker.server} is a hub; here --context and --kubeconfig name the worker"
            )
        found = (await worker.get(NAMESPACE.path(name="kube-system")))["metadata"]["uid"]
    for cluster in clusters:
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
