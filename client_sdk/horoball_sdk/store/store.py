"""All the tables of one phone's file, the changes that span several of them, and the lock on syncing."""

import os
import sqlite3
from collections.abc import Collection, Iterator, Set
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date
from pathlib import Path

from horoball.tasks.registry import Purpose
from horoball_sdk.store.database import PhoneDatabase
from horoball_sdk.store.downloads import DownloadStore
from horoball_sdk.store.errors import BusyError, typed_errors
from horoball_sdk.store.history import Actions, Events, ExperimentEntries, Wallet
from horoball_sdk.store.ledger import Outbox
from horoball_sdk.store.preferences import AttributeRows, Blocks, Consents, InterestRows
from horoball_sdk.store.state import PhoneState

_ERASED_TABLES = (
    "consents",
    "interests",
    "attributes",
    "blocks",
    "events",
    "actions",
    "entries",
    "wallet",
    "outbox",
    "downloads",
)
_TICK_NANOSECONDS = 2 * 10**9
"""The coarsest step in which any file system keeps a file's modification time."""


class Store:
    """The tables of one profile's file. Write them inside `transaction`, and read them there or inside `reading`."""

    def __init__(self, path: Path | str) -> None:
        self.database = database = PhoneDatabase(Path(path))
        self.transaction = database.transaction
        self.reading = database.reading
        self.sync_lock = SyncLock(Path(path))
        self.state = PhoneState(database)
        self.consents = Consents(database)
        self.interests = InterestRows(database)
        self.attributes = AttributeRows(database)
        self.blocks = Blocks(database)
        self.events = Events(database)
        self.wallet = Wallet(database)
        self.entries = ExperimentEntries(database)
        self.actions = Actions(database)
        self.outbox = Outbox(database)
        self.downloads = DownloadStore(database)

    def withdraw(self, purposes: Collection[Purpose] = (), *, adulthood: bool = False) -> None:
        """End consent to some purposes, or the declaration of adulthood, and drop what waits to be sent under them.

        Inside a batch, the withdrawal commits the batch so far, so that no later failure or kill takes it back.
        """
        self.database.undo_other_tasks_batch()
        with self.transaction():
            for purpose in purposes:
                self.consents.remove(purpose)
                self._stop_sending(purpose)
            if adulthood and self.state.adult:
                self.state.adult = False
                for purpose in Purpose:
                    self._stop_sending(purpose)
            self.database.commit_batch_so_far()

    def send_again(self, terms_digests: Set[bytes]) -> None:
        """Make pending again the offer events and outcomes that went to rounds which did not count them."""
        for table in self.events, self.entries:
            table.send_again(table.rounds_sent_to() & terms_digests)

    def expire(self, now: float) -> None:
        """Delete the interests, actions and experiment entries whose time is over."""
        for table in self.interests, self.actions, self.entries:
            table.expire(now)

    def redate_future(self, now: float, today: date) -> None:
        """Give the present date to everything that was recorded while the phone's clock was ahead."""
        self.events.redate_future(now, today)
        for table in self.interests, self.actions, self.entries:
            table.redate_future(now)

    def erase(self) -> None:
        """Overwrite all the person's data. Only the ledger stays, and what the phone needs to ask to be forgotten."""
        self.sync_lock.note_stop()
        self.database.run("PRAGMA secure_delete = ON")
        for table in _ERASED_TABLES:
            self.database.run(f"DELETE FROM {table}")
        statement = "DELETE FROM state WHERE name NOT IN ('credential', 'credential_hash', 'deployment')"
        self.database.run(statement)

    def _stop_sending(self, purpose: Purpose) -> None:
        self.sync_lock.note_stop()
        self.outbox.drop(purpose)
        if purpose is Purpose.MEASUREMENT:
            self.events.stop_reporting()
            self.entries.stop_reporting()


class SyncLock:
    """An empty file beside a profile, through which its processes take turns to sync and tell a sync to stop."""

    def __init__(self, database: Path) -> None:
        self._path = Path(f"{database.resolve()}-sync")

    @contextmanager
    def attempt(self) -> Iterator[bool]:
        """Take the lock on syncing if it is free, and yield whether it was.

        The lock is SQLite's own, so it holds between threads too, and ends when its process is killed.
        """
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
        """A number that changes at each withdrawal or erasure, and can be read without waiting for the database."""
        with typed_errors(self._path):
            return self._path.stat().st_mtime_ns

    def note_stop(self) -> None:
        """Tell any running sync that the person has withdrawn or erased, by moving the lock file's time on."""
        with suppress(FileNotFoundError):  # Nothing has ever synced.
            moved = self._path.stat().st_mtime_ns + _TICK_NANOSECONDS
            os.utime(self._path, ns=(moved, moved))
