"""Reading lists: tables that need only one column, and so may have no header."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from horoball import limits
from horoball.errors import InvalidError
from horoball_readers.documents import Warn, bad_file, quote_all
from horoball_readers.sheets import Sheet, read_sheet
from horoball_readers.tables import Table, candidate_tables, find_table
from horoball_readers.words import Synonyms

_COMMENT = re.compile(r"(?<![^\r\n])# [^\r\n]*")
_NOT_MEMBERS = re.compile(rf"{_COMMENT.pattern}|\Asep=.|(?<![,;])[,;]++(?![^\r\n])")
_SECOND_COLUMN = re.compile(r'\S *\t+ *\S|[^"]"[,;]')
TIGHT_SEPARATOR = re.compile(r"(?<!\d)[,;](?! )|[,;](?![ \d])")
"""Matches a comma or semicolon that probably parts two cells, unlike those in "Bars, clubs" or "1,000 pieces"."""


def read_list(path: Path, column: Synonyms, warn: Warn) -> Table:
    """Open a file that needs only one column, with or without a header."""
    return parse_list(read_sheet(path, warn, lambda sheet: find_table(sheet, column)), column)


def parse_list(sheet: Sheet, column: Synonyms) -> Table:
    """Return the table in a sheet that has a given column, or else take each line as one cell of that column.

    A line of one word, such as "Interest", can be a header or a member of the list. It is the header only if it comes
    first, or after a title: one line with an empty line below it.
    """
    lines = dict(islice(sheet.lines(), limits.MAX_TITLE_LINES + 1))
    if not lines:
        raise bad_file(sheet.path, None, "it is empty.")
    found = [table for table in candidate_tables(sheet) if table.has(column)]
    for table in found:
        below = [text for line, text in lines.items() if line > table.header_line]
        is_split = table.separator in below[0] if below else len(lines) == 1
        if len(table.header) > 1 and (is_split or table.header_line == min(lines)):
            return table
    lone = [table for table in found if _may_be_header(table.header_line, lines)]
    return lone[-1].undivided() if lone else _headerless(sheet, column[0])


def several_columns(sheet: Sheet, name: str) -> InvalidError:
    """Return the refusal of a sheet that has several columns, and no header that says which one to read."""
    widest = max((table.header for table in candidate_tables(sheet)), key=len, default=())
    cause = f"it has several columns ({quote_all(widest)}), so it needs a header that calls one {name}."
    return bad_file(sheet.path, None, cause)


def _may_be_header(header_line: int, lines: dict[int, str]) -> bool:
    """Return whether nothing stands above a line of a list, but for comments and a title."""
    above = [line for line, text in lines.items() if line < header_line and not text.startswith("#")]
    return not above or (len(above) == 1 and header_line - 1 not in lines)


def _headerless(sheet: Sheet, name: str) -> Table:
    """Return a table with each line of a sheet as one cell, without comments or the separators of empty columns."""
    text = _NOT_MEMBERS.sub("", sheet.text)
    if _SECOND_COLUMN.search(text):
        raise several_columns(sheet, name)
    sheet.warn_skipped("comments", _COMMENT.findall(sheet.text))
    return Table(replace(sheet, source=re.sub(r"(?<![^\r\n])\t+", "", text)), "\t", (name,), 0)
