"""Horoball on a phone. A person's interests stay in one SQLite file, and offers are chosen beside it.

Start at `Profile`. Importing this package, and opening a profile, start no thread and use no network.
"""

from horoball.app_config import AppConfig
from horoball.errors import ConflictError, HoroballError, InvalidError, RefusedError, UnavailableError
from horoball.tasks.registry import Purpose
from horoball_sdk.interests import Guess, Interest
from horoball_sdk.key_store import KeyStore
from horoball_sdk.offers import Acceptance, Obstacle, Offer, Topic
from horoball_sdk.profile import Profile
from horoball_sdk.store.consents import Receipt
from horoball_sdk.store.entries import Entry
from horoball_sdk.store.errors import BusyError, CorruptDatabaseError, DiskFullError, StorageError
from horoball_sdk.store.ledger import Spending
from horoball_sdk.store.preferences import Blocked
from horoball_sdk.sync.result import Conditions, Outcome, SyncResult
from horoball_sdk.sync.transport import Statement

__all__ = [
    "Acceptance",
    "AppConfig",
    "Blocked",
    "BusyError",
    "Conditions",
    "ConflictError",
    "CorruptDatabaseError",
    "DiskFullError",
    "Entry",
    "Guess",
    "HoroballError",
    "Interest",
    "InvalidError",
    "KeyStore",
    "Obstacle",
    "Offer",
    "Outcome",
    "Profile",
    "Purpose",
    "Receipt",
    "RefusedError",
    "Spending",
    "Statement",
    "StorageError",
    "SyncResult",
    "Topic",
    "UnavailableError",
]
