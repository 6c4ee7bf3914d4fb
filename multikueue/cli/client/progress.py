"""Progress on long work. It is on standard error, and only if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Protocol

from multikueue.cli.interrupts import cleaning_up_at_ctrl_c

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
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    words = TextColumn("{task.description}", markup=False)
    columns = words, BarColumn(), TextColumn("{task.fields[count]}"), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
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
