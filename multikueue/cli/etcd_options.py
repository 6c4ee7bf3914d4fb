"""The options by which a command reaches the hub's etcd."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from multikueue.model.errors import Problem

if TYPE_CHECKING:
    from multikueue.host.etcd import EtcdEndpoint

Urls = Annotated[
    str | None,
    typer.Option("--etcd", metavar="URL[,URL]", help="Its members. Default: an etcd in DIR."),
]
Ca = Annotated[Path | None, typer.Option("--etcd-ca", metavar="FILE")]
Cert = Annotated[Path | None, typer.Option("--etcd-cert", metavar="FILE")]
Key = Annotated[Path | None, typer.Option("--etcd-key", metavar="FILE")]


def endpoint(urls: Urls, ca: Ca, cert: Cert, key: Key) -> "EtcdEndpoint | None":
    from multikueue.host.etcd import EtcdEndpoint

    if (cert is None) != (key is None):
        raise Problem("--etcd-cert and --etcd-key go together")
    if urls is not None:
        return EtcdEndpoint(tuple(url.strip() for url in urls.split(",")), ca, cert, key)
    if ca or cert:
        raise Problem("--etcd-ca, --etcd-cert and --etcd-key need --etcd")
    return None
