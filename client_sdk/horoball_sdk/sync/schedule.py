"""When a phone may sync after a failure, and when its next sync is overdue. The caller provides the transaction."""

from horoball_sdk.phone import Phone
from horoball_sdk.sync.result import Conditions

TIDY_SECONDS_PER_BYTE = 2e-5
"""The time allowed for tidying, for each byte of the catalogs adopted. Chosen, and not tuned."""
LONGEST_TIDY_SECONDS = 300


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
