"""The `cluster` commands that take workers out of use. Each imports its work when it runs."""

from multikueue.cli import options
from multikueue.cli.formats import Format
from multikueue.cli.help_pages import command, flag
from multikueue.cli.options import Work, on_hub

_yes = flag("--yes", "-y", help="Do not ask.")


@command()
@options.cluster
@on_hub
def cordon(name: str) -> Work:
    """Send a worker no new jobs. Those that it has go on."""
    from multikueue.cli.client.clusters import modes

    return lambda hub: modes.cordon(hub, name)


@command()
@options.cluster
@on_hub
def uncordon(name: str) -> Work:
    """Send it jobs again, also after a drain or declare-dead."""
    from multikueue.cli.client.clusters import modes

    return lambda hub: modes.uncordon(hub, name)


@command()
@options.cluster
@_yes
@on_hub
def drain(name: str, yes: bool) -> Work:
    """Stop a worker's jobs and queue them again, and wait until it has none."""
    from multikueue.cli.client.clusters import modes

    return lambda hub: modes.drain(hub, name, yes)


@command()
@options.cluster
@_yes
@on_hub
def declare_dead(name: str, yes: bool) -> Work:
    """Vouch that nothing runs on a lost worker, so that all its jobs queue again."""
    from multikueue.cli.client.clusters import modes

    return lambda hub: modes.declare_dead(hub, name, yes)


@command()
@options.cluster
@_yes
@on_hub
def remove(name: str, yes: bool) -> Work:
    """Drain a worker, delete the hub's objects on it, and forget it."""
    from multikueue.cli.client.clusters import modes

    return lambda hub: modes.remove(hub, name, yes)


@command()
@on_hub
def pause() -> Work:
    """Place and move no job on any worker. Running jobs go on, and new ones wait."""
    from multikueue.cli.client.clusters import pausing

    return pausing.pause


@command()
@_yes
@on_hub
def resume(yes: bool) -> Work:
    """End a pause. On a restored hub it first shows the differences, and asks."""
    from multikueue.cli.client.clusters import pausing

    return lambda hub: pausing.resume(hub, yes)


@command()
@options.output
@on_hub
def differences(output: Format) -> Work:
    """Show how the workers differ from the backup that this hub was restored from."""
    from multikueue.cli.client.clusters import pausing

    return lambda hub: pausing.show_differences(hub, output)


COMMANDS = (cordon, uncordon, drain, declare_dead, remove, pause, resume, differences)
