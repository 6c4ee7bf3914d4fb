"""What the shell offers for a name. Click itself completes commands, options, choices and paths."""

from collections.abc import Callable

import click

from multikueue.model import resources
from multikueue.model.resources import Resource

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _names_of(resource: Resource) -> Completer:
    def complete(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
        from multikueue.cli.client.suggestions import suggest

        return suggest(context.params, resource, begun)

    return complete


clusters = _names_of(resources.MULTIKUEUE_CLUSTER)
namespaces = _names_of(resources.NAMESPACE)
priority_classes = _names_of(resources.WORKLOAD_PRIORITY_CLASS)


def jobs(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    from multikueue.dispatch.reports.job_reports import JOB_SUMMARY

    return _names_of(JOB_SUMMARY)(context, parameter, begun)


def tokens(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    from multikueue.model.access.tokens import TOKEN

    return _names_of(TOKEN)(context, parameter, begun)


def drills(_context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    from multikueue.sandbox.drills.run import DRILLS

    return [name for name in DRILLS if name.startswith(begun)]
