"""An authority that the replicas share through a Secret. Each issues its own certificate."""

import base64
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography import x509

from multikueue.agent.settings import NAME
from multikueue.host.certificates import Authority
from multikueue.kube.client import KubeClient
from multikueue.model.errors import Problem, ignoring
from multikueue.model.objects import Object, version_of
from multikueue.model.resources import SECRET

_FILES = ("ca.crt", "ca.key")
_PREVIOUS = "previous.crt"
_RENEW_WITH = timedelta(days=365)

Files = dict[str, bytes]


async def renew(client: KubeClient, namespace: str, host: str, tls: ssl.SSLContext) -> bytes:
    """Gives `tls` a new certificate for `host`. Returns the authorities to trust, as PEM."""
    files = await _shared_authority(client, namespace)
    with TemporaryDirectory() as folder:
        for name in _FILES:
            Path(folder, name).write_bytes(files.get(name, b""))
        try:
            pair = Authority(Path(folder)).issue_server("webhook", [host])
        except Problem as problem:
            raise Problem(f"cannot use Secret {namespace}/{NAME}: {problem}") from problem
        tls.load_cert_chain(pair.cert, pair.key)
    return files["ca.crt"] + files.get(_PREVIOUS, b"")


async def _shared_authority(client: KubeClient, namespace: str) -> Files:
    path = SECRET.path(namespace, NAME)
    while True:
        secret = await client.find(path)
        files = _decoded(secret)
        expiry = _expiry(files)
        if expiry and expiry > datetime.now(UTC) + _RENEW_WITH:
            return files
        # Replicas that have yet to hear of the new authority go on serving under the old one.
        fresh = _new_authority() | {_PREVIOUS: files["ca.crt"] if expiry else b""}
        data = {name: base64.b64encode(content).decode() for name, content in fresh.items()}
        with ignoring(409):  # another replica was first
            if secret is None:
                await client.create(
                    SECRET.path(namespace), {"metadata": {"name": NAME}, "data": data}
                )
            else:
                metadata = {"resourceVersion": version_of(secret)}
                await client.patch(path, {"metadata": metadata, "data": data})


def _decoded(secret: Object | None) -> Files:
    data = (secret or {}).get("data", {})
    return {name: base64.b64decode(text or "") for name, text in data.items()}


def _expiry(files: Files) -> datetime | None:
    try:
        return x509.load_pem_x509_certificate(files.get("ca.crt", b"")).not_valid_after_utc
    except ValueError:
        return None


def _new_authority() -> Files:
    with TemporaryDirectory() as folder:
        Authority(Path(folder))
        return {name: Path(folder, name).read_bytes() for name in _FILES}
