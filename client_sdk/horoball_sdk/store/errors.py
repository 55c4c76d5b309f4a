"""The errors that the SDK raises when it cannot use a profile's file."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from horoball.errors import HoroballError


class StorageError(HoroballError):
    """The profile's file could not be used. The call changed nothing, and nothing was deleted.

    The reason is NEWER_DATABASE if a newer SDK wrote the file, and STORAGE_FAILED for any trouble that has no
    subclass of its own.
    """


class BusyError(StorageError):
    """Another process or task is writing the profile's file (DATABASE_BUSY). The same call may work later."""


class DiskFullError(StorageError):
    """The disk has no room to write the profile's file (DISK_FULL). Reading still works."""


class CorruptDatabaseError(StorageError):
    """The profile's file is damaged (CORRUPT_DATABASE). The SDK leaves it for the app to set aside or recover."""


FILE_ERRORS = (sqlite3.DatabaseError, OSError)
"""What SQLite and the operating system raise about a file."""


def storage_error(error: Exception, path: Path) -> StorageError:
    """Return the StorageError that stands for one of the FILE_ERRORS."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return BusyError("DATABASE_BUSY", f"Another process is writing {path}. Try later.")
    if code == sqlite3.SQLITE_FULL or getattr(error, "errno", None) == errno.ENOSPC:
        return DiskFullError("DISK_FULL", f"There is no room to write {path}.")
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return CorruptDatabaseError("CORRUPT_DATABASE", f"{path} is damaged: {error}.")
    return StorageError("STORAGE_FAILED", f"Cannot use {path}: {error}.")


@contextmanager
def typed_errors(path: Path) -> Iterator[None]:
    """Turn the errors that SQLite or the operating system raise about a file into StorageErrors."""
    try:
        yield
    except FILE_ERRORS as error:
        raise storage_error(error, path) from error
