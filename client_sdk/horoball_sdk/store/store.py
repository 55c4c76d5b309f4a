"""The tables of one phone's file, together."""

from collections.abc import Collection, Set
from datetime import date
from pathlib import Path

from horoball.tasks.registry import Purpose
from horoball_sdk.store.actions import Actions
from horoball_sdk.store.consents import Consents
from horoball_sdk.store.database import Database
from horoball_sdk.store.downloads import DownloadStore
from horoball_sdk.store.entries import Entries
from horoball_sdk.store.events import Events
from horoball_sdk.store.outbox import Outbox
from horoball_sdk.store.preferences import Attributes, Blocks, InterestRows
from horoball_sdk.store.state import State
from horoball_sdk.store.sync_lock import SyncLock
from horoball_sdk.store.wallet import Wallet
from horoball_sdk.store.withdrawals import WithdrawalLog

ADULTHOOD = "adulthood"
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


class Store:
    """Write its parts inside `transaction`, and read them there or inside `reading`."""

    def __init__(self, path: Path | str) -> None:
        self.database = database = Database(Path(path))
        self.transaction, self.reading = database.transaction, database.reading
        self.sync_lock, self.wallet = SyncLock(Path(path)), Wallet(database)
        self.state, self.consents = State(database), Consents(database)
        self.interests, self.attributes = InterestRows(database), Attributes(database)
        self.blocks, self.actions, self.entries = Blocks(database), Actions(database), Entries(database)
        self.events, self.outbox, self.downloads = Events(database), Outbox(database), DownloadStore(database)
        database.redo_log = self._withdrawals = WithdrawalLog(Path(path), self.state, self._end)

    def withdraw(self, *names: str) -> None:
        """End these purposes, or ADULTHOOD. Neither a batch that fails nor a kill takes that back."""
        with self.database.urgent_transaction() as is_in_batch:
            if is_in_batch:
                self._withdrawals.append(names)
                self._withdrawals.replay()
            else:
                self._end(names)

    def _end(self, names: Collection[str]) -> None:
        for purpose in Purpose:
            if purpose in names:
                self.consents.remove(purpose)
            if purpose in names or (ADULTHOOD in names and self.state.adult):
                self._stop_sending(purpose)
        if ADULTHOOD in names:
            self.state.adult = False

    def _stop_sending(self, purpose: Purpose) -> None:
        """Drop whatever is waiting to be sent for a purpose."""
        self.sync_lock.note_stop()
        self.outbox.drop(purpose)
        if purpose is Purpose.MEASUREMENT:
            self.events.stop_reporting()
            self.entries.stop_reporting()

    def send_again(self, terms_digests: Set[bytes]) -> None:
        """Take back the events and outcomes that went to rounds which did not count them."""
        for table in (self.events, self.entries) if terms_digests else ():
            table.send_again(table.rounds_sent_to() & terms_digests)

    def expire(self, now: float) -> None:
        for table in self.interests, self.actions, self.entries:
            table.expire(now)

    def bring_back(self, now: float, today: date) -> None:
        """Date now whatever was recorded while the clock was ahead."""
        self.events.bring_back(now, today)
        for table in self.interests, self.actions, self.entries:
            table.bring_back(now)

    def erase(self) -> None:
        """Overwrite everything but the ledger, and what is needed to be forgotten by the coordinator."""
        self.sync_lock.note_stop()
        self.database.run("PRAGMA secure_delete = ON")
        for table in _ERASED_TABLES:
            self.database.run(f"DELETE FROM {table}")
        self.database.run(
            "DELETE FROM state WHERE name NOT IN ('credential', 'credential_hash', 'deployment')"
        )
