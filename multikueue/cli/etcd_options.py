"""The options by which a command reaches the hub's etcd."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from multikueue.cli.help_pages import option
from multikueue.cli.options import PATH

if TYPE_CHECKING:
    from multikueue.host.etcd import EtcdEndpoint
    from multikueue.kube.files.settings_file import Override

_OPTIONS = (
    option("--etcd", metavar="URL[,URL]", help="Its members. Default: an etcd in DIR."),
    option("--etcd-ca", metavar="FILE", type=PATH, help="Its authority, in PEM."),
    option("--etcd-cert", metavar="FILE", type=PATH, help="A client certificate for it."),
    option("--etcd-key", metavar="FILE", type=PATH, help="That certificate's key."),
)


class EtcdFlags(TypedDict):
    etcd: str | None
    etcd_ca: Path | None
    etcd_cert: Path | None
    etcd_key: Path | None


def etcd_flags(function: Callable[..., Any]) -> Callable[..., Any]:
    for each in reversed(_OPTIONS):
        function = each(function)
    return function


def overrides(flags: EtcdFlags) -> "list[Override]":
    from multikueue.kube.files.settings_file import Override

    return [
        Override("--etcd", "etcd.urls", flags["etcd"]),
        Override("--etcd-ca", "etcd.ca", flags["etcd_ca"]),
        Override("--etcd-cert", "etcd.cert", flags["etcd_cert"]),
        Override("--etcd-key", "etcd.key", flags["etcd_key"]),
    ]


def endpoint(flags: EtcdFlags) -> "EtcdEndpoint | None":
    """By the flags alone."""
    from multikueue.hub.settings import StoreSettings
    from multikueue.kube.files.settings_file import read_settings

    return read_settings(StoreSettings, None, overrides(flags), {}).etcd.endpoint
