"""How a host opens a profile's file, and how it keeps two syncs of one profile apart."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from horoball_sdk.store.errors import BusyError, typed_errors

_TICK_NANOSECONDS = 2 * 10**9
"""The coarsest step in which any file system keeps a file's modification time."""


class SyncLock(Protocol):
    """The lock through which all users of one profile's file take turns to sync, and tell a sync to stop."""

    def attempt(self) -> AbstractContextManager[bool]:
        """Take the lock for a `with` block if it is free, without waiting.

        Returns:
            A context manager that gives True if it holds the lock. A process that is killed must lose the lock.
        """

    @property
    def stops(self) -> int:
        """A number that changes at each `note_stop`, and can be read without waiting for the database."""

    def note_stop(self) -> None:
        """Tell any running sync that the person has withdrawn or erased."""


class Storage(Protocol):
    """A host's durable storage. A commit that has returned must survive a crash, or a budget could be spent twice."""

    def connect(self, path: Path) -> sqlite3.Connection:
        """Open a profile's SQLite file, and create it if it is missing.

        Args:
            path: The profile's file, which Python's own `open` must reach too.

        Returns:
            A connection that any of the app's threads may use. The SDK sets its pragmas, and closes it.
        """

    def sync_lock(self, path: Path) -> SyncLock:
        """Give the lock on syncing a profile.

        Args:
            path: The profile's file.

        Returns:
            A lock that holds against everyone else who can open the file.
        """


class FileStorage:
    """The default storage: a file that only its owner can read, and that threads and processes may share."""

    def connect(self, path: Path) -> sqlite3.Connection:
        """Open a profile's SQLite file, as `Storage.connect` describes."""
        _create_for_owner(path.resolve())  # SQLite's journal copies the file's mode.
        return sqlite3.connect(path, check_same_thread=False)

    def sync_lock(self, path: Path) -> SyncLock:
        """Give a lock that is kept in an empty file beside the profile's."""
        return _FileLock(Path(f"{path.resolve()}-sync"))


class ExclusiveStorage(FileStorage):
    """Storage for a host which ensures that one process alone opens a profile's file, as a browser's worker can."""

    def __init__(self) -> None:
        self._locks: dict[Path, SyncLock] = {}

    def sync_lock(self, path: Path) -> SyncLock:
        """Give a lock that is kept in memory, so that the file system needs neither locks nor modification times."""
        return self._locks.setdefault(path.resolve(), _MemoryLock())


class _FileLock:
    """A sync lock that is SQLite's own lock on an empty file. The file's modification time counts the stops."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @contextmanager
    def attempt(self) -> Iterator[bool]:
        with ExitStack() as stack:
            is_held = False
            with suppress(BusyError), typed_errors(self._path):
                _create_for_owner(self._path)
                connection = stack.enter_context(closing(sqlite3.connect(self._path, timeout=0)))
                connection.execute("PRAGMA journal_mode = MEMORY")
                connection.execute("BEGIN IMMEDIATE")
                is_held = True
            yield is_held

    @property
    def stops(self) -> int:
        with typed_errors(self._path):
            return self._path.stat().st_mtime_ns

    def note_stop(self) -> None:
        with suppress(FileNotFoundError):  # Nothing has ever synced.
            moved = self._path.stat().st_mtime_ns + _TICK_NANOSECONDS
            os.utime(self._path, ns=(moved, moved))


class _MemoryLock:
    """A sync lock that holds within one process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.stops = 0

    @contextmanager
    def attempt(self) -> Iterator[bool]:
        is_held = self._lock.acquire(blocking=False)
        try:
            yield is_held
        finally:
            if is_held:
                self._lock.release()

    def note_stop(self) -> None:
        self.stops += 1


def _create_for_owner(path: Path) -> None:
    # Only a new file is opened here: closing one that is in use would drop SQLite's locks on it.
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
