"""A progress bar for long work, on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

MANY = 32
"""More jobs than this get a bar and a summary, in place of a line each."""


@contextmanager
def progress_bar(doing: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields what counts one step. It is on standard error, so output can still be piped."""
    columns, console = (
        (*Progress.get_default_columns()[:2], MofNCompleteColumn()),
        Console(stderr=True),
    )
    is_hidden = total <= MANY or not console.is_terminal
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=is_hidden
    ) as bar:
        yield partial(bar.advance, bar.add_task(doing, total=total))
