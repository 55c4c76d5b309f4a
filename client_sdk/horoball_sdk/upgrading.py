"""The parts of upgrading an older release's file that a migration cannot do.

Each step needs something outside the file: a file beside it, the app's configuration, the key store or the
coordinator. Each has its effect once, and does nothing to a file that is up to date. No other module of the SDK, apart
from the migrations, knows what an older release stored.
"""

import struct
from contextlib import suppress
from pathlib import Path

from horoball import limits
from horoball.credentials import hashed
from horoball.errors import InvalidError, UnavailableError
from horoball.offers.audience import Audience
from horoball.offers.subject import Subject
from horoball.private_sum.policy import BudgetShare
from horoball.tasks.registry import Purpose
from horoball.wire.catalog import decode_catalog
from horoball.wire.public import digest_of
from horoball_sdk import decoding
from horoball_sdk.key_store import MARK
from horoball_sdk.phone import Phone
from horoball_sdk.store.database import PhoneTable
from horoball_sdk.store.errors import typed_errors
from horoball_sdk.store.state import StoredValue
from horoball_sdk.store.store import Store
from horoball_sdk.sync.session import SyncSession
from horoball_sdk.sync.timing_slots import pad_seconds
from horoball_sdk.vetting import flags_digest

OLD_GOALS_BYTES = 2**16
"""The size allowed for the goals of an experiment that left the catalog under 0.2.0: three of 2,000 short ids."""
_UNRECORDED_HASH = b"\0"
"""What a migration stores as the credential's hash in a file from 0.1.0, which kept none."""
_LEGACY_LABEL = b"horoball v1 terms"
"""The bytes with which a round's encoded terms start under protocol version 1."""


class _OldData(PhoneTable):
    """The stored values and statements that only the upgrade of an older release's file uses."""

    has_legacy_rounds = StoredValue(bool)
    """True if the phone joined rounds under protocol version 1, and has yet to ask what became of them."""
    last_withdrawal = StoredValue(str)
    """The id of the last line of 0.2.0's log of withdrawals that the file has taken in."""

    def take_mark(self, mark: str) -> bool:
        """Delete the row by which a migration asked for a step. Return False if another process has done so first."""
        self._database.forget_state()
        return bool(self._database.run("DELETE FROM state WHERE name = ?", mark))

    def campaigns_with_goals_over(self, size_bytes: int) -> list[int]:
        return [
            id_ for (id_,) in self._database.rows("SELECT id FROM goals WHERE length(goals) > ?", size_bytes)
        ]

    def mark_reports(self, digest: bytes) -> None:
        self._database.run("UPDATE outbox SET flags_digest = ?", digest)

    def terms_digests(self) -> list[bytes]:
        """Return the terms digest of every round on the ledger."""
        return [digest for (digest,) in self._database.rows("SELECT terms_digest FROM ledger")]

    def results_dates(self) -> dict[bytes, float]:
        """Return when each round of results was charged, by terms digest."""
        query = "SELECT terms_digest, charged_at FROM ledger WHERE share = ?"
        return dict(self._database.rows(query, BudgetShare.RESULTS))

    def date_charge(self, terms_digest: bytes, *, latest: float, results_share: float) -> None:
        """Narrow the date of a charge that was stored without one.

        An erasure under 0.1.0 moved a period's whole results share to any one of its rounds. That charge stands for
        later rounds too, so it keeps its date.
        """
        statement = """UPDATE ledger SET charged_at = iif(share = ?3 AND rho >= ?4, charged_at, min(charged_at, ?1))
                       WHERE terms_digest = ?2"""
        self._database.run(statement, latest, terms_digest, BudgetShare.RESULTS, results_share)

    def send_legacy_events_again(self, since: float) -> None:
        """Make pending the events from a moment on that went to unknown rounds, which have an empty digest."""
        statement = "UPDATE events SET pending = 1, sent_to = NULL WHERE sent_to = x'' AND at >= ?"
        self._database.run(statement, since)


def finish_opening(phone: Phone) -> None:
    """Do the steps of an upgrade that must be over before the app uses a profile that it has just opened."""
    _apply_withdrawal_log(phone.store)
    old = _OldData(phone.store.database)
    with phone.store.reading():
        marks = set(phone.store.database.state())
    for mark, step in (
        ("has_unfilled_wallet", _fill_wallet),
        ("has_unfilled_subjects", _fill_subjects),
        ("has_unmarked_interests", _mark_interests),
        ("has_unmarked_reports", _mark_reports),
        ("has_unbounded_goals", _bound_goals),
        ("has_unbounded_purchases", _bound_purchases),
    ):
        if mark in marks:
            # A download that this release refuses must not keep the profile from opening.
            with phone.store.transaction(), suppress(InvalidError):
                if old.take_mark(mark):
                    step(phone)


def identify_credential(phone: Phone) -> None:
    """Record which of the key store's credentials belongs to a file from 0.1.0. Call this before using a credential.

    That release kept no hash, and wrote its credential without the mark that later ones add. While the key store is
    locked nothing changes, and whatever needs the credential then fails.
    """
    store = phone.store
    with store.reading():
        if store.state.credential_hash != _UNRECORDED_HASH:
            return
    with suppress(UnavailableError):
        unmarked = [word for word in phone.enrolment.credentials.words() if not word.startswith(MARK)]
        with store.transaction():
            if unmarked and store.state.credential_hash == _UNRECORDED_HASH:
                store.state.credential_hash = hashed(unmarked[0])


