"""What can go wrong with the phone's file."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from horoball.errors import HoroballError


class StorageError(HoroballError):
    """The database could not be used. The call changed nothing, and nothing was deleted."""


class BusyError(StorageError):
    """Another process or task is writing. The same call may work later."""


class DiskFullError(StorageError):
    """There is no room to write. Reading still works."""


class CorruptDatabaseError(StorageError):
    """The file is damaged. It is left as it is, for the app to set aside or recover."""


@contextmanager
def typed_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, OSError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            raise BusyError("DATABASE_BUSY", f"Another process is writing {path}. Try later.") from error
        if code == sqlite3.SQLITE_FULL or getattr(error, "errno", None) == errno.ENOSPC:
            raise DiskFullError("DISK_FULL", f"There is no room to write {path}.") from error
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise CorruptDatabaseError("CORRUPT_DATABASE", f"{path} is damaged: {error}.") from error
        raise StorageError("STORAGE_FAILED", f"Cannot use {path}: {error}.") from error
