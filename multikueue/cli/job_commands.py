"""The commands on jobs. Each imports its work when it runs, so that `--help` is quick."""

from typing import TYPE_CHECKING, Annotated

import typer

from multikueue.cli import completion
from multikueue.cli.options import Context, Format, Kubeconfig, Namespace, Output
from multikueue.model.errors import Problem

if TYPE_CHECKING:
    from multikueue.cli.client.jobs.lookup import Choice

JobName = Annotated[
    str,
    typer.Argument(
        metavar="NAME", help="The job, as NAME or KIND/NAME.", autocompletion=completion.jobs
    ),
]
_Names = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME", help="Jobs, as NAME or KIND/NAME.", autocompletion=completion.jobs
    ),
]
_Selector = Annotated[
    str | None,
    typer.Option("--selector", "-l", metavar="LABELS", help="Such as team=vision,stage!=test."),
]


def submit(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="YAML or JSON files, folders, or - for stdin."),
    ],
    wait: Annotated[
        bool, typer.Option("--wait", help="Follow the jobs, and exit 1 unless all complete.")
    ] = False,
    # Taken and ignored, so that kubectl's `-f FILE` works.
    _: Annotated[bool, typer.Option("--filename", "-f", hidden=True)] = False,
    output: Output = Format.TEXT,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Queue jobs, and create the other objects in their files."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.jobs import submitting

    manifests = submitting.read(files)
    run(kubeconfig, context, namespace, lambda hub: submitting.submit(hub, manifests, wait, output))


def get(
    names: _Names = None,
    selector: _Selector = None,
    everywhere: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="In every namespace.")
    ] = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Then print each change.")] = False,
    summary: Annotated[
        bool, typer.Option("--summary", help="Only count them, by state and reason.")
    ] = False,
    output: Output = Format.TEXT,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List jobs: where each runs, or why it waits."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.jobs import listing
    from multikueue.cli.client.jobs.lookup import Choice

    choice = Choice.of(names, selector, everywhere)
    if watch and summary:
        raise Problem("--summary does not go with --watch")
    show = listing.watch if watch else listing.summarize if summary else listing.show
    run(kubeconfig, context, namespace, lambda hub: show(hub, choice, output))


def logs(
    name: JobName,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Wait for its pods, and go on until it ends.")
    ] = False,
    tail: Annotated[
        int, typer.Option(metavar="N", min=-1, help="Start N lines from each log's end; -1: all.")
    ] = -1,
    attempt: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="What the hub kept of a failed or stopped attempt."),
    ] = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Print the logs of all of a job's pods, from whichever cluster has them."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.jobs import kept_logs, pod_logs

    if attempt and follow:
        raise Problem("--attempt does not go with --follow")
    show = pod_logs.follow if follow else pod_logs.show
    run(
        kubeconfig,
        context,
        namespace,
        lambda hub: (
            kept_logs.show_attempt(hub, name, attempt, tail) if attempt else show(hub, name, tail)
        ),
    )


def cancel(
    names: _Names = None,
    selector: _Selector = None,
    output: Output = Format.TEXT,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Stop jobs and delete them. Finished jobs are left as they are."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.jobs import cancelling

    choice = _some_jobs(names, selector, "cancel")
    run(kubeconfig, context, namespace, lambda hub: cancelling.cancel(hub, choice, output))


def retry(
    names: _Names = None,
    selector: _Selector = None,
    output: Output = Format.TEXT,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Submit failed jobs again, once each, as NAME-r2 and so on. The failed ones stay."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.jobs import retrying

    choice = _some_jobs(names, selector, "retry")
    run(kubeconfig, context, namespace, lambda hub: retrying.retry(hub, choice, output))


def reprioritize(
    to: Annotated[
        str,
        typer.Option(
            metavar="CLASS",
            help="A WorkloadPriorityClass, or a number.",
            autocompletion=completion.priority_classes,
        ),
    ],
    names: _Names = None,
    selector: _Selector = None,
    output: Output = Format.TEXT,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Change the priority of jobs that wait."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.jobs.prioritizing import reprioritize

    choice = _some_jobs(names, selector, "change")
    run(kubeconfig, context, namespace, lambda hub: reprioritize(hub, choice, to, output))


def explain(
    name: JobName,
    output: Output = Format.TEXT,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say why a job is where it is: its place in line, the limit, and each cluster's verdict."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.jobs import explanation

    run(kubeconfig, context, namespace, lambda hub: explanation.show(hub, name, output))


def trace(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]", help="The job, as NAME or KIND/NAME.", autocompletion=completion.jobs
        ),
    ] = None,
    since: Annotated[
        str, typer.Option(metavar="DURATION", help="With no job named, how far to look back.")
    ] = "24h",
    output: Output = Format.TEXT,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Draw where a job's time went. With no job named, give percentiles by stage and cluster."""
    from multikueue.cli.client.connection import run
    from multikueue.cli.client.jobs import percentiles, waterfall

    show, subject = (percentiles.show, since) if name is None else (waterfall.show, name)
    run(kubeconfig, context, namespace, lambda hub: show(hub, subject, output))


def _some_jobs(names: list[str] | None, selector: str | None, verb: str) -> "Choice":
    from multikueue.cli.client.jobs.lookup import Choice

    choice = Choice.of(names, selector)
    if not (choice.names or choice.selector):
        raise Problem(f"name the jobs to {verb}, or select them by label with -l")
    return choice


COMMANDS = (submit, get, logs, cancel, retry, reprioritize, explain, trace)
