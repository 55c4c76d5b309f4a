"""One sync: finish an erasure, enrol, send what is queued, fetch what changed, and join the open rounds."""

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
    UnavailableError,
)
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.terms import PROTOCOL_VERSION, Terms
from horoball_sdk import decoding, wallet
from horoball_sdk.key_store import KEY_STORE_UNAVAILABLE
from horoball_sdk.phone import Phone
from horoball_sdk.store.errors import StorageError
from horoball_sdk.store.outbox import QueuedReport
from horoball_sdk.sync import downloading, enrolling, legacy_rounds, reporting
from horoball_sdk.sync.result import (
    LONGEST_WAIT_SECONDS,
    NOT_READY_SECONDS,
    SKIPPED_SECONDS,
    Conditions,
    Outcome,
    SyncResult,
)
from horoball_sdk.sync.session import Session
from horoball_sdk.sync.transport import CheckIn

FIRST_BACKOFF_SECONDS = 4
LONGEST_BACKOFF_SECONDS = 6 * 3_600
_UNKNOWN = ("UNKNOWN_PROTOCOL", "UNKNOWN_TASK", "UNKNOWN_OBJECTIVE")
"""The refusals that a newer SDK would not make."""


class Sync:
    """The caller holds the sync lock."""

    def __init__(self, phone: Phone, conditions: Conditions, timeout_seconds: float) -> None:
        self._phone, self._store, self._transport = phone, phone.store, phone.transport
        self._session = session = Session(phone, timeout_seconds)
        self._state, self._pacer, self._result = phone.store.state, session.pacer, session.result
        self._conditions = conditions
        self._has_checked_in = False
        self._heard = 0.0
        """The coordinator's clock at this sync's check-in, or zero if it told no time."""

    def run(self, connection: AbstractContextManager[None]) -> SyncResult:
        """Trouble with the network, a server or the key store is part of the result. Only a StorageError is raised."""
        state, result = self._state, self._result
        with self._store.transaction():
            failed_at, wait = state.failed_at, state.backoff_seconds
            is_excused = self._conditions.network_returned and state.was_offline
        waited = self._session.started_at - failed_at
        if 0 <= waited < wait and not is_excused:
            return SyncResult(outcome=Outcome.BACKING_OFF, next_sync_seconds=wait - waited)
        with connection:
            try:
                enrolling.finish_erasure(self._session)
                result.outcome = self._reason_to_skip() or self._exchange()
            except StorageError:
                raise
            except HoroballError as error:
                result.outcome, result.error = Outcome.FAILED, error
            with suppress(RefusedError):  # The profile was closed meanwhile.
                if result.error:
                    self._back_off(result.error)
                self._tidy()
            if self._pacer.has_called:  # The coordinator sees the phone hang up, so that keeps to a slot too.
                self._pacer.wait()
        result.upgrade_needed |= any(refusal.reason in _UNKNOWN for refusal in result.refusals)
        return result

    def _reason_to_skip(self) -> Outcome | None:
        with self._store.transaction():
            consents, has_code = (
                self._store.consents.given(),
                self._state.enrolled or self._state.enrolment_code,
            )
        if not (consents and has_code):
            self._result.next_sync_seconds = NOT_READY_SECONDS
            return Outcome.NOT_ENROLLED if consents else Outcome.NO_CONSENT
        return Outcome.BATTERY_LOW if self._conditions.battery_low else None

    def _exchange(self) -> Outcome:
        enrolling.enrol(self._session)
        may_report = not (self._conditions.metered or self._conditions.downloads_only)
        check_in = self._report() if may_report else self._check_in()
        wait = min(max(check_in.next_sync_seconds, 1), LONGEST_WAIT_SECONDS) * random.uniform(0.9, 1.1)
        self._result.next_sync_seconds = min(wait, SKIPPED_SECONDS) if self._conditions.metered else wait
        return Outcome.METERED if self._conditions.metered else Outcome.SYNCED

    def _report(self) -> CheckIn:
        try:
            is_sent = self._send_queued()
        except UnavailableError as error:
            if error.reason == "HELPER_UNAVAILABLE":  # The coordinator is up, so the catalog need not expire.
                self._check_in()
            raise
        check_in = self._check_in()
        if not is_sent:
            self._send_queued()
        if check_in.protocol_version == PROTOCOL_VERSION:
            self._settle_legacy_rounds()
            for terms in check_in.rounds[: limits.MAX_OPEN_ROUNDS]:
                if self._join(terms, check_in):
                    self._send_queued()
        else:
            message = f"The coordinator does not speak version {PROTOCOL_VERSION} of the protocol, as this SDK does."
            self._result.refusals.append(RefusedError("OTHER_PROTOCOL", message))
        return check_in

    def _check_in(self) -> CheckIn:
        check_in, now = self._session.call(self._transport.check_in), self._phone.clock.now()
        # Noted first, since a newer coordinator may publish something that fails the sync.
        self._result.upgrade_needed = check_in.protocol_version > PROTOCOL_VERSION
        with self._store.transaction():
            self._session.require_consent()
            if not self._state.checked_in_at:
                self._phone.catalog()
                wallet.renew(self._phone, 0)  # What was accepted under 0.1.0 is only in the old catalog.
                self._store.actions.keep_from(now)
            self._heard, self._state.deployment = max(check_in.server_time, 0), self._phone.config.deployment
            self._state.coordinator_time, self._state.checked_in_at = self._heard or now, now
            self._result.clock_error_seconds = self._phone.time().error_seconds
        self._has_checked_in = True
        downloading.adopt(self._session, check_in, metered=self._conditions.metered)
        return check_in

    def _tidy(self) -> None:
        """Delete what has expired and mend dates, now that there is a second clock to go by."""
        state = self._state
        with self._store.transaction():
            if self._pacer.has_called and not self._result.error:
                state.failures = state.failed_at = state.backoff_seconds = state.was_offline = False
            if self._has_checked_in and state.checked_in_at:
                time = self._phone.time()
                self._phone.catalog()  # Decoded whether or not the wallet needs it.
                self._store.expire(passed := min(time.earliest, self._heard))
                wallet.renew(self._phone, passed)
                if self._heard and not time.error_seconds:
                    self._store.bring_back(time.own, self._phone.clock.today())

    def _send_queued(self) -> bool:
        """False if a report was left until the coordinator's clock has said whether its round has closed."""
        while True:
            with self._store.transaction():
                queued, stops, time = (
                    self._store.outbox.oldest(),
                    self._session.stops,
                    self._phone.time(),
                )
            if queued is None:
                return True
            # Only the coordinator knows if an earlier try got through, and the events in results depend on that.
            is_late = time.earliest >= queued.closes_at and queued.task != "results"
            if is_late and not self._has_checked_in:
                return False
            if self._session.wait_for_slot(stops):
                self._send(queued, is_late=is_late)

    def _send(self, queued: QueuedReport, *, is_late: bool) -> None:
        is_lost = False
        try:
            if is_late:
                raise Rejection.ROUND_CLOSED.error()
            self._pacer.call(self._transport.upload, self._session.credential, queued.report)
            self._result.uploaded_bytes += len(queued.report)
            self._result.reported.append(queued.task)
        except (RefusedError, InvalidError, ConflictError, NotFoundError) as refusal:
            self._result.refusals.append(refusal)
            # A conflict is with a copy of this phone's report.
            is_lost = not isinstance(refusal, ConflictError)
        takes_back = is_lost and queued.task == "results"
        with self._phone.padded_transaction(0) if takes_back else self._store.transaction():
            self._store.outbox.remove(queued)
            self._store.send_again({queued.terms_digest} if takes_back else set())

    def _settle_legacy_rounds(self) -> None:
        with self._store.transaction():
            has_legacy_rounds = self._state.has_legacy_rounds
        if has_legacy_rounds:
            rounds = self._session.call(self._transport.legacy_rounds)
            with self._phone.padded_transaction(1_000 * len(rounds)):
                legacy_rounds.settle(self._phone, rounds)

    def _join(self, terms: Terms, check_in: CheckIn) -> bool:
        phone = self._phone
        try:
            with self._store.transaction():
                if not reporting.wanted(phone, terms):
                    return False
                reporting.check_terms(phone, terms)
            helper_key = check_in.helper_key.verified(phone.config.helper_key, now=phone.clock.now())
        except (InvalidError, RefusedError, ExhaustedError) as refusal:
            self._result.refusals.append(refusal)
            return False
        schema, inputs = (
            downloading.fetch(self._session, one) for one in (terms.schema_digest, terms.inputs_digest)
        )
        try:
            reporting.join(
                phone,
                terms,
                decoding.task_of(terms.task, schema, inputs),
                categories=len(decoding.published_schema(schema).taxonomy),
                coordinator_key=check_in.coordinator_key,
                helper_key=helper_key,
                abandoned=frozenset(check_in.abandoned_rounds),
            )
        except (InvalidError, RefusedError, ExhaustedError) as refusal:
            self._result.refusals.append(refusal)
            return False
        return True

    def _back_off(self, error: HoroballError) -> None:
        state, wait = self._state, 0.0
        if error.reason == KEY_STORE_UNAVAILABLE:
            wait = NOT_READY_SECONDS
        elif not isinstance(error, UnauthenticatedError):
            with self._store.transaction():
                ceiling = min(FIRST_BACKOFF_SECONDS << min(state.failures, 20), LONGEST_BACKOFF_SECONDS)
                asked = min(max(error.retry_seconds, 0), LONGEST_WAIT_SECONDS)
                wait = asked + ceiling * random.uniform(0.5, 1)
                state.failures += 1
                state.failed_at, state.backoff_seconds = self._phone.clock.now(), wait
                state.was_offline = error.reason == "UNREACHABLE"
        elif self._session.credential:
            self._phone.enrolment.refused(self._session.credential)  # Waiting cannot help a revoked phone.
        self._result.next_sync_seconds = wait
