"""One person's profile: the whole of the SDK's API."""

import json
import secrets
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

import numpy as np

from horoball import limits
from horoball.app_config import AppConfig
from horoball.clock import Clock, SystemClock
from horoball.errors import HoroballError, NotFoundError, RefusedError
from horoball.schema import Schema
from horoball.schema.sensitive_flags import enforced
from horoball.tasks.registry import Purpose
from horoball.text import fold
from horoball.wire.public import decode_schema
from horoball_sdk import actions, arguments, rights
from horoball_sdk.arguments import Moment
from horoball_sdk.enrolment import Enrolment
from horoball_sdk.imports import Matches, match_interests, read_export
from horoball_sdk.interests import STATED, Guess, Interest
from horoball_sdk.key_store import DatabaseKeyStore, KeyStore
from horoball_sdk.offers import (
    Acceptance,
    Obstacle,
    Offer,
    Responses,
    best_offers,
    obstacle,
    shown_offers,
    wallet_offers,
)
from horoball_sdk.phone import Phone
from horoball_sdk.store.consents import Receipt
from horoball_sdk.store.entries import Entry
from horoball_sdk.store.ledger import Ledger, Spending
from horoball_sdk.store.preferences import Blocked, BlockKind
from horoball_sdk.store.store import ADULTHOOD, Store
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_sdk.sync.result import Conditions, Outcome, SyncResult
from horoball_sdk.sync.sync import Sync
from horoball_sdk.sync.transport import Call, Statement, Transport

TIMEOUT_SECONDS = 60.0


