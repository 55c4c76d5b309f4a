"""What every reader shares: bounded reading of bytes, and the wording of refusals and warnings."""

import io
import logging
import re
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball.text import text_problem

Warn = Callable[[str], None]
"""A function that receives each warning about what a reader skipped or repaired, for the user to read."""
LOG: Warn = logging.getLogger("horoball_readers").warning
"""The default receiver of the readers' warnings, which logs them to standard error."""
Place = int | str
"""A position in a file: a line number, or words such as "entry 3"."""

_SHOWN_CHARACTERS = 80
_LOST_VALUE = re.compile(
    r"#(N/A|NV|(REF|VALUE|NAME|NUM|NULL|DIV/0|SPILL|CALC|ERROR|BEZUG|WERT|VALEUR|NOM)[!?])|\d[.,]\d+E\+\d\d"
)
"""Matches what a spreadsheet leaves of a failed formula, such as #REF!, or of a long number, such as 1.23457E+15."""
UNCALCULATED = "#UNCALCULATED!"
"""The text that stands in for a workbook's formula that was saved without its result."""
_BOUNDED_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""The zip compression methods that zipfile can stop at a given size. It cannot stop bzip2 or LZMA."""
_ENCRYPTED_FLAG = 0x1


def bad_file(path: Path, place: Place | None, cause: str) -> InvalidError:
    """Return the BAD_FILE error that names a file, the place in it if one is known, and the cause."""
    return InvalidError("BAD_FILE", f"{locate(path, place)}: {cause}")


def locate(path: Path, place: Place | None) -> str:
    """Return a file's path and a place in it as a message shows them, such as "tea.csv, line 3"."""
    return str(path) if place is None else f"{path}, {place_in_words(place)}"


def place_in_words(place: Place) -> str:
    return f"line {place}" if isinstance(place, int) else place


def quote(text: str) -> str:
    """Quote a file's own words in a message: short, and with control characters escaped."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


def quote_all(texts: Iterable[str], most: int = limits.MAX_TITLE_LINES) -> str:
    """Quote the first `most` of some texts for a message, and say how many more there are."""
    listed = list(texts)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(quote, listed[:most])) + more


def warn_skipped(warn: Warn, path: Path, what: str, texts: Iterable[str]) -> None:
    """Warn that a reader skipped some things of one kind, and name them. With none, say nothing."""
    if named := quote_all(texts):
        warn(f"{path}: skipped {what}: {named}.")


def unreadable(path: Path, error: OSError) -> InvalidError:
    return bad_file(path, None, f"it cannot be read ({error.strerror}).")


def too_large(path: Path, max_bytes: int) -> InvalidError:
    return InvalidError("FILE_TOO_LARGE", f"{path}: it is larger than the limit of {max_bytes >> 20} MiB.")


def read_bytes(path: Path, max_bytes: int = limits.MAX_DOCUMENT_BYTES) -> bytes:
    """Return the bytes of a file, and refuse a file that is missing, unreadable or over the size limit."""
    with reopenable(path, max_bytes)() as file:
        return file.read()


def reopenable(path: Path, max_bytes: int) -> Callable[[], BinaryIO]:
    """Return a function that opens a file's bytes at their start, as often as it is called.

    A file that is missing, unreadable or over the size limit is refused.
    """
    try:
        with path.open("rb") as file:
            if path.stat().st_size > max_bytes:
                raise too_large(path, max_bytes)
            if path.is_file():
                return lambda: path.open("rb")
            max_bytes = min(max_bytes, limits.MAX_TABLE_BYTES)
            content = file.read(max_bytes + 1)  # A pipe has no size to ask for, and can be read only once.
    except FileNotFoundError:
        raise NotFoundError("NO_SUCH_FILE", f"There is no file {path}.") from None
    except OSError as error:
        raise unreadable(path, error) from None
    if len(content) > max_bytes:
        raise too_large(path, max_bytes)
    return lambda: io.BytesIO(content)


def inflate(archive: zipfile.ZipFile, member: zipfile.ZipInfo, shown: Path, max_bytes: int) -> bytes:
    """Unzip one member of an archive in memory, within a limit that holds whatever size the archive claims.

    `shown` is the path that a refusal names.
    """
    if member.flag_bits & _ENCRYPTED_FLAG or member.compress_type not in _BOUNDED_COMPRESSIONS:
        raise bad_file(shown, None, "it is encrypted or unusually compressed. Unzip it and use the folder.")
    if member.file_size > max_bytes:
        raise too_large(shown, max_bytes)
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # With no size, zipfile inflates everything before it checks.


def checked_name(path: Path, place: Place, what: str, text: str) -> str:
    """Return an id, name or value if it is short, not empty, and fit to print and to send."""
    if not text:
        raise bad_file(path, place, f"the {what} is empty.")
    if problem := text_problem(text, limit=limits.MAX_NAME_CHARACTERS):
        raise bad_file(path, place, f"the {what} {quote(text)} {problem}.")
    check_is_intact(path, place, what, text)
    return text


def check_is_intact(path: Path, place: Place, what: str, text: str) -> None:
    """Refuse a cell whose value a spreadsheet has lost: a formula with no result, an error, or a shortened number."""
    if text == UNCALCULATED:
        cause = f"the {what} is a formula without its result. Open the file in a spreadsheet, and save it."
        raise bad_file(path, place, cause)
    if _LOST_VALUE.fullmatch(text):
        cause = f"the {what} {quote(text)} is a spreadsheet's error, or a number that it cut short."
        raise bad_file(path, place, f"{cause} Enter it again, as text.")
