"""Reading and writing tables as spreadsheets save them. Every CSV, TSV and workbook goes through here.

The header is the first line that holds the wanted columns, and the separator is the one that makes it so.
`Table.select` is the only way to the rows, and it accounts for each line and column that it does not give.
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
from horoball_readers.documents import LOG, Warn, bad_file, quote, quote_all
from horoball_readers.sheets import Sheet, read_sheet
from horoball_readers.unused_columns import ColumnGuard, account_for_columns
from horoball_readers.words import Synonyms, keys_of, word_key

SEPARATORS = ",;\t|"
Column = str | Synonyms
"""A column's name, or its several names in order of preference."""
NumberedRow = tuple[int, Sequence[str]]
"""A line number, and the cells of the row that starts on that line."""

_FORMULA = re.compile(r"'*[=+\-@]")
"""Matches the start of a cell that a spreadsheet would run as a formula, after any apostrophes that escape it."""
_SAMPLED_ROWS = 1_000


@dataclass(frozen=True)
class Table:
    """A sheet's text together with the header and the separator by which its rows are read."""

    sheet: Sheet
    separator: str
    header: tuple[str, ...]
    header_line: int
    """The number of the header's line, or zero if the file has no header."""

    @property
    def path(self) -> Path:
        return self.sheet.path

    @property
    def title(self) -> dict[int, str]:
        """The lines that stand above a table's header, by line number."""
        return dict(takewhile(lambda line: line[0] < self.header_line, self.sheet.lines()))

    def has(self, column: Column) -> bool:
        """Return whether a table's header holds a column under any of its names."""
        return not keys_of(_names(column)).isdisjoint(map(word_key, self.header))

    def find(self, column: Column) -> int | None:
        """Return a column's position in the header, or None if it is absent.

        A column that is there twice is refused.
        """
        keys = list(map(word_key, self.header))
        for name in _names(column):
            if keys.count(word_key(name)) > 1:
                raise bad_file(self.path, self.header_line, f"two columns are called {quote(name)}.")
            if word_key(name) in keys:
                return keys.index(word_key(name))
        return None

    def select(
        self,
        *columns: Column | int,
        guards: Sequence[ColumnGuard] = (),
        used_elsewhere: Sequence[Column] = (),
    ) -> Iterator[NumberedRow]:
        """Yield the line number and the chosen cells of each row of a table.

        Columns are chosen by name or position, and a column that the table lacks is empty. Every other column is
        checked by the `guards` and named in a warning, unless it is among those `used_elsewhere`.
        """
        positions = [column if isinstance(column, int) else self.find(column) for column in columns]
        self._account_for_title()
        used = [at for at in (*positions, *map(self.find, used_elsewhere)) if at is not None]
        account_for_columns(self.sheet, self._unused(used, read_all=bool(guards)), guards)
        rows = self._rows(used, warn_of_repeats=True)
        # The first two cases only save time, on tables of millions of rows.
        if positions == list(range(len(self.header))):
            return rows
        if len(positions) > 1 and None not in positions:
            pick = itemgetter(*(at or 0 for at in positions))
            return ((line, pick(cells)) for line, cells in rows)
        return ((line, ["" if at is None else cells[at] for at in positions]) for line, cells in rows)

    def undivided(self) -> "Table":
        """Return a one-column table that reads a comma as part of a cell. A wider table is returned unchanged."""
        return replace(self, separator="\t") if len(self.header) == 1 else self

    def cells(self, position: int) -> set[str]:
        """Return the different non-empty cells of a column, for a reader that must see them before it selects."""
        return {cells[position] for _, cells in self._rows()} - {""}

    def _rows(self, used: Sequence[int] = (), *, warn_of_repeats: bool = False) -> Iterator[NumberedRow]:
        """Yield all the cells of each row of a table, and skip rows that repeat the header.

        The `used` columns are compared, by default all. Files that were joined end to end repeat the header, and so
        does a header that is merged over two rows.
        """
        key = itemgetter(*(used or range(len(self.header))))
        header = key(self.header)
        width = len(self.header)
        repeats = []
        lines = islice(io.StringIO(self.sheet.text, newline=""), self.header_line, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        trim = _unescaped if "'" in self.sheet.text else str.strip
        line = first = self.header_line + 1
        try:
            for row in reader:
                cells = list(map(trim, row))
                if any(cells):
                    if len(cells) != width:
                        cells = self._fitted(line, cells)
                    if key(cells) != header or not self.header_line:
                        yield line, cells
                    else:
                        repeats.append(f"line {line}")
                line = first + reader.line_num
        except csv.Error as error:
            cause = f"a quotation mark is misplaced or a cell is too long ({error})."
            raise bad_file(self.path, line, cause) from None
        if warn_of_repeats:
            self.sheet.warn_skipped("repeats of the header", repeats)

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        """Pad or trim a row to the header's width, and refuse a row that was evidently split wrongly."""
        width = len(self.header)
        if len(cells) == 1:
            cause = f"{quote(cells[0])} is not a row of {width} cells separated by {self.separator!r}."
            raise bad_file(self.path, line, cause)
        if any(cells[width:]):
            cause = f"it has {len(cells)} cells and the header has {width}."
            raise bad_file(self.path, line, f"{cause} Quote any text that holds {self.separator!r}.")
        return (cells + [""] * width)[:width]

    def _unused(self, used: list[int], *, read_all: bool) -> list[tuple[str, set[str]]]:
        """Return the name and the different cells of each unused column that has a name or holds anything.

        The cells of a named column are read only with `read_all`.
        """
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
        texts = [text.strip(SEPARATORS) for text in title.values()]
        self.sheet.warn_skipped("the title above the header", texts)

    def _is_like_a_row(self, text: str) -> bool:
        """Return whether a line above the header looks like a row, which sorting a sheet can move there.

        Such a line is as wide as the header, and shares cells with the rows or states an opinion.
        """
        cells = _split(text, self.separator)
        if len(cells) != len(self.header) or sum(map(bool, cells)) < 2 or text.startswith("# "):
            return False
        below = {cell for _, row in islice(self._rows(), _SAMPLED_ROWS) for cell in row if cell}
        return not below.isdisjoint(cells + self.header) or parse_opinion(cells[1]) is not None


def read_table(
    path: Path, *required: Column, warn: Warn = LOG, max_bytes: int = limits.MAX_TABLE_BYTES
) -> Table:
    """Open a table that has all the required columns, in any order and among any others."""
    sheet = read_sheet(path, warn, lambda sheet: find_table(sheet, *required), max_bytes)
    return parse_table(sheet, *required)


def parse_table(sheet: Sheet, *required: Column) -> Table:
    """Return the table in a sheet that has all the required columns, or refuse the sheet and say what it lacks."""
    if table := find_table(sheet, *required):
        return table
    wanted = ", ".join(_names(column)[0] for column in required)
    nearest = max(candidate_tables(sheet), key=lambda table: sum(map(table.has, required)), default=None)
    if nearest is None:
        raise bad_file(sheet.path, None, f"it is empty. It needs a header with the columns {wanted}.")
    found = f"It has {quote_all(filter(None, nearest.header))}."
    if not any(map(nearest.has, required)):
        raise bad_file(sheet.path, None, f"no header with the columns {wanted} was found. {found}")
    missing = ", ".join(_names(column)[0] for column in required if not nearest.has(column))
    cause = f"the header lacks {missing}. It needs the columns {wanted}. {found}"
    raise bad_file(sheet.path, nearest.header_line, cause)


def find_table(sheet: Sheet, *required: Column) -> Table | None:
    """Return the first table in a sheet that has all the required columns, or None."""
    return next((table for table in candidate_tables(sheet) if all(map(table.has, required))), None)


def candidate_tables(sheet: Sheet) -> Iterator[Table]:
    """Yield a table for each way to read one of a sheet's first lines as its header.

    Each line is split by each separator that it holds, the commonest first.
    """
    for line, text in takewhile(lambda line: line[0] <= limits.MAX_TITLE_LINES, sheet.lines()):
        held = sorted((mark for mark in SEPARATORS if mark in text), key=text.count, reverse=True)
        for separator in held or SEPARATORS[0]:
            yield Table(sheet, separator, _split(text, separator), line)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a CSV file in which text stays text in a spreadsheet, and which `read_table` reads back."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_escape_formula, header))
        writer.writerows(map(_escape_formula, row) for row in rows)


def _split(text: str, separator: str) -> tuple[str, ...]:
    reader = csv.reader([text[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return tuple(map(_unescaped, next(reader, [])))


def _names(column: Column) -> Synonyms:
    return (column,) if isinstance(column, str) else column


def _escape_formula(cell: str | float) -> str | float:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescaped(cell: str) -> str:
    """Strip a cell's spaces, and the apostrophe that kept a spreadsheet from running it as a formula."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
