"""The `cluster` commands that take workers out of use. Each imports its work when it runs."""

from typing import Annotated

import typer

from multikueue.cli.options import Cluster, Context, Format, Kubeconfig, Output

_Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]


def cordon(name: Cluster, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Send a worker no new jobs. Those that it has go on."""
    from multikueue.cli.client.clusters import modes
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: modes.cordon(hub, name))


def uncordon(name: Cluster, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Send it jobs again, also after a drain or declare-dead."""
    from multikueue.cli.client.clusters import modes
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: modes.uncordon(hub, name))


def drain(
    name: Cluster, yes: _Yes = False, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Stop a worker's jobs and queue them again, and wait until it has none."""
    from multikueue.cli.client.clusters import modes
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: modes.drain(hub, name, yes))


def declare_dead(
    name: Cluster, yes: _Yes = False, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Vouch that nothing runs on a lost worker, so that all its jobs queue again."""
    from multikueue.cli.client.clusters import modes
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: modes.declare_dead(hub, name, yes))


def remove(
    name: Cluster, yes: _Yes = False, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Drain a worker, delete the hub's objects on it, and forget it."""
    from multikueue.cli.client.clusters import modes
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: modes.remove(hub, name, yes))


def pause(kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Place and move no job on any worker. Running jobs go on, and new ones wait."""
    from multikueue.cli.client.clusters import pausing
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, pausing.pause)


def resume(yes: _Yes = False, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """End a pause. On a restored hub it first shows the differences, and asks."""
    from multikueue.cli.client.clusters import pausing
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: pausing.resume(hub, yes))


def differences(
    output: Output = Format.TEXT, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Show how the workers differ from the backup that this hub was restored from."""
    from multikueue.cli.client.clusters import pausing
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: pausing.show_differences(hub, output))


COMMANDS = (cordon, uncordon, drain, declare_dead, remove, pause, resume, differences)
