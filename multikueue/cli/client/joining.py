"""`multikueue cluster add`"""

import asyncio
import base64
import time
from dataclasses import dataclass

from multikueue.cli.client import terminal
from multikueue.cli.client.capacity import read_top
from multikueue.cli.client.checking import reach_of, read_check, show_findings
from multikueue.cli.client.connection import Hub, check_name, is_hub
from multikueue.cli.client.evacuation import read_evacuation
from multikueue.cli.client.worker_account import account_kubeconfig, apply, revoke_others
from multikueue.dispatch.onboarding.reports import Check
from multikueue.dispatch.policy import namespaces_of
from multikueue.kube.client import KubeClient
from multikueue.kube.kubeconfig import Kubeconfig
from multikueue.model import labels
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Object, dig, key_of, merge_patch
from multikueue.model.resources import (
    BY_KIND,
    KUEUE_NAMESPACE,
    MULTIKUEUE_CLUSTER,
    NAMESPACE,
    SECRET,
)
from multikueue.model.worker_role import grants

_CONNECT_SECONDS = 15
_LOOK_SECONDS = 0.25


@dataclass(frozen=True)
class Wish:
    name: str | None
    account: str
    namespaces: frozenset[str]
    all_namespaces: bool
    """With neither, a new worker gets all, and a known one keeps what it has."""
    server: str | None


async def add(hub: Hub, kubeconfig: Kubeconfig, wish: Wish) -> bool:
    """Rights are granted first and taken away last, so the hub never lacks one that it uses."""
    async with KubeClient(kubeconfig) as worker:
        name = wish.name or _name_from(kubeconfig.context)
        known = await hub.client.find(MULTIKUEUE_CLUSTER.path(name=name))
        await _check_identity(hub, worker, name)
        namespaces = wish.namespaces or None
        if known and not (wish.namespaces or wish.all_namespaces):
            namespaces = namespaces_of(known)
        if known and namespaces:
            await _check_strands_nothing(hub, name, namespaces)
        user = await _own_user(hub, known)
        wanted = grants(wish.account, namespaces, user)
        try:
            await apply(worker, [*map(NAMESPACE.manifest, sorted(namespaces or ())), *wanted])
            content = None if user else await account_kubeconfig(worker, wish.account, wish.server)
        except ApiError as error:
            raise Problem(f"{worker.server}: {error}; use an administrator's context") from None
        await _register(hub, name, wish.account, namespaces, content)
        report = await _once_connected(hub, name)
        await revoke_others(worker, wish.account, wanted)
    if report.is_shut_out:
        show_findings(report)
        raise Problem(f"{name} is registered, but the hub cannot use it; see also --server")
    terminal.say(f"cluster/{name} {'updated' if known else 'added'}, for {reach_of(report)}")
    if report.findings:
        show_findings(report)
    return True


def _name_from(context: str) -> str:
    try:
        return check_name(context, "cluster")
    except Problem as problem:
        raise Problem(f"{problem}; give one, as in `multikueue cluster add gke ...`") from None


async def _check_identity(hub: Hub, worker: KubeClient, name: str) -> None:
    """Before anything is changed, since a slip here would cut the hub off from a good worker."""
    if await is_hub(worker):
        raise Problem(f"{worker.server} is a hub; --context and --kubeconfig name the worker here")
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


async def _register(
    hub: Hub, name: str, account: str, namespaces: frozenset[str] | None, kubeconfig: bytes | None
) -> None:
    cluster = MULTIKUEUE_CLUSTER.manifest(name)
    listed = ",".join(sorted(namespaces)) if namespaces else None
    cluster["metadata"]["annotations"] = {labels.CLUSTER_NAMESPACES: listed}
    if kubeconfig:
        data = {"kubeconfig": base64.b64encode(kubeconfig).decode()}
        secret = SECRET.manifest(f"{name}-kubeconfig", KUEUE_NAMESPACE, data=data)
        secret["metadata"]["labels"] = {labels.ACCOUNT: account}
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


async def _once_connected(hub: Hub, name: str) -> Check:
    """New rights take a moment to reach each of a worker's API servers."""
    deadline = time.monotonic() + _CONNECT_SECONDS
    while True:
        try:
            report = await read_check(hub, name)
            if not report.is_shut_out or time.monotonic() > deadline:
                return report
        except ApiError as error:
            if error.code != 503 or time.monotonic() > deadline:
                raise
        await asyncio.sleep(_LOOK_SECONDS)
