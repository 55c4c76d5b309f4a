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


def parse_list(sheet: Sheet, column: Synonyms, *, phrases_are_titles: bool = True) -> Table:
    """Return the table in a sheet that has a given column, or else take each line as one cell of that column.

    A line of one word, such as "Interest", can be a header or a member of the list. It is the header only where
    nothing but a title stands above it. Where a stray member does no harm, turn `phrases_are_titles` off: a title
    then needs a gap below it.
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
    lone = [table for table in found if _follows_a_title(table.header_line, lines, phrases_are_titles)]
    if not lone:
        return _headerless(sheet, column[0])
    # Two in a row, such as "Interests" and "Name", are a title and a header.
    is_title = len(lone) > 1 and [table.header_line for table in lone[:2]] == list(lines)[:2]
    return lone[1 if is_title else 0].undivided()


def several_columns(sheet: Sheet, name: str) -> InvalidError:
    """Return the refusal of a sheet that has several columns, and no header that says which one to read."""
    widest = max((table.header for table in candidate_tables(sheet)), key=len, default=())
    cause = f"it has several columns ({quote_all(widest)}), so it needs a header that calls one {name}."
    return bad_file(sheet.path, None, cause)


def _follows_a_title(header_line: int, lines: dict[int, str], phrases_are_titles: bool) -> bool:
    """Return whether everything above a possible header is a title or a comment, and not a member of the list."""
    above = [text for line, text in lines.items() if line < header_line and not text.startswith("#")]
    are_phrases = all(" " in text.strip() and ">" not in text for text in above)
    if header_line - 1 not in lines:
        return are_phrases or len(above) == 1
    return not above or (are_phrases and phrases_are_titles)


def _headerless(sheet: Sheet, name: str) -> Table:
    """Return a table with each line of a sheet as one cell, without comments or the separators of empty columns."""
    text = _NOT_MEMBERS.sub("", sheet.text)
    if _SECOND_COLUMN.search(text):
        raise several_columns(sheet, name)
    sheet.warn_skipped("comments", _COMMENT.findall(sheet.text))
    return Table(replace(sheet, source=re.sub(r"(?<![^\r\n])\t+", "", text)), "\t", (name,), 0)
