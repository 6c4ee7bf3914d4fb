"""All that the client commands print, except logs. A `str` here is never markup or control."""

import json
import logging
import os
import sys
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import chain, zip_longest
from textwrap import wrap
from typing import NamedTuple

import click
import msgspec

from multikueue.model.text import printable

Cell = str | tuple[str, str]
"""Text, or text and its style: `bold`, `dim` or a colour."""
_Span = tuple[str, str]

STATE_STYLES = {
    **dict.fromkeys(("Waiting", "Suspended", "Stopping", "Full"), "yellow"),
    **dict.fromkeys(("Failed", "Deleted", "Never", "Unavailable"), "red"),
    **dict.fromkeys(("Complete", "Succeeded", "Fits", "Ready"), "green"),
    **dict.fromkeys(("Starting", "Running"), "cyan"),
}
_GAP = "  "
_NARROWEST_WRAP = 20


class Line(NamedTuple):
    spans: Sequence[_Span]

    @property
    def plain(self) -> str:
        return "".join([text for text, _ in self.spans]).rstrip()

    @property
    def styled(self) -> str:
        return "".join([_styled(*span) for span in self.spans]).rstrip()


def _styled(text: str, style: str) -> str:
    if style in ("bold", "dim"):
        return click.style(text, bold=style == "bold" or None, dim=style == "dim" or None)
    return click.style(text, fg=style) if style else text


def is_terminal() -> bool:
    return sys.stdout.isatty() or bool(os.environ.get("FORCE_COLOR"))


def width() -> int:
    from shutil import get_terminal_size

    return get_terminal_size().columns


def state(name: str) -> Cell:
    return name, STATE_STYLES.get(name, "")


def headings(*names: str) -> list[Cell]:
    return [(name, "bold") for name in names]


def line(*cells: Cell) -> Line:
    return Line([_safe(cell) for cell in cells])


def show(lines: Iterable[Line]) -> None:
    is_plain = not is_terminal() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    sys.stdout.writelines(f"{each.plain if is_plain else each.styled}\n" for each in lines)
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
        columns = zip_longest(*rows, fillvalue="")
        needed = (max(_cells_in(_safe(cell)[0]) for cell in set(each)) for each in columns)
        self._widths = list(map(max, zip_longest(self._widths, needed, fillvalue=0)))

    def lines(self, rows: Sequence[Sequence[Cell]]) -> list[Line]:
        self.fit(rows)
        screen = width() if is_terminal() else None
        padded, found = cache(self._padded), list[Line]()  # most of a long table's cells repeat
        for row in rows:
            is_ragged = bool(row) and len(row) - 1 not in self._right
            start = list(chain(*map(padded, range(len(row) - is_ragged), row)))
            if is_ragged and screen:
                found += self._ending(start, _safe(row[-1]), screen)
            else:
                found.append(Line([*start, _safe(row[-1])] if is_ragged else start))
        return found

    def _padded(self, index: int, cell: Cell) -> tuple[_Span, ...]:
        span = _safe(cell)
        padding = " " * (self._widths[index] - _cells_in(span[0]))
        if index in self._right:
            return (padding, ""), span, (_GAP, "")
        return span, (padding + _GAP, "")

    def _ending(self, start: list[_Span], last: _Span, screen: int) -> list[Line]:
        (text, style), indent = last, sum(_cells_in(text) for text, _ in start)
        room = max(screen - indent, 1)
        if _cells_in(text) <= room or (self._wrap and room < _NARROWEST_WRAP):
            return [Line([*start, last])]
        if not self._wrap:
            from rich.cells import set_cell_size

            return [Line([*start, (set_cell_size(text, room - 1) + "…", style)])]
        first, *rest = wrap(text, room, break_on_hyphens=False) or [""]
        later = (Line([(" " * indent, ""), (each, style)]) for each in rest)
        return [Line([*start, (first, style)]), *later]


def _cells_in(text: str) -> int:
    """Its width on a screen."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _safe(cell: Cell) -> _Span:
    return (printable(cell), "") if isinstance(cell, str) else (printable(cell[0]), cell[1])
