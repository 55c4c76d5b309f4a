"""What the processes that share a profile tell each other about syncing, through an empty file beside it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from horoball_sdk.store.errors import BusyError, typed_errors

_TICK_NANOSECONDS = 2 * 10**9
"""The coarsest step in which a file system keeps a file's time."""


class SyncLock:
    def __init__(self, database: Path) -> None:
        self._path = Path(f"{database.resolve()}-sync")

    @contextmanager
    def attempt(self) -> Iterator[bool]:
        """Yield whether the lock was free. It is SQLite's, so it holds between threads too, and ends with a kill."""
        with ExitStack() as stack:
            is_held = False
            with suppress(BusyError), typed_errors(self._path):
                with suppress(FileExistsError):
                    self._path.touch(0o600, exist_ok=False)
                connection = stack.enter_context(closing(sqlite3.connect(self._path, 0)))
                connection.execute("PRAGMA journal_mode = MEMORY")
                connection.execute("BEGIN IMMEDIATE")
                is_held = True
            yield is_held

    @property
    def stops(self) -> int:
        """A number that changes at each withdrawal or erasure. A sync reads it without waiting for the database."""
        with typed_errors(self._path):
            return self._path.stat().st_mtime_ns

    def note_stop(self) -> None:
        with suppress(FileNotFoundError):  # Nothing has ever synced.
            moved = self._path.stat().st_mtime_ns + _TICK_NANOSECONDS
            os.utime(self._path, ns=(moved, moved))
