"""What the words and numbers in a table's cells mean."""

import re
import unicodedata
from pathlib import Path

from horoball.readers.text import bad_file, quote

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
