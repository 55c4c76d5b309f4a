"""Tables as spreadsheets save them. Every CSV and TSV file goes through here.

The header is the first line that holds the wanted columns, and the separator is the one that makes it
so. Nothing is guessed from the data, and whatever stands above the header is a title.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from horoball import limits
from horoball.readers.documents import bad_file, quote, read_text

SEPARATORS = ",;\t|"
Column = str | tuple[str, ...]
"""A column's name, or its names in order of preference. Only letters and digits are compared."""
Row = tuple[int, list[str]]
"""A line number and the cells that start on that line."""

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@]")
_NOT_MEMBERS = re.compile(r"^(sep=.|# .*)|(?<![,;])[,;]++(?=\r?$)", re.MULTILINE)
_SECOND_COLUMN = re.compile(r'[^\s]\t\S|[^"]"[,;]')


@dataclass(frozen=True)
class Table:
    """A table whose header has been found. Iterating gives its rows, each as wide as the header."""

    path: Path
    text: str
    separator: str
    header: tuple[str, ...]
    header_line: int

    def find(self, column: Column) -> int | None:
        """Return a column's position, or None. A column that is there twice is refused."""
        keys = [column_key(name) for name in self.header]
        for name in _names(column):
            if keys.count(column_key(name)) > 1:
                raise bad_file(self.path, self.header_line, f"two columns are called {quote(name)}.")
            if column_key(name) in keys:
                return keys.index(column_key(name))
        return None

    def __iter__(self) -> Iterator[Row]:
        header, width = list(self.header), len(self.header)
        for line, cells in split_rows(self.path, self.text, self.separator, skip=self.header_line):
            if len(cells) != width:
                if len(cells) == 1:
                    cause = (
                        f"{quote(cells[0])} is not a row of {width} cells separated by {self.separator!r}."
                    )
                    raise bad_file(self.path, line, cause)
                if any(cells[width:]):
                    cause = f"it has {len(cells)} cells and the header has {width}."
                    raise bad_file(self.path, line, f"{cause} Quote any text that holds {self.separator!r}.")
                cells = (cells + [""] * width)[:width]
            if cells != header:  # Files joined end to end repeat it.
                yield line, cells

    def select(self, *columns: Column) -> Iterator[Row]:
        """Give only these columns of each row. A column that the table lacks is empty."""
        positions = [self.find(column) for column in columns]
        if positions == list(range(len(self.header))):
            return iter(self)
        return ((line, ["" if at is None else cells[at] for at in positions]) for line, cells in self)


def read_table(path: Path, *required: Column, max_bytes: int = limits.MAX_TABLE_BYTES) -> Table:
    """Open a table that has all these columns, in any order and among any others."""
    return parse_table(path, read_text(path, max_bytes), *required)


def parse_table(path: Path, text: str, *required: Column) -> Table:
    if table := find_table(path, text, *required):
        return table
    wanted = ", ".join(_names(column)[0] for column in required)
    if not text.strip():
        raise bad_file(path, None, f"it is empty. It needs a header with the columns {wanted}.")
    nearest = max(_headers(path, text), key=lambda one: len(_held(one, required)), default=None)
    if nearest is None or not (held := _held(nearest, required)):
        raise bad_file(path, None, f"no header with the columns {wanted} was found.")
    missing = ", ".join(_names(column)[0] for column in required if column not in held)
    raise bad_file(path, nearest.header_line, f"the header lacks {missing}. It needs the columns {wanted}.")


def parse_list(path: Path, text: str, column: Column) -> Table:
    """Open a table that needs only one column, and so may have no header."""
    table = find_table(path, text, column) or _headerless(path, text, _names(column)[0])
    # With one column there is nothing to separate, and a comma is part of a name.
    return replace(table, separator="\t") if len(table.header) == 1 else table


def find_table(path: Path, text: str, *required: Column) -> Table | None:
    return next((one for one in _headers(path, text) if len(_held(one, required)) == len(required)), None)


def split_rows(path: Path, text: str, separator: str, *, skip: int = 0) -> Iterator[Row]:
    """Give the rows that are not empty, with their cells trimmed, after `skip` lines."""
    lines = islice(io.StringIO(text, newline=""), skip, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    trim = _unguard if "'" in text else str.strip
    line = skip + 1
    try:
        for row in reader:
            if any(cells := list(map(trim, row))):
                yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise bad_file(
            path, line, f"a quotation mark is misplaced or a cell is too long ({error})."
        ) from None


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """Write a CSV file in which text stays text in a spreadsheet, and which `read_table` reads back."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_guard, header))
        writer.writerows(map(_guard, row) for row in rows)


def column_key(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _headers(path: Path, text: str) -> Iterator[Table]:
    """Give each way to read each of the first lines as a header, the one with most cells first."""
    start = io.StringIO(text[: csv.field_size_limit()], newline="")
    for line, content in enumerate(islice(start, limits.MAX_TITLE_LINES), 1):
        for separator in sorted(SEPARATORS, key=content.count, reverse=True):
            cells = next(csv.reader([content], delimiter=separator, skipinitialspace=True), [])
            yield Table(path, text, separator, tuple(map(_unguard, cells)), line)


def _headerless(path: Path, text: str, name: str) -> Table:
    """Take each line as one cell, without comments and the separators that empty columns leave."""
    if not text.strip():
        raise bad_file(path, None, "it is empty.")
    text = _NOT_MEMBERS.sub("", text)
    if _SECOND_COLUMN.search(text):
        raise bad_file(path, None, f"it has several columns, so it needs a header that calls one {name}.")
    return Table(path, text, "\t", (name,), 0)


def _held(table: Table, columns: Sequence[Column]) -> list[Column]:
    keys = set(map(column_key, table.header))
    return [column for column in columns if not keys.isdisjoint(map(column_key, _names(column)))]


def _names(column: Column) -> tuple[str, ...]:
    return (column,) if isinstance(column, str) else column


def _guard(cell: str | float) -> str | float:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


_YES = frozenset({"1", "1.0", "true", "t", "yes", "y", "x", "scd", "sensitive"})
_NO = frozenset({"", "0", "0.0", "false", "f", "no", "n"})
_SIGN = re.compile(r"([+\-\N{MINUS SIGN}]?)1([.,]0+)?([eE][+-]?0+)?")


def parse_yes(path: Path, line: int, cell: str) -> bool:
    """Read a `sensitive` cell. An unknown word is refused, since reading it as "no" would expose people."""
    if cell.casefold() not in _YES | _NO:
        raise bad_file(path, line, f"sensitive must be yes, no or empty, not {quote(cell)}.")
    return cell.casefold() in _YES


def parse_sign(cell: str) -> int | None:
    """Read 1 or -1 however a spreadsheet formats it; None for anything else."""
    match = _SIGN.fullmatch(unicodedata.normalize("NFKC", cell))
    if match is None:
        return None
    return 1 if match[1] in ("", "+") else -1
