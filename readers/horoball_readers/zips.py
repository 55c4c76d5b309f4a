"""Unzipping in memory, to a bound that holds whatever an archive claims."""

import zipfile
import zlib
from pathlib import Path

from horoball_readers.documents import bad_file, too_large

DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError, OverflowError)
_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile cannot stop bzip2 or LZMA at a given size.
_ENCRYPTED = 0x1


def inflate(archive: zipfile.ZipFile, member: zipfile.ZipInfo, shown: Path, max_bytes: int) -> bytes:
    if member.flag_bits & _ENCRYPTED or member.compress_type not in _BOUNDED:
        raise bad_file(shown, None, "it is encrypted or unusually compressed. Unzip it and use the folder.")
    if member.file_size > max_bytes:
        raise too_large(shown, max_bytes)
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # With no size, it would inflate all before checking.
