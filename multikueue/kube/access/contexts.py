"""One context of some kubeconfigs, with its cluster and its user, read as kubectl reads them."""

import base64
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

import msgspec

from multikueue.kube.access.proxies import proxy_for
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError, Problem
from multikueue.model.objects import Object

Documents = dict[Path, Object]
"""By the file that each is from, in order of precedence."""

_SCHEMES = ("https://", "http://")

T = TypeVar("T")


class Cluster(msgspec.Struct, frozen=True, rename="kebab"):
    server: str = ""
    ca: bytes = msgspec.field(default=b"", name="certificate-authority-data")
    """PEM. With none, the system's authorities are trusted."""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: str | None = None
    extensions: list[Object] = []

    @property
    def proxy(self) -> str | None:
        return self.proxy_url or proxy_for(self.server)


class AuthProvider(msgspec.Struct, frozen=True):
    name: str
    config: dict[str, str] = {}


class User(msgspec.Struct, frozen=True, rename="kebab"):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    certificate: bytes = msgspec.field(default=b"", name="client-certificate-data")
    key: bytes = msgspec.field(default=b"", name="client-key-data")
    exec: Object | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class Context(NamedTuple):
    name: str
    namespace: str
    cluster: Cluster
    user: User
    user_file: Path
    """The kubeconfig that defines the user, whose relative paths start beside it."""


class _Names(msgspec.Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = "default"


class _Entry(NamedTuple):
    title: str
    file: Path
    fields: Object


def context_of(documents: Documents, asked: str | None) -> Context:
    """The first file to set something wins. No error quotes a value, which may be a credential."""
    current = (document.get("current-context") for document in documents.values())
    name = asked or next(filter(None, current), "")
    if (context := _entry(documents, "context", name)) is None:
        known = ", ".join(context_names(documents)) or "none"
        lack = f"context {name}" if name else "current-context"
        raise Problem(f"it has no {lack} (its contexts: {known})")
    names = _typed(context, _Names)
    if (entry := _entry(documents, "cluster", names.cluster)) is None:
        raise Problem(f"context {name} needs a cluster with the name {names.cluster}")
    cluster = _typed(entry, Cluster, "certificate-authority")
    _check_cluster(f"the cluster of context {name}", cluster)
    entry = _entry(documents, "user", names.user) or _Entry("", Path(), {})
    user = _typed(entry, User, "client-certificate", "client-key")
    _check_user(f"the user of context {name}", user)
    return Context(name, names.namespace, cluster, user, entry.file)


def context_names(documents: Documents) -> list[str]:
    entries = (entry for each in documents.values() for entry in _listed(each, "context"))
    return list(dict.fromkeys(str(entry["name"]) for entry in entries))


def pem_of(fields: Object, field: str, file: Path) -> bytes:
    """The content of the file that `field` names, or else of `field`-data."""
    path, data = fields.get(field), fields.get(f"{field}-data")
    if path and data:
        raise FieldError(field, f"does not go with {field}-data: remove one")
    try:
        return (file.parent / path).read_bytes() if path else base64.b64decode(data or "")
    except OSError as error:  # not the path, since keys are often pasted in its place
        raise FieldError(field, f"cannot read the file that it names: {error.strerror}") from None
    except ValueError:
        raise FieldError(f"{field}-data", "is not base64") from None


def _listed(document: Object, section: str) -> list[Object]:
    entries = document.get(f"{section}s") or []
    if not isinstance(entries, list):
        raise Problem(f"its {section}s must be a list, with a - before each")
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or "name" not in entry:
            raise Problem(f"its {section}s[{index}] needs a name")
    return entries


def _entry(documents: Documents, section: str, name: str) -> _Entry | None:
    for file, document in documents.items():
        for entry in _listed(document, section):
            if entry["name"] != name:
                continue
            title = f"{section}s/{name}"
            if section not in entry:
                raise Problem(f"there is no key {section} in {title}")
            fields = {field: value for field, value in (entry[section] or {}).items() if value}
            return _Entry(title, file, fields)
    return None


def _typed(entry: _Entry, into: type[T], *pems: str) -> T:
    try:
        inline = {f"{field}-data": pem_of(entry.fields, field, entry.file) for field in pems}
        return decode(entry.fields | inline, into)
    except FieldError as error:
        raise Problem(f"in {entry.title}, {error}") from None


def _check_cluster(title: str, cluster: Cluster) -> None:
    if not cluster.server.startswith(_SCHEMES):
        raise Problem(f"{title} needs a server that starts with https://")
    if "@" in urlsplit(cluster.server).netloc:  # many a message names the server
        raise Problem(f"{title} must have no user or password in its server")
    hosts = {
        "server": urlsplit(cluster.server).hostname,
        "tls-server-name": cluster.tls_server_name,
    }
    for field, host in hosts.items():
        try:
            (host or "").encode("idna")
        except UnicodeError:
            raise Problem(f"{title} needs a host's name or address in its {field}") from None
    if cluster.proxy_url and not cluster.proxy_url.startswith(_SCHEMES):
        raise Problem(f"{title} needs a proxy-url that starts with http:// or https://")
    if cluster.ca and cluster.insecure_skip_tls_verify:
        raise Problem(f"{title} has a certificate-authority; remove its insecure-skip-tls-verify")


def _check_user(title: str, user: User) -> None:
    if (user.token or user.token_file) and (user.username or user.password):
        raise Problem(f"{title} has both a token and a username or password: remove one")
    if user.exec and user.auth_provider:
        raise Problem(f"{title} has both exec and auth-provider: remove one")
    if user.certificate and not user.key:
        raise Problem(f"{title} has a client-certificate, and so needs its client-key")
    if (user.as_uid or user.as_groups or user.as_user_extra) and not user.as_user:
        raise Problem(f"{title} needs `as`, the user whom it acts as")
