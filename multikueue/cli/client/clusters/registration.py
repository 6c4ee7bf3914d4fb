"""What the hub stores of a worker: its MultiKueueCluster, and the Secret with its kubeconfig."""

import base64
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.kube.client import KubeClient
from multikueue.model import labels
from multikueue.model.objects import Object, annotations_of, key_of, merge_patch
from multikueue.model.resources import BY_KIND, KUEUE_NAMESPACE, MULTIKUEUE_CLUSTER, SECRET

_NOTES = labels.CLUSTER_NAMESPACES, labels.ACCOUNT, labels.SERVER, labels.CHECK_SECRETS


@dataclass(frozen=True)
class Terms:
    name: str
    account: str
    namespaces: frozenset[str] | None
    server: str | None
    check_secrets: bool


async def register(hub: Hub, terms: Terms, kubeconfig: bytes | None) -> None:
    cluster = MULTIKUEUE_CLUSTER.manifest(terms.name)
    cluster["metadata"]["annotations"] = {
        labels.CLUSTER_NAMESPACES: ",".join(sorted(terms.namespaces or ())) or None,
        labels.ACCOUNT: terms.account,
        labels.SERVER: terms.server,
        labels.CHECK_SECRETS: "true" if terms.check_secrets else None,
    }
    if kubeconfig:
        data = {"kubeconfig": base64.b64encode(kubeconfig).decode()}
        secret = SECRET.manifest(_secret_of(terms.name), KUEUE_NAMESPACE, data=data)
        secret["metadata"]["labels"] = {labels.ACCOUNT: terms.account}
        await _put(hub.client, secret)
        source = {"locationType": "Secret", "location": key_of(secret)[1]}
        cluster["spec"] = {"clusterSource": {"kubeConfig": source, "clusterProfileRef": None}}
    await _put(hub.client, cluster)


@asynccontextmanager
async def undone_on_failure(hub: Hub, cluster: Object) -> AsyncIterator[None]:
    """Puts back all that `register` changes, also after Ctrl-C."""
    name = key_of(cluster)[1]
    secret = await hub.client.find(SECRET.path(KUEUE_NAMESPACE, _secret_of(name)))
    try:
        yield
    except BaseException:
        if secret:
            marks = {"labels": secret["metadata"].get("labels")}
            as_it_was = {"metadata": marks, "data": secret.get("data")}
            await hub.client.patch(SECRET.path(*key_of(secret)), as_it_was)
        notes = {"annotations": {key: annotations_of(cluster).get(key) for key in _NOTES}}
        as_it_was = {"metadata": notes, "spec": cluster["spec"]}
        await hub.client.patch(MULTIKUEUE_CLUSTER.path(name=name), as_it_was)
        terminal.note(f"The hub goes on using {name} as it did before.")
        raise


def _secret_of(cluster: str) -> str:
    return f"{cluster}-kubeconfig"


async def _put(client: KubeClient, patch: Object) -> None:
    resource, (namespace, name) = BY_KIND[patch["kind"]], key_of(patch)
    if await client.find(resource.path(namespace, name)):
        await client.patch(resource.path(namespace, name), patch)
    else:
        await client.create(resource.path(namespace), merge_patch({}, patch))
