"""A certificate authority kept in a folder, and the certificates that it issues."""

import ipaddress
import ssl
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from filelock import FileLock

from multikueue.host.files import private_folder, write_private
from multikueue.model.errors import Problem

_AUTHORITY_LIFE = timedelta(days=3650)
_LEAF_LIFE = timedelta(days=820)  # macOS refuses a server's that lasts over 825 days
_CLOCK_SKEW = timedelta(days=1)


@dataclass(frozen=True)
class KeyPair:
    cert: Path
    key: Path


class Authority:
    """Made in `folder` on first use and reused after. Each issue replaces that name's files."""

    def __init__(self, folder: Path) -> None:
        self._folder = private_folder(folder)
        own = self._files("ca")
        self.cert = own.cert
        with FileLock(self._folder / "ca.lock"):
            if not own.cert.exists():
                _create_authority(own)
        try:
            self.pem = own.cert.read_bytes()
            self._certificate = x509.load_pem_x509_certificate(self.pem)
            self.key_pem = own.key.read_bytes()
            key = serialization.load_pem_private_key(self.key_pem, None)
        except (OSError, ValueError) as error:
            raise Problem(f"cannot read the certificate authority in {folder}: {error}") from error
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise Problem(f"{own.key} is not an elliptic-curve key")
        self._key = key

    def issue_server(self, name: str, hosts: Iterable[str]) -> KeyPair:
        """`hosts` are DNS names and IP addresses."""
        names = x509.SubjectAlternativeName(map(_general_name, hosts))
        return self._issue(name, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), names)

    def issue_client(self, name: str) -> KeyPair:
        return self._issue(name, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]))

    def issue_peer(self, name: str, hosts: Iterable[str]) -> KeyPair:
        """For a process that is both server and client to its like."""
        usage = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        names = x509.SubjectAlternativeName(map(_general_name, hosts))
        return self._issue(name, x509.ExtendedKeyUsage(usage), names)

    def replace_files(self, pem: bytes, key_pem: bytes) -> None:
        """The folder's next `Authority` is that one."""
        write_private(self._files("ca").key, key_pem)
        write_private(self.cert, pem)

    def _issue(self, name: str, *extensions: x509.ExtensionType) -> KeyPair:
        key = ec.generate_private_key(ec.SECP256R1())
        builder = _builder(name, key, is_authority=False).issuer_name(self._certificate.subject)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        for extension in (issuer, *extensions):
            builder = builder.add_extension(extension, critical=False)
        files = self._files(name)
        _save(files, builder.sign(self._key, hashes.SHA256()), key)
        return files

    def _files(self, name: str) -> KeyPair:
        return KeyPair(self._folder / f"{name}.crt", self._folder / f"{name}.key")


def server_context(pair: KeyPair, *, client_ca: Path | None = None) -> ssl.SSLContext:
    """With `client_ca`, only the holders of its client certificates can connect."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pair.cert, pair.key)
    if client_ca:
        context.load_verify_locations(client_ca)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def _create_authority(files: KeyPair) -> None:
    key, name = ec.generate_private_key(ec.SECP256R1()), "multikueue CA"
    builder = _builder(name, key, is_authority=True).issuer_name(_subject(name))
    _save(files, builder.sign(key, hashes.SHA256()), key)


def _builder(
    name: str, key: ec.EllipticCurvePrivateKey, *, is_authority: bool
) -> x509.CertificateBuilder:
    """With the extensions that RFC 5280 asks for, which Python checks from 3.13."""
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(_subject(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + (_AUTHORITY_LIFE if is_authority else _LEAF_LIFE))
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not host.isascii():
            raise Problem(f"{host!r} is neither an IP address nor an ASCII host name") from None
        return x509.DNSName(host)


def _save(files: KeyPair, certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> None:
    pem = serialization.Encoding.PEM
    # kube-apiserver cannot read a service account key in PKCS #8.
    layout = serialization.PrivateFormat.TraditionalOpenSSL
    secret = key.private_bytes(pem, layout, serialization.NoEncryption())
    # The key goes first: an authority counts as made once its certificate exists.
    write_private(files.key, secret)
    write_private(files.cert, certificate.public_bytes(pem))
