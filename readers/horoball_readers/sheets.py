"""The text that holds a table or a list: a whole text file, or one sheet of a workbook."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from horoball import limits
from horoball_readers import workbooks
from horoball_readers.documents import Report, bad_file, decode, quote_all, read_bytes, report_skipped

_ZIP = b"PK\x03\x04"
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_EMPTY_OR_HINT = re.compile(r'[\s,;|"]*|"?sep=."?[\s,;]*')
"""A row of empty cells, or the line that tells Excel the separator."""


@dataclass(frozen=True)
class Sheet:
    path: Path
    text: str
    report: Report

    def lines(self) -> Iterator[tuple[int, str]]:
        """Give each line that says anything, after its number."""
        for number, line in enumerate(_LINE.finditer(self.text), 1):
            if not _EMPTY_OR_HINT.fullmatch(line[1]):
                yield number, line[1]

    def skipped(self, what: str, texts: list[str]) -> None:
        report_skipped(self.report, self.path, what, texts)


def read_sheet(
    path: Path, report: Report, wanted: Callable[[Sheet], object], max_bytes: int = limits.MAX_DOCUMENT_BYTES
) -> Sheet:
    """Return a file's text. Of several sheets, exactly one must be `wanted`, and the others are reported."""
    content = read_bytes(path, max_bytes)
    if not content.startswith(_ZIP):
        return Sheet(path, decode(path, content, report), report)
    book = workbooks.read_sheets(path, content, report, max_bytes)
    if not book:
        return Sheet(path, "", report)
    is_alone = len(book) == 1
    sheets = {
        title: Sheet(path if is_alone else Path(f"{path}[{title}]"), one.text, report)
        for title, one in book.items()
    }
    fitting = [title for title, sheet in sheets.items() if is_alone or wanted(sheet)]
    if len(fitting) != 1:
        cause = f"any of the sheets {quote_all(fitting or sheets)} could be meant."
        raise bad_file(path, None, f"{cause} Keep one, or save it as CSV.")
    [chosen] = fitting
    report_skipped(report, path, "other sheets", (title for title in sheets if title != chosen))
    book[chosen].account_for(sheets[chosen].path, report)
    return sheets[chosen]
