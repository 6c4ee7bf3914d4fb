"""The commands that reach into a job's pod. Each imports its work when it runs."""

import re

import click

from multikueue.cli import options
from multikueue.cli.help_pages import command, flag, option
from multikueue.cli.job_commands import job_name
from multikueue.cli.options import Work, on_hub
from multikueue.model.errors import Problem

_WAY_IN = "Your own way into the job's cluster"
_PORTS = r"([0-9]{0,5}:)?[a-z0-9][-a-z0-9]{0,14}"

_pod = option("--pod", metavar="NAME", help="Default: its head, or else its first.")
_cluster_context = options.context(
    "--cluster-context", "Default: one with the cluster in its name.", _WAY_IN
)
_cluster_kubeconfig = options.kubeconfig("--cluster-kubeconfig", "Default: as kubectl.", _WAY_IN)


@command("exec")
@job_name
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...", help="What to run.")
@_pod
@option("--container", "-c", metavar="NAME", help="Default: as kubectl.")
@flag("--stdin", "-i", help="Pass it your input.")
@flag("--tty", "-t", help="Give it a terminal.")
@_cluster_context
@_cluster_kubeconfig
@options.namespace
@on_hub
def execute(
    name: str,
    words: tuple[str, ...],
    pod: str | None,
    container: str | None,
    stdin: bool,
    tty: bool,
    cluster_context: str | None,
    cluster_kubeconfig: str | None,
) -> Work:
    """Run a command in a job's pod, by kubectl with your own context for its cluster."""
    from multikueue.cli.client.jobs.pod_access import Route, run_kubectl

    route = Route(name, pod, cluster_kubeconfig, cluster_context)
    flags = {"--stdin": stdin, "--tty": tty, f"--container={container}": container}
    verb = ["exec", *(each for each, is_given in flags.items() if is_given)]
    return lambda hub: run_kubectl(hub, route, verb, ["--", *words])


@command()
@job_name
@click.argument(
    "ports", nargs=-1, required=True, metavar="[LOCAL:]PORT...", help="Such as 8265 or 8000:80."
)
@_pod
@_cluster_context
@_cluster_kubeconfig
@options.namespace
@on_hub
def port_forward(
    name: str,
    ports: tuple[str, ...],
    pod: str | None,
    cluster_context: str | None,
    cluster_kubeconfig: str | None,
) -> Work:
    """Forward local ports to a job's pod, by kubectl with your own context for its cluster."""
    from multikueue.cli.client.jobs.pod_access import Route, run_kubectl

    for each in ports:
        if not re.fullmatch(_PORTS, each):
            raise Problem(f"{each!r} is not a port: write PORT, or LOCAL:PORT")
    route = Route(name, pod, cluster_kubeconfig, cluster_context)
    return lambda hub: run_kubectl(hub, route, ["port-forward"], ports)