class Profile:
    """A person's data in one SQLite file. It is safe across threads and processes, and a context manager.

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
        first_schema: Path | str | None = None,
    ) -> None:
        """Open the profile in the file at `path`, creating it if need be, or in a store that is already open.

        `first_schema` is a file from `schema_file`, which `schema` gives until the first sync.
        """
        arguments.of_type(config, AppConfig, "config")
        self._first_schema = None if first_schema is None else arguments.path(first_schema, "first_schema")
        self._store = store = path if isinstance(path, Store) else Store(arguments.path(path, "path"))
        self._own_transport = GrpcTransport(config.coordinator)
        self._phone = Phone(
            config,
            store,
            Ledger(store.database, config.policy),
            Enrolment(store, DatabaseKeyStore(store) if key_store is None else key_store, config.deployment),
            transport or self._own_transport,
            clock or SystemClock(),
        )
        try:
            self._phone.enrolment.check_deployment()
        except HoroballError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file, and cancel any call under way."""
        self._store.database.close()
        self._own_transport.close()

    def batch(self) -> AbstractContextManager[None]:
        """Make the edits of a `with` block one write, whole or not at all. A withdrawal is stored even if it fails."""
        return self._store.database.batch()

    # Consent and enrolment

    def consent(self, *purposes: Purpose, notice_version: str) -> None:
        """Record that the person agreed to these purposes, having read this version of the app's notice."""
        given, version = arguments.purposes(purposes), arguments.text(notice_version, "notice_version")
        with self._store.transaction():
            self._store.consents.give(given, version, self._phone.time().best)

    def withdraw(self, *purposes: Purpose) -> None:
        """End consent to these purposes, or to all, and drop their queued reports. Earnings stay."""
        self._store.withdraw(*arguments.purposes(purposes or Purpose))

    def consents(self) -> dict[Purpose, Receipt]:
        with self._store.reading():
            return self._store.consents.receipts()

    def declare_adult(self, adult: bool = True) -> None:
        """Until the app declares the person an adult, they get no offers and their phone sends zeros."""
        if adult not in (True, False):
            arguments.of_type(adult, bool, "adult")
        if adult:
            with self._consenting():
                self._store.state.adult = True
        else:
            self._store.withdraw(ADULTHOOD)

    @property
    def adult(self) -> bool:
        with self._store.reading():
            return self._store.state.adult

    def enrol(self, code: str, *, afresh: bool = False) -> None:
        """Keep the one-time code from the app's backend, for the next sync to spend.

        An enrolled profile refuses another code. With `afresh` it takes one, and leaves its old enrolment to the
        phone that it was copied from.
        """
        with self._consenting():
            self._phone.enrolment.keep_code(arguments.of_type(code, str, "code"), afresh=afresh)

    @property
    def enrolled(self) -> bool:
        """Whether a sync has spent a code, and none has found the phone revoked since."""
        with self._store.reading():
            return self._store.state.enrolled

    @property
    def needs_code(self) -> bool:
        """Whether the phone is neither enrolled nor holds a code to enrol with."""
        with self._store.reading():
            return not (self._store.state.enrolled or self._store.state.enrolment_code)

    # Interests

    def like(self, *categories: str, source: str = STATED, expires_at: Moment | None = None) -> list[str]:
        """Returns the names that the taxonomy lacks or has twice. They are kept, and unused until it has them."""
        return self._record(categories, True, source, expires_at)

    def dislike(self, *categories: str, source: str = STATED, expires_at: Moment | None = None) -> list[str]:
        return self._record(categories, False, source, expires_at)

    def remove(self, *categories: str, source: str | None = None) -> None:
        """Make these categories unknown again: for one source, or for all."""
        source = None if source is None else arguments.text(source, "source")
        with self._store.transaction():
            self._phone.interests().remove(arguments.categories(categories), source)

    def set_attribute(self, name: str, value: str | None) -> bool:
        """None makes it unknown. Returns whether the schema has the value. If not, it is kept and unused."""
        arguments.text(name, "name", limits.MAX_NAME_CHARACTERS)
        with self._store.transaction():
            if value is not None:
                self._store.consents.require()
                arguments.text(value, "value", limits.MAX_NAME_CHARACTERS)
            return self._phone.interests().set_attribute(name, value)

    def import_interests(self, path: Path | str, *, expires_at: Moment | None = None) -> Matches:
        """Read a service's download, or a table. Returns what matched, what did not, and what was skipped."""
        file, expiry = arguments.path(path, "path"), arguments.moment(expires_at, "expires_at")
        with self._consenting():
            schema = self._phone.required_schema()
        notes: list[str] = []
        matches = match_interests(
            read_export(file, notes.append), schema.taxonomy, self._phone.config.sensitive
        )
        with self._consenting():
            interests = self._phone.interests()
            for one in matches.matched:
                interests.record(
                    [one.category_id], liked=one.value > 0, source=one.source, expires_at=expiry, at=one.time
                )
        return replace(matches, notes=tuple(dict.fromkeys(notes)))

    def interests(self) -> list[Interest]:
        with self._store.reading():
            return self._phone.interests().listed()

    def attributes(self) -> dict[str, str]:
        with self._store.reading():
            return self._store.attributes.all()

    def schema(self) -> Schema | None:
        """Return the categories and attributes to choose from. Before the first sync, `first_schema` or None."""
        with self._store.reading():
            schema = self._phone.schema()
        if schema is not None or self._first_schema is None:
            return schema
        try:
            return enforced(decode_schema(self._first_schema.read_bytes()), self._phone.config.sensitive)
        except OSError as error:
            raise NotFoundError("NO_SCHEMA", f"Cannot read {self._first_schema}: {error.strerror}.") from None

    def schema_file(self) -> bytes:
        """Return the schema as the coordinator published it, for an app to ship as its `first_schema`."""
        with self._store.reading():
            self._phone.required_schema()
            download = self._store.downloads.find(self._store.state.schema)
            assert download is not None
            return download.read()

    def scores(self) -> dict[str, float]:
        """Return the model's chance that the person likes each category, by id. Sensitive ones are left out."""
        with self._store.reading():
            schema, model = self._phone.required_schema(), self._phone.required_model()
            chances = model.scores(self._phone.interests().person()).tolist()
        return {schema.taxonomy.ids[one]: chances[one] for one in np.flatnonzero(~schema.taxonomy.sensitive)}

    def guesses(self, limit: int = 10) -> list[Guess]:
        """Return what the model infers: the likeliest bottom categories that the person has said nothing of."""
        with self._store.reading():
            return self._phone.interests().guesses(
                self._phone.required_model(), arguments.count(limit, "limit")
            )

    # What the person does

    def record_purchase(self, *categories: str, amount_minor: int, id: str, at: Moment | None = None) -> bool:
        """Note a purchase, which is also an interest. False, with nothing changed, if its `id` is already there."""
        names, id_, when = (
            arguments.categories(categories),
            arguments.text(id, "id"),
            arguments.moment(at, "at"),
        )
        with self._consenting():
            return actions.record_purchase(self._phone, names, amount_minor=amount_minor, id_=id_, at=when)

    def record_event(self, name: str, *, id: str | None = None, at: Moment | None = None) -> bool:
        """Note something that a campaign may have as its goal, such as "visit"."""
        id_, when = (
            secrets.token_hex(8) if id is None else arguments.text(id, "id"),
            arguments.moment(at, "at"),
        )
        with self._consenting():
            return actions.record_event(self._phone, arguments.of_type(name, str, "name"), id_=id_, at=when)

    def experiments(self) -> list[Entry]:
        """Return the experiments that the person is or was in. Treating them differently by arm would spoil one."""
        with self._store.reading():
            return self._store.entries.all()

    # Offers

    def offers(self, limit: int = 10) -> list[Offer]:
        """Return the best offers that may be shown now. Call `mark_shown` for each one that is."""
        return best_offers(self._phone, arguments.count(limit, "limit"), seen=False)

    def why_no_offers(self) -> Obstacle | None:
        """Return what keeps `offers` empty whatever the person likes, or None if nothing does."""
        with self._store.reading():
            return obstacle(self._phone)

    def shown_offers(self, limit: int = 100) -> list[Offer]:
        """Return the running offers that the person has seen and not dismissed, so that they can go back to one."""
        return shown_offers(self._phone, arguments.count(limit, "limit"))

    def wallet(self) -> list[Offer]:
        """Return the accepted offers, soonest ending first. Each stays until it ends or is dismissed, offline too."""
        return wallet_offers(self._phone)

    def offer(self, id: int) -> Offer | None:
        """Return the offer that a link names, if the person has it already or may be shown it now."""
        only = arguments.count(id, "id")
        found = shown_offers(self._phone, 1, only=only) or best_offers(self._phone, 1, seen=False, only=only)
        return found[0] if found else None

    def mark_shown(self, offer: Offer) -> bool:
        """Count a view. False, and not counted, if the offer has reached its cap meanwhile."""
        with self._store.transaction():
            return Responses(self._phone).view(arguments.of_type(offer, Offer, "offer"))

    def accept(self, offer: Offer) -> Acceptance:
        """Opens nothing and sends nothing. Returns the link and code, and the notice to show first."""
        with self._store.transaction():
            return Responses(self._phone).accept(arguments.of_type(offer, Offer, "offer"))

    def dismiss(self, offer: Offer) -> None:
        with self._store.transaction():
            Responses(self._phone).dismiss(arguments.of_type(offer, Offer, "offer"))

    def block_sponsor(self, sponsor: str, *, blocked: bool = True) -> None:
        name = fold(arguments.text(sponsor, "sponsor"))
        with self._consenting():
            self._store.blocks.set(BlockKind.SPONSOR, name, blocked=blocked)

    def block_topic(self, category: str, *, blocked: bool = True) -> None:
        """Show no offer for this category or anything below it, and none because of a like there."""
        arguments.text(category, "category", limits.MAX_NAME_CHARACTERS)
        with self._consenting():
            if category not in self._store.blocks.of(BlockKind.TOPIC):  # It may have left the taxonomy since.
                taxonomy = self._phone.required_schema().taxonomy
                category = taxonomy.ids[taxonomy.resolve(category)]
            self._store.blocks.set(BlockKind.TOPIC, category, blocked=blocked)

    def blocked(self) -> Blocked:
        with self._store.reading():
            return Blocked(self._store.blocks.of(BlockKind.SPONSOR), self._store.blocks.of(BlockKind.TOPIC))

    # The network

    def sync(
        self, conditions: Conditions = Conditions(), *, timeout_seconds: float = TIMEOUT_SECONDS
    ) -> SyncResult:
        """Fetch what changed and report to the open rounds. Call it off the UI thread, when the result says."""
        arguments.of_type(conditions, Conditions, "conditions")
        timeout_seconds = arguments.seconds(timeout_seconds, "timeout_seconds")
        self._store.database.refuse_inside_transaction("sync")
        with self._store.sync_lock.attempt() as is_held:
            if not is_held:
                return SyncResult(outcome=Outcome.ALREADY_SYNCING)
            self._phone.enrolment.check_deployment()  # Another process may have enrolled the file by now.
            return Sync(self._phone, conditions, timeout_seconds).run(self._own_transport.in_use())

    @property
    def clock_error_seconds(self) -> float:
        """How far the phone's clock is known to be ahead, or if negative behind. Zero within five minutes."""
        with self._store.reading():
            return self._phone.time().error_seconds

    def statement(self, *, timeout_seconds: float = TIMEOUT_SECONDS) -> Statement:
        """Ask the coordinator what the person has earned. It works after consent is withdrawn."""
        with self._own_transport.in_use():
            return self._phone.transport.statement(self._call(timeout_seconds))

    # Rights

    def privacy(self) -> Spending:
        with self._store.reading():
            return self._phone.ledger.spending(self._phone.time().earliest)

    def export(self, *, timeout_seconds: float = TIMEOUT_SECONDS) -> str:
        """Return JSON of all that the phone holds and infers, and of what the coordinator holds or why not."""
        with self._store.reading():
            held = rights.export(self._phone)
            held["guesses"] = (
                list(map(asdict, self.guesses(limits.MAX_PAGE_SIZE))) if self._phone.model() else []
            )
        try:
            with self._own_transport.in_use():
                held["coordinator"] = self._phone.transport.export(self._call(timeout_seconds))
        except HoroballError as error:
            held["coordinator"] = {"not_fetched": str(error)}
        return json.dumps(held, indent=2, ensure_ascii=False)

    def erase(self) -> None:
        """Delete the person's data here, now. Each sync asks the coordinator to do the same, until it confirms."""
        rights.erase(self._phone)

    @property
    def erasure_pending(self) -> bool:
        with self._store.reading():
            return self._store.state.erasing

    def _record(
        self, categories: Iterable[str], liked: bool, source: str, expires_at: Moment | None
    ) -> list[str]:
        names, expiry = arguments.categories(categories), arguments.moment(expires_at, "expires_at")
        arguments.text(source, "source")
        with self._consenting():
            return self._phone.interests().record(names, liked=liked, source=source, expires_at=expiry)

    @contextmanager
    def _consenting(self) -> Iterator[None]:
        with self._store.transaction():
            self._store.consents.require()
            yield

    def _call(self, timeout_seconds: float) -> Call:
        if not self.enrolled:
            raise RefusedError("NOT_ENROLLED", "The phone is not enrolled with a coordinator.")
        return Call(self._phone.enrolment.credential(), arguments.seconds(timeout_seconds, "timeout_seconds"))
