"""`multikueue migrate ...`. Each command imports its work when it runs."""

from functools import partial
from typing import Annotated

import typer

from multikueue.cli.options import (
    Context,
    Format,
    Kubeconfig,
    ManifestFormat,
    ManifestOutput,
    Output,
)

_Queue = Annotated[str, typer.Argument(metavar="CLUSTERQUEUE", help="Its name on both sides.")]
_ManagerKubeconfig = Annotated[
    str | None, typer.Option(metavar="FILE", help="The manager's. Default: as kubectl.")
]
_ManagerContext = Annotated[
    str | None, typer.Option(metavar="NAME", help="An administrator's, on the manager.")
]
_Wait = Annotated[
    bool, typer.Option("--wait", help="Go on until the old side has no unfinished job of it.")
]
_DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say which jobs would move.")]

migrate = typer.Typer(name="migrate", help="Move over from a MultiKueue manager, or back.")


@migrate.command()
def setup(
    output: ManifestOutput = ManifestFormat.YAML,
    manager_kubeconfig: _ManagerKubeconfig = None,
    manager_context: _ManagerContext = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print what the hub lacks of the manager's queues, flavors, classes and namespaces."""
    from multikueue.cli.migrate import setups, sides

    work = partial(setups.show_lacking, output)
    sides.run((kubeconfig, context), (manager_kubeconfig, manager_context), work)


def _add_move(name: str, summary: str, *, to_hub: bool) -> None:
    @migrate.command(name, help=summary)
    def move(
        queue: _Queue,
        wait: _Wait = False,
        dry_run: _DryRun = False,
        output: Output = Format.TEXT,
        manager_kubeconfig: _ManagerKubeconfig = None,
        manager_context: _ManagerContext = None,
        kubeconfig: Kubeconfig = None,
        context: Context = None,
    ) -> None:
        from multikueue.cli.client.connection import check_name
        from multikueue.cli.migrate import queues, sides

        if wait and dry_run:
            raise typer.BadParameter("--wait and --dry-run do not go together.")
        wish = queues.Wish(check_name(queue, "ClusterQueue"), to_hub, wait, dry_run, output)
        work = partial(queues.move_queue, wish)
        sides.run((kubeconfig, context), (manager_kubeconfig, manager_context), work)


_add_move("to-hub", "Move a queue and its waiting jobs from the manager to the hub.", to_hub=True)
_add_move("to-manager", "Move a queue and its waiting jobs back to the manager.", to_hub=False)
