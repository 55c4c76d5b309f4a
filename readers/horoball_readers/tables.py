"""Tables as spreadsheets save them. Every CSV, TSV and workbook goes through here.

The header is the first line that holds the wanted columns, and the separator is the one that makes it so. `select` is
the only way to the rows, and it accounts for each line and column that it does not give.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from operator import itemgetter
from pathlib import Path

from horoball import limits
from horoball_readers.cells import parse_opinion
from horoball_readers.documents import LOG, Report, bad_file, quote, quote_all
from horoball_readers.sheets import Sheet, read_sheet
from horoball_readers.unused_columns import Doubt, account_for
from horoball_readers.words import Words, keys_of, word_key

SEPARATORS = ",;\t|"
Column = str | Words
"""A column's name, or its names in order of preference."""
Row = tuple[int, Sequence[str]]
"""A line number and the cells that start on that line."""

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@]")
_SAMPLED_ROWS = 1_000


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    separator: str
    header: tuple[str, ...]
    header_line: int
    """Zero if the file has none."""

    @property
    def path(self) -> Path:
        return self.sheet.path

    @property
    def title(self) -> dict[int, str]:
        """The lines above the header, by number."""
        return dict(takewhile(lambda line: line[0] < self.header_line, self.sheet.lines()))

    def has(self, column: Column) -> bool:
        return not keys_of(_names(column)).isdisjoint(map(word_key, self.header))

    def find(self, column: Column) -> int | None:
        """Return a column's position, or None. A column that is there twice is refused."""
        keys = list(map(word_key, self.header))
        for name in _names(column):
            if keys.count(word_key(name)) > 1:
                raise bad_file(self.path, self.header_line, f"two columns are called {quote(name)}.")
            if word_key(name) in keys:
                return keys.index(word_key(name))
        return None

    def select(
        self, *columns: Column | int, doubts: Sequence[Doubt] = (), used_elsewhere: Sequence[Column] = ()
    ) -> Iterator[Row]:
        """Give these columns of each row, by name or position. A column that the table lacks is empty."""
        positions = [column if isinstance(column, int) else self.find(column) for column in columns]
        self._account_for_title()
        used = [at for at in (*positions, *map(self.find, used_elsewhere)) if at is not None]
        account_for(self.sheet, self._unused(used, read_all=bool(doubts)), doubts)
        rows = self._rows(used, report=True)
        if positions == list(range(len(self.header))):
            return rows
        if len(positions) > 1 and None not in positions:
            pick = itemgetter(*(at or 0 for at in positions))
            return ((line, pick(cells)) for line, cells in rows)
        return ((line, ["" if at is None else cells[at] for at in positions]) for line, cells in rows)

    def undivided(self) -> "Table":
        """With one column there is nothing to separate, and a comma is part of a name."""
        return replace(self, separator="\t") if len(self.header) == 1 else self

    def cells(self, position: int) -> set[str]:
        """Return what a column holds, for a reader that must see it before it selects."""
        return {cells[position] for _, cells in self._rows()} - {""}

    def _rows(self, used: Sequence[int] = (), *, report: bool = False) -> Iterator[Row]:
        """Skip a row that repeats the header in the `used` columns, by default in all."""
        key = itemgetter(*(used or range(len(self.header))))
        header, width, repeats = key(self.header), len(self.header), []
        lines = islice(io.StringIO(self.sheet.text, newline=""), self.header_line, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        trim = _unguard if "'" in self.sheet.text else str.strip
        line = first = self.header_line + 1
        try:
            for row in reader:
                if any(cells := list(map(trim, row))):
                    if len(cells) != width:
                        cells = self._fitted(line, cells)
                    if key(cells) != header or not self.header_line:
                        yield line, cells
                    else:  # Files joined end to end repeat it, and so does a header that is merged over two rows.
                        repeats.append(f"line {line}")
                line = first + reader.line_num
        except csv.Error as error:
            cause = f"a quotation mark is misplaced or a cell is too long ({error})."
            raise bad_file(self.path, line, cause) from None
        if report:
            self.sheet.skipped("repeats of the header", repeats)

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.header)
        if len(cells) == 1:
            cause = f"{quote(cells[0])} is not a row of {width} cells separated by {self.separator!r}."
            raise bad_file(self.path, line, cause)
        if any(cells[width:]):
            cause = f"it has {len(cells)} cells and the header has {width}."
            raise bad_file(self.path, line, f"{cause} Quote any text that holds {self.separator!r}.")
        return (cells + [""] * width)[:width]

    def _unused(self, used: list[int], *, read_all: bool) -> list[tuple[str, set[str]]]:
        """Return the other columns with their cells, but for those that have neither a name nor a cell."""
        held = {at: set[str]() for at in range(len(self.header)) if at not in used}
        if watched := [at for at in held if read_all or not self.header[at]]:
            for _, cells in self._rows(used):
                for at in watched:
                    held[at].add(cells[at])
        return [
            (self.header[at] or f"#{at + 1}", held[at]) for at in held if self.header[at] or any(held[at])
        ]

    def _account_for_title(self) -> None:
        title = self.title
        last = title.get(self.header_line - 1, "")
        if self._is_like_a_row(last):
            cause = f"{quote(last)} is like the rows, but stands above the header. Put the header first."
            raise bad_file(self.path, self.header_line - 1, cause)
        self.sheet.skipped("the title above the header", [text.strip(SEPARATORS) for text in title.values()])

    def _is_like_a_row(self, text: str) -> bool:
        """Sorting a sheet can move rows above its header. They are as wide, and share cells with those below."""
        cells = _split(text, self.separator)
        if len(cells) != len(self.header) or sum(map(bool, cells)) < 2 or text.startswith("# "):
            return False
        below = {cell for _, row in islice(self._rows(), _SAMPLED_ROWS) for cell in row if cell}
        return not below.isdisjoint(cells + self.header) or parse_opinion(cells[1]) is not None


