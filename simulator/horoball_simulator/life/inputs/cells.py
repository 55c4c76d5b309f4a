"""Numbers in the cells of a life's tables, however a spreadsheet formats them."""

import re
import unicodedata
from pathlib import Path

from horoball_readers.documents import bad_file, quote

MAX_DAY = 36_500
# Three digits after a mark could be thousands, so "1.000" is refused.
_WHOLE = re.compile(r"\+?([0-9]{1,9})(?:[.,](?!000$)0+)?")
_DECIMAL = re.compile(r"(\+?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?) ?(%?)")


def parse_day(path: Path, line: int, column: str, cell: str) -> int:
    match = _WHOLE.fullmatch(unicodedata.normalize("NFKC", cell))
    if match is None or int(match[1]) > MAX_DAY:
        cause = f"{column} must be a whole number of days from 0 to {MAX_DAY}, not {quote(cell)}."
        raise bad_file(path, line, cause)
    return int(match[1])


def parse_chance(path: Path, line: int, column: str, cell: str) -> float:
    """Read 0.25, 0,25 or 25%."""
    if match := _DECIMAL.fullmatch(unicodedata.normalize("NFKC", cell)):
        chance = float(match[1].replace(",", ".")) / (100 if match[2] else 1)
        if chance <= 1:
            return chance
    raise bad_file(path, line, f"{column} must be a chance from 0 to 1, such as 0.25, not {quote(cell)}.")
