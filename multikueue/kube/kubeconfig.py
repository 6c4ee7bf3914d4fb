"""From a kubeconfig, or a pod's service account, to a connection's settings."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kubernetes_asyncio import config
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config.kube_config import ConfigNode, KubeConfigLoader

from multikueue.kube.documents import Unreadable, parse
from multikueue.kube.exec_plugin import Credential, plugin_of
from multikueue.kube.renewal import Renewal
from multikueue.model.errors import Problem
from multikueue.model.objects import Object

# Anything else can run a command, read a file, or send the token to an unverified server.
_INLINE_FIELDS = {
    "cluster": {"server", "certificate-authority-data", "tls-server-name", "proxy-url"},
    "user": {"token", "client-certificate-data", "client-key-data"},
}
_IGNORED_FIELDS = {"extensions", "disable-compression"}
_SECTIONS = ("clusters", "contexts", "users")
_SCHEMES = ("https://", "http://")

_Documents = dict[str, Object]
"""By the file that each is from."""


class Kubeconfig:
    """Where a server is, and how to sign in to it."""

    def __init__(
        self,
        source: str,
        read: Callable[[], _Documents | None],
        context: str | None = None,
        on_terminal: bool = False,
    ) -> None:
        """`read` gives None for the pod's own account."""
        self.source = source
        self.settings = _new_settings()
        self.context = self.namespace = "default"
        self._read = read
        self._asked_context = context
        self._on_terminal = on_terminal
        self._renewal: Renewal | None = None
        self._issued = Credential()

    async def load(self) -> None:
        """Read it, or read it again. A plugin is not run while its last credential is good."""
        with self._naming_mistakes():
            settings = _new_settings()
            if (documents := self._read()) is None:
                config.load_incluster_config(settings)
            else:
                await self._apply(documents, settings)
            self.settings = settings

    async def authorization(self) -> str | None:
        """The header for a request now."""
        if self._renewal is None:
            return await self.settings.get_api_key_with_prefix("BearerToken")
        with self._naming_mistakes():
            self._issued = await self._renewal.credential()
        return _bearer(self._issued)

    async def refused(self, authorization: str | None) -> None:
        """The server has answered 401 to that header."""
        if self._renewal and authorization == _bearer(self._issued):
            self._renewal.refused(self._issued)
        await self.load()

    async def close(self) -> None:
        if self._renewal:
            await self._renewal.stop()

    async def _apply(self, documents: _Documents, settings: Configuration) -> None:
        """As for kubectl, the first file to set something wins."""
        merged = {section: _entries(documents, section) for section in _SECTIONS}
        current = (document.get("current-context") for document in documents.values())
        name = self._asked_context or next(filter(None, current), None)
        if name not in merged["contexts"]:
            lack = f"context {name}" if name else "current-context"
            known = ", ".join(merged["contexts"]) or "none"
            raise Problem(f"it has no {lack} (its contexts: {known})")
        context = merged["contexts"][name].value["context"]
        user = merged["users"].get(context.get("user"))
        fields = dict(user.value.get("user") or {}) if user else {}

        async def load_with(fields: Object) -> None:
            if user and "user" in user:
                user.value = user.value | {"user": fields}
            lists = {section: list(entries.values()) for section, entries in merged.items()}
            await KubeConfigLoader(lists, name, config_base_path=None).load_and_set(settings)

        spec = fields.pop("exec", None)  # or the library would run it
        await load_with(fields)
        _check_addresses(f"the cluster of context {name}", settings)
        renewal = None
        if user and spec:
            cluster = merged["clusters"][context["cluster"]].value["cluster"]
            plugin = plugin_of(spec, Path(user.path or ""), cluster, settings)
            if self._renewal is None or self._renewal.plugin != plugin:
                self._renewal = Renewal(plugin, on_terminal=self._on_terminal)
            renewal = self._renewal
            await load_with(fields | (await renewal.credential()).as_user())
        if token := settings.api_key.get("BearerToken"):
            if not token.strip().isprintable():
                raise Problem("its token must be one line of text")
            settings.api_key["BearerToken"] = token.strip()  # a token file ends in a newline
        self._renewal, self.context = renewal, name
        self.namespace = context.get("namespace") or "default"

    @contextmanager
    def _naming_mistakes(self) -> Iterator[None]:
        try:
            yield
        except (Problem, config.ConfigException, OSError) as error:
            raise Problem(f"cannot use kubeconfig {self.source}: {error}") from error
        except (AssertionError, AttributeError, KeyError, TypeError, ValueError):
            # The loader does not check the shape of what it is given.
            raise Problem(f"{self.source} is not a kubeconfig") from None


