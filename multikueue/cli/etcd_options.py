"""The options by which a command reaches the hub's etcd."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from multikueue.host.etcd import EtcdEndpoint
    from multikueue.kube.files.settings_file import Override

Urls = Annotated[
    str | None,
    typer.Option("--etcd", metavar="URL[,URL]", help="Its members. Default: an etcd in DIR."),
]
Ca = Annotated[
    Path | None, typer.Option("--etcd-ca", metavar="FILE", help="Its authority, in PEM.")
]
Cert = Annotated[
    Path | None, typer.Option("--etcd-cert", metavar="FILE", help="A client certificate for it.")
]
Key = Annotated[
    Path | None, typer.Option("--etcd-key", metavar="FILE", help="That certificate's key.")
]


def overrides(urls: Urls, ca: Ca, cert: Cert, key: Key) -> "list[Override]":
    from multikueue.kube.files.settings_file import Override

    return [
        Override("--etcd", "etcd.urls", urls),
        Override("--etcd-ca", "etcd.ca", ca),
        Override("--etcd-cert", "etcd.cert", cert),
        Override("--etcd-key", "etcd.key", key),
    ]


def endpoint(urls: Urls, ca: Ca, cert: Cert, key: Key) -> "EtcdEndpoint | None":
    """By the flags alone."""
    from multikueue.hub.settings import StoreSettings
    from multikueue.kube.files.settings_file import read_settings

    return read_settings(StoreSettings, None, overrides(urls, ca, cert, key), {}).etcd.endpoint
