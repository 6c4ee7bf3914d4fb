"""From a kubeconfig, or a pod's service account, to a connection's settings."""

import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from kubernetes_asyncio import config
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config.kube_config import ConfigNode, KubeConfigLoader

from multikueue.kube.documents import Unreadable, parse
from multikueue.model.errors import Problem
from multikueue.model.objects import Object

# Anything else can run a command, read a file, or send the token to an unverified server.
_INLINE_FIELDS = {
    "cluster": {"server", "certificate-authority-data", "tls-server-name", "proxy-url"},
    "user": {"token", "client-certificate-data", "client-key-data"},
}
_IGNORED_FIELDS = {"extensions", "disable-compression"}
_SECTIONS = ("clusters", "contexts", "users")


class Kubeconfig:
    """Where a server is, and how to sign in to it."""

    def __init__(self, source: str, load: Callable[[Configuration], Awaitable[str | None]]) -> None:
        self.source = source
        self.settings = Configuration()
        self.settings.host = ""  # or one with no server would send its token to localhost
        self.namespace = "default"
        self._load = load

    async def load(self) -> None:
        """Read it, or read it again: the library never renews an `exec` token by itself."""
        try:
            self.namespace = await self._load(self.settings) or "default"
        except (Problem, config.ConfigException, OSError) as error:
            raise Problem(f"cannot use kubeconfig {self.source}: {error}") from error
        except (AssertionError, AttributeError, KeyError, TypeError, ValueError):
            # The loader does not check the shape of what it is given.
            raise Problem(f"{self.source} is not a kubeconfig") from None


def from_file(path: Path | str | None = None, context: str | None = None) -> Kubeconfig:
    """With no path, as kubectl: `KUBECONFIG`, `~/.kube/config`, then the pod's account."""
    paths = str(path or os.environ.get("KUBECONFIG") or "~/.kube/config")

    async def load(settings: Configuration) -> str | None:
        listed = (Path(each).expanduser() for each in paths.split(os.pathsep))
        if files := [file for file in listed if file.is_file()]:
            documents = {str(file): _document(str(file), file.read_bytes()) for file in files}
            return await _apply(documents, context, settings)
        if path is None and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(settings)
            return None
        raise Problem("no such file")

    return Kubeconfig(paths, load)


def from_untrusted(source: str, content: bytes) -> Kubeconfig:
    """For one that came through an API, and so may not run a command or read a file."""

    async def load(settings: Configuration) -> str | None:
        document = _document(source, content)
        _refuse_unsafe_fields(document)
        return await _apply({source: document}, None, settings)

    return Kubeconfig(source, load)


def _document(source: str, content: bytes) -> Any:
    try:
        documents = parse(source, content)
    except Unreadable as error:  # its own text may quote a credential
        raise Problem(f"line {error.line} of {source} is not valid YAML in UTF-8") from None
    return documents[0].value if documents else {}


async def _apply(
    documents: dict[str, Object], context: str | None, settings: Configuration
) -> str | None:
    """Returns the context's namespace. As for kubectl, the first file to set something wins."""
    merged = {section: _entries(documents, section) for section in _SECTIONS}
    current = (document.get("current-context") for document in documents.values())
    context = context or next(filter(None, current), None)
    if context not in merged["contexts"]:
        lack = f"context {context}" if context else "current-context"
        raise Problem(f"it has no {lack} (its contexts: {', '.join(merged['contexts']) or 'none'})")
    lists = {section: list(entries.values()) for section, entries in merged.items()}
    await KubeConfigLoader(lists, context, config_base_path=None).load_and_set(settings)
    if not str(settings.host).startswith(("https://", "http://")):
        raise Problem(f"the cluster of context {context} needs a server that starts with https://")
    if token := settings.api_key.get("BearerToken"):
        settings.api_key["BearerToken"] = token.strip()  # a token file ends in a newline
    namespace: str | None = merged["contexts"][context].value["context"].get("namespace")
    return namespace


def _entries(documents: dict[str, Object], section: str) -> dict[str, ConfigNode]:
    """By name. The library's own merger puts whole entries, credentials and all, in its errors."""
    entries: dict[str, ConfigNode] = {}
    for path, document in documents.items():
        for entry in document.get(section) or ():
            name = entry["name"]
            entries.setdefault(name, ConfigNode(f"{section}/{name}", entry, path))
    return entries


def _refuse_unsafe_fields(document: Any) -> None:
    for section, allowed in _INLINE_FIELDS.items():
        for index, entry in enumerate(document.get(f"{section}s") or []):
            for field, value in (entry.get(section) or {}).items():
                if value and field not in allowed | _IGNORED_FIELDS:
                    raise Problem(
                        f"{section}s[{index}].{section}.{field} is not allowed in a Secret; use an"
                        " inline token or certificate, or give the file to the hub with --worker"
                    )
