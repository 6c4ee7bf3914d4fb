"""The certificate authority and admin token that all replicas share through etcd.

Each keeps a copy in its folder, so that it can say what is wrong while etcd is away.
"""

import secrets
import ssl
from collections.abc import Iterable
from pathlib import Path

import msgspec

from multikueue.host.certificates import Authority, KeyPair, server_context, write_kubeconfig
from multikueue.host.files import write_private
from multikueue.model.errors import Problem
from multikueue.store.etcd import Etcd
from multikueue.store.format import CREDENTIALS_KEY

PEER_NAME = "replica.multikueue.invalid"
"""In every replica's certificate, so that they know each other at any address."""


class _Shared(msgspec.Struct, frozen=True):
    certificate: bytes
    key: bytes
    token: str


class Credentials:
    def __init__(self, folder: Path, hosts: Iterable[str]) -> None:
        self._folder = folder
        self._hosts = dict.fromkeys((*hosts, "localhost", "127.0.0.1", PEER_NAME))
        self._token_file = folder / "admin.token"
        if not self._token_file.exists():
            write_private(self._token_file, secrets.token_urlsafe(32).encode())
        self.server_tls = server_context(self._load())

    async def share(self, etcd: Etcd, server: str) -> Path:
        """The first replica's become everyone's. Returns the admin's kubeconfig for `server`."""
        own = _Shared(self._authority.pem, self._authority.key_pem, self.token)
        found = await etcd.ensure(CREDENTIALS_KEY, msgspec.json.encode(own))
        shared = msgspec.json.decode(found, type=_Shared)
        if shared != own:
            self._authority.replace_files(shared.certificate, shared.key)
            write_private(self._token_file, shared.token.encode())
            pair = self._load()
            self.server_tls.load_cert_chain(pair.cert, pair.key)
        path, ca = self._folder / "admin.kubeconfig", shared.certificate
        write_kubeconfig(path, name="multikueue", server=server, ca=ca, token=self.token)
        return path

    def _load(self) -> KeyPair:
        self.token = self._token_file.read_text(encoding="utf-8-sig").strip()
        if not self.token:
            raise Problem(f"{self._token_file} is empty; delete it to have a token put there")
        self._authority = Authority(self._folder / "pki")
        self.peer_tls = ssl.create_default_context(cadata=self._authority.pem.decode())
        return self._authority.issue_server("hub", self._hosts)
