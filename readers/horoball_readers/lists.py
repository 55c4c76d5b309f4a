"""Tables that need only one column, and so may have no header."""

import re
from dataclasses import replace
from itertools import islice

from horoball import limits
from horoball.errors import InvalidError
from horoball_readers.documents import bad_file, quote_all
from horoball_readers.sheets import Sheet
from horoball_readers.tables import Table, headers
from horoball_readers.words import Words

_COMMENT = re.compile(r"(?<![^\r\n])# [^\r\n]*")
_NOT_MEMBERS = re.compile(rf"{_COMMENT.pattern}|\Asep=.|(?<![,;])[,;]++(?![^\r\n])")
_SECOND_COLUMN = re.compile(r'\S *\t+ *\S|[^"]"[,;]')
TIGHT_SEPARATOR = re.compile(r"(?<!\d)[,;](?! )|[,;](?![ \d])")
"""One that is likelier to part two cells than to be part of a name, such as "Bars, clubs" or "1,000 pieces"."""


def parse_list(sheet: Sheet, column: Words, *, phrases_are_titles: bool = True) -> Table:
    """Open a table that has this column, or else take each line as one cell of it.

    A line of one word such as "Interest" can be a header or a member. It is the header only where nothing stands above
    it but a title. Where a stray member does no harm, turn `phrases_are_titles` off: a title then needs a gap below it.
    """
    lines = dict(islice(sheet.lines(), limits.MAX_TITLE_LINES + 1))
    if not lines:
        raise bad_file(sheet.path, None, "it is empty.")
    found = [table for table in headers(sheet) if table.has(column)]
    for table in found:
        below = [text for line, text in lines.items() if line > table.header_line]
        is_split = table.separator in below[0] if below else len(lines) == 1
        if len(table.header) > 1 and (is_split or table.header_line == min(lines)):
            return table
    lone = [table for table in found if _follows_a_title(table.header_line, lines, phrases_are_titles)]
    if not lone:
        return _headerless(sheet, column[0])
    # Two in a row, such as "Interests" and "Name", are a title and a header.
    is_title = len(lone) > 1 and [one.header_line for one in lone[:2]] == list(lines)[:2]
    return lone[1 if is_title else 0].undivided()


def several_columns(sheet: Sheet, name: str) -> InvalidError:
    widest = max((one.header for one in headers(sheet)), key=len, default=())
    cause = f"it has several columns ({quote_all(widest)}), so it needs a header that calls one {name}."
    return bad_file(sheet.path, None, cause)


def _follows_a_title(header_line: int, lines: dict[int, str], phrases_are_titles: bool) -> bool:
    above = [text for line, text in lines.items() if line < header_line and not text.startswith("#")]
    are_phrases = all(" " in text.strip() and ">" not in text for text in above)
    if header_line - 1 not in lines:
        return are_phrases or len(above) == 1
    return not above or (are_phrases and phrases_are_titles)


def _headerless(sheet: Sheet, name: str) -> Table:
    """Take each line as one cell, without comments and the separators that empty columns leave."""
    text = _NOT_MEMBERS.sub("", sheet.text)
    if _SECOND_COLUMN.search(text):
        raise several_columns(sheet, name)
    sheet.skipped("comments", _COMMENT.findall(sheet.text))
    return Table(replace(sheet, text=re.sub(r"(?<![^\r\n])\t+", "", text)), "\t", (name,), 0)
