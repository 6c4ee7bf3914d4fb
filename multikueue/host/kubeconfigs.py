"""Kubeconfigs that hold one token, and all else that it needs inline."""

import base64
from pathlib import Path

import yaml

from multikueue.host.files import write_private
from multikueue.model.objects import Object


def cluster_at(server: str, ca: bytes | None) -> Object:
    """`ca` is PEM. With none, a client trusts its system's authorities."""
    trust = {"certificate-authority-data": base64.b64encode(ca).decode()} if ca else {}
    return {"server": server} | trust


def kubeconfig_text(name: str, cluster: Object, token: str, namespace: str | None = None) -> bytes:
    """`name` names the cluster, the user and the context."""
    context = {"cluster": name, "user": name} | ({"namespace": namespace} if namespace else {})
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": context}],
    }
    return yaml.safe_dump(document, sort_keys=False, encoding="utf-8")


def write_kubeconfig(path: Path, *, name: str, server: str, ca: bytes, token: str) -> None:
    write_private(path, kubeconfig_text(name, cluster_at(server, ca), token))