def from_file(
    path: Path | str | None = None, context: str | None = None, *, on_terminal: bool = False
) -> Kubeconfig:
    """With no path, as kubectl: `KUBECONFIG`, `~/.kube/config`, then the pod's account.

    With `on_terminal`, a plugin may ask the user to sign in.
    """
    paths = str(path or os.environ.get("KUBECONFIG") or "~/.kube/config")

    def read() -> _Documents | None:
        listed = (Path(each).expanduser() for each in paths.split(os.pathsep))
        if files := [file for file in listed if file.is_file()]:
            return {str(file): _document(str(file), file.read_bytes()) for file in files}
        if path is None and "KUBERNETES_SERVICE_HOST" in os.environ:
            return None
        raise Problem("no such file")

    return Kubeconfig(paths, read, context, on_terminal)


def from_untrusted(source: str, content: bytes) -> Kubeconfig:
    """For one that came through an API, and so may not run a command or read a file."""
    return Kubeconfig(source, lambda: {source: _only_inline(_document(source, content))})


def _new_settings() -> Configuration:
    settings = Configuration()
    settings.host = ""  # or one with no server would send its token to localhost
    return settings


def _check_addresses(cluster: str, settings: Configuration) -> None:
    if not str(settings.host).startswith(_SCHEMES):
        raise Problem(f"{cluster} needs a server that starts with https://")
    if "@" in urlsplit(settings.host).netloc:  # many a message names the server
        raise Problem(f"{cluster} must have no user or password in its server")
    if settings.proxy and not settings.proxy.startswith(_SCHEMES):
        raise Problem(f"{cluster} needs a proxy-url that starts with http:// or https://")


def _bearer(credential: Credential) -> str | None:
    return f"Bearer {credential.token}" if credential.token else None


def _document(source: str, content: bytes) -> Any:
    try:
        documents = parse(source, content)
    except Unreadable as error:  # its own text may quote a credential
        raise Problem(f"line {error.line} of {source} is not valid YAML in UTF-8") from None
    return documents[0].value if documents else {}


def _entries(documents: _Documents, section: str) -> dict[str, ConfigNode]:
    """By name. The library's own merger puts whole entries, credentials and all, in its errors."""
    entries: dict[str, ConfigNode] = {}
    for path, document in documents.items():
        for entry in document.get(section) or ():
            name = entry["name"]
            entries.setdefault(name, ConfigNode(f"{section}/{name}", entry, path))
    return entries


def _only_inline(document: Object) -> Object:
    """Refuses the other fields, and leaves out the empty ones, which the loader would act on."""
    for section, allowed in _INLINE_FIELDS.items():
        entries = []
        for index, entry in enumerate(document.get(f"{section}s") or []):
            fields = {name: value for name, value in (entry.get(section) or {}).items() if value}
            unsafe = [name for name in fields if name not in allowed | _IGNORED_FIELDS]
            if str(fields.get("server")).startswith("http://"):
                unsafe.append("server with http://")
            if unsafe:
                raise Problem(
                    f"{section}s[{index}].{section}.{unsafe[0]} is not allowed in a Secret; use an"
                    " inline token or certificate, or give the file to the hub with --worker"
                )
            entries.append({"name": entry["name"], section: fields})
        document = document | {f"{section}s": entries}
    return document
