"""Opening the text that holds a table or a list: a whole text file, or one sheet of a workbook."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from horoball import limits
from horoball_readers import workbooks
from horoball_readers.documents import Warn, bad_file, decode, quote_all, read_bytes, warn_skipped

_ZIP = b"PK\x03\x04"
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_EMPTY_OR_HINT = re.compile(r'[\s,;|"]*|"?sep=."?[\s,;]*')
"""Matches a row of empty cells, or the line `sep=;` that tells Excel the separator."""


@dataclass(frozen=True)
class Sheet:
    """The text of a file or of one worksheet, with its path for messages and the receiver of its warnings."""

    path: Path
    text: str
    warn: Warn

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line of the text that holds anything, after its line number."""
        for number, line in enumerate(_LINE.finditer(self.text), 1):
            if not _EMPTY_OR_HINT.fullmatch(line[1]):
                yield number, line[1]

    def warn_skipped(self, what: str, texts: list[str]) -> None:
        """Warn that some things of one kind in a sheet were skipped, and name them. With none, say nothing."""
        warn_skipped(self.warn, self.path, what, texts)


def read_sheet(
    path: Path, warn: Warn, wanted: Callable[[Sheet], object], max_bytes: int = limits.MAX_DOCUMENT_BYTES
) -> Sheet:
    """Return the text of a file, or of the one sheet of a workbook that `wanted` accepts.

    A workbook's only sheet is always taken. Of several, exactly one must be wanted, and a warning names the others.
    """
    content = read_bytes(path, max_bytes)
    if not content.startswith(_ZIP):
        return Sheet(path, decode(path, content, warn), warn)
    book = workbooks.read_sheets(path, content, warn, max_bytes)
    if not book:
        return Sheet(path, "", warn)
    is_alone = len(book) == 1
    sheets = {
        title: Sheet(path if is_alone else Path(f"{path}[{title}]"), worksheet.text, warn)
        for title, worksheet in book.items()
    }
    fitting = [title for title, sheet in sheets.items() if is_alone or wanted(sheet)]
    if len(fitting) != 1:
        cause = f"any of the sheets {quote_all(fitting or sheets)} could be meant."
        raise bad_file(path, None, f"{cause} Keep one, or save it as CSV.")
    [chosen] = fitting
    warn_skipped(warn, path, "other sheets", (title for title in sheets if title != chosen))
    book[chosen].account_for(sheets[chosen].path, warn)
    return sheets[chosen]
