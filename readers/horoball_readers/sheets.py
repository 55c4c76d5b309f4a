"""Opening the text that holds a table or a list: a whole text file, or one sheet of a workbook."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from horoball import limits
from horoball_readers import workbooks
from horoball_readers.documents import Warn, bad_file, quote_all, reopenable, warn_skipped
from horoball_readers.options import NO_OPTIONS, FileOptions
from horoball_readers.texts import EncodedText

_ZIP = b"PK\x03\x04"
_EMPTY_OR_HINT = re.compile(r'[\s,;|"]*|"?sep=."?[\s,;]*')
"""Matches a row of empty cells, or the line `sep=;` that tells Excel the separator."""


@dataclass(frozen=True)
class Sheet:
    """The text of a file or of one worksheet, with its path for messages and the receiver of its warnings."""

    path: Path
    source: str | EncodedText
    warn: Warn
    options: FileOptions = NO_OPTIONS

    @cached_property
    def text(self) -> str:
        """The whole text of a sheet. A table's rows are read without it, so that a long one is never in memory."""
        return "".join(self.raw_lines())

    def raw_lines(self) -> Iterator[str]:
        """Return every line of a sheet, with its line ending."""
        return io.StringIO(self.source, newline="") if isinstance(self.source, str) else iter(self.source)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line of the text that holds anything, after its line number."""
        for number, line in enumerate(self.raw_lines(), 1):
            if not _EMPTY_OR_HINT.fullmatch(line):
                yield number, line.rstrip("\r\n")

    def note(self, assumption: str) -> None:
        """Tell the user what was assumed about a sheet."""
        self.warn(f"{self.path}: {assumption}".rstrip())

    def warn_skipped(self, what: str, texts: list[str]) -> None:
        """Warn that some things of one kind in a sheet were skipped, and name them. With none, say nothing."""
        warn_skipped(self.warn, self.path, what, texts)


def read_sheet(
    path: Path,
    warn: Warn,
    wanted: Callable[[Sheet], object],
    max_bytes: int = limits.MAX_DOCUMENT_BYTES,
    options: FileOptions = NO_OPTIONS,
) -> Sheet:
    """Return the text of a file, or of the one sheet of a workbook that `wanted` accepts.

    A workbook's only sheet is always taken. Of several, exactly one must be wanted, and a warning names the others.
    """
    open_bytes = reopenable(path, max_bytes)
    with open_bytes() as file:
        start = file.read(len(_ZIP))
    if start.startswith(b"```"):
        raise bad_file(path, 1, "it starts with a code fence. Remove the lines that start with ```.")
    if start != _ZIP:
        return Sheet(path, EncodedText.of(path, open_bytes, warn, options), warn, options)
    with open_bytes() as file:
        book = workbooks.read_sheets(path, file, warn, min(max_bytes, limits.MAX_TABLE_BYTES), options.sheet)
    if not book:
        return Sheet(path, "", warn, options)
    is_alone = len(book) == 1
    sheets = {
        title: Sheet(path if is_alone else Path(f"{path}[{title}]"), worksheet.text, warn, options)
        for title, worksheet in book.items()
    }
    fitting = [title for title, sheet in sheets.items() if is_alone or wanted(sheet)]
    if len(fitting) != 1:
        advice = options.advice("Choose one with --sheet.", "Keep one, or save it as CSV.")
        raise bad_file(
            path, None, f"any of the sheets {quote_all(fitting or sheets)} could be meant. {advice}"
        )
    [chosen] = fitting
    warn_skipped(warn, path, "other sheets", (title for title in sheets if title != chosen))
    book[chosen].account_for(sheets[chosen].path, warn)
    return sheets[chosen]
