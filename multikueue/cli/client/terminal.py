"""All that the client commands print, except logs. A `str` here is never markup or control."""

import json
import logging
import sys
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest

import msgspec
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from multikueue.model.text import printable

Cell = str | tuple[str, str]
"""Text, or text and its style."""

STATE_STYLES = {
    **dict.fromkeys(("Waiting", "Suspended", "Stopping", "Full"), "yellow"),
    **dict.fromkeys(("Failed", "Deleted", "Never", "Unavailable"), "red"),
    **dict.fromkeys(("Complete", "Succeeded", "Fits", "Ready"), "green"),
    **dict.fromkeys(("Starting", "Running"), "cyan"),
}
_GAP = "  "
_NARROWEST_WRAP = 20


class PipeConsole(Console):
    """Leaves a closed pipe to the command, which may have something to clean up."""

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


console = PipeConsole(markup=False, highlight=False, emoji=False)


def state(name: str) -> Cell:
    return name, STATE_STYLES.get(name, "")


def headings(*names: str) -> list[Cell]:
    return [(name, "bold") for name in names]


def line(*cells: Cell) -> Text:
    return Text.assemble(*map(_safe, cells))


def show(lines: Iterable[Text]) -> None:
    if console.is_terminal:
        for each in lines:
            console.print(each, soft_wrap=True)
    else:
        sys.stdout.writelines(f"{each.plain.rstrip()}\n" for each in lines)
        sys.stdout.flush()


def say(text: str) -> None:
    show([line(text)])


def show_json(value: object, *, indent: int | None = 2) -> None:
    """In ASCII, so that no control character gets through."""
    print(json.dumps(msgspec.to_builtins(value), indent=indent), flush=True)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def complain(problem: object) -> None:
    note(f"multikueue: {problem}")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(f"warning: {record.getMessage()}")


def show_warnings() -> None:
    """The manifest reader and the informer log what a user should know."""
    logging.basicConfig(handlers=[_Warnings()])


class Columns:
    """Aligns rows as kubectl does. Widths only grow, so later rows line up with earlier ones.

    In a terminal the last column is wrapped or cut to fit. Elsewhere a row is one whole line.
    """

    def __init__(self, *, right: Collection[int] = (), wrap: bool = False) -> None:
        self._right = right
        self._wrap = wrap
        self._widths: list[int] = []

    def fit(self, rows: Iterable[Sequence[Cell]]) -> None:
        for row in rows:
            needed = (cell_len(_safe(cell)[0]) for cell in row)
            self._widths = list(map(max, zip_longest(self._widths, needed, fillvalue=0)))

    def lines(self, rows: Sequence[Sequence[Cell]]) -> list[Text]:
        self.fit(rows)
        return [each for row in rows for each in self._lines(row)]

    def _lines(self, row: Sequence[Cell]) -> list[Text]:
        start = Text()
        for index, cell in enumerate(row):
            text, style = _safe(cell)
            padding = " " * (self._widths[index] - cell_len(text))
            if index in self._right:
                start.append(padding).append(text, style).append(_GAP)
            elif index < len(row) - 1:
                start.append(text, style).append(padding + _GAP)
            elif text:
                return self._ending(start, Text(text, style))
        start.rstrip()
        return [start]

    def _ending(self, start: Text, last: Text) -> list[Text]:
        if not console.is_terminal:
            return [start + last]
        room = console.width - start.cell_len
        if not self._wrap:
            last.truncate(max(room, 1), overflow="ellipsis")
        if not self._wrap or room < _NARROWEST_WRAP:
            return [start + last]
        first, *rest = last.wrap(console, room)
        return [start + first, *(Text(" " * start.cell_len) + each for each in rest)]


def _safe(cell: Cell) -> tuple[str, str]:
    return (printable(cell), "") if isinstance(cell, str) else (printable(cell[0]), cell[1])
