"""Turning a file's bytes into text, a line at a time."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import chardet

from horoball_readers.documents import Warn, bad_file, quote
from horoball_readers.options import NO_OPTIONS, FileOptions

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
"""The encodings that are read without being named.

With Windows-1251 or Shift-JIS among them, chardet would take English with a few accents for one of those.
"""
_SAMPLED_LINES = 1_000
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
"""Matches a zero byte, or what decoding leaves of a byte that the encoding lacks."""
_BEYOND_ASCII = re.compile(rb"[^\s,;|]{0,20}[\x80-\xff][^\s,;|]{0,20}")
"""Matches a word that has a byte outside ASCII."""


@dataclass(frozen=True)
class EncodedText:
    """A file's bytes with their encoding. Iterating gives its lines, without holding more than one."""

    path: Path
    open_bytes: Callable[[], BinaryIO]
    encoding: str
    advice: str
    """What a user should do if the encoding is wrong."""

    @classmethod
    def of(
        cls, path: Path, open_bytes: Callable[[], BinaryIO], warn: Warn, options: FileOptions
    ) -> "EncodedText":
        """Return a file's text in the stated encoding, or else as UTF-8 or as Excel saves text.

        Almost any bytes pass for Windows-1252, so reading them as that is reported, with a word to check.
        """
        advice = 'Save it as UTF-8 (in a spreadsheet, "CSV UTF-8")'
        advice += options.advice(", or name its encoding, as in --encoding cp1251.", ".")
        if options.encoding:
            return cls(path, open_bytes, options.encoding, advice)
        with open_bytes() as file:
            sample = b"".join(islice((line for line in file if not line.isascii()), _SAMPLED_LINES))
        encoding = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
        if encoding == "cp1252" and (word := _BEYOND_ASCII.search(sample)):
            shown = quote(word[0].decode(encoding, "replace"))
            warn(f"{path}: read as Windows-1252, it has {shown}. Is that wrong? {advice}")
        return cls(path, open_bytes, encoding or "utf-8", advice)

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
        cause = f"this is neither text in a known encoding nor an .xlsx workbook. {self.advice}"
        return bad_file(self.path, line, cause)


def decode(path: Path, content: bytes, warn: Warn) -> str:
    """Return the text of a file whose bytes are in memory."""
    return "".join(EncodedText.of(path, lambda: io.BytesIO(content), warn, NO_OPTIONS))
