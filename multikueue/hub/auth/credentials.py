"""The certificate authority and admin token that all replicas share through etcd.

Each keeps a copy in its folder, so that it can say what is wrong while etcd is away.
"""

import asyncio
import secrets
import ssl
from collections.abc import Iterable
from contextlib import aclosing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from multikueue.host.certificates import Authority, KeyPair, server_context
from multikueue.host.files import write_private
from multikueue.host.kubeconfigs import write_kubeconfig
from multikueue.model.errors import ApiError, Problem
from multikueue.store.etcd import Etcd
from multikueue.store.format import CREDENTIALS_KEY
from multikueue.store.members import EtcdError

PEER_NAME = "replica.multikueue.invalid"
"""In every replica's certificate, so that they know each other at any address."""

_RETRY_SECONDS = 1


class _Shared(msgspec.Struct, frozen=True):
    certificate: bytes
    key: bytes
    token: str


class Credentials:
    def __init__(self, folder: Path, hosts: Iterable[str]) -> None:
        self._folder = folder
        self._hosts = dict.fromkeys((*hosts, "localhost", "127.0.0.1", PEER_NAME))
        self._changed = asyncio.Event()
        self._token_file = folder / "admin.token"
        if not self._token_file.exists():
            write_private(self._token_file, _new_token().encode())
        self.server_tls = server_context(self._load())

    async def share(self, etcd: Etcd, server: str) -> Path:
        """The first replica's become everyone's. Returns the admin's kubeconfig for `server`."""
        self._server = server
        self._adopt(await etcd.ensure(CREDENTIALS_KEY, msgspec.json.encode(self._own)))
        return self._write_kubeconfig()

    async def follow(self, etcd: Etcd) -> None:
        """For ever, after `share`, so that a token that is replaced is so on every replica."""
        while True:
            try:
                found, revision = await etcd.get(CREDENTIALS_KEY)
                if found:
                    self._adopt(found)
                async with aclosing(etcd.watch(CREDENTIALS_KEY, revision)) as changes:
                    await anext(changes)
            except EtcdError:
                await asyncio.sleep(_RETRY_SECONDS)

    async def replace_token(self, etcd: Etcd) -> None:
        new = with_new_token(old := msgspec.json.encode(self._own))
        if await etcd.swap(CREDENTIALS_KEY, old, new, {}) is None:
            raise ApiError(409, "Conflict", "someone else has just replaced the admin's token")
        self._adopt(new)

    async def next_change(self) -> None:
        await self._changed.wait()

    @property
    def _own(self) -> _Shared:
        return _Shared(self._authority.pem, self._authority.key_pem, self.token)

    def _adopt(self, stored: bytes) -> None:
        if (shared := msgspec.json.decode(stored, type=_Shared)) == self._own:
            return
        self._authority.replace_files(shared.certificate, shared.key)
        write_private(self._token_file, shared.token.encode())
        pair = self._load()
        self.server_tls.load_cert_chain(pair.cert, pair.key)
        self._write_kubeconfig()
        self._changed.set()
        self._changed.clear()

    def _write_kubeconfig(self) -> Path:
        path, ca = self._folder / "admin.kubeconfig", self._authority.pem
        write_kubeconfig(path, name="multikueue", server=self._server, ca=ca, token=self.token)
        return path

    def _load(self) -> KeyPair:
        self.token = self._token_file.read_text(encoding="utf-8-sig").strip()
        if not self.token:
            raise Problem(f"{self._token_file} is empty; delete it to have a token put there")
        self._authority = Authority(self._folder / "pki")
        self.peer_tls = ssl.create_default_context(cadata=self._authority.pem.decode())
        return self._authority.issue_server("hub", self._hosts)


def with_new_token(stored: bytes) -> bytes:
    shared = msgspec.json.decode(stored, type=_Shared)
    return msgspec.json.encode(replace(shared, token=_new_token()))


def _new_token() -> str:
    return secrets.token_urlsafe(32)
