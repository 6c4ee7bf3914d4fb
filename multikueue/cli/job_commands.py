"""The commands on jobs. Each imports its work when it runs, so that the others start quickly."""

from functools import partial
from typing import TYPE_CHECKING

import click

from multikueue.cli import completion, options
from multikueue.cli.formats import Format
from multikueue.cli.help_pages import command, flag, option
from multikueue.cli.options import PATH_AS_TYPED, Small, Work, on_hub
from multikueue.model.errors import Problem

if TYPE_CHECKING:
    from multikueue.cli.client.jobs.choices import Choice

_A_JOB = "The job, as NAME or KIND/NAME."

job_name = click.argument("name", help=_A_JOB, shell_complete=completion.jobs)
_names = click.argument(
    "names",
    nargs=-1,
    metavar="[NAME]...",
    help="Jobs, as NAME or KIND/NAME.",
    shell_complete=completion.jobs,
)
_selector = option("--selector", "-l", metavar="LABELS", help="Such as team=vision,stage!=test.")


@command()
@click.argument(
    "files",
    nargs=-1,
    required=True,
    metavar="FILE...",
    type=PATH_AS_TYPED,
    help="YAML or JSON files, folders, or - for stdin.",
)
@flag("--wait", help="Follow the jobs, and exit 1 unless all complete.")
@flag("--filename", "-f", hidden=True, expose_value=False)  # so that kubectl's `-f FILE` works
@options.output
@options.namespace
@on_hub
def submit(files: tuple[str, ...], wait: bool, output: Format) -> "Work | Small":
    """Queue jobs, and create the other objects in their files."""
    from multikueue.cli.client.jobs import submitting

    manifests = submitting.read(files)
    work = partial(submitting.submit, manifests=manifests, wait=wait, output=output)
    return work if submitting.is_long(manifests, wait) else Small(work)


@command()
@_names
@_selector
@flag("--all-namespaces", "-A", "everywhere", help="In every namespace.")
@flag("--watch", "-w", help="Then print each change.")
@flag("--summary", help="Only count them, by state and reason.")
@options.output
@options.namespace
@on_hub
def get(
    names: tuple[str, ...],
    selector: str | None,
    everywhere: bool,
    watch: bool,
    summary: bool,
    output: Format,
) -> "Work | Small":
    """List jobs: where each runs, or why it waits."""
    from multikueue.cli.client.jobs import listing
    from multikueue.cli.client.jobs.choices import Choice

    choice = Choice.of(names, selector, everywhere)
    if watch and summary:
        raise Problem("--summary does not go with --watch")
    if watch:
        from multikueue.cli.client.jobs import live_listing

        return lambda hub: live_listing.watch(hub, choice, output)
    show = listing.summarize if summary else listing.show
    return Small(lambda hub: show(hub, choice, output))


@command()
@job_name
@flag("--follow", "-f", help="Wait for its pods, and go on until it ends.")
@option(
    "--tail",
    metavar="N",
    type=click.IntRange(min=-1),
    default=-1,
    help="Start N lines from each log's end. Default: -1, for all.",
)
@option(
    "--attempt",
    metavar="N",
    type=click.IntRange(min=1),
    help="What the hub kept of a failed or stopped attempt.",
)
@options.namespace
@on_hub
def logs(name: str, follow: bool, tail: int, attempt: int | None) -> "Work | Small":
    """Print the logs of all of a job's pods, from whichever cluster has them."""
    from multikueue.cli.client.jobs import kept_logs, pod_logs

    if attempt and follow:
        raise Problem("--attempt does not go with --follow")
    if attempt:
        return Small(lambda hub: kept_logs.show_attempt(hub, name, attempt, tail))
    if follow:
        from multikueue.cli.client.jobs import live_logs

        return lambda hub: live_logs.follow(hub, name, tail)
    return Small(lambda hub: pod_logs.show(hub, name, tail))


@command()
@_names
@_selector
@options.output
@options.namespace
@on_hub
def cancel(names: tuple[str, ...], selector: str | None, output: Format) -> Work:
    """Stop jobs and delete them. Finished jobs are left as they are."""
    from multikueue.cli.client.jobs import cancelling

    choice = _some_jobs(names, selector, "cancel")
    return lambda hub: cancelling.cancel(hub, choice, output)


@command()
@_names
@_selector
@options.output
@options.namespace
@on_hub
def retry(names: tuple[str, ...], selector: str | None, output: Format) -> Work:
    """Submit failed jobs again, once each, as NAME-r2 and so on. The failed ones stay."""
    from multikueue.cli.client.jobs import retrying

    choice = _some_jobs(names, selector, "retry")
    return lambda hub: retrying.retry(hub, choice, output)


@command()
@_names
@option(
    "--to",
    required=True,
    metavar="CLASS",
    help="A WorkloadPriorityClass, or a number.",
    shell_complete=completion.priority_classes,
)
@_selector
@options.output
@options.namespace
@on_hub
def reprioritize(names: tuple[str, ...], to: str, selector: str | None, output: Format) -> Work:
    """Change the priority of jobs that wait."""
    from multikueue.cli.client.jobs import prioritizing

    choice = _some_jobs(names, selector, "change")
    return lambda hub: prioritizing.reprioritize(hub, choice, to, output)


@command()
@job_name
@options.output
@options.namespace
@on_hub
def explain(name: str, output: Format) -> Small:
    """Say why a job is where it is: its place in line, the limit, and each cluster's verdict."""
    from multikueue.cli.client.jobs import explanation

    return Small(lambda hub: explanation.show(hub, name, output))


@command()
@click.argument("name", required=False, help=_A_JOB, shell_complete=completion.jobs)
@option(
    "--since",
    metavar="DURATION",
    default="24h",
    show_default=True,
    help="With no job named, how far to look back.",
)
@options.output
@options.namespace
@on_hub
def trace(name: str | None, since: str, output: Format) -> Small:
    """Draw where a job's time went. With no job named, give percentiles by stage and cluster."""
    if name is None:
        from multikueue.cli.client.jobs import percentiles

        return Small(lambda hub: percentiles.show(hub, since, output))
    from multikueue.cli.client.jobs import waterfall

    return Small(lambda hub: waterfall.show(hub, name, output))


def _some_jobs(names: tuple[str, ...], selector: str | None, verb: str) -> "Choice":
    from multikueue.cli.client.jobs.choices import Choice

    choice = Choice.of(names, selector)
    if not (choice.names or choice.selector):
        raise Problem(f"name the jobs to {verb}, or select them by label with -l")
    return choice
