"""Bounded reading of bytes and text, and the forms that refusals of a file and notes on it take."""

import logging
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import chardet

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball.text import text_problem

Report = Callable[[str], None]
"""Takes each note on what was skipped or repaired, for the user to read."""
LOG: Report = logging.getLogger("horoball_readers").warning
"""The default, which reaches standard error."""

_SHOWN_CHARACTERS = 80
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
"""With Windows-1251 or Shift-JIS among them, chardet takes English with a few accents for one of those."""
_OTHER_CODE_PAGES = ("big5", "cp874", "cp932", "cp949", "gb18030", *(f"cp125{last}" for last in "0134567"))
_TELLING_CONFIDENCE = 0.05
"""Chardet's wrong guesses about Western text mostly stay below this. Tuned on category names in ten languages."""
_LOST_VALUE = re.compile(
    r"#(N/A|NV|(REF|VALUE|NAME|NUM|NULL|DIV/0|SPILL|CALC|ERROR|BEZUG|WERT|VALEUR|NOM)[!?])|\d[.,]\d+E\+\d\d"
)
"""What a spreadsheet leaves of a formula that failed, such as #REF!, or of a long number, such as 1.23457E+15."""
UNCALCULATED = "#UNCALCULATED!"
_SAVE_AS_UTF_8 = 'Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'
_NOT_TEXT = f"this is neither text in a known encoding nor an .xlsx workbook. {_SAVE_AS_UTF_8}"


def bad_file(path: Path, place: int | str | None, cause: str) -> InvalidError:
    """Return the error for a file. `place` is a line number or words such as "entry 3"."""
    return InvalidError("BAD_FILE", f"{locate(path, place)}: {cause}")


def locate(path: Path, place: int | str | None) -> str:
    if place is None:
        return str(path)
    return f"{path}, line {place}" if isinstance(place, int) else f"{path}, {place}"


def quote(text: str) -> str:
    """Quote a file's own words in a message: short, and with control characters escaped."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


def quote_all(texts: Iterable[str], most: int = limits.MAX_TITLE_LINES) -> str:
    listed = list(texts)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(quote, listed[:most])) + more


def report_skipped(report: Report, path: Path, what: str, texts: Iterable[str]) -> None:
    """Name the things of one kind that were skipped, if there are any."""
    if named := quote_all(texts):
        report(f"{path}: skipped {what}: {named}.")


def unreadable(path: Path, error: OSError) -> InvalidError:
    return bad_file(path, None, f"it cannot be read ({error.strerror}).")


def too_large(path: Path, max_bytes: int) -> InvalidError:
    return InvalidError("FILE_TOO_LARGE", f"{path}: it is larger than the limit of {max_bytes >> 20} MiB.")


def read_bytes(path: Path, max_bytes: int = limits.MAX_DOCUMENT_BYTES) -> bytes:
    try:
        if path.stat().st_size > max_bytes:
            raise too_large(path, max_bytes)
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)  # A pipe has no size to ask for.
    except FileNotFoundError:
        raise NotFoundError("NO_SUCH_FILE", f"There is no file {path}.") from None
    except OSError as error:
        raise unreadable(path, error) from None
    if len(content) > max_bytes:
        raise too_large(path, max_bytes)
    return content


def decode(path: Path, content: bytes, report: Report) -> str:
    """Return the text of UTF-8, or of what Excel saves: UTF-16 with a byte-order mark, or Windows-1252."""
    size = len(content) + 1
    found = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=size, compat_names=False)[
        "encoding"
    ]
    try:
        text = content.decode(found or "utf-8")  # Control codes get no verdict, and are refused by line.
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise bad_file(path, line, _NOT_TEXT) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise bad_file(path, line, _NOT_TEXT)
    if found == "cp1252" and (first := re.search(r"[^\x00-\x7f]", text)):
        _refuse_other_code_pages(path, content, text)
        near = text[max(0, first.start() - _SHOWN_CHARACTERS) : first.end() + _SHOWN_CHARACTERS]
        word = next(one for one in re.split(r"[ \t\r\n,;]", near) if not one.isascii())
        report(f"{path}: read as Windows-1252, it has {quote(word)}. Is that wrong? {_SAVE_AS_UTF_8}")
    return text.replace("\n\ufeff", "\n")  # Files joined end to end keep their marks.


def _refuse_other_code_pages(path: Path, content: bytes, text: str) -> None:
    """Almost any bytes pass for Windows-1252. A guess at another code page is too unsure to read a file by."""
    guess = chardet.detect(content, include_encodings=_ENCODINGS + _OTHER_CODE_PAGES)
    name = guess["encoding"]
    if name and guess["confidence"] >= _TELLING_CONFIDENCE and content.decode(name, "replace") != text:
        raise bad_file(
            path, None, f"it seems to be in the code page {name}, which is not read. {_SAVE_AS_UTF_8}"
        )


def checked_name(path: Path, place: int | str, what: str, text: str) -> str:
    """Return an id, name or value if it is short, not empty, and fit to print and to send."""
    if not text:
        raise bad_file(path, place, f"the {what} is empty.")
    if problem := text_problem(text, limit=limits.MAX_NAME_CHARACTERS):
        raise bad_file(path, place, f"the {what} {quote(text)} {problem}.")
    check_is_intact(path, place, what, text)
    return text


def check_is_intact(path: Path, place: int | str, what: str, text: str) -> None:
    if text == UNCALCULATED:
        cause = f"the {what} is a formula without its result. Open the file in a spreadsheet, and save it."
        raise bad_file(path, place, cause)
    if _LOST_VALUE.fullmatch(text):
        cause = f"the {what} {quote(text)} is a spreadsheet's error, or a number that it cut short."
        raise bad_file(path, place, f"{cause} Enter it again, as text.")
