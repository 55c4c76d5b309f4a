"""Reading and writing tables as spreadsheets save them. Every CSV, TSV and workbook goes through here.

The header is the first line that holds the wanted columns, and the separator is the one that makes it so.
`Table.select` is the only way to the rows, and it accounts for each line and column that it does not give.
"""

import csv
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, islice, takewhile
from pathlib import Path

from horoball import limits
from horoball.errors import InvalidError
from horoball_readers.cells import parse_opinion
from horoball_readers.documents import LOG, Warn, bad_file, quote, quote_all
from horoball_readers.options import NO_OPTIONS, SKIP, FileOptions
from horoball_readers.sheets import Sheet, read_sheet
from horoball_readers.texts import EncodedText
from horoball_readers.unused_columns import ColumnGuard, account_for_columns
from horoball_readers.words import Synonyms, keys_of, word_key

SEPARATORS = ",;\t|"
Column = str | Synonyms
"""A column's name, or its several names in order of preference."""
NumberedRow = tuple[int, Sequence[str]]
"""A line number, and the cells of the row that starts on that line."""

_FORMULA = re.compile(r"'*[=+\-@]")
"""Matches the start of a cell that a spreadsheet would run as a formula, after any apostrophes that escape it."""
_TEXT_FORMULA = re.compile(r'="([^"]*)"')
"""Matches a cell such as ="007", by which an export has a spreadsheet keep leading zeros."""
_SAMPLED_ROWS = 1_000
_REMEMBERED_CELLS = 2**14
"""How many different cells a writer remembers the escaping of. A long table repeats a few."""


