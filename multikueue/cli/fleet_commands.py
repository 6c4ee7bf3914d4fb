"""The commands on the whole fleet. Each imports its work when it runs."""

from enum import StrEnum
from typing import Annotated

import typer

from multikueue.cli.options import Context, Format, Kubeconfig, Output

_AllResources = Annotated[
    bool, typer.Option("--all", "-a", help="Show every resource, not only the accelerators.")
]
# Taken and ignored, as kubectl does for what is in no namespace, so that an alias with -n works.
_Namespace = Annotated[str | None, typer.Option("--namespace", "-n", hidden=True)]


class TreeFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    DOT = "dot"


def tree(
    everything: _AllResources = False,
    output: Annotated[
        TreeFormat, typer.Option("--output", "-o", help="How to print it. dot is for Graphviz.")
    ] = TreeFormat.TEXT,
    namespace: _Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show the cohort graph, with quota, usage, borrowing, share and waiting jobs."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.fleet import quota_tree

    run(kubeconfig, context, namespace, lambda hub: quota_tree.show(hub, everything, output))


def top(
    everything: _AllResources = False,
    output: Output = Format.TEXT,
    namespace: _Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show each cluster's health, and its capacity and use by flavor."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.fleet import capacity

    run(kubeconfig, context, namespace, lambda hub: capacity.show(hub, everything, output))


COMMANDS = (tree, top)
