"""The course of one sync: finish an erasure, enrol, fetch what changed, report to open rounds, and fetch pictures."""

import math
import random
from contextlib import AbstractContextManager, suppress

from horoball import limits
from horoball.errors import (
    ConflictError,
    ExhaustedError,
    HoroballError,
    InvalidError,
    NotFoundError,
    RefusedError,
    UnauthenticatedError,
)
from horoball.private_sum.proof import Layout
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.shares import WORD
from horoball.private_sum.terms import PROTOCOL_VERSION, Terms
from horoball_sdk import decoding, upgrading
from horoball_sdk.key_store import KEY_STORE_UNAVAILABLE
from horoball_sdk.phone import Phone
from horoball_sdk.store.errors import StorageError
from horoball_sdk.store.ledger import QueuedReport
from horoball_sdk.sync import downloading, enrolling, rehearsal, reporting, schedule
from horoball_sdk.sync.result import (
    LONGEST_WAIT_SECONDS,
    METERED_BYTES,
    NOT_READY_SECONDS,
    SKIPPED_SECONDS,
    Conditions,
    Outcome,
    SyncResult,
)
from horoball_sdk.sync.session import SyncSession
from horoball_sdk.sync.timing_slots import OUT_OF_TIME, TimingSlots, out_of_time, pad_seconds
from horoball_sdk.sync.transport import CheckIn
from horoball_sdk.vetting import flags_digest, vet_all
from horoball_sdk.wallet import renew_wallet

FIRST_BACKOFF_SECONDS = 4
LONGEST_BACKOFF_SECONDS = 6 * 3_600
_REPORT_FRAME_BYTES = 512
"""More than a report takes beside its vector and its proof."""
_UPGRADE_REASONS = ("UNKNOWN_PROTOCOL", "UNKNOWN_TASK", "UNKNOWN_OBJECTIVE")
"""The reasons of the refusals that a newer SDK would not make."""
_ROUND_REFUSALS = (InvalidError, RefusedError, ExhaustedError)
"""The errors with which a phone leaves out one round and goes on with its sync."""


