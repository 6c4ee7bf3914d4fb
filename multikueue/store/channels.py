"""gRPC channels to etcd, with the TLS files that were given for it."""

import ssl
from codecs import BOM_UTF8
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from multikueue.model.errors import Problem

_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel inherits the last one's backoff
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.keepalive_time_ms", 10_000),  # etcd refuses pings that are under 5 s apart
    # A member's pod comes back at another address, and gRPC would keep the old one for 30 s.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
)


class Channels:
    def __init__(self, ca: Path | None, cert: Path | None, key: Path | None) -> None:
        self._files = ca, cert, key
        self._contents: list[bytes | None] = []
        self._opened: list[grpc.aio.Channel] = []
        try:
            self._read()
        except OSError as error:
            files = ", ".join(str(path) for path in self._files if path)
            raise Problem(f"cannot use etcd's TLS files ({files}): {error}") from error

    def take_renewal(self) -> bool:
        """Whether the files have changed. Only channels that are opened afterwards use them."""
        try:
            return self._read()
        except OSError:  # they are half written
            return False

    def open(self, url: str) -> grpc.aio.Channel:
        parts, (roots, chain, secret) = urlsplit(url), self._contents
        if parts.scheme not in ("http", "https") or not parts.netloc:
            raise Problem(f"{url!r} is not an etcd URL such as https://10.0.0.1:2379")
        if parts.scheme == "https":
            credentials = grpc.ssl_channel_credentials(roots, secret, chain)
            self._opened.append(grpc.aio.secure_channel(parts.netloc, credentials, _OPTIONS))
        elif any(self._files):
            raise Problem(f"{url} would not use the TLS files that were given; write https://")
        else:
            self._opened.append(grpc.aio.insecure_channel(parts.netloc, _OPTIONS))
        return self._opened[-1]

    async def aclose(self) -> None:
        """Not sooner, even for one that is replaced: closing cancels whoever waits on it."""
        for channel in self._opened:
            await channel.close(None)

    def _read(self) -> bool:
        contents = [p.read_bytes().removeprefix(BOM_UTF8) if p else None for p in self._files]
        if contents == self._contents:
            return False
        ca, cert, key = self._files
        tls = ssl.create_default_context(cafile=ca)
        if cert:
            tls.load_cert_chain(cert, key, password="")
        self.tls, self._contents = tls, contents
        return True
