"""The commands that reach into a job's pod. Each imports its work when it runs."""

import re
from typing import Annotated

import typer

from multikueue.cli.job_commands import JobName
from multikueue.cli.options import Context, Kubeconfig, Namespace
from multikueue.model.errors import Problem

_PANEL = "Your own way into the job's cluster"
_PORTS = re.compile(r"([0-9]{0,5}:)?[a-z0-9][-a-z0-9]{0,14}")

_Pod = Annotated[
    str | None, typer.Option(metavar="NAME", help="Default: its head, or else its first.")
]
_ClusterContext = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Default: one with the cluster in its name.", rich_help_panel=_PANEL
    ),
]
_ClusterKubeconfig = Annotated[
    str | None, typer.Option(metavar="FILE", help="Default: as kubectl.", rich_help_panel=_PANEL)
]


def execute(
    name: JobName,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="What to run.")],
    pod: _Pod = None,
    container: Annotated[
        str | None, typer.Option("--container", "-c", metavar="NAME", help="Default: as kubectl.")
    ] = None,
    stdin: Annotated[bool, typer.Option("--stdin", "-i", help="Pass it your input.")] = False,
    tty: Annotated[bool, typer.Option("--tty", "-t", help="Give it a terminal.")] = False,
    cluster_context: _ClusterContext = None,
    cluster_kubeconfig: _ClusterKubeconfig = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Run a command in a job's pod, by kubectl with your own context for its cluster."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.jobs.pod_access import Route, run_kubectl

    route = Route(name, pod, cluster_kubeconfig, cluster_context)
    flags = {"--stdin": stdin, "--tty": tty, f"--container={container}": container}
    verb = ["exec", *(flag for flag, is_given in flags.items() if is_given)]
    run(kubeconfig, context, namespace, lambda hub: run_kubectl(hub, route, verb, ["--", *command]))


def port_forward(
    name: JobName,
    ports: Annotated[
        list[str], typer.Argument(metavar="[LOCAL:]PORT...", help="Such as 8265 or 8000:80.")
    ],
    pod: _Pod = None,
    cluster_context: _ClusterContext = None,
    cluster_kubeconfig: _ClusterKubeconfig = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Forward local ports to a job's pod, by kubectl with your own context for its cluster."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.jobs.pod_access import Route, run_kubectl

    for each in ports:
        if not _PORTS.fullmatch(each):
            raise Problem(f"{each!r} is not a port: write PORT, or LOCAL:PORT")
    route = Route(name, pod, cluster_kubeconfig, cluster_context)
    run(
        kubeconfig, context, namespace, lambda hub: run_kubectl(hub, route, ["port-forward"], ports)
    )