class Sync:
    """A single sync of a phone with its coordinator. The caller holds the profile's sync lock while it runs."""

    def __init__(self, phone: Phone, conditions: Conditions, slots: TimingSlots) -> None:
        self._phone = phone
        self._store = phone.store
        self._state = phone.store.state
        self._conditions = conditions
        self._session = SyncSession(phone, slots)
        self._result = self._session.result
        self._server_time: float | None = None
        """The coordinator's clock at this sync's check-in: None before it, and zero if the reply told no time."""
        self._has_put_off_a_round = False

    def run(self, connection: AbstractContextManager[None]) -> SyncResult:
        """Run the sync. Only a StorageError is raised: trouble with a server or the key store is in the result.

        The coordinator can time each call and the hang-up. So all work on personal data comes before the first or
        after the last, apart from joining a round and taking a report off the outbox, which are padded.
        """
        result = self._result
        with self._store.transaction():
            if seconds := schedule.backoff_left(self._phone, self._conditions):
                return SyncResult(outcome=Outcome.BACKING_OFF, next_sync_seconds=seconds)
            is_erasing = self._state.erasing
            reason_to_skip = self._reason_to_skip()
        with connection:
            try:
                if is_erasing:
                    enrolling.finish_erasure(self._session)
                    with self._store.transaction():
                        reason_to_skip = self._reason_to_skip()
                result.outcome = reason_to_skip or self._exchange()
                if reason_to_skip in (Outcome.NO_CONSENT, Outcome.NOT_ENROLLED):
                    result.next_sync_seconds = NOT_READY_SECONDS
            except StorageError:
                raise
            except HoroballError as error:
                result.outcome = Outcome.FAILED
                result.error = error
            if self._session.slots.has_called:
                self._session.slots.wait()
        hung_up_at = self._phone.clock.now()
        with suppress(RefusedError):  # The profile was closed meanwhile.
            if result.error:
                self._back_off(result.error)
            with self._store.transaction():
                self._plan_next_sync(hung_up_at)
            # The plan is committed first, or only a phone that is killed in a long tidying would be due at once.
            with self._store.transaction():
                self._tidy()
        if self._session.slots.has_called and (wait := result.next_sync_seconds):
            # The wait runs from the hang-up, so that the time of the next sync does not show how long tidying took.
            result.next_sync_seconds -= max(self._phone.clock.now() - hung_up_at, 0) % wait
        result.upgrade_needed |= any(refusal.reason in _UPGRADE_REASONS for refusal in result.refusals)
        return result

    def _reason_to_skip(self) -> Outcome | None:
        """Return why the sync can do no more than finish an erasure, or None. The caller provides the transaction."""
        if not self._store.consents.given():
            return Outcome.NO_CONSENT
        if not (self._state.enrolled or self._state.enrolment_code):
            return Outcome.NOT_ENROLLED
        return Outcome.BATTERY_LOW if self._conditions.battery_low else None

    def _exchange(self) -> Outcome:
        self._prepare()
        enrolling.enrol(self._session)
        check_in = self._check_in()
        if not self._conditions.downloads_only:
            self._report(check_in)
        if self._has_put_off_a_round:
            raise out_of_time()
        if not self._conditions.metered:
            downloading.fetch_pictures(self._session)
        wait = min(max(check_in.next_sync_seconds, 1), LONGEST_WAIT_SECONDS) * random.uniform(0.9, 1.1)
        self._result.next_sync_seconds = min(wait, SKIPPED_SECONDS) if self._conditions.metered else wait
        return Outcome.METERED if self._conditions.metered else Outcome.SYNCED

    def _prepare(self) -> None:
        """Do what need not wait for the check-in, and whose time would say something of the person."""
        with self._store.transaction(), suppress(InvalidError):
            self._finish_adopting()  # The last sync may have been killed before it could.
        with self._store.reading(), suppress(InvalidError):
            is_first = not self._state.checked_in_at
            # These are cached or not by what the app has shown the person.
            self._phone.schema()
            self._phone.catalog()
            self._phone.model()
        if is_first:
            with self._store.transaction():
                self._store.actions.keep_from(self._phone.clock.now())
                self._store.purchases.keep_from(self._phone.clock.now())

    def _report(self, check_in: CheckIn) -> None:
        """Send what earlier syncs have queued, and then join and report to each open round."""
        self._send_queued(check_in)
        if check_in.protocol_version == PROTOCOL_VERSION:
            upgrading.settle_legacy_rounds(self._session)
            for terms in check_in.rounds[: limits.MAX_OPEN_ROUNDS]:
                self._report_to(terms, check_in)
        else:
            message = f"The coordinator does not speak version {PROTOCOL_VERSION} of the protocol, as this SDK does."
            self._result.refusals.append(RefusedError("OTHER_PROTOCOL", message))

    def _check_in(self) -> CheckIn:
        """Ask the coordinator what is new, note its clock, and adopt what it has published."""
        check_in = self._session.call(self._phone.transport.check_in)
        now = self._phone.clock.now()
        server_time = max(check_in.server_time, 0)
        # This is noted first, since a newer coordinator may publish something that fails the sync.
        self._result.upgrade_needed = check_in.protocol_version > PROTOCOL_VERSION
        published = None
        try:
            published = downloading.fetch_published(self._session, check_in, metered=self._conditions.metered)
        finally:  # The clocks are noted even if a download has failed.
            with self._store.transaction():
                self._session.require_consent()
                self._state.deployment = self._phone.config.deployment
                self._state.coordinator_time = server_time or now
                self._state.checked_in_at = now
                self._result.clock_error_seconds = self._phone.time().error_seconds
                if published:
                    downloading.adopt(self._session, check_in, published)
            self._server_time = server_time
        return check_in

    def _send_queued(self, check_in: CheckIn) -> None:
        """Send the outbox's reports that the network suits, oldest first."""
        outbox = self._store.outbox
        while True:
            with self._store.transaction():
                queued = (
                    outbox.oldest("results", METERED_BYTES) if self._conditions.metered else outbox.oldest()
                )
                if queued is None:
                    return
                stops = self._store.sync_lock.stops
                objection = self._objection_to(queued, check_in)
            if self._session.wait_for_slot(stops):
                self._send(queued, objection, is_new=False)

    def _objection_to(self, queued: QueuedReport, check_in: CheckIn) -> HoroballError | None:
        """Return why a queued report's shares must not be sent, or None. It goes by public facts alone."""
        if self._state.schema != check_in.schema_digest or queued.flags_digest != flags_digest(self._phone):
            message = "The taxonomy, or what is sensitive in it, has changed since the report was sealed."
            return RefusedError("OTHER_SCHEMA", message)
        # Only the coordinator knows whether an earlier try at a report of results got through.
        if queued.task != "results" and self._phone.time().earliest >= queued.closes_at:
            return Rejection.ROUND_CLOSED.error()
        return None

    def _send(self, queued: QueuedReport, objection: HoroballError | None, *, is_new: bool) -> None:
        """Upload a queued report unless there is an objection, and take it off the outbox once that is settled.

        In spite of an objection, a report of results goes with blank shares. The answer says if it was counted before.
        """
        is_lost = False
        try:
            if objection and queued.task != "results":
                raise objection
            report = reporting.blanked(queued.report) if objection else queued.report
            self._session.slots.call(self._phone.transport.upload, self._session.credential, report)
            self._result.uploaded_bytes += len(report)
            self._result.reported.append(queued.task)
        except ConflictError as refusal:
            # The round has a report from a copy of this phone, with the same events.
            self._result.refusals.append(refusal)
        except (RefusedError, InvalidError, NotFoundError) as refusal:
            self._result.refusals.append(objection or refusal)
            is_lost = True
        self._take_off_outbox(queued, is_new=is_new, takes_back=is_lost and queued.task == "results")

    def _take_off_outbox(self, queued: QueuedReport, *, is_new: bool, takes_back: bool) -> None:
        """Delete a queued report and, if `takes_back`, make its events and outcomes pending again.

        Deleting an earlier sync's report is padded too, since SQLite moves what the person has stored behind it.
        """
        pad = pad_seconds(0 if is_new else len(queued.report) // WORD.itemsize)
        is_padded = takes_back or not is_new
        with self._session.padded_transaction(pad) if is_padded else self._store.transaction():
            self._store.outbox.remove(queued)
            if takes_back:
                self._store.send_again({queued.terms_digest})

    def _report_to(self, terms: Terms, check_in: CheckIn) -> None:
        """Join a round if the phone wants to and may, and send its report."""
        round_ = self._round_to_join(terms, check_in)
        if round_ is None:
            return
        try:
            pad = rehearsal.pad_for(self._phone, round_) if self._session.slots.has_time_for(0) else math.inf
            if not self._session.slots.has_time_for(pad):
                rehearsal.forget()
                self._has_put_off_a_round = True  # A smaller one that follows may still fit.
                return
            with self._session.padded_transaction(pad):
                queued = reporting.join(self._phone, round_)
                stops = self._store.sync_lock.stops
        except _ROUND_REFUSALS as refusal:
            self._result.refusals.append(refusal)
            return
        if queued is None:
            return
        if self._session.wait_for_slot(stops):
            self._send(queued, None, is_new=True)
        else:  # Only the outbox tells whether the person's withdrawal covers this report.
            self._send_queued(check_in)

    def _round_to_join(self, terms: Terms, check_in: CheckIn) -> reporting.Round | None:
        """Check a round and fetch its public inputs. Return None if the phone leaves the round out."""
        phone = self._phone
        if self._conditions.metered and not _suits_metered_network(terms):
            return None
        try:
            with self._store.reading():
                if not reporting.wanted(phone, terms):
                    return None
                reporting.check_terms(phone, terms, check_in.schema_digest)
            helper_key = check_in.helper_key.verified(
                phone.config.helper_key, now=phone.clock.now(), primitives=phone.primitives
            )
        except _ROUND_REFUSALS as refusal:
            self._result.refusals.append(refusal)
            return None
        # A download that fails is no refusal of one round, and fails the whole sync.
        schema = self._session.fetch(terms.schema_digest)
        inputs = self._session.fetch(terms.inputs_digest)
        abandoned = frozenset(check_in.abandoned_rounds[-limits.MAX_ABANDONED_ROUNDS :])
        try:
            task = decoding.task_of(terms.task, schema, inputs)
            return reporting.Round(terms, task, check_in.coordinator_key, helper_key, abandoned)
        except _ROUND_REFUSALS as refusal:
            self._result.refusals.append(refusal)
            return None

    def _back_off(self, error: HoroballError) -> None:
        """Decide how long the app should wait after a failed sync, and store the wait if the failure was a call's."""
        state = self._state
        wait = 0.0
        if error.reason in (KEY_STORE_UNAVAILABLE, OUT_OF_TIME):
            wait = NOT_READY_SECONDS
        elif not isinstance(error, UnauthenticatedError):
            with self._store.transaction():
                ceiling = min(FIRST_BACKOFF_SECONDS << min(state.failures, 20), LONGEST_BACKOFF_SECONDS)
                asked = min(max(error.retry_seconds, 0), LONGEST_WAIT_SECONDS)
                wait = asked + ceiling * random.uniform(0.5, 1)
                state.failures += 1
                state.failed_at = self._phone.clock.now()
                state.backoff_seconds = wait
                state.was_offline = error.reason == "UNREACHABLE"
        elif self._session.credential:
            self._phone.enrolment.refused(self._session.credential)  # Waiting cannot help a revoked phone.
        self._result.next_sync_seconds = wait

    def _plan_next_sync(self, hung_up_at: float) -> None:
        """Store when the next sync is due, and end the backoff after a sync that worked."""
        state = self._state
        error = self._result.error
        if self._server_time is not None and state.checked_in_at:
            state.hung_up_at = hung_up_at
        if self._server_time is not None:
            self._result.next_sync_seconds = max(
                self._result.next_sync_seconds, schedule.least_wait(self._phone)
            )
        if error and error.reason == OUT_OF_TIME:
            state.next_sync_at = 0
        # An erasure clears the check-in.
        elif self._session.slots.has_called and (error or state.checked_in_at):
            state.next_sync_at = hung_up_at + self._result.next_sync_seconds
        if self._session.slots.has_called and not error:
            state.failures = 0
            state.failed_at = 0
            state.backoff_seconds = 0
            state.was_offline = False

    def _tidy(self) -> None:
        """After a check-in, finish adopting what was published, and delete and redate data by both clocks."""
        if self._server_time is None or not self._state.checked_in_at:  # An erasure clears the check-in.
            return
        self._finish_adopting()
        time = self._phone.time()
        passed = min(time.earliest, self._server_time)
        self._store.expire(passed)
        self._phone.purchase_log().expire(passed)
        renew_wallet(self._phone, passed)
        vet_all(self._phone)
        if self._server_time and not time.error_seconds:
            self._store.redate_future(time.own, self._phone.clock.today())

    def _finish_adopting(self) -> None:
        """Delete the files and pictures that are out of use, and look up names in a new schema.

        Later downloads and pads show whether this was done, so no sync may call while it is left over from the last.
        Otherwise a coordinator could tell whether a tidying outlasted the app, which depends on the person.
        """
        self._store.prune_downloads()
        self._store.wallet.copy_pictures()
        self._store.pictures.keep_only(self._phone.catalog_pictures())
        self._phone.resolve_interests()


def _suits_metered_network(terms: Terms) -> bool:
    """Return whether a round is one of results whose report is small, by its public terms alone."""
    if terms.task != "results" or terms.length < 1:
        return False
    layout = Layout(terms.length)
    return layout.cells * WORD.itemsize + layout.proof_bytes + _REPORT_FRAME_BYTES <= METERED_BYTES
