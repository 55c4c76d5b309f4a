"""The connection to a phone's file, with its three kinds of transaction: a read, a write and the app's batch."""

import secrets
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from horoball.errors import RefusedError
from horoball_sdk.store.errors import FILE_ERRORS, BusyError, StorageError, storage_error, typed_errors
from horoball_sdk.store.migrations import VERSION, migrate
from horoball_sdk.store.storage import Storage

BUSY_SECONDS = 5.0
"""How long a transaction waits for another process's write before it raises BusyError."""
_WRITE_COUNT_OFFSETS = (24, 92)
"""The two places in an SQLite file's header that hold the number of transactions so far."""


def _current_task() -> object:
    asyncio = sys.modules.get("asyncio")  # Without it there are no tasks, and it is slow to import.
    try:
        return asyncio.current_task() if asyncio else None
    except RuntimeError:  # No event loop runs in this thread.
        return None


@dataclass
class _Batch:
    """The app's open batch of edits, and the asyncio task that opened it.

    The database's lock keeps other threads out of a batch. Other tasks of the same thread get in wherever the batch
    awaits, so each transaction checks whose batch is open.
    """

    task: object = field(default_factory=_current_task)
    savepoints: int = 0
    """The number of batches that are open inside the outermost one."""
    is_undone: bool = False

    @property
    def is_own(self) -> bool:
        return self.task is _current_task()


