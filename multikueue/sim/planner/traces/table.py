"""CSV files as people and spreadsheets save them, with errors that give the file and line."""

import csv
import io
import math
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from multikueue.kube.documents import text_of
from multikueue.model.errors import FieldError, Problem

T = TypeVar("T")

_DELIMITERS = ",;\t"
_LARGEST = 10**12


class Row(NamedTuple):
    place: str
    cells: dict[str, str]
    """Only those that are not empty."""

    def get(self, column: str, read: Callable[[str, str], T], default: T) -> T:
        return self.need(column, read) if column in self.cells else default

    def need(self, column: str, read: Callable[[str, str], T]) -> T:
        """`read` gets the text and the column's name, and raises FieldError."""
        if column not in self.cells:
            raise Problem(f"{self.place}: {column} is empty")
        try:
            return read(self.cells[column], column)
        except FieldError as error:
            raise Problem(f"{self.place}: {error}") from None


class Table:
    def __init__(self, path: Path) -> None:
        try:
            text = text_of(str(path), path.read_bytes())
        except OSError as error:
            raise Problem(f"cannot read {path}: {error.strerror}") from error
        self.path = path
        self._lines = self._split(text)
        self._header, names = next(self._lines, (f"{path}:1", []))
        self.columns = [re.sub(r"\s+", "_", name.lower()) for name in names]
        for name in filter(None, self.columns):
            if self.columns.count(name) > 1:
                raise Problem(f"{self._header}: there are two columns named {reprlib.repr(name)}")

    def require(self, columns: Iterable[str], advice: str) -> None:
        if missing := [name for name in columns if name not in self.columns]:
            found = reprlib.repr(",".join(self.columns))
            raise Problem(
                f"{self._header}: the first line must name the columns, and {found} lacks"
                f" {', '.join(missing)}; {advice}"
            )

    def rows(self) -> Iterator[Row]:
        for place, cells in self._lines:
            if any(cells[len(self.columns) :]):
                counts = f"{len(cells)} cells for {len(self.columns)} columns"
                raise Problem(f"{place}: {counts}; put a cell that has a comma in quotes")
            yield Row(
                place, {n: cell for n, cell in zip(self.columns, cells, strict=False) if cell}
            )

    def _split(self, text: str) -> Iterator[tuple[str, list[str]]]:
        delimiter = max(_DELIMITERS, key=text.lstrip().partition("\n")[0].count)
        lines = io.StringIO(text, newline=None)
        reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
        try:
            for cells in reader:
                if any(stripped := [cell.strip() for cell in cells]):
                    yield f"{self.path}:{line}", stripped
                line = reader.line_num + 1
        except csv.Error as error:
            raise Problem(f"{self.path}:{line}: check the quotes here: {error}") from None


def text(value: str, _: str) -> str:
    return value


def number(value: str, column: str) -> float:
    try:
        found = float(value)
    except ValueError:
        found = math.nan
    if not 0 <= found <= _LARGEST:
        wanted = f"a number from 0 to {_LARGEST:.0e}, written as 1500 or 2.5"
        raise FieldError(column, f"{reprlib.repr(value)} is not {wanted}")
    return found


def whole(value: str, column: str) -> int:
    if (found := number(value, column)) % 1:
        raise FieldError(column, f"{value} is not a whole number")
    return int(found)
