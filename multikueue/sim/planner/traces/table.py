"""CSV files as people and spreadsheets save them, with errors that give the file and line."""

import csv
import io
import math
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from multikueue.kube.files.documents import text_of
from multikueue.model.errors import FieldError, Problem

T = TypeVar("T")

_DELIMITERS = ",;\t"
_LARGEST = 10**12
_FILLED_CELL = re.compile(rf"[^\s{_DELIMITERS}][^{_DELIMITERS}]*")
_FEWEST_COLUMNS = 3
_COMMENT = ("# ", "```")
_TOTALS = ("Total", "Totals", "TOTAL", "Grand Total", "Sum")
_DECIMAL_COMMA = re.compile(r"[0-9]+,[0-9]+[A-Za-z]*")
_MAY_BE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")


class Row(NamedTuple):
    place: str
    cells: dict[str, str]
    """Only those that are not empty."""
    has_semicolons: bool = False
    """Spreadsheets part cells with them where the decimal mark is a comma."""

    def get(self, column: str, read: Callable[[str, str], T], default: T) -> T:
        return self.need(column, read) if column in self.cells else default

    def need(self, column: str, read: Callable[[str, str], T]) -> T:
        """`read` gets the text and the column's name, and raises FieldError."""
        if column not in self.cells:
            raise Problem(f"{self.place}: {column} is empty")
        try:
            return read(self._with_point(column), column)
        except FieldError as error:
            raise Problem(f"{self.place}: {error}") from None

    def _with_point(self, column: str) -> str:
        cell = self.cells[column]
        if self.has_semicolons and _MAY_BE_THOUSANDS.fullmatch(cell):
            readings = f"{cell[:-4]}{cell[-3:]} or {cell}0"
            raise FieldError(column, f"{cell} may be thousands or a fraction: write {readings}")
        is_decimal = self.has_semicolons and _DECIMAL_COMMA.fullmatch(cell)
        return cell.replace(",", ".") if is_decimal else cell


class Table:
    def __init__(self, path: Path) -> None:
        try:
            text = text_of(str(path), path.read_bytes())
        except OSError as error:
            raise Problem(f"cannot read {path}: {error.strerror}") from error
        self.path = path
        lines = io.StringIO(text, newline=None).readlines() or [""]
        above = next((index for index, line in enumerate(lines) if _may_be_header(line)), 0)
        self._delimiter = max(_DELIMITERS, key=lines[above].count)
        self._lines = self._split(lines[above:], above)
        self._header, names = next(self._lines, (f"{path}:1", []))
        self.columns = [re.sub(r"\s+", "_", name.lower()) for name in names]
        for name, count in Counter(filter(None, self.columns)).items():
            if count > 1:
                raise Problem(f"{self._header}: there are two columns named {reprlib.repr(name)}")

    def require(self, columns: Iterable[str], advice: str) -> None:
        if missing := [name for name in columns if name not in self.columns]:
            found = reprlib.repr(",".join(self.columns))
            raise Problem(
                f"{self._header}: this line must name the columns, and {found} lacks"
                f" {', '.join(missing)}; {advice}"
            )

    def rows(self) -> Iterator[Row]:
        for place, cells in self._lines:
            if any(cells[len(self.columns) :]):
                counts = f"{len(cells)} cells for {len(self.columns)} columns"
                raise Problem(f"{place}: {counts}; put a cell that has a comma in quotes")
            if cells[0].rstrip(":") in _TOTALS:
                raise Problem(f"{place}: remove this row of totals")
            filled = {name: cell for name, cell in zip(self.columns, cells, strict=False) if cell}
            yield Row(place, filled, self._delimiter == ";")

    def _split(self, lines: list[str], above: int) -> Iterator[tuple[str, list[str]]]:
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        line = above + 1
        try:
            for cells in reader:
                stripped = [cell.strip() for cell in cells]
                if any(stripped) and not cells[0].startswith(_COMMENT):
                    yield f"{self.path}:{line}", stripped
                line = above + reader.line_num + 1
        except csv.Error as error:
            raise Problem(f"{self.path}:{line}: check the quotes here: {error}") from None


def _may_be_header(line: str) -> bool:
    """Unlike a title, a comment or Excel's `sep=;`."""
    return not line.startswith(_COMMENT) and len(_FILLED_CELL.findall(line)) >= _FEWEST_COLUMNS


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
