"""One person's profile: the whole of the SDK's API."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Self

import numpy as np

from horoball import limits
from horoball.app_config import AppConfig
from horoball.clock import Clock, SystemClock
from horoball.credentials import Role, role_of
from horoball.errors import HoroballError, InvalidError, RefusedError
from horoball.purposes import Purpose
from horoball.schema import Schema
from horoball.schema.taxonomy import fold
from horoball.text import check_text
from horoball_sdk import actions, rights
from horoball_sdk.imports import Matches, match_entries, read_export
from horoball_sdk.interests import STATED, Guess, Interest, Interests
from horoball_sdk.key_store import DatabaseKeyStore, KeyStore
from horoball_sdk.offers import Acceptance, Offer, Responses, best_offers
from horoball_sdk.phone import Phone
from horoball_sdk.store.consents import Receipt
from horoball_sdk.store.entries import Entry
from horoball_sdk.store.ledger import Ledger, Spending
from horoball_sdk.store.preferences import BlockKind
from horoball_sdk.store.store import Store
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_sdk.sync.result import Conditions, Outcome, SyncResult
from horoball_sdk.sync.sync import Sync
from horoball_sdk.sync.transport import Call, Statement, Transport

TIMEOUT_SECONDS = 60.0


class Profile:
    """A person's data in one SQLite file. It is safe across threads, and a context manager.

    Only `sync`, `statement` and `export` use the network, and no other method waits for them. Until the
    person consents to something, every method that would store anything raises RefusedError (NO_CONSENT).
    A category is named by its id, its name, or its path such as "Food > Coffee".
    """

    def __init__(
        self,
        path: Path | str | Store,
        config: AppConfig,
        *,
        key_store: KeyStore | None = None,
        transport: Transport | None = None,
        clock: Clock | None = None,
    ) -> None:
        """Open the profile in the file at `path`, creating it if need be, or in a store that is already open."""
        self._store = store = path if isinstance(path, Store) else Store(path)
        self._own_transport = GrpcTransport(config.coordinator)
        self._syncing = threading.Lock()
        self._phone = Phone(
            config,
            store,
            Ledger(store.database, config.policy),
            key_store or DatabaseKeyStore(store),
            transport or self._own_transport,
            clock or SystemClock(),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file, and cancel any call under way."""
        self._store.database.close()
        self._own_transport.close()

    def batch(self) -> AbstractContextManager[None]:
        """Make the edits of a `with` block one write, whole or not at all."""
        return self._store.transaction()

    # Consent

    def consent(self, *purposes: Purpose, notice_version: str) -> None:
        """Record that the person agreed to these purposes, having read this version of the app's notice."""
        check_text(notice_version, field="notice_version", limit=limits.MAX_TITLE_CHARACTERS)
        with self._store.transaction():
            self._store.consents.give(map(Purpose, purposes), notice_version, self._phone.clock.now())

    def withdraw(self, *purposes: Purpose) -> None:
        """End consent to these purposes, or to all, and drop their queued reports. Earnings stay."""
        with self._store.transaction():
            for purpose in map(Purpose, purposes or Purpose):
                self._store.consents.remove(purpose)
                self._store.stop_sending(purpose)

    def consents(self) -> dict[Purpose, Receipt]:
        with self._store.transaction():
            return self._store.consents.receipts()

    def declare_adult(self, adult: bool = True) -> None:
        """Until the app declares the person an adult, they get no offers and their phone sends zeros."""
        with self._store.transaction():
            if adult:
                self._store.consents.require()
            elif self._store.state.adult:
                for purpose in Purpose:
                    self._store.stop_sending(purpose)
            self._store.state.adult = adult

    def enrol(self, code: str) -> None:
        """Keep the one-time code from the app's backend. Sync spends it if the phone is not enrolled."""
        with self._consenting():
            if role_of(code) is not Role.ENROLMENT:
                raise InvalidError("BAD_CODE", "That is not an enrolment code.", field="code")
            self._store.state.enrolment_code = code

    # Interests

    def like(self, *categories: str, source: str = STATED, expires_at: float | None = None) -> None:
        with self._consenting() as interests:
            interests.record(categories, liked=True, source=source, expires_at=expires_at)

    def dislike(self, *categories: str, source: str = STATED, expires_at: float | None = None) -> None:
        with self._consenting() as interests:
            interests.record(categories, liked=False, source=source, expires_at=expires_at)

    def remove(self, *categories: str, source: str | None = None) -> None:
        """Make these categories unknown again: for one source, or for all."""
        with self._store.transaction():
            self._phone.interests().remove(categories, source)

    def set_attribute(self, name: str, value: str | None) -> None:
        """None makes it unknown."""
        with self._store.transaction():
            if value is not None:
                self._store.consents.require()
            self._phone.interests().set_attribute(name, value)

    def import_interests(self, path: Path | str, *, expires_at: float | None = None) -> Matches:
        """Read a Facebook or Instagram download (zip or folder) or a CSV file. Returns what matched, and what not."""
        with self._consenting():
            schema = self._phone.required_schema()
        matches = match_entries(read_export(Path(path)), schema.taxonomy, self._phone.config.sensitive)
        with self._consenting() as interests:
            for one in matches.matched:
                interests.record(
                    [one.category_id],
                    liked=one.value > 0,
                    source=one.source,
                    expires_at=expires_at,
                    at=one.time,
                )
        return matches

    def interests(self) -> list[Interest]:
        with self._store.transaction():
            return self._phone.interests().listed()

    def attributes(self) -> dict[str, str]:
        with self._store.transaction():
            return self._store.attributes.all()

    def schema(self) -> Schema | None:
        """Return the categories and attributes to choose from, or None before the first sync."""
        with self._store.transaction():
            return self._phone.schema()

    def scores(self) -> dict[str, float]:
        """Return the model's chance that the person likes each category, by id. Sensitive ones are left out."""
        with self._store.transaction():
            schema, model = self._phone.required_schema(), self._phone.required_model()
            chances = model.scores(self._phone.interests().person()).tolist()
        return {schema.taxonomy.ids[one]: chances[one] for one in np.flatnonzero(~schema.taxonomy.sensitive)}

    def guesses(self, limit: int = 10) -> list[Guess]:
        """Return what the model infers: the likeliest bottom categories that the person has said nothing of."""
        with self._store.transaction():
            return self._phone.interests().guesses(self._phone.required_model(), limit)

    # What the person does

    def record_purchase(self, *categories: str, amount_minor: int, id: str, at: float | None = None) -> bool:
        """Note a purchase, which is also an interest. False, with nothing changed, if its `id` is already there."""
        with self._consenting():
            return actions.record_purchase(self._phone, categories, amount_minor=amount_minor, id_=id, at=at)

    def record_event(self, name: str, *, id: str | None = None, at: float | None = None) -> bool:
        """Note something that a campaign may have as its goal, such as "visit"."""
        with self._consenting():
            id_ = secrets.token_hex(8) if id is None else id
            return actions.record_event(self._phone, name, id_=id_, at=at)

    def experiments(self) -> list[Entry]:
        """Return the experiments that the person is or was in. Treating them differently by arm would spoil one."""
        with self._store.transaction():
            return self._store.entries.all()

    # Offers

    def offers(self, limit: int = 10) -> list[Offer]:
        """Return the best offers that may be shown now. Call `mark_shown` for each one that is."""
        return best_offers(self._phone, limit, seen=False)

    def shown_offers(self, limit: int = 100) -> list[Offer]:
        """Return the running offers that the person has seen and not dismissed, so that they can go back to one."""
        return best_offers(self._phone, limit, seen=True)

    def mark_shown(self, offer: Offer) -> bool:
        """Count a view. False, and not counted, if the offer has reached its cap meanwhile."""
        with self._store.transaction():
            return Responses(self._phone).view(offer)

    def accept(self, offer: Offer) -> Acceptance:
        """Opens nothing and sends nothing. Returns the link and code, and the notice to show first."""
        with self._store.transaction():
            return Responses(self._phone).accept(offer)

    def dismiss(self, offer: Offer) -> None:
        with self._store.transaction():
            Responses(self._phone).dismiss(offer)

    def block_sponsor(self, sponsor: str, *, blocked: bool = True) -> None:
        check_text(sponsor, field="sponsor", limit=limits.MAX_TITLE_CHARACTERS)
        with self._consenting():
            self._store.blocks.set(BlockKind.SPONSOR, fold(sponsor), blocked=blocked)

    def block_topic(self, category: str, *, blocked: bool = True) -> None:
        """Show no offer for this category or anything below it, and none because of a like there."""
        with self._consenting():
            taxonomy = self._phone.required_schema().taxonomy
            self._store.blocks.set(BlockKind.TOPIC, taxonomy.ids[taxonomy.resolve(category)], blocked=blocked)

    # The network

    def sync(
        self, conditions: Conditions = Conditions(), *, timeout_seconds: float = TIMEOUT_SECONDS
    ) -> SyncResult:
        """Fetch what changed and report to the open rounds. Call it off the UI thread, when the result says."""
        self._store.database.refuse_inside_transaction("sync")
        if not self._syncing.acquire(blocking=False):
            return SyncResult(outcome=Outcome.ALREADY_SYNCING)
        try:
            return Sync(self._phone, timeout_seconds).run(conditions)
        finally:
            self._syncing.release()

    def statement(self, *, timeout_seconds: float = TIMEOUT_SECONDS) -> Statement:
        """Ask the coordinator what the person has earned. It works after consent is withdrawn."""
        return self._phone.transport.statement(self._call(timeout_seconds))

    # Rights

    def privacy(self) -> Spending:
        with self._store.transaction():
            return self._phone.ledger.spending(self._phone.clock.now())

    def export(self, *, timeout_seconds: float = TIMEOUT_SECONDS) -> str:
        """Return JSON of all that the phone holds and infers, and of what the coordinator holds or why not."""
        with self._store.transaction():
            held = rights.export(self._phone)
            held["guesses"] = (
                list(map(asdict, self.guesses(limits.MAX_PAGE_SIZE))) if self._phone.model() else []
            )
        try:
            held["coordinator"] = self._phone.transport.export(self._call(timeout_seconds))
        except HoroballError as error:
            held["coordinator"] = {"not_fetched": str(error)}
        return json.dumps(held, indent=2, ensure_ascii=False)

    def erase(self) -> None:
        """Delete the person's data here, now. Each sync asks the coordinator to do the same, until it confirms."""
        self._store.database.refuse_inside_transaction("erase")
        rights.erase(self._phone)

    @property
    def erasure_pending(self) -> bool:
        with self._store.transaction():
            return self._store.state.erasing

    @contextmanager
    def _consenting(self) -> Iterator[Interests]:
        with self._store.transaction():
            self._store.consents.require()
            yield self._phone.interests()

    def _call(self, timeout_seconds: float) -> Call:
        with self._store.transaction():
            credential = self._phone.key_store.load() if self._store.state.enrolled else None
        if not credential:
            raise RefusedError("NOT_ENROLLED", "The phone is not enrolled with a coordinator.")
        return Call(credential, timeout_seconds)
