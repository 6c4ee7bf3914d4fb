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
cluster_queues = _names_of(resources.CLUSTER_QUEUE)
namespaces = _names_of(resources.NAMESPACE)
priority_classes = _names_of(resources.WORKLOAD_PRIORITY_CLASS)


def contexts(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    """Of the kubeconfig that goes with the option, as --manager-kubeconfig with its context."""
    from multikueue.cli.client.suggestions import suggest_contexts

    fellow = str(parameter.name).replace("context", "kubeconfig")
    return suggest_contexts(context.params.get(fellow), begun)


def jobs(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    from multikueue.cli.client.suggestions import suggest_jobs

    return suggest_jobs(context.params, begun)


def tokens(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    from multikueue.model.access.tokens import TOKEN

    return _names_of(TOKEN)(context, parameter, begun)


def drills(_context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    from multikueue.sandbox.drills.run import DRILLS

    return [name for name in DRILLS if name.startswith(begun)]
