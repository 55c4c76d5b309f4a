"""What an app tells a sync about the device, and what the sync tells the app."""

from dataclasses import dataclass, field
from enum import StrEnum

from horoball.clock import DAY_SECONDS
from horoball.errors import HoroballError

SKIPPED_SECONDS = 3_600
"""How long to wait after a sync that a low battery, a metered network or another running sync cut short."""
NOT_READY_SECONDS = 60
"""How long to wait after a sync that lacked consent, a code, the key store or the time to finish."""
LONGEST_WAIT_SECONDS = 7 * DAY_SECONDS
"""The furthest that a server can put off the next sync, or a catalog's expiry."""
METERED_BYTES = 2**20
"""The largest schema, model or report of results, on a metered network: about one photo."""


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What the app knows about the device when it calls `Profile.sync`.

    Attributes:
        metered: The network costs money. The sync enrols, fetches the catalog and other files of up to 1 MiB, and
            joins only the rounds of results whose reports are as small. It fetches no pictures.
        battery_low: The battery is low. The sync only finishes an erasure.
        network_returned: The device has just come back online. The sync does not wait out an earlier failure to
            reach the coordinator.
        downloads_only: The sync must join no round, as at a first run before the person has said what they like.
    """

    metered: bool = False
    battery_low: bool = False
    network_returned: bool = False
    downloads_only: bool = False


class Outcome(StrEnum):
    """How a sync ended.

    Attributes:
        SYNCED: The sync did all that it was asked to.
        FAILED: The network, a server or the key store failed, or the deadline came, as `SyncResult.error` says.
        NO_CONSENT: The person consents to nothing, so the sync was skipped.
        NOT_ENROLLED: The profile has neither an enrolment nor a code, so the sync was skipped.
        METERED: The network is metered, so the sync made only small downloads and reports of results.
        BATTERY_LOW: The battery is low, so the sync did nothing but finish an erasure.
        BACKING_OFF: The wait after an earlier failure is not over, so the sync was skipped.
        ALREADY_SYNCING: Another thread or process is syncing the same profile, so this sync was skipped.
    """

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
    """What one sync did, and when the app should sync again.

    Attributes:
        outcome: How the sync ended.
        next_sync_seconds: How long to wait before the next sync.
        reported: The task of each report that the coordinator accepted.
        refusals: Why the phone left out a round, a model or pictures, or dropped a report. None fails the sync.
        upgrade_needed: The coordinator uses a protocol, task, model or kind of offer that this SDK does not know. What
            the SDK does know goes on working.
        error: Why the sync failed, or None if it did not.
        erased: The coordinator confirmed in this sync that it has forgotten the phone.
        clock_error_seconds: How far the phone's clock is ahead of the coordinator's, or behind it if negative. An
            error of up to five minutes is given as zero.
        downloaded_bytes: The size of the public files that the sync downloaded. They travel deflated, in fewer bytes.
        uploaded_bytes: The size of the reports that the coordinator accepted.
    """

    outcome: Outcome = Outcome.SYNCED
    next_sync_seconds: float = SKIPPED_SECONDS
    reported: list[str] = field(default_factory=list)
    refusals: list[HoroballError] = field(default_factory=list)
    upgrade_needed: bool = False
    error: HoroballError | None = None
    erased: bool = False
    clock_error_seconds: float = 0.0
    downloaded_bytes: int = 0
    uploaded_bytes: int = 0