class PhoneDatabase:
    """The SQLite connection to one profile's file, which threads may share.

    Every statement runs inside `reading`, `transaction` or `batch`. The SDK holds none of them across a network call.
    """

    def __init__(self, path: Path, storage: Storage) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._closed = False
        self._batch: _Batch | None = None
        self._state: dict[str, Any] | None = None
        with typed_errors(path):
            self._connection = storage.connect(path)
            try:
                self._configure()
            except BaseException:
                self._connection.close()
                raise

    def reading(self) -> AbstractContextManager[None]:
        """Give a block that writes nothing one view of the file. A read does not wait for another process's batch."""
        return self._begun(writing=False)

    def transaction(self) -> AbstractContextManager[None]:
        """Commit all of a block's writes or none. Inside another transaction or a batch, the block is part of that."""
        return self._begun(writing=True)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Hold a transaction around the app's own code, whose exceptions pass through unchanged.

        A batch inside a batch is a savepoint, so it can fail alone.
        """
        with self._lock:
            self._check(writing=True)
            outer = self._batch
            batch = outer or _Batch()
            if not batch.is_own:
                raise _other_task_in_batch()
            self._control("SAVEPOINT batch" if outer else "BEGIN IMMEDIATE")
            self._batch = batch
            if outer:
                batch.savepoints += 1
            try:
                yield
                self._check(writing=True)
                self._control("RELEASE batch" if outer else "COMMIT")
            except BaseException:
                self._undo(batch, whole=outer is None)
                raise
            finally:
                self._batch = outer
                if outer:
                    batch.savepoints -= 1

    def commit_batch_so_far(self) -> None:
        """Commit what the caller's own batch has written, if there is one, and let the batch go on from here.

        If another process takes the write lock in between and keeps it, the rest of the batch fails as undone.
        """
        with self._lock:
            if self._batch and self._batch.is_own:
                self._control("COMMIT")
                with suppress(BusyError):
                    self._control("BEGIN IMMEDIATE")
                    for _ in range(self._batch.savepoints):
                        self._control("SAVEPOINT batch")

    def undo_other_tasks_batch(self) -> None:
        """Roll back a batch that another asyncio task has open, to make way for a write that must be stored now.

        The caller cannot wait for that batch, which runs only when the caller yields to the event loop.
        """
        with self._lock:
            if self._batch and not self._batch.is_own:
                self._undo(self._batch, whole=True)

    def refuse_inside_batch(self, action: str) -> None:
        """Raise INSIDE_BATCH if a batch is open, for an action whose writes must never be rolled back with it."""
        with self._lock:
            if self._batch and (self._batch.is_own or not self._batch.is_undone):
                raise RefusedError("INSIDE_BATCH", f"{action} cannot be called inside a batch.")

    @contextmanager
    def waiting_at_most(self, seconds: float) -> Iterator[None]:
        """Shorten how long the transactions of a block wait for another process's write."""
        with self._lock:
            self._control(f"PRAGMA busy_timeout = {round(seconds * 1_000)}")
            try:
                yield
            finally:
                self._control(f"PRAGMA busy_timeout = {round(BUSY_SECONDS * 1_000)}")

    def state(self) -> dict[str, Any]:
        """Return the `state` table by name, which is read once in each transaction.

        Whoever writes the table must make the same change to the result, or call `forget_state`.
        """
        if self._state is None or not self._connection.in_transaction:
            self._state = dict(self._connection.execute("SELECT name, value FROM state"))
        return self._state

    def forget_state(self) -> None:
        self._state = None

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def run(self, sql: str, *parameters: object) -> int:
        """Execute one SQL statement, and return the number of rows that it changed."""
        return self._connection.execute(sql, parameters).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(sql, rows)

    def layout(self) -> str:
        """Return the SQL script that gives an empty database this file's tables, indices and version."""
        query = "SELECT sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*' ORDER BY type = 'index'"
        with self.reading():
            rows = self.rows(query)
        return ";".join(["BEGIN", *(sql for (sql,) in rows), f"PRAGMA user_version = {VERSION}", "COMMIT"])

    def hide_write_count(self) -> None:
        """Put a random number in place of the count of transactions that SQLite keeps in the file's header.

        SQLite only compares the count, to see whether another connection has written. No SQL statement sets it.
        """
        with self._lock, typed_errors(self.path), self._connection:
            self.run("BEGIN EXCLUSIVE")
            count = secrets.token_bytes(4)
            # Closing this second handle drops SQLite's lock, so no statement may follow it.
            with self.path.open("r+b", buffering=0) as file:
                for offset in _WRITE_COUNT_OFFSETS:
                    file.seek(offset)
                    file.write(count)

    def scrub(self) -> None:
        """Rewrite the database's file from its live rows alone, so that nothing deleted stays in it."""
        with self._lock:
            self._control("VACUUM")

    def close(self) -> None:
        """Close the connection to the file. A batch that is still open is rolled back, and fails."""
        with self._lock:
            self._closed = True
            self._connection.close()

    def _configure(self) -> None:
        self._connection.isolation_level = None  # Transactions begin only where this class says.
        self.run(f"PRAGMA busy_timeout = {round(BUSY_SECONDS * 1_000)}")
        self.run("PRAGMA secure_delete = FAST")  # Deleted text is overwritten.
        self.run("PRAGMA synchronous = EXTRA")
        self.run("PRAGMA fullfsync = ON")  # Apple's plain fsync stops at the drive's cache.
        self.run("PRAGMA cache_spill = OFF")  # Or a long batch would lock readers out before it commits.
        [(version,)] = self.rows("PRAGMA user_version")
        if version > VERSION:
            raise StorageError("NEWER_DATABASE", f"{self.path} was written by a newer Horoball.")
        if version < VERSION:
            self.run("PRAGMA auto_vacuum = FULL")  # Freed pages are cut off the file.
            with self.transaction():
                migrate(self._connection)
        # Truncating is cheaper than making a new journal each time. It is set last, to leave a newer file as it was.
        self.run("PRAGMA journal_mode = TRUNCATE")

    @contextmanager
    def _begun(self, *, writing: bool) -> Iterator[None]:
        with self._lock:
            try:
                self._check(writing=writing)
                if self._connection.in_transaction:
                    yield
                else:
                    self.forget_state()
                    self._connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                    with self._connection:
                        yield
            except FILE_ERRORS as error:
                raise storage_error(error, self.path) from error

    def _check(self, *, writing: bool) -> None:
        """Refuse a transaction if the file is closed, the caller's batch is undone, or a write meets another's."""
        if self._closed:
            raise RefusedError("CLOSED", "The profile is closed.")
        if (batch := self._batch) is None:
            return
        if batch.is_own and (batch.is_undone or not self._connection.in_transaction):
            message = "The batch was undone, by a failed write or by another task's withdrawal or erasure."
            raise RefusedError("BATCH_UNDONE", message)
        if writing and not (batch.is_own or batch.is_undone):
            raise _other_task_in_batch()

    def _undo(self, batch: _Batch, *, whole: bool) -> None:
        """Roll back a whole batch, or only its innermost savepoint."""
        if batch.is_undone or self._closed:
            return
        self.forget_state()
        with typed_errors(self.path):
            batch.is_undone = whole or not self._connection.in_transaction
            if batch.is_undone:
                self._connection.rollback()
            else:
                self.run("ROLLBACK TO batch")
                self.run("RELEASE batch")

    def _control(self, statement: str) -> None:
        self.forget_state()
        with typed_errors(self.path):
            self.run(statement)


class PhoneTable:
    """The base of the classes that each hold the SQL for one table. The caller provides the transaction."""

    def __init__(self, database: PhoneDatabase) -> None:
        self._database = database


def _other_task_in_batch() -> BusyError:
    return BusyError("DATABASE_BUSY", "Another task is inside a batch. Do not await inside one.")
