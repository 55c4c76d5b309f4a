"""One sync: finish an erasure, enrol, send what is queued, fetch what changed, and join the open rounds."""

import random
from collections.abc import Callable
from contextlib import suppress

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.credentials import Role, new_credential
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
from horoball.purposes import Purpose
from horoball.wire.public import digest_of
from horoball_sdk import decoding
from horoball_sdk.phone import Phone
from horoball_sdk.store.database import StorageError
from horoball_sdk.store.downloads import Download
from horoball_sdk.store.outbox import QueuedReport
from horoball_sdk.sync import legacy_rounds, reporting
from horoball_sdk.sync.pacing import Pacer, Reply
from horoball_sdk.sync.result import Conditions, Outcome, SyncResult
from horoball_sdk.sync.transport import CheckIn

FIRST_BACKOFF_SECONDS = 4
LONGEST_BACKOFF_SECONDS = 6 * 3_600
LONGEST_WAIT_SECONDS = 7 * DAY_SECONDS
"""No server can put the next sync, or a catalog's expiry, further off."""
_UNKNOWN = ("UNKNOWN_PROTOCOL", "UNKNOWN_TASK", "UNKNOWN_OBJECTIVE")
"""The refusals that a newer SDK would not make."""
_EMPTY = digest_of(b"")
"""The digest of a catalog with no campaigns."""