def settle_legacy_rounds(session: SyncSession) -> None:
    """Ask the coordinator about the rounds joined under 0.1.0, date their charges, and take back uncounted events.

    Only the coordinator knows which events were counted. A round's dates are believed only if its terms hash to a
    digest on the ledger. A false `counted` could have events sent again, but each sending is charged for. A round that
    the coordinator has pruned is taken to have counted, since its events must not be billed twice.
    """
    phone = session.phone
    old = _OldData(phone.store.database)
    with phone.store.reading():
        if not old.has_legacy_rounds:
            return
    listed = {
        digest_of(round_.encoded_terms): round_
        for round_ in session.call(phone.transport.legacy_rounds)
        if round_.encoded_terms.startswith(_LEGACY_LABEL)
    }
    with phone.store.reading():
        joined = {digest: listed[digest] for digest in old.terms_digests() if digest in listed}
    results_share = phone.config.policy.budget(BudgetShare.RESULTS)
    with session.padded_transaction(pad_seconds(1_000 * len(joined))):
        if not old.has_legacy_rounds:  # The profile was erased meanwhile.
            return
        counted_until = 0.0
        unlisted = old.results_dates()
        for digest, (encoded, counted) in joined.items():
            opens_at, closes_at = _legacy_dates(encoded)
            unlisted.pop(digest, None)
            old.date_charge(digest, latest=closes_at, results_share=results_share)
            if counted:
                counted_until = max(counted_until, opens_at)
        old.send_legacy_events_again(since=max([counted_until, *unlisted.values()]))
        old.has_legacy_rounds = False


def _legacy_dates(encoded: bytes) -> tuple[int, int]:
    """Return when a round of protocol version 1 opened and closed, from its encoded terms."""
    # After the label come the deployment's name with its length, the round's id and its period.
    fields = encoded.removeprefix(_LEGACY_LABEL)
    start = 4 + int.from_bytes(fields[:4]) + 16
    return struct.unpack(">qq", fields[start : start + 16].ljust(16))


def _apply_withdrawal_log(store: Store) -> None:
    """Make the withdrawals that 0.2.0 logged beside a file during a batch that was killed, and delete the log.

    Each line has a random id and what was withdrawn. The file keeps the id of the last line that it has, so a line is
    never applied twice, which could undo a later consent.
    """
    path = Path(f"{store.database.path.resolve()}-withdrawn")
    old = _OldData(store.database)
    with typed_errors(path):
        try:
            text = path.read_text("ascii", "replace")
        except FileNotFoundError:
            return
        # A power cut can leave zeros in place of a later line, and of the line break that it starts with.
        lines = [line.split() for line in text.replace("\0", "\n").splitlines() if line.strip()]
        ids = [line[0] for line in lines]
        with store.transaction():
            first_missing = ids.index(old.last_withdrawal) + 1 if old.last_withdrawal in ids else 0
            for id_, *names in lines[first_missing:]:
                purposes = [purpose for purpose in Purpose if purpose in names]
                store.withdraw(purposes, adulthood="adulthood" in names)
                old.last_withdrawal = id_
        path.unlink(missing_ok=True)


def _fill_wallet(phone: Phone) -> None:
    """Copy the offers that were accepted under 0.1.0 from the catalog that the phone holds into the wallet."""
    store = phone.store
    histories = store.events.histories(phone.clock.today())
    accepted = {id_ for id_, history in histories.items() if history.accepted and not history.dismissed}
    missing = accepted - store.wallet.all().keys()
    for listing, _ in phone.catalog():
        if listing.campaign_id in missing and not listing.experiment:
            store.wallet.put(listing)


def _fill_subjects(phone: Phone) -> None:
    """Store the subjects of an older release's events and entries, from its catalog, its wallet and the goals."""
    store = phone.store
    listings = list(store.wallet.all().values())
    if catalog := store.downloads.find(store.state.catalog):
        with suppress(InvalidError):
            listings += decode_catalog(catalog.read())
    met = store.events.histories(phone.clock.today()).keys() | store.entries.arms().keys()
    for listing in listings:
        if listing.campaign_id in met:
            store.subjects.add(listing.campaign_id, Subject.of(listing.audience, ()))
    for entry in store.entries.all():
        store.subjects.add(entry.campaign_id, Subject.of(Audience(), entry.goals))


def _mark_interests(phone: Phone) -> None:
    """Store an older release's interests again, which notes those that are sensitive in the phone's schema."""
    phone.interests().put(phone.store.interests.all())


def _mark_reports(phone: Phone) -> None:
    """Take an older release's queued reports as sealed under what is sensitive now, so that a later flag stops them."""
    if phone.schema():
        _OldData(phone.store.database).mark_reports(flags_digest(phone))


def _bound_purchases(phone: Phone) -> None:
    """Count an older release's purchases, and forget the oldest if they are beyond the limits."""
    log = phone.purchase_log()
    log.renew_likes()
    log.keep_within_limits()


def _bound_goals(phone: Phone) -> None:
    """Give the goals of an older release's entries a public bound, and never report an entry that is over it.

    The bound sets a round's padding, so it cannot come from the entries themselves. All arms are dropped alike.
    """
    store = phone.store
    state = store.state
    widest = max(state.widest_goals, OLD_GOALS_BYTES)
    schema = store.downloads.find(state.schema)
    catalog = store.downloads.find(state.catalog)
    if schema and catalog and catalog.size_bytes <= limits.MAX_CATALOG_DOWNLOAD_BYTES:
        with suppress(InvalidError):
            widest = max(widest, decoding.widest_goals(schema, phone.config.sensitive, catalog))
    state.widest_goals = widest
    store.entries.stop_reporting_campaigns(_OldData(store.database).campaigns_with_goals_over(widest))
