"""`multikueue hub`"""

from pathlib import Path
from typing import Annotated

import typer

from multikueue.model.errors import Problem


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
    etcd: Annotated[
        str | None, typer.Option(metavar="URL[,URL]", help="Default: an etcd of its own in DIR.")
    ] = None,
    etcd_ca: Annotated[Path | None, typer.Option(metavar="FILE")] = None,
    etcd_cert: Annotated[Path | None, typer.Option(metavar="FILE")] = None,
    etcd_key: Annotated[Path | None, typer.Option(metavar="FILE")] = None,
    keep_remote: Annotated[
        str, typer.Option(metavar="DURATION", help="How long a finished job's logs stay readable.")
    ] = "24h",
    worker_lost_timeout: Annotated[
        str,
        typer.Option(
            metavar="DURATION", help="How long a worker is silent before a job marked Move leaves."
        ),
    ] = "15m",
    fair_sharing: Annotated[
        bool, typer.Option("--fair-sharing", help="Share borrowed quota by weight.")
    ] = False,
    kubeconfig_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="Where a MultiKueueCluster's Path may point.")
    ] = Path("/etc/multikueue/kubeconfigs"),
) -> None:
    """Serve one queue for several clusters, through the Kubernetes API."""
    from multikueue.cli.running import run_service
    from multikueue.dispatch.policy import Policy
    from multikueue.host.etcd import EtcdEndpoint
    from multikueue.hub.service import Hub
    from multikueue.hub.settings import HubSettings
    from multikueue.model.durations import parse_duration

    if (etcd_cert is None) != (etcd_key is None):
        raise Problem("--etcd-cert and --etcd-key go together")
    host, port = _address(listen)
    urls = tuple(url.strip() for url in (etcd or "").split(","))
    settings = HubSettings(
        data_dir=data_dir,
        host=host,
        port=port,
        advertised=tuple(advertise or ()),
        etcd=None if etcd is None else EtcdEndpoint(urls, etcd_ca, etcd_cert, etcd_key),
        workers=_workers(worker or []),
        kubeconfig_dir=kubeconfig_dir.absolute(),
        policy=Policy(
            fair_sharing=fair_sharing,
            keep_remote=parse_duration(keep_remote, "--keep-remote"),
            worker_lost_timeout=parse_duration(worker_lost_timeout, "--worker-lost-timeout"),
        ),
    )
    run_service(Hub(settings).run)


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and len(port) <= 5 and int(port) < 2**16):
        raise Problem(f"--listen: {text!r} is not HOST:PORT, such as 127.0.0.1:8443")
    return host.strip("[]"), int(port)


def _workers(flags: list[str]) -> dict[str, Path]:
    import re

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
