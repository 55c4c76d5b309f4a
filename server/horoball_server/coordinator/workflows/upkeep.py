"""The work that keeps a coordinator healthy for years: starting, recovering, pruning, and watching the helper."""

from contextlib import suppress

from horoball import limits
from horoball.clock import DAY_SECONDS, HOUR_SECONDS
from horoball.errors import UnavailableError
from horoball.v1.private_sum_pb2 import SignedKey
from horoball_server.coordinator.rules.rounds import RoundState, given_up
from horoball_server.coordinator.store import devices, pay, pictures, publication, rounds, upkeep
from horoball_server.coordinator.workflows import catalog, models
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.rounds import abandon_lost_rounds

SIGNATURE_AGE_SECONDS = HOUR_SECONDS
"""How much fresher the helper's signature on the same key must be for the coordinator to store it."""
DOWNLOAD_SECONDS = HOUR_SECONDS
"""How long a blob that nothing names is kept, for phones that are in the middle of a sync."""
REDATING_MARGIN_SECONDS = HOUR_SECONDS
"""How far in the future a stored time may lie without being pulled back. Such a time soon passes by itself."""


def start(coordinator: Coordinator) -> None:
    """Do what must come before a coordinator's first call: recover, replay the decision log, and publish the model."""
    coordinator.folder.latest_version()
    if coordinator.clock.doubt():  # After a short outage, the helper's word settles the time.
        with suppress(UnavailableError):
            _compare_clocks(coordinator)
    coordinator.folder.recover()
    coordinator.folder.replay_decisions()
    coordinator.folder.use_log()
    coordinator.presence.refresh()
    models.publish_latest(coordinator)
    catalog.publish_waiting(coordinator, at_once=True)


def recover(coordinator: Coordinator) -> None:
    """Recover a running coordinator from a database that was put back, or from a clock that has been set back.

    Two clocks that are ahead together for long enough are accepted, and things are dated by them. So once after each
    start, and whenever the time goes back, whatever lies in the future is dated to now.
    """
    coordinator.folder.recover()
    if coordinator.folder.replay_decisions():
        coordinator.phones_fitted_for = 0.0  # Logged campaigns must be fitted to this database's model.
    if coordinator.clock.doubt():
        return
    now = int(coordinator.clock.now())
    if now + REDATING_MARGIN_SECONDS < coordinator.dates_checked_at:
        _redate(coordinator, now)
    coordinator.dates_checked_at = now


def consult_helper(coordinator: Coordinator) -> None:
    """Compare clocks with the helper, store its key for phones, and give up the rounds that it has forgotten."""
    _compare_clocks(coordinator)
    encoded = coordinator.helper.signed_key()
    with coordinator.store.reading() as connection:
        old = SignedKey.FromString(publication.read(connection).helper_key)
    new = SignedKey.FromString(encoded)
    if new.public_key != old.public_key or abs(new.expires_at - old.expires_at) >= SIGNATURE_AGE_SECONDS:
        with coordinator.store.exclusive("publish helper key") as transaction:
            publication.change(transaction, helper_key=encoded)
    if not coordinator.clock.doubt():
        abandon_lost_rounds(coordinator)


def record_phone_count(coordinator: Coordinator) -> None:
    """Bring the stored totals of today's phones up to date."""
    with coordinator.store.reading() as connection:
        count = devices.count_today(connection, coordinator.clock.now())
        is_stored = devices.stored_counts(connection, count.day, count.day) == [count]
    if not is_stored:
        with coordinator.store.exclusive("count phones") as transaction:
            devices.save_count(transaction, count)


def compact_log(coordinator: Coordinator) -> None:
    """Drop from the decision log what later decisions have replaced, if it has grown enough."""
    with coordinator.store.reading() as connection:
        coordinator.store.log.compact(connection)


def prune(coordinator: Coordinator) -> bool:
    """Delete some of what is older than the kept periods. Return True if there is more to delete."""
    config = coordinator.config
    mark = coordinator.clock.deletion_mark()
    kept_since = int(mark) - config.kept_periods * config.policy.period_seconds
    with coordinator.store.exclusive("prune") as transaction:
        has_more = (
            upkeep.prune_a_round(transaction, closed_before=kept_since)
            or upkeep.prune_phones(transaction, mark)
            or pay.fold_credits_of_leavers(transaction)
        )
        if not has_more:
            upkeep.prune_learning(transaction, created_before=kept_since)
            upkeep.prune_blobs(transaction, stored_before=int(coordinator.clock.now()) - DOWNLOAD_SECONDS)
            pictures.prune(transaction, unused_since=int(mark) - limits.UNUSED_PICTURE_DAYS * DAY_SECONDS)
        return has_more


def _compare_clocks(coordinator: Coordinator) -> None:
    coordinator.clock.hear(coordinator.helper.compare_clocks(coordinator.clock.reading()))


def _redate(coordinator: Coordinator, now: int) -> None:
    with coordinator.store.exclusive("redate") as transaction:
        for round_ in rounds.lock_unfinished(transaction):
            if (
                round_.terms.opens_at > now + REDATING_MARGIN_SECONDS
                and round_.state is not RoundState.RELEASED
            ):
                rounds.save(
                    transaction, round_, given_up(round_, "It was opened while the clocks were ahead.", now)
                )
        upkeep.redate(transaction, now, margin_seconds=REDATING_MARGIN_SECONDS)
        catalog.note_change(coordinator, transaction)  # Campaigns that seemed to have ended come back.
