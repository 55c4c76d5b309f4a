"""When a sync is overdue, may follow a failure, and first calls. The caller provides the transaction."""

from horoball_sdk.phone import Phone
from horoball_sdk.sync.result import Conditions
from horoball_sdk.sync.timing_slots import SLOT_SECONDS

TIDY_SECONDS_PER_BYTE = 2e-5
"""The time allowed for tidying, for each byte of the catalogs adopted. Chosen, and not tuned."""
LONGEST_TIDY_SECONDS = 300
LONGEST_QUEUED_SECONDS = 5
"""The longest that a sync which the app starts early allows for the tidying of the one before it."""
LATE_SECONDS = 2
"""How late the app's timer may start a sync that is due, as behind a like or a ranking, without moving its calls."""


def first_call_at(phone: Phone, asked_at: float) -> float:
    """Return when a sync that the app asked for at some moment makes its first call.

    Work on personal data may have held the app up, be it the app's own or the last sync's tidying. So the moment is
    moved past the time allowed for either, and then to a slot of the wall clock that leaves a whole one to prepare in.
    """
    state = phone.store.state
    moments = [asked_at]
    if asked_at >= state.next_sync_at - SLOT_SECONDS:  # A timer can also run a little early.
        moments.append(state.next_sync_at + LATE_SECONDS)
    if asked_at >= state.hung_up_at - SLOT_SECONDS:  # Or else the clock has been set back.
        moments.append(state.hung_up_at + min(SLOT_SECONDS + least_wait(phone), LONGEST_QUEUED_SECONDS))
    return (max(moments) // SLOT_SECONDS + 2) * SLOT_SECONDS


def least_wait(phone: Phone) -> float:
    """Return the shortest wait after a sync that tidies, from public figures alone.

    The next sync cannot start before the tidying ends, so a coordinator that could name any wait could time it.
    """
    return min(TIDY_SECONDS_PER_BYTE * phone.store.state.catalog_bytes_seen, LONGEST_TIDY_SECONDS)


def backoff_left(phone: Phone, conditions: Conditions) -> float:
    """Return how many seconds remain of the wait after the last failed sync."""
    state = phone.store.state
    waited = phone.clock.now() - state.failed_at
    if waited < 0 or (conditions.network_returned and state.was_offline):
        return 0
    return max(state.backoff_seconds - waited, 0)


def is_overdue(phone: Phone) -> bool:
    """Return whether the phone has something to sync for, and the wait that its last sync named is over.

    The answer follows from consent, enrolment and the times of earlier syncs, which the coordinator knows anyway.
    """
    state = phone.store.state
    is_ready = phone.store.consents.given() and (state.enrolled or bool(state.enrolment_code))
    time = phone.time()
    is_set_back = time.is_set_back or time.own < state.failed_at
    return (is_ready or state.erasing) and (time.own >= state.next_sync_at or is_set_back)