@dataclass(frozen=True)
class Table:
    """A sheet's text together with the header and the separator by which its rows are read."""

    sheet: Sheet
    separator: str
    header: tuple[str, ...]
    header_line: int
    """The number of the header's line, or zero if the file has no header."""
    has_footnotes: bool = False
    """Whether a line of one cell is taken as a row whose other cells are empty. Otherwise it is refused."""

    @cached_property
    def keys(self) -> list[str]:
        """The names of a table's columns, in the form in which they are compared."""
        return list(map(word_key, self.header))

    @property
    def path(self) -> Path:
        return self.sheet.path

    @property
    def title(self) -> dict[int, str]:
        """The lines that stand above a table's header, by line number."""
        return dict(takewhile(lambda line: line[0] < self.header_line, self.sheet.lines()))

    def has(self, column: Column) -> bool:
        """Return whether a table's header holds a column under any of its names."""
        return bool(self.positions(column))

    def positions(self, column: Column) -> list[int]:
        """Return the position of every column that has one of a column's names, in the order of those names.

        The first name is the column's role. If an option gives the role to other columns, those are returned. A
        column to which an option gives another role never is.
        """
        role = _names(column)[0]
        stated = self.sheet.options.columns
        if role in stated:
            return self._called(stated[role])
        return [position for position in self._called(_names(column)) if position in self.unclaimed]

    @cached_property
    def unclaimed(self) -> list[int]:
        """The positions of the columns to which no option gives a role."""
        claimed = self._called(tuple(chain(*self.sheet.options.columns.values())))
        return [position for position in range(len(self.header)) if position not in claimed]

    def _called(self, names: Synonyms) -> list[int]:
        return [at for key in keys_of(names) for at, held in enumerate(self.keys) if held == key]

    def find(self, column: Column) -> int | None:
        """Return a column's position in the header, or None if it is absent.

        A column that is there twice is refused.
        """
        position = next(iter(self.positions(column)), None)
        if position is not None and self.keys.count(self.keys[position]) > 1:
            cause = f"two columns are called {quote(self.header[position].lower())}."
            raise bad_file(self.path, self.header_line, cause)
        return position

    def ambiguous(self, role: str, positions: Iterable[int]) -> InvalidError:
        """Return the refusal of a table in which several columns fit one role equally well."""
        names = [self.header[position] for position in positions]
        option = f"Choose one, as in --column {shlex.quote(f'{role}={names[0]}')}."
        advice = self.sheet.options.advice(option, "Keep only one of them.")
        cause = f"the {role} could be the column {' or '.join(map(quote, names))}. {advice}"
        return bad_file(self.path, self.header_line, cause)

    def select(
        self,
        *columns: Column | int | None,
        guards: Sequence[ColumnGuard] = (),
        used_elsewhere: Sequence[Column] = (),
    ) -> Iterator[NumberedRow]:
        """Yield the line number and the chosen cells of each row of a table.

        Columns are chosen by name or position, and None or a column that the table lacks is empty. Every other
        column is checked by the `guards` and named in a warning, unless it is `used_elsewhere`.
        """
        positions = list(map(self._position, columns))
        self._account_for_title()
        used = [at for at in (*positions, *map(self.find, used_elsewhere)) if at is not None]
        account_for_columns(self.sheet, self._unused(used, read_all=bool(guards)), guards)
        return self._rows(positions, warn_of_repeats=True)

    def preview(self, *columns: Column | int | None) -> Iterator[Sequence[str]]:
        """Yield the chosen cells of each row with no warning, for a reader that must see them before it selects."""
        positions = list(map(self._position, columns))
        return (cells for _, cells in self._rows(positions))

    def _position(self, column: Column | int | None) -> int | None:
        return column if column is None or isinstance(column, int) else self.find(column)

    def undivided(self) -> "Table":
        """Return a one-column table that reads a comma as part of a cell. A wider table is returned unchanged."""
        return replace(self, separator="\t") if len(self.header) == 1 else self

    def cells(self, position: int) -> set[str]:
        """Return the different non-empty cells of a column, for a reader that must see them before it selects."""
        return {row[position] for row in self.preview(*range(len(self.header)))} - {""}

    def sample(self, *positions: int) -> list[Sequence[str]]:
        """Return the chosen cells of a table's first rows, for a reader that cannot afford to read it twice."""
        return list(islice(self.preview(*positions), _SAMPLED_ROWS))

    def _rows(
        self, positions: Sequence[int | None], *, warn_of_repeats: bool = False
    ) -> Iterator[NumberedRow]:
        """Yield the cells at some positions of each row that holds anything. The position None gives an empty cell.

        A row that repeats the header in those cells is skipped. Files that were joined end to end repeat the header,
        and so does a header that is merged over two rows.
        """
        width = len(self.header)
        picked = [width if position is None else position for position in positions]
        padded_header = (*self.header, "")
        header = [padded_header[position] for position in picked] if self.header_line else None
        repeats = []
        ruling = "-: " if self.separator == "|" else ""  # Markdown draws a line under the header.
        lines = islice(self.sheet.raw_lines(), self.header_line, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        line = first = self.header_line + 1
        try:
            for row in reader:
                if whole := "".join(row).strip().strip(ruling):
                    if len(row) != width:
                        row = self._fitted(line, list(map(str.strip, row)))
                    row.append("")
                    trim = _unescaped if "'" in whole or "=" in whole else str.strip
                    cells = [trim(row[position]) for position in picked]
                    if cells != header:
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
        if len(cells) == 1 and not self.has_footnotes:
            cause = f"{quote(cells[0])} is not a row of {width} cells separated by {self.separator!r}."
            raise bad_file(self.path, line, cause)
        if any(cells[width:]):
            cause = f"it has {len(cells)} cells and the header has {width}."
            raise bad_file(self.path, line, f"{cause} Quote any text that holds {self.separator!r}.")
        return (cells + [""] * width)[:width]

    def _unused(self, used: list[int], *, read_all: bool) -> list[tuple[str, set[str]]]:
        """Return the name and the different cells of each unused column that has a name or holds anything.

        Without `read_all`, only enough is read to tell whether a column with no name holds anything.
        """
        skipped = self._called(self.sheet.options.columns.get(SKIP, ()))
        held = {at: set[str]() for at in range(len(self.header)) if at not in used and at not in skipped}
        if watched := [at for at in held if read_all or not self.header[at]]:
            used_header = [self.header[at] for at in used]
            for cells in self.preview(*watched, *used):
                if self.header_line and cells[len(watched) :] == used_header:
                    continue
                for at, cell in zip(watched, cells, strict=False):
                    if read_all or not any(held[at]):
                        held[at].add(cell)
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
        below = {cell for row in self.sample(*range(len(self.header))) for cell in row if cell}
        return not below.isdisjoint(cells + self.header) or parse_opinion(cells[1]) is not None


def read_table(
    path: Path,
    *required: Column,
    warn: Warn = LOG,
    max_bytes: int = limits.MAX_TABLE_BYTES,
    options: FileOptions = NO_OPTIONS,
) -> Table:
    """Open a table that has all the required columns, in any order and among any others."""
    sheet = read_sheet(path, warn, lambda sheet: find_table(sheet, *required), max_bytes, options)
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


def likeliest_table(sheet: Sheet, known: Callable[[Table], int]) -> Table | None:
    """Return the table of several columns whose header has the most known columns, or None if none has any.

    `known` counts those columns. A title can hold a column's name by chance, but seldom more names than the header.
    """
    tables = (table for table in candidate_tables(sheet) if len(table.header) > 1)
    table = max(tables, key=known, default=None)
    return table if table and known(table) else None


def check_stated_columns(table: Table) -> None:
    """Refuse a table that lacks a column which an option names."""
    stated = chain(*table.sheet.options.columns.values())
    if missing := [name for name in stated if word_key(name) not in table.keys]:
        cause = f"it has no column {quote_all(missing)}. It has {quote_all(filter(None, table.header))}."
        raise bad_file(table.path, table.header_line, cause)


def candidate_tables(sheet: Sheet) -> Iterator[Table]:
    """Yield a table for each way to read one of a sheet's first lines as its header.

    Each line is split by each separator that it holds, the commonest first, unless an option names the separator.
    """
    stated = sheet.options.separator
    separators = stated if stated and isinstance(sheet.source, EncodedText) else SEPARATORS
    for line, text in takewhile(lambda line: line[0] <= limits.MAX_TITLE_LINES, sheet.lines()):
        held = sorted((mark for mark in separators if mark in text), key=text.count, reverse=True)
        for separator in held or separators[0]:
            yield Table(sheet, separator, _split(text, separator), line)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a CSV file in which text stays text in a spreadsheet, and which `read_table` reads back."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        escaped = lru_cache(_REMEMBERED_CELLS, typed=True)(_escape_formula)
        writer.writerow(map(escaped, header))
        writer.writerows(map(escaped, row) for row in rows)


def _split(text: str, separator: str) -> tuple[str, ...]:
    reader = csv.reader([text[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return tuple(map(_unescaped, next(reader, [])))


def _names(column: Column) -> Synonyms:
    return (column,) if isinstance(column, str) else column


def _escape_formula(cell: str | float) -> str | float:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescaped(cell: str) -> str:
    """Strip a cell's spaces, and what kept a spreadsheet from taking its text for a formula or a number."""
    cell = cell.strip()
    if text := _TEXT_FORMULA.fullmatch(cell):
        return text[1].strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
