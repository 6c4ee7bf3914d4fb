"""`multikueue hub`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from multikueue.cli import etcd_options
from multikueue.model.errors import Problem

if TYPE_CHECKING:
    from multikueue.dispatch.policy import Policy


def hub(
    data_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="For its certificates, its token and its own etcd.")
    ],
    listen: Annotated[str, typer.Option(metavar="HOST:PORT")] = "127.0.0.1:8443",
    advertise: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST", help="A name or address by which clients reach it."),
    ] = None,
    worker: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=KUBECONFIG", help="A worker cluster. The first is preferred."),
    ] = None,
    peer_host: Annotated[
        str | None,
        typer.Option(
            metavar="HOST",
            help="How other replicas reach it. Default: the address in --listen, or its host name.",
        ),
    ] = None,
    etcd: etcd_options.Urls = None,
    etcd_ca: etcd_options.Ca = None,
    etcd_cert: etcd_options.Cert = None,
    etcd_key: etcd_options.Key = None,
    etcd_quota: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The space for its own etcd. Default: 8Gi.")
    ] = None,
    keep_remote: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="How long a finished job's logs stay. Default: 24h."),
    ] = None,
    worker_lost_timeout: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="How long a worker is silent before a job marked Move leaves. Default: 15m.",
        ),
    ] = None,
    fair_sharing: Annotated[
        bool, typer.Option("--fair-sharing", help="Share borrowed quota by weight.")
    ] = False,
    kubeconfig_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="Where a MultiKueueCluster's Path may point.")
    ] = Path("/etc/multikueue/kubeconfigs"),
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings for placement. Flags go over it.")
    ] = None,
) -> None:
    """Serve one queue for several clusters, through the Kubernetes API."""
    from multikueue.cli.running import run_service
    from multikueue.hub.service import run_hub
    from multikueue.hub.settings import HubSettings

    if etcd and etcd_quota:
        raise Problem("--etcd-quota is for the hub's own etcd; it asks any other for its quota")
    host, port = _address(listen)
    settings = HubSettings(
        data_dir=data_dir,
        host=host,
        port=port,
        advertised=tuple(advertise or ()),
        peer_host=peer_host and _host(peer_host),
        etcd=etcd_options.endpoint(etcd, etcd_ca, etcd_cert, etcd_key),
        etcd_quota=_quota(etcd_quota),
        workers=_workers(worker or []),
        kubeconfig_dir=kubeconfig_dir.absolute(),
        policy=_policy(config, fair_sharing, keep_remote, worker_lost_timeout),
    )
    run_service(lambda: run_hub(settings))


def _policy(
    file: Path | None, fair_sharing: bool, keep_remote: str | None, lost_timeout: str | None
) -> "Policy":
    from multikueue.dispatch.policy import Policy
    from multikueue.kube.settings_file import read_settings
    from multikueue.model.durations import parse_duration

    flags: dict[str, object] = {"fairSharing": True} if fair_sharing else {}
    for flag, name, text in (
        ("--keep-remote", "keepRemote", keep_remote),
        ("--worker-lost-timeout", "workerLostTimeout", lost_timeout),
    ):
        if text is not None:
            parse_duration(text, flag)  # so that an error names the flag, and not the file
            flags[name] = text
    return read_settings(file, flags, Policy)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and len(port) <= 5 and int(port) < 2**16):
        raise Problem(f"--listen: {text!r} is not HOST:PORT, such as 127.0.0.1:8443")
    return host.strip("[]"), int(port)


def _host(text: str) -> str:
    if not re.fullmatch(r"[-\w.]+|\[?[0-9a-fA-F]*(:[0-9a-fA-F.]*){2,7}\]?", text, re.ASCII):
        raise Problem(f"--peer-host: {text!r} is not a host name or an address; leave any port out")
    return text.strip("[]")


def _quota(text: str | None) -> int:
    from multikueue.host.etcd import DEFAULT_QUOTA
    from multikueue.model.quantity import to_amount

    quota = DEFAULT_QUOTA if text is None else to_amount("memory", text, "--etcd-quota")
    if not 2**22 <= quota <= 2**40:
        raise Problem(f"--etcd-quota: {text!r} is not between 4Mi and 1Ti")
    return quota


def _workers(flags: list[str]) -> dict[str, Path]:
    workers = {}
    for flag in flags:
        name, _, file = flag.partition("=")
        if not (file and re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?", name)):
            raise Problem(f"--worker: {flag!r} is not NAME=KUBECONFIG with a lower-case DNS name")
        if name in workers:
            raise Problem(f"--worker: {name} is named twice")
        workers[name] = Path(file).expanduser().absolute()
        if not workers[name].is_file():
            raise Problem(f"--worker {name}: there is no file {file}")
    return workers
