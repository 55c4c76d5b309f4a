"""All the tables of one phone's file, and the changes that span several of them."""

from collections.abc import Collection, Set
from datetime import date
from pathlib import Path

from horoball.tasks.registry import Purpose
from horoball_sdk.store.database import PhoneDatabase
from horoball_sdk.store.downloads import DownloadStore
from horoball_sdk.store.history import Actions, Events, ExperimentEntries, Subjects, Takedowns, Wallet
from horoball_sdk.store.ledger import Outbox
from horoball_sdk.store.pictures import PictureStore
from horoball_sdk.store.preferences import AttributeRows, Blocks, Consents, InterestRows
from horoball_sdk.store.purchases import BoughtCategories, PurchaseRows
from horoball_sdk.store.state import PhoneState
from horoball_sdk.store.storage import FileStorage, Storage

_ERASED_TABLES = (
    "consents",
    "interests",
    "attributes",
    "blocks",
    "events",
    "actions",
    "purchases",
    "bought_categories",
    "entries",
    "goals",
    "wallet",
    "takedowns",
    "subjects",
    "outbox",
    "downloads",
    "pictures",
)


class Store:
    """The tables of one profile's file. Write them inside `transaction`, and read them there or inside `reading`."""

    def __init__(self, path: Path | str, storage: Storage | None = None) -> None:
        storage = storage or FileStorage()
        self.database = database = PhoneDatabase(Path(path), storage)
        self.transaction = database.transaction
        self.reading = database.reading
        self.sync_lock = storage.sync_lock(Path(path))
        self.state = PhoneState(database)
        self.consents = Consents(database)
        self.interests = InterestRows(database)
        self.attributes = AttributeRows(database)
        self.blocks = Blocks(database)
        self.events = Events(database)
        self.wallet = Wallet(database)
        self.takedowns = Takedowns(database)
        self.subjects = Subjects(database)
        self.entries = ExperimentEntries(database)
        self.actions = Actions(database)
        self.purchases = PurchaseRows(database)
        self.bought_categories = BoughtCategories(database)
        self.outbox = Outbox(database)
        self.downloads = DownloadStore(database)
        self.pictures = PictureStore(database)

    def withdraw(self, purposes: Collection[Purpose] = (), *, adulthood: bool = False) -> None:
        """End consent to some purposes, or the declaration of adulthood, and drop what waits to be sent under them.

        Inside a batch, the withdrawal commits the batch so far, so that no later failure or kill takes it back.
        """
        self.database.undo_other_tasks_batch()
        with self.transaction():
            receipts = self.consents.receipts()
            for purpose in purposes:
                if purpose in receipts:
                    self.state.withdrawn_notice = receipts[purpose].notice_version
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
        """Delete the interests, named events and experiment entries whose time is over."""
        for table in self.interests, self.actions, self.entries:
            table.expire(now)

    def prune_downloads(self) -> None:
        """Delete every download whose digest the phone's state no longer names. Never do this between two calls.

        SQLite fills the gap with the pages behind it, so the time depends on what the person has stored since.
        """
        self.database.run("DELETE FROM downloads WHERE digest NOT IN (SELECT value FROM state)")

    def redate_future(self, now: float, today: date) -> None:
        """Give the present date to everything that was recorded while the phone's clock was ahead."""
        self.events.redate_future(now, today)
        for table in self.interests, self.actions, self.purchases, self.entries:
            table.redate_future(now)

    def erase(self) -> None:
        """Overwrite all the person's data. Only the ledger stays, and what the phone needs to ask to be forgotten."""
        self.sync_lock.note_stop()
        self.database.run("PRAGMA secure_delete = ON")
        for table in _ERASED_TABLES:
            self.database.run(f"DELETE FROM {table}")
        statement = "DELETE FROM state WHERE name NOT IN ('credential', 'credential_hash', 'deployment')"
        self.database.run(statement)
        self.database.forget_state()

    def _stop_sending(self, purpose: Purpose) -> None:
        self.sync_lock.note_stop()
        self.outbox.drop(purpose)
        if purpose is Purpose.MEASUREMENT:
            self.events.stop_reporting()
            self.entries.stop_reporting()
