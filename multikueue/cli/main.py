"""The `multikueue` command and its table of subcommands."""

import sys

import typer

from multikueue.cli import agent, demo, hub, sandbox
from multikueue.model.errors import Problem

app = typer.Typer(
    help="One job queue for the GPUs and TPUs of several Kubernetes clusters.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (demo.demo, sandbox.sandbox):
    app.command(rich_help_panel="Try it")(command)
for service in (hub.hub, agent.agent):
    app.command(rich_help_panel="Run it")(service)


def main() -> None:
    try:
        app(prog_name="multikueue")
    except* Problem as problems:
        problem: BaseException = problems
        while isinstance(problem, BaseExceptionGroup):
            problem = problem.exceptions[0]
        print(f"multikueue: {problem}", file=sys.stderr)
        sys.exit(1)
