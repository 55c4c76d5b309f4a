"""Refusing a list that looks flat but is an outline, whose tree depends on the order of its rows.

Read as flat, such a list would take the categories out from under a sensitive one.
"""

import re
from collections.abc import Collection

from horoball_readers.documents import bad_file, quote
from horoball_readers.sheets import Sheet
from horoball_readers.unused_columns import ColumnGuard

_ADVICE = "Give each category its parent, or write its whole path, as in 'Food > Tea'."
_INDENTED = re.compile(
    r'(?:^\t+|(?:^|[,;\t|])"?(?:[ \xa0]{2,}|(?=-[- ]|[*+] |[\u2013\u2014\u2022])))([^,;\t|"]+)'
)
"""Matches a cell's text after an indent, or with the dashes or bullet that stand for one."""
_NUMBER = re.compile(r"\d+(?:\.\d+)*(?=\.? |$)")
_OF_DEPTH = re.compile("(category)?(level|depth|leveldepth|tier|indent|ebene|nleft|lft)")

DEPTHS = ColumnGuard(
    lambda name, cells: bool(_OF_DEPTH.fullmatch(name)) and len(cells) > 1,
    f"may say how deep each category lies, but not under which. {_ADVICE}",
)
"""The guard against an unused column that gives each row's depth."""


def check_is_no_outline(sheet: Sheet, header_line: int, names: Collection[str], ids: Collection[str]) -> None:
    """Refuse a flat list that is numbered as 1 and 1.1 are, or whose later names are indented below the first."""
    starts = [_NUMBER.match(text) for text in ids or names]
    numbers = {start[0] for start in starts if start} if all(starts) else set()
    for number in sorted(numbers):
        if number.rpartition(".")[0] in numbers:
            raise bad_file(sheet.path, None, f"{quote(number)} is numbered as in an outline. {_ADVICE}")
    lines = [(line, text) for line, text in sheet.lines() if line > header_line and not text.startswith("#")]
    for line, text in lines:
        if indented := [cell.strip() for cell in _INDENTED.findall(text) if cell.strip() in names]:
            if line == lines[0][0]:
                return
            raise bad_file(sheet.path, line, f"{quote(indented[0])} is indented, as in an outline. {_ADVICE}")
