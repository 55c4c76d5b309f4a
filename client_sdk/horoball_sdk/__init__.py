"""Horoball's SDK for a phone. A person's interests stay in one SQLite file, and offers are chosen beside it.

Start at `Profile`. Importing this package, and opening a profile, start no thread and use no network.
"""

from horoball.app_config import AppConfig
from horoball.errors import ConflictError, HoroballError, InvalidError, RefusedError, UnavailableError
from horoball.private_sum.primitives import Primitives
from horoball.tasks.registry import Purpose
from horoball.wire.refusals import error_from_connect
from horoball_sdk.budget import Spending
from horoball_sdk.host import Host
from horoball_sdk.interests import Guess, Interest
from horoball_sdk.key_store import KeyStore
from horoball_sdk.matches import Matched, Matches, Unmatched
from horoball_sdk.offer_feed import Acceptance, Obstacle, Offer, Topic
from horoball_sdk.offers import Blocked, ExperimentEntry
from horoball_sdk.pictures import Picture
from horoball_sdk.profile import Profile
from horoball_sdk.receipts import Line, Purchase
from horoball_sdk.store.errors import BusyError, CorruptDatabaseError, DiskFullError, StorageError
from horoball_sdk.store.preferences import ConsentReceipt
from horoball_sdk.store.storage import ExclusiveStorage, FileStorage, Storage, SyncLock
from horoball_sdk.sync.network import Network
from horoball_sdk.sync.result import Conditions, Outcome, SyncResult
from horoball_sdk.sync.transport import Statement

__all__ = [
    "Acceptance",
    "AppConfig",
    "Blocked",
    "BusyError",
    "Conditions",
    "ConflictError",
    "ConsentReceipt",
    "CorruptDatabaseError",
    "DiskFullError",
    "ExclusiveStorage",
    "ExperimentEntry",
    "FileStorage",
    "Guess",
    "HoroballError",
    "Host",
    "Interest",
    "InvalidError",
    "KeyStore",
    "Line",
    "Matched",
    "Matches",
    "Network",
    "Obstacle",
    "Offer",
    "Outcome",
    "Picture",
    "Primitives",
    "Profile",
    "Purchase",
    "Purpose",
    "RefusedError",
    "Spending",
    "Statement",
    "Storage",
    "StorageError",
    "SyncLock",
    "SyncResult",
    "Topic",
    "UnavailableError",
    "Unmatched",
    "error_from_connect",
]
