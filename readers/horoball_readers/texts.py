"""Turning a file's bytes into text, a line at a time."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import chardet

from horoball_readers.documents import Warn, bad_file, quote, quote_all
from horoball_readers.options import NO_OPTIONS, FileOptions

_WESTERN = "cp1252"
_UNICODE = ("utf-8", "utf-8-sig", "utf-16")
_OTHER_CODE_PAGES = (
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "cp949", "gb18030", "big5", "mac-roman", "cp850"),
)
"""The other code pages in which spreadsheets save text. A guess at one is too unsure to read a file by."""
_SAMPLED_LINES = 10_000
_BETWEEN_CELLS = re.compile(rb'[\r\n\t,;"]')
_IN_A_WORD = re.compile(rb"[A-Za-z\x80-\xff][\x80-\xff]|[\x80-\xff][A-Za-z]")
"""Matches a byte outside ASCII that stands in a word. A lone one, such as a currency's sign, tells no language."""
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
"""Matches a zero byte, or what decoding leaves of a byte that the encoding lacks."""
_SAVE_AS_UTF_8 = 'Save it as UTF-8 (in a spreadsheet, "CSV UTF-8")'


@dataclass(frozen=True)
class EncodedText:
    """A file's bytes with their encoding. Iterating gives its lines, without holding more than one."""

    path: Path
    open_bytes: Callable[[], BinaryIO]
    encoding: str
    options: FileOptions

    @classmethod
    def of(
        cls, path: Path, open_bytes: Callable[[], BinaryIO], warn: Warn, options: FileOptions
    ) -> "EncodedText":
        """Return a file's text in the stated encoding, or else in UTF-8, UTF-16 or Windows-1252.

        Almost any bytes pass for Windows-1252. So a file is refused if its likeliest encoding reads a word otherwise.
        """
        if options.encoding:
            return cls(path, open_bytes, options.encoding, options)
        cells = _cells_beyond_ascii(open_bytes)
        words = list(filter(_IN_A_WORD.search, cells))
        likeliest = chardet.detect(
            b"".join(word + b", " for word in words),
            include_encodings=(*_UNICODE, _WESTERN, *_OTHER_CODE_PAGES),
            empty_input_encoding=_WESTERN,
            compat_names=False,
        )["encoding"]
        if likeliest in _UNICODE:
            return cls(path, open_bytes, likeliest, options)
        if likeliest is None or any(map(_is_utf_8, words)):  # Reading will name the line that is not.
            return cls(path, open_bytes, "utf-8", options)
        for word in words:
            western = word.decode(_WESTERN, "replace")
            other = word.decode(likeliest, "replace")
            if other != western:
                readings = f"{quote(other)} in {likeliest} and {quote(western)} in {_WESTERN}"
                advice = _advice(options, f"{likeliest} or --encoding {_WESTERN}")
                raise bad_file(
                    path, None, f"its encoding is not certain: the same bytes are {readings}. {advice}"
                )
        if cells:
            shown = _examples(cell.decode(_WESTERN, "replace") for cell in (*words, *cells))
            warn(f"{path}: read as Windows-1252, it has {shown}. Is that wrong? {_advice(options)}")
        return cls(path, open_bytes, _WESTERN, options)

    def __iter__(self) -> Iterator[str]:
        with io.TextIOWrapper(self.open_bytes(), self.encoding, "surrogateescape", newline="") as file:
            try:
                for number, line in enumerate(file, 1):
                    if "\0" in line or (not line.isascii() and _NOT_TEXT.search(line)):
                        raise self._not_text(number)
                    yield line.removeprefix("\ufeff")  # Files joined end to end keep their byte-order marks.
            except UnicodeError:
                raise self._not_text(None) from None

    def _not_text(self, line: int | None) -> Exception:
        cause = f"this is neither text in a known encoding nor an .xlsx workbook. {_advice(self.options)}"
        return bad_file(self.path, line, cause)


def _cells_beyond_ascii(open_bytes: Callable[[], BinaryIO]) -> list[bytes]:
    """Return the different cells that hold a byte outside ASCII, from the first lines of a file that hold any."""
    with open_bytes() as file:
        lines = islice((line for line in file if not line.isascii()), _SAMPLED_LINES)
        cells = (cell for line in lines for cell in _BETWEEN_CELLS.split(line) if not cell.isascii())
        return list(dict.fromkeys(cells))


def _examples(cells: Iterable[str]) -> str:
    """Quote the first word in which each character outside ASCII occurs, since only some may be misread."""
    first_words: dict[str, str] = {}
    for word in " ".join(cells).split(" "):
        for character in word:
            if not character.isascii():
                first_words.setdefault(character, word)
    return quote_all(dict.fromkeys(first_words.values()))


def _is_utf_8(word: bytes) -> bool:
    return word.decode(errors="ignore").encode() == word


def _advice(options: FileOptions, encoding: str = "cp1251") -> str:
    return _SAVE_AS_UTF_8 + options.advice(f", or name its encoding, as in --encoding {encoding}.", ".")


def decode(path: Path, content: bytes, warn: Warn) -> str:
    """Return the text of a file whose bytes are in memory."""
    return "".join(EncodedText.of(path, lambda: io.BytesIO(content), warn, NO_OPTIONS))