def read_table(
    path: Path, *required: Column, report: Report = LOG, max_bytes: int = limits.MAX_TABLE_BYTES
) -> Table:
    """Open a table that has all these columns, in any order and among any others."""
    sheet = read_sheet(path, report, lambda one: find_table(one, *required), max_bytes)
    return parse_table(sheet, *required)


def parse_table(sheet: Sheet, *required: Column) -> Table:
    if table := find_table(sheet, *required):
        return table
    wanted = ", ".join(_names(column)[0] for column in required)
    nearest = max(headers(sheet), key=lambda one: sum(map(one.has, required)), default=None)
    if nearest is None:
        raise bad_file(sheet.path, None, f"it is empty. It needs a header with the columns {wanted}.")
    found = f"It has {quote_all(filter(None, nearest.header))}."
    if not any(map(nearest.has, required)):
        raise bad_file(sheet.path, None, f"no header with the columns {wanted} was found. {found}")
    missing = ", ".join(_names(column)[0] for column in required if not nearest.has(column))
    cause = f"the header lacks {missing}. It needs the columns {wanted}. {found}"
    raise bad_file(sheet.path, nearest.header_line, cause)


def find_table(sheet: Sheet, *required: Column) -> Table | None:
    return next((one for one in headers(sheet) if all(map(one.has, required))), None)


def headers(sheet: Sheet) -> Iterator[Table]:
    """Give each of the first lines as a header: split by each separator that it holds, the commonest first."""
    for line, text in takewhile(lambda line: line[0] <= limits.MAX_TITLE_LINES, sheet.lines()):
        held = sorted((one for one in SEPARATORS if one in text), key=text.count, reverse=True)
        for separator in held or SEPARATORS[0]:
            yield Table(sheet, separator, _split(text, separator), line)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a CSV file in which text stays text in a spreadsheet, and which `read_table` reads back."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_guard, header))
        writer.writerows(map(_guard, row) for row in rows)


def _split(text: str, separator: str) -> tuple[str, ...]:
    reader = csv.reader([text[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return tuple(map(_unguard, next(reader, [])))


def _names(column: Column) -> Words:
    return (column,) if isinstance(column, str) else column


def _guard(cell: str | float) -> str | float:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