class Sync:
    def __init__(self, phone: Phone, timeout_seconds: float) -> None:
        self._phone, self._store, self._transport = phone, phone.store, phone.transport
        self._state, self._pacer = phone.store.state, Pacer(phone.clock, timeout_seconds)
        self._started = phone.clock.now()
        self._result = SyncResult()
        self._credential = ""

    def run(self, conditions: Conditions) -> SyncResult:
        """Trouble with the network or a server is part of the result. Only a StorageError is raised."""
        with self._store.transaction():
            failed_at, wait = self._state.failed_at, self._state.backoff_seconds
        if 0 <= self._started - failed_at < wait:
            return SyncResult(outcome=Outcome.BACKING_OFF, next_sync_seconds=failed_at + wait - self._started)
        try:
            self._finish_erasure()
            self._result.outcome = self._reason_to_skip(conditions) or self._exchange()
            if failed_at:
                with self._store.transaction():
                    self._state.failures = self._state.failed_at = self._state.backoff_seconds = 0
        except StorageError:
            raise
        except HoroballError as error:
            self._result.outcome, self._result.error = Outcome.FAILED, error
            with suppress(RefusedError):  # The profile was closed meanwhile.
                self._back_off(error)
        self._result.upgrade_needed |= any(refusal.reason in _UNKNOWN for refusal in self._result.refusals)
        return self._result

    def _reason_to_skip(self, conditions: Conditions) -> Outcome | None:
        with self._store.transaction():
            if not self._store.consents.given():
                return Outcome.NO_CONSENT
            if not (self._state.enrolled or self._state.enrolment_code):
                return Outcome.NOT_ENROLLED
        return (
            Outcome.METERED if conditions.metered else Outcome.BATTERY_LOW if conditions.battery_low else None
        )

    def _exchange(self) -> Outcome:
        self._enrol()
        try:
            self._send_queued()
        except UnavailableError as error:
            if error.reason == "HELPER_UNAVAILABLE":  # The coordinator is up, so the catalog need not expire.
                self._check_in()
            raise
        check_in = self._check_in()
        if check_in.protocol_version == PROTOCOL_VERSION:
            self._settle_legacy_rounds()
            for terms in check_in.rounds[: limits.MAX_OPEN_ROUNDS]:
                if self._join(terms, check_in):
                    self._send_queued()
        else:
            message = f"The coordinator does not speak version {PROTOCOL_VERSION} of the protocol, as this SDK does."
            self._result.refusals.append(RefusedError("OTHER_PROTOCOL", message))
        with self._store.transaction():
            self._store.expire(self._phone.clock.now())
        wait = min(max(check_in.next_sync_seconds, 1), LONGEST_WAIT_SECONDS)
        self._result.next_sync_seconds = wait * random.uniform(0.9, 1.1)
        return Outcome.SYNCED

    def _check_in(self) -> CheckIn:
        check_in = self._call(self._transport.check_in)
        # Noted first, since a newer coordinator may publish something that fails the sync.
        self._result.upgrade_needed = check_in.protocol_version > PROTOCOL_VERSION
        self._adopt(check_in)
        return check_in

    def _call(self, method: Callable[..., Reply], *arguments: object) -> Reply:
        """Make a call, unless the person has withdrawn or erased meanwhile."""
        while True:
            with self._store.transaction():
                stops = self._store.stops
                self._require_consent()
            if self._wait_for_slot(stops):
                return self._pacer.call(method, self._credential, *arguments)

    def _require_consent(self) -> None:
        self._store.consents.require()
        if self._state.erasing:
            raise UnavailableError("ERASED", "The profile was erased meanwhile.")

    def _wait_for_slot(self, stops: int) -> bool:
        """False if what was read before the wait may no longer be sent."""
        self._pacer.wait()
        return self._store.stops == stops

    def _finish_erasure(self) -> None:
        with self._store.transaction():
            if not self._state.erasing:
                return
        if credential := self._phone.key_store.load():
            # An unknown credential means that an earlier request got through.
            with suppress(UnauthenticatedError):
                self._pacer.wait()
                self._pacer.call(self._transport.delete, credential)
            self._phone.key_store.delete()
        with self._store.transaction():
            self._state.erasing = False
        self._result.erased = True

    def _enrol(self) -> None:
        with self._store.transaction():
            self._require_consent()
            enrolled, stops = self._state.enrolled, self._store.stops
            code, self._credential = self._state.enrolment_code, self._phone.key_store.load() or ""
            if not self._credential:
                # Saved before it is sent, so that a lost reply can be repeated and an erasure can name it.
                self._credential = new_credential(Role.DEVICE)
                self._phone.key_store.save(self._credential)
        if enrolled or not code:
            return
        if not self._wait_for_slot(stops):
            self._enrol()
            return
        self._pacer.call(self._transport.enrol, code, self._credential)
        with self._store.transaction():
            if not self._state.erasing:
                self._state.enrolment_code, self._state.enrolled = "", True

    def _send_queued(self) -> None:
        while True:
            with self._store.transaction():
                queued, stops = self._store.outbox.oldest(), self._store.stops
            if queued is None:
                return
            if self._wait_for_slot(stops):
                self._send(queued)

    def _send(self, queued: QueuedReport) -> None:
        is_lost = False
        try:
            # Only the coordinator knows if an earlier try got through, and the events in results depend on that.
            if self._phone.clock.now() >= queued.closes_at and queued.task != "results":
                raise Rejection.ROUND_CLOSED.error()
            self._pacer.call(self._transport.upload, self._credential, queued.report)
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

    def _adopt(self, check_in: CheckIn) -> None:
        """Take up the published schema, model and catalog together, once each has passed its checks."""
        phone, state, flags = self._phone, self._state, self._phone.config.sensitive
        with self._store.transaction():
            wants_offers = self._store.consents.given(Purpose.OFFERS)
        schema, model = self._fetch(check_in.schema_digest), self._fetch(check_in.model_digest)
        catalog = self._fetch(check_in.catalog_digest if wants_offers else _EMPTY)
        decoding.catalog_of(schema, flags, catalog)
        own_schema, is_usable = decoding.own_schema(schema, flags), self._can_use(schema, model)
        with self._store.transaction():
            self._store.consents.require()
            last_good = state.model if schema.digest == state.schema else b""
            state.model, state.refused_model = (model.digest, b"") if is_usable else (last_good, model.digest)
            state.resolving = resolving = state.resolving or schema.digest != state.schema
            state.schema, state.catalog = schema.digest, catalog.digest
            self._store.downloads.keep([schema, model, catalog])
            if catalog.digest != _EMPTY:
                state.catalog_at = self._started
                state.catalog_seconds = min(check_in.catalog_lifetime_seconds, LONGEST_WAIT_SECONDS)
        if resolving:
            # The index of names is built first, whether or not this person's words will need it.
            with phone.padded_transaction(len(own_schema.taxonomy.by_text)):
                phone.interests().resolve_pending()
                state.resolving = False

    def _can_use(self, schema: Download, model: Download) -> bool:
        try:
            decoding.model_of(schema, model)
        except InvalidError as refusal:
            self._result.refusals.append(refusal)
            return False
        return True

    def _settle_legacy_rounds(self) -> None:
        with self._store.transaction():
            has_legacy_rounds = self._state.has_legacy_rounds
        if has_legacy_rounds:
            rounds = self._call(self._transport.legacy_rounds)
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
        schema, inputs = self._fetch(terms.schema_digest), self._fetch(terms.inputs_digest)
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

    def _fetch(self, digest: bytes) -> Download:
        with self._store.transaction():
            if found := self._store.downloads.find(digest):
                return found
        content = b"" if digest == _EMPTY else self._call(self._transport.download, digest)
        self._result.downloaded_bytes += len(content)
        if digest_of(content) != digest:
            raise InvalidError(
                "WRONG_DOWNLOAD", "The coordinator sent bytes that do not have the digest it named."
            )
        return self._store.downloads.receive(digest, content)

    def _back_off(self, error: HoroballError) -> None:
        state, wait = self._state, 0.0
        with self._store.transaction():
            if not isinstance(error, UnauthenticatedError):
                ceiling = min(FIRST_BACKOFF_SECONDS << min(state.failures, 20), LONGEST_BACKOFF_SECONDS)
                wait = min(max(error.retry_seconds, 0), LONGEST_WAIT_SECONDS) + ceiling * random.uniform(
                    0.5, 1
                )
                state.failures += 1
                state.failed_at, state.backoff_seconds = self._phone.clock.now(), wait
            elif state.enrolled:
                # Waiting cannot help, so a revoked phone falls back on a code. It needs a new credential too,
                # since the coordinator deletes a revoked one again whenever it replays its log.
                self._phone.key_store.delete()
                state.enrolled = False
            else:
                state.enrolment_code = ""
        self._result.next_sync_seconds = wait
