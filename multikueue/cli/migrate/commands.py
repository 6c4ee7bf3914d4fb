"""`multikueue migrate ...`. Each command imports its work when it runs."""

from functools import partial

import click

from multikueue.cli import completion, options
from multikueue.cli.formats import Format, ManifestFormat
from multikueue.cli.help_pages import Group, flag

_manager_kubeconfig = options.kubeconfig(
    "--manager-kubeconfig", "The manager's. Default: as kubectl."
)
_manager_context = options.context("--manager-context", "An administrator's, on the manager.")

migrate = Group("migrate", help="Move over from a MultiKueue manager, or back.")


@migrate.command()
@options.manifest_output
@_manager_kubeconfig
@_manager_context
@options.kubeconfig()
@options.context()
def setup(
    output: ManifestFormat,
    manager_kubeconfig: str | None,
    manager_context: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Print what the hub lacks of the manager's queues, flavors, classes and namespaces."""
    from multikueue.cli.migrate import setups, sides

    work = partial(setups.show_lacking, output)
    sides.run((kubeconfig, context), (manager_kubeconfig, manager_context), work)


def _add_move(name: str, summary: str, *, to_hub: bool) -> None:
    @migrate.command(name, help=summary)
    @click.argument(
        "queue",
        metavar="CLUSTERQUEUE",
        help="Its name on both sides.",
        shell_complete=completion.cluster_queues,
    )
    @flag("--wait", help="Go on until the old side has no unfinished job of it.")
    @flag("--dry-run", help="Only say which jobs would move.")
    @options.output
    @_manager_kubeconfig
    @_manager_context
    @options.kubeconfig()
    @options.context()
    def move(
        queue: str,
        wait: bool,
        dry_run: bool,
        output: Format,
        manager_kubeconfig: str | None,
        manager_context: str | None,
        kubeconfig: str | None,
        context: str | None,
    ) -> None:
        from multikueue.cli.client.connection import check_name
        from multikueue.cli.migrate import queues, sides

        if wait and dry_run:
            raise click.UsageError("--wait and --dry-run do not go together.")
        wish = queues.Wish(check_name(queue, "ClusterQueue"), to_hub, wait, dry_run, output)
        work = partial(queues.move_queue, wish)
        sides.run((kubeconfig, context), (manager_kubeconfig, manager_context), work)


_add_move("to-hub", "Move a queue and its waiting jobs from the manager to the hub.", to_hub=True)
_add_move("to-manager", "Move a queue and its waiting jobs back to the manager.", to_hub=False)
