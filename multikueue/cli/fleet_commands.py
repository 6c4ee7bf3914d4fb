"""The commands on the whole fleet. Each imports its work when it runs."""

from multikueue.cli import options
from multikueue.cli.formats import Format, TreeFormat
from multikueue.cli.help_pages import command, flag, option
from multikueue.cli.options import Small, on_hub

_all_resources = flag(
    "--all", "-a", "everything", help="Show every resource, not only the accelerators."
)
# Taken and ignored, as kubectl does for what is in no namespace, so that an alias with -n works.
_namespace = option("--namespace", "-n", hidden=True)


@command()
@_all_resources
@options.output_as(TreeFormat.TEXT, "How to print it. dot is for Graphviz.")
@_namespace
@on_hub
def tree(everything: bool, output: TreeFormat) -> Small:
    """Show the cohort graph, with quota, usage, borrowing, share and waiting jobs."""
    from multikueue.cli.client.fleet import quota_tree

    return Small(lambda hub: quota_tree.show(hub, everything, output))


@command()
@_all_resources
@options.output
@_namespace
@on_hub
def top(everything: bool, output: Format) -> Small:
    """Show each cluster's health, and its capacity and use by flavor."""
    from multikueue.cli.client.fleet import capacity

    return Small(lambda hub: capacity.show(hub, everything, output))
