"""The hub's account on a worker, made with an administrator's credentials for that worker."""

import asyncio
import base64
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from multikueue.host.kubeconfigs import cluster_at, kubeconfig_text
from multikueue.kube.access.kubeconfig import from_untrusted
from multikueue.kube.client import KubeClient
from multikueue.model import labels
from multikueue.model.access.worker_role import ACCOUNT_NAMESPACE, own_account
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Object, dig, key_of
from multikueue.model.resources import BY_KIND, CLUSTER_ROLE_BINDING, ROLE_BINDING, SECRET

_TOKEN_SECONDS = 30
_LOOK_SECONDS = 0.1
_APPLY = {"Content-Type": "application/apply-patch+yaml"}


@contextmanager
def as_administrator(worker: KubeClient) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        advice = "; use an administrator's context" if error.code in (401, 403) else ""
        raise Problem(f"{worker.server}: {error}{advice}") from None


async def apply(worker: KubeClient, objects: Iterable[Object]) -> None:
    """On the server's side, so that what others have set on them stays."""
    for obj in objects:
        path = BY_KIND[obj["kind"]].path(*key_of(obj))
        query = {"fieldManager": "multikueue", "force": "true"}
        await worker.request("PATCH", path, obj, query, headers=_APPLY)


async def revoke_others(worker: KubeClient, account: str, wanted: Iterable[Object]) -> None:
    """The bindings of an earlier run, for other namespaces."""
    kept = {(obj["kind"], key_of(obj)) for obj in wanted}
    for resource in (CLUSTER_ROLE_BINDING, ROLE_BINDING):
        query = {"labelSelector": f"{labels.ACCOUNT}={account}"}
        for key in map(key_of, await worker.items(resource.path(), query)):
            if (resource.kind, key) not in kept:
                await worker.delete(resource.path(*key))


async def account_kubeconfig(worker: KubeClient, account: str, server: str | None) -> bytes:
    """Makes the account if need be. A token that the worker no longer takes is replaced."""
    await apply(worker, own_account(account))
    data = await _token_data(worker, account)
    if await _is_refused(_kubeconfig(worker, account, data, None)):
        await worker.delete(SECRET.path(ACCOUNT_NAMESPACE, account))
        await apply(worker, own_account(account))
        data = await _token_data(worker, account)
    return _kubeconfig(worker, account, data, server)


async def _token_data(worker: KubeClient, account: str) -> dict[str, bytes]:
    path = SECRET.path(ACCOUNT_NAMESPACE, account)
    try:
        async with asyncio.timeout(_TOKEN_SECONDS):
            while not dig(secret := await worker.get(path), "data", "token"):
                await asyncio.sleep(_LOOK_SECONDS)
    except TimeoutError:
        raise Problem(
            f"{worker.server} puts no token in Secret {ACCOUNT_NAMESPACE}/{account}; give the hub"
            " a kubeconfig for it with --worker, and then run this again to grant its rights"
        ) from None
    return {name: base64.b64decode(text) for name, text in secret["data"].items()}


def _kubeconfig(
    worker: KubeClient, account: str, data: dict[str, bytes], server: str | None
) -> bytes:
    """It trusts what the administrator's does. If that checks nothing, the cluster's own CA."""
    own = worker.kubeconfig.cluster
    ca = data.get("ca.crt") if own.insecure_skip_tls_verify else own.ca
    cluster = cluster_at(server or worker.server, ca)
    route = {"tls-server-name": own.tls_server_name, "proxy-url": own.proxy_url}
    cluster |= {name: value for name, value in route.items() if value and not server}
    return kubeconfig_text(account, cluster, data["token"].decode())


async def _is_refused(kubeconfig: bytes) -> bool:
    try:
        async with KubeClient(from_untrusted("for the hub", kubeconfig)) as client:
            await client.get("/api")
    except ApiError as error:
        return error.code == 401
    return False
