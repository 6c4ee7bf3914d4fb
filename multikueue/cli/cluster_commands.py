"""`multikueue cluster ...`. Each command imports its work when it runs."""

from typing import Annotated

import typer

from multikueue.cli.options import Context, Format, Kubeconfig, Output

_Name = Annotated[str, typer.Argument(metavar="CLUSTER", help="As `multikueue top` names it.")]
_Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]

cluster = typer.Typer(name="cluster", help="Take workers out of use, or pause the whole fleet.")


@cluster.command()
def cordon(name: _Name, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Send a worker no new jobs. Those that it has go on."""
    from multikueue.cli.client import modes
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: modes.cordon(hub, name))


@cluster.command()
def uncordon(name: _Name, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Send it jobs again, also after a drain or declare-dead."""
    from multikueue.cli.client import modes
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: modes.uncordon(hub, name))


@cluster.command()
def drain(
    name: _Name, yes: _Yes = False, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Stop a worker's jobs and queue them again, and wait until it has none."""
    from multikueue.cli.client import modes
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: modes.drain(hub, name, yes))


@cluster.command()
def declare_dead(
    name: _Name, yes: _Yes = False, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Vouch that nothing runs on a lost worker, so that all its jobs queue again."""
    from multikueue.cli.client import modes
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: modes.declare_dead(hub, name, yes))


@cluster.command()
def remove(
    name: _Name, yes: _Yes = False, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Drain a worker, delete the hub's objects on it, and forget it."""
    from multikueue.cli.client import modes
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: modes.remove(hub, name, yes))


@cluster.command()
def pause(kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """Place and move no job on any worker. Running jobs go on, and new ones wait."""
    from multikueue.cli.client import pausing
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, pausing.pause)


@cluster.command()
def resume(yes: _Yes = False, kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """End a pause. On a restored hub it first shows the differences, and asks."""
    from multikueue.cli.client import pausing
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: pausing.resume(hub, yes))


@cluster.command()
def differences(
    output: Output = Format.TEXT, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Show how the workers differ from the backup that this hub was restored from."""
    from multikueue.cli.client import pausing
    from multikueue.cli.client.connection import run

    run(kubeconfig, context, None, lambda hub: pausing.show_differences(hub, output))
