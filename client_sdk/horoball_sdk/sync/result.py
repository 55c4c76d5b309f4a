"""What goes into a sync, and what comes out."""

from dataclasses import dataclass, field
from enum import StrEnum

from horoball.clock import DAY_SECONDS
from horoball.errors import HoroballError

SKIPPED_SECONDS = 3_600
"""When to try again after a sync that was skipped."""
NOT_READY_SECONDS = 60
"""The same when it lacked consent, a code or the key store. Such a sync uses no network."""
LONGEST_WAIT_SECONDS = 7 * DAY_SECONDS
"""No server can put the next sync, or a catalog's expiry, further off."""
METERED_BYTES = 2**20
"""The largest download on a metered network: about one photo."""


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What the host app knows about the device now."""

    metered: bool = False
    """Enrol and make the small downloads, but join no round."""
    battery_low: bool = False
    """Do nothing but finish an erasure."""
    network_returned: bool = False
    """Do not wait out a failure to reach the coordinator."""
    downloads_only: bool = False
    """Join no round, as at a first run before the person has said what they like."""


class Outcome(StrEnum):
    SYNCED = "synced"
    FAILED = "failed"
    NO_CONSENT = "no consent"
    NOT_ENROLLED = "not enrolled"
    METERED = "metered"
    BATTERY_LOW = "battery low"
    BACKING_OFF = "backing off"
    ALREADY_SYNCING = "already syncing"


@dataclass(kw_only=True)
class SyncResult:
    outcome: Outcome = Outcome.SYNCED
    next_sync_seconds: float = SKIPPED_SECONDS
    """When to call again."""
    reported: list[str] = field(default_factory=list)
    """The task of each report that the coordinator accepted."""
    refusals: list[HoroballError] = field(default_factory=list)
    """Rounds that the phone would not join, a model that it could not use, and reports that were dropped."""
    upgrade_needed: bool = False
    """The coordinator has moved on to something that this SDK does not know. What it does know goes on working."""
    error: HoroballError | None = None
    """Why the sync failed."""
    erased: bool = False
    """The coordinator confirmed that it has forgotten this phone."""
    clock_error_seconds: float = 0.0
    """How far the phone's clock is ahead of the coordinator's, or if negative behind. Zero within five minutes."""
    downloaded_bytes: int = 0
    uploaded_bytes: int = 0
