"""Click's commands and options, with help pages that list them under headings."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

import click


class Option(click.Option):
    def __init__(self, *names: Any, heading: str = "Options", **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.heading = heading


class Command(click.Command):
    heading = "Commands"

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        rows = [(each, row) for each in options if (row := each.get_help_record(ctx))]
        _write(formatter, ((getattr(each, "heading", "Options"), row) for each, row in rows))


class Group(Command, click.Group):
    command_class = Command

    def __init__(self, name: str, **settings: Any) -> None:
        super().__init__(name, no_args_is_help=False, **settings)

    def add_under(self, heading: str, *commands: Command) -> None:
        for each in commands:
            each.heading = heading
            self.add_command(each)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = [each for each in self.commands.values() if isinstance(each, Command)]
        _write(formatter, ((each.heading, (str(each.name), str(each.help))) for each in commands))
        super().format_options(ctx, formatter)


def _write(formatter: click.HelpFormatter, rows: Iterable[tuple[str, tuple[str, str]]]) -> None:
    sections = defaultdict(list)
    for heading, row in rows:
        sections[heading].append(row)
    for heading, section in sections.items():
        with formatter.section(heading):
            formatter.write_dl(section)


command = partial(click.command, cls=Command)
option = partial(click.option, cls=Option)
flag = partial(click.option, cls=Option, is_flag=True)
