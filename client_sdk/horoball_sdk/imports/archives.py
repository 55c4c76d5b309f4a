"""Listing the files of a large download, zipped or not, so that a few can be read. Nothing is written to disk."""

import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from horoball import limits
from horoball.errors import InvalidError
from horoball_readers.documents import bad_file, inflate, read_bytes

FileReaders = dict[PurePosixPath, Callable[[], bytes]]
"""The files of a download: a function that returns each file's bytes, by the file's path in the download."""
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError, OverflowError)
"""The errors that zipfile raises on a damaged archive."""


@contextmanager
def files_in(path: Path) -> Iterator[FileReaders]:
    """List the files in a folder or a zip archive. They can be read until the context ends."""
    if path.is_dir():
        yield dict(_in_folder(path))
        return
    file = _ShortReads(path)
    try:
        with file, zipfile.ZipFile(file) as archive:
            if len(archive.infolist()) > limits.MAX_EXPORT_FILES:
                raise _too_many(path)
            members = {info.filename.replace("\\", "/").lstrip("/"): info for info in archive.infolist()}
            yield {
                PurePosixPath(name): partial(inflate, archive, member, path / name, limits.MAX_DOCUMENT_BYTES)
                for name, member in members.items()
                if not name.endswith("/")
            }
    except _DAMAGED:
        raise bad_file(path, None, "the zip archive is damaged or incomplete. Download it again.") from None


def _in_folder(path: Path) -> Iterator[tuple[PurePosixPath, Callable[[], bytes]]]:
    seen = 0
    for folder, folders, names in os.walk(path, onerror=_raise):
        folders.sort()
        seen += len(folders) + len(names)
        if seen > limits.MAX_EXPORT_FILES:
            raise _too_many(path)
        for file in (Path(folder, name) for name in sorted(names)):
            yield PurePosixPath(file.relative_to(path).as_posix()), partial(_read_plain_file, file)


def _read_plain_file(file: Path) -> bytes:
    """Return the bytes of an ordinary file.

    A link could lead out of the download and a pipe would never end, so both read as empty.
    """
    return read_bytes(file) if file.is_file() and not file.is_symlink() else b""


def _raise(error: OSError) -> None:
    raise error


class _ShortReads(io.FileIO):
    """A zip archive's file that refuses very long reads.

    zipfile reads an archive's whole index in one call, however long the archive says that it is.
    """

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > 2 * limits.MAX_DOCUMENT_BYTES:
            raise _too_many(Path(str(self.name)))
        return super().read(size)


def _too_many(path: Path) -> InvalidError:
    message = f"{path}: it holds more than {limits.MAX_EXPORT_FILES:,} files. Import a folder inside it."
    return InvalidError("FILE_TOO_LARGE", message)
