"""From a kubeconfig, or a pod's service account, to a connection's settings."""

import os
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from multikueue.kube.access import credentials
from multikueue.kube.access.contexts import (
    Cluster,
    Context,
    Documents,
    User,
    context_names,
    context_of,
)
from multikueue.kube.access.credentials import Credential, bearer
from multikueue.kube.access.issuers import issuer_of, renewal_of
from multikueue.kube.files.documents import Unreadable, parse
from multikueue.model.errors import Problem
from multikueue.model.objects import Object
from multikueue.model.urls import https_url

if TYPE_CHECKING:
    from multikueue.kube.access.renewal import Renewal

POD_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_WAY_IN = "; give one in KUBECONFIG or --kubeconfig (a hub writes its own once it has started)"
# Anything else can run a command, read a file, or send the token to an unverified server.
_INLINE_FIELDS = {
    "cluster": {"server", "certificate-authority-data", "tls-server-name", "proxy-url"},
    "user": {"token", "client-certificate-data", "client-key-data"},
}
_IGNORED_FIELDS = {"extensions", "disable-compression"}


class Kubeconfig:
    """Where a server is, and how to sign in to it."""

    def __init__(
        self,
        source: str,
        read: Callable[[], Documents],
        context: str | None = None,
        on_terminal: bool = False,
    ) -> None:
        self.source = source
        self.context = self.namespace = "default"
        self.cluster = Cluster()
        self.impersonation: list[tuple[str, str]] = []
        """Headers for each request."""
        self._read = read
        self._asked_context = context
        self._on_terminal = on_terminal
        self._user = User()
        self._fixed: str | None = None
        self._renewal: Renewal | None = None
        self._issued = Credential()

    def is_plain(self) -> bool:
        """Whether it has no credential to fetch, and no proxy. `load` says what is wrong."""
        with suppress(Problem), self._naming_mistakes():
            context = context_of(self._read(), self._asked_context)
            return not (issuer_of(context, self._on_terminal) or context.cluster.proxy)
        return False

    def contexts(self) -> list[str]:
        with self._naming_mistakes():
            return context_names(self._read())

    async def load(self) -> None:
        """Read it, or read it again. A plugin is not run while its last credential is good."""
        with self._naming_mistakes():
            await self._take(context_of(self._read(), self._asked_context))
        await self.authorization()

    async def _take(self, context: Context) -> None:
        impersonation = list(credentials.impersonation(context.user))
        if context.cluster.server.startswith("http://"):  # as kubectl, it sends no credential
            context = context._replace(user=User())
        issuer = issuer_of(context, self._on_terminal)
        # All changes or nothing does, or one server could be sent another's credential.
        self._fixed = credentials.fixed_authorization(context.user)
        self.context, self.namespace, self.cluster, self._user, _ = context
        self.impersonation = impersonation
        if self._renewal is None or self._renewal.issuer != issuer:
            stale, self._renewal = self._renewal, renewal_of(issuer) if issuer else None
            self._issued = Credential()
            if stale:
                await stale.stop()

    def tls_context(self) -> ssl.SSLContext:
        user, issued = self._user, self._issued
        parts = [issued.client_certificate_data.encode(), issued.client_key_data.encode()]
        parts = [user.certificate, user.key] if user.certificate else parts
        pair = b"\n".join(parts) if all(parts) else b""
        with self._naming_mistakes():
            verify = not self.cluster.insecure_skip_tls_verify
            return credentials.tls_context(self.cluster.ca, verify=verify, pair=pair)

    async def authorization(self) -> str | None:
        """The header for a request now."""
        if self._renewal is None:
            return self._fixed
        with self._naming_mistakes():
            self._issued = await self._renewal.credential()
        return bearer(self._issued.token)

    async def refused(self, authorization: str | None) -> None:
        """The server has answered 401 to that header."""
        if self._renewal and authorization == bearer(self._issued.token):
            self._renewal.refused(self._issued)
        with self._naming_mistakes():
            # The request is sent again, so it must not follow a `kubectl config use-context`.
            latest = context_of(self._read(), self.context)
            if latest.cluster.server == self.cluster.server:
                await self._take(latest._replace(namespace=self.namespace))

    async def close(self) -> None:
        if self._renewal:
            await self._renewal.stop()

    @contextmanager
    def _naming_mistakes(self) -> Iterator[None]:
        try:
            yield
        except (Problem, OSError) as error:
            raise Problem(f"cannot use kubeconfig {self.source}: {error}") from error
        except (AttributeError, KeyError, TypeError, ValueError):  # only its entries are typed
            raise Problem(f"{self.source} is not a kubeconfig") from None


def from_file(
    path: Path | str | None = None,
    context: str | None = None,
    *,
    on_terminal: bool = False,
    read_once: bool = False,
) -> Kubeconfig:
    """With no path, as kubectl: `KUBECONFIG`, `~/.kube/config`, then the pod's account.

    With `on_terminal`, a plugin may ask the user to sign in. With `read_once`, no later change to
    the files counts.
    """
    paths = str(path or os.environ.get("KUBECONFIG") or "~/.kube/config")
    piped = cache(Path.read_bytes)  # as `<(kind get kubeconfig)`, which can be read only once

    def content(file: Path) -> bytes:
        return piped(file) if file.is_fifo() else file.read_bytes()

    def read() -> Documents:
        names = [paths] if path and Path(path).is_file() else paths.split(os.pathsep)
        listed = map(Path, map(os.path.expanduser, names))  # `Path`'s raises if there is no home
        if files := [file for file in listed if file.is_file() or file.is_fifo()]:
            return {file: _document(str(file), content(file)) for file in files}
        if path is None and "KUBERNETES_SERVICE_HOST" in os.environ:
            return {POD_ACCOUNT / "kubeconfig": _pod_account()}
        raise Problem("no such file" + ("" if path else _WAY_IN))

    return Kubeconfig(paths, cache(read) if read_once else read, context, on_terminal)


def from_untrusted(source: str, content: bytes) -> Kubeconfig:
    """For one that came through an API, and so may not run a command or read a file."""
    return Kubeconfig(source, lambda: {Path(): _only_inline(_document(source, content))})


def _pod_account() -> Object:
    """As a kubeconfig in the account's folder."""
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and (POD_ACCOUNT / "token").is_file()):
        raise Problem("no such file, and this pod has no service account token")
    namespace = os.environ.get("POD_NAMESPACE") or (POD_ACCOUNT / "namespace").read_text().strip()
    sections = {
        "cluster": {"server": https_url(host, port), "certificate-authority": "ca.crt"},
        "user": {"tokenFile": "token"},
        "context": {"cluster": "default", "user": "default", "namespace": namespace},
    }
    entries = {f"{kind}s": [{"name": "default", kind: each}] for kind, each in sections.items()}
    return entries | {"current-context": "default"}


def _document(source: str, content: bytes) -> Any:
    try:
        documents = parse(source, content)
    except Unreadable as error:
        raise Problem(f"line {error.line} of {source}: {error.message}") from None
    if len(documents) > 1:  # kubectl would drop the others without a word
        raise Problem(f"{source} holds several documents; to merge files, list them in KUBECONFIG")
    return documents[0].value if documents else {}


def _only_inline(document: Object) -> Object:
    """Refuses the other fields, unless they are empty."""
    for section, allowed in _INLINE_FIELDS.items():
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
    return document
