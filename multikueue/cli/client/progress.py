"""Progress on long work. A bar is on standard error, and only if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, Protocol

from multikueue.cli.interrupts import cleaning_up_at_ctrl_c

if TYPE_CHECKING:
    from multikueue.cli.client.terminal import Line

MANY = 32
"""More jobs than this get a bar and a summary, in place of a line each."""


class Meter(Protocol):
    def __call__(self, done: int, total: int | None = None) -> None: ...


@contextmanager
def progress(doing: str) -> Iterator[Meter]:
    """A bar that pulses beside the time taken, until it is told a total."""
    if not sys.stderr.isatty():
        yield lambda done, total=None: None
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from multikueue.cli.client.console import PipeConsole

    words = TextColumn("{task.description}", markup=False)
    columns = words, BarColumn(), TextColumn("{task.fields[count]}"), TimeElapsedColumn()
    bar = Progress(
        *columns, console=PipeConsole(stderr=True), transient=True, redirect_stdout=False
    )
    task = bar.add_task(doing, total=None, count="")

    def measure(done: int, total: int | None = None) -> None:
        bar.update(task, completed=done, total=total, count=f"{done}/{total}" if total else done)

    with cleaning_up_at_ctrl_c(), bar:  # it hides the cursor
        yield measure


@contextmanager
def progress_bar(doing: str, total: int) -> Iterator[Callable[[], None]]:
    """For jobs, if there are many. Yields what counts one."""
    if total <= MANY:
        yield lambda: None
        return
    steps = count(1)
    with progress(doing) as measure:
        measure(0, total)
        yield lambda: measure(next(steps), total)


@contextmanager
def redrawn() -> "Iterator[Callable[[list[Line]], None]]":
    """Yields what replaces some lines, which stay below all else that is printed."""
    from rich.console import Group
    from rich.live import Live
    from rich.text import Text

    from multikueue.cli.client.console import PipeConsole

    def draw(lines: "list[Line]") -> None:
        live.update(Group(*(Text.assemble(*each.spans) for each in lines)), refresh=True)

    with Live(console=PipeConsole(), transient=True, auto_refresh=False) as live:
        yield draw
