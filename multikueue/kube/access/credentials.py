"""What a user signs in with, and where a fresh one comes from."""

import base64
import ssl
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Annotated, Protocol
from urllib.parse import quote

import msgspec

from multikueue.kube.access.contexts import User
from multikueue.model.errors import Problem

_READ_AGAIN = timedelta(minutes=1)  # as client-go, since a kubelet replaces a pod's token

Token = Annotated[str, msgspec.Meta(pattern=r"^[ -~]*\Z")]


class Credential(msgspec.Struct, frozen=True, rename="camel"):
    token: Token = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class Issuer(Protocol):
    """Two are equal if one's credential serves for the other."""

    async def issue(self) -> Credential: ...


class TokenFile(msgspec.Struct, frozen=True):
    path: Path
    fallback: str
    """The user's `token`, for when the file cannot be read."""

    async def issue(self) -> Credential:
        try:
            token = self.path.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            if not (token := self.fallback):
                raise Problem(f"cannot read its tokenFile {self.path}: {error.strerror}") from None
        if not (token := token or self.fallback):
            raise Problem(f"its tokenFile {self.path} is empty")
        return Credential(_one_line(token), expiration_timestamp=datetime.now(UTC) + _READ_AGAIN)


def bearer(token: str) -> str | None:
    return f"Bearer {token}" if token else None


def basic(username: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{username}:{password}'.encode()).decode()}"


def fixed_authorization(user: User) -> str | None:
    return basic(user.username, user.password) if user.username else bearer(_one_line(user.token))


def impersonation(user: User) -> Iterator[tuple[str, str]]:
    """The headers for `as` and its fellows."""
    values = {"User": [user.as_user], "Uid": [user.as_uid], "Group": user.as_groups}
    values |= {f"Extra-{quote(key, safe='')}": each for key, each in user.as_user_extra.items()}
    for name, each in values.items():
        yield from ((f"Impersonate-{name}", _one_line(v, "`as`")) for v in each if v)


def tls_context(ca: bytes, *, verify: bool = True, pair: bytes = b"") -> ssl.SSLContext:
    """`pair` is a client's certificate and key. All is PEM."""
    return _trusting_the_system() if verify and not (ca or pair) else _new_context(ca, verify, pair)


@cache
def _trusting_the_system() -> ssl.SSLContext:
    """To read its authorities holds up the event loop for some 30 ms."""
    return _new_context(b"", True, b"")


def _new_context(ca: bytes, verify: bool, pair: bytes) -> ssl.SSLContext:
    # Not the default context, which from Python 3.13 refuses authorities that kubectl takes.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if not verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif ca:
            context.load_verify_locations(cadata=ca.decode("ascii", "ignore"))
        else:
            context.load_default_certs()
        if pair:
            _load_pair(context, pair)
    except (ssl.SSLError, ValueError) as error:
        raise Problem(f"it has a bad certificate or key: {error}") from error
    return context


def _load_pair(context: ssl.SSLContext, pair: bytes) -> None:
    from tempfile import NamedTemporaryFile  # only now, for a small command's sake

    with NamedTemporaryFile(buffering=0) as file:  # `ssl` takes a key only from a file
        file.write(pair)
        context.load_cert_chain(file.name, password="")  # or OpenSSL would ask for one


def _one_line(value: str, what: str = "token") -> str:
    if not value.strip().isprintable():
        raise Problem(f"its {what} must be one line of text")
    return value.strip()
