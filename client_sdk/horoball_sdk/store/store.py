"""The tables of one phone's file, together."""

from collections.abc import Set
from pathlib import Path

from horoball.purposes import Purpose
from horoball_sdk.store.actions import Actions
from horoball_sdk.store.consents import Consents
from horoball_sdk.store.database import Database
from horoball_sdk.store.downloads import DownloadStore
from horoball_sdk.store.entries import Entries
from horoball_sdk.store.events import Events
from horoball_sdk.store.outbox import Outbox
from horoball_sdk.store.preferences import Attributes, Blocks, InterestRows
from horoball_sdk.store.state import State

_ERASED_TABLES = (
    "consents",
    "interests",
    "attributes",
    "blocks",
    "events",
    "actions",
    "entries",
    "outbox",
    "downloads",
)


class Store:
    """Read and write its parts inside `transaction`."""

    def __init__(self, path: Path | str) -> None:
        self.database = database = Database(Path(path))
        self.transaction = database.transaction
        self.stops = 0
        """How often something was withdrawn or erased through this object. A sync can read it without waiting."""
        self.state, self.consents = State(database), Consents(database)
        self.interests, self.attributes = InterestRows(database), Attributes(database)
        self.blocks, self.actions, self.entries = Blocks(database), Actions(database), Entries(database)
        self.events, self.outbox, self.downloads = Events(database), Outbox(database), DownloadStore(database)

    def stop_sending(self, purpose: Purpose) -> None:
        """Drop whatever is waiting to be sent for a purpose."""
        self.stops += 1
        self.outbox.drop(purpose)
        if purpose is Purpose.MEASUREMENT:
            self.events.stop_reporting()
            self.entries.stop_reporting()

    def send_again(self, terms_digests: Set[bytes]) -> None:
        """Take back the events and outcomes that went to rounds which did not count them."""
        for table in (self.events, self.entries) if terms_digests else ():
            table.send_again(table.rounds_sent_to() & terms_digests)

    def expire(self, now: float) -> None:
        self.interests.expire(now)
        self.actions.expire(now)

    def erase(self) -> None:
        """Overwrite everything but the ledger, and the credential that is needed to be forgotten by the server."""
        self.stops += 1
        self.database.run("PRAGMA secure_delete = ON")
        for table in _ERASED_TABLES:
            self.database.run(f"DELETE FROM {table}")
        self.database.run("DELETE FROM state WHERE name != 'credential'")
