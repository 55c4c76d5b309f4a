"""The Profile class, which is the whole of the SDK's API for an app."""

import json
import math
import secrets
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, replace
from itertools import chain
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
from horoball_sdk import arguments, experiments, offer_feed, receipts, rights, upgrading
from horoball_sdk.arguments import Moment
from horoball_sdk.budget import Spending
from horoball_sdk.enrolment import Enrolment
from horoball_sdk.host import Host
from horoball_sdk.interests import STATED, Guess, Interest
from horoball_sdk.key_store import DatabaseKeyStore, KeyStore
from horoball_sdk.matches import Matches
from horoball_sdk.offer_feed import Acceptance, Obstacle, Offer
from horoball_sdk.offers import Blocked, ExperimentEntry
from horoball_sdk.phone import Phone
from horoball_sdk.receipts import Line, Purchase
from horoball_sdk.store.ledger import Ledger
from horoball_sdk.store.preferences import BlockKind, ConsentReceipt
from horoball_sdk.store.store import Store
from horoball_sdk.sync import schedule
from horoball_sdk.sync.grpc_transport import GrpcNetwork
from horoball_sdk.sync.network import NetworkTransport
from horoball_sdk.sync.result import Conditions, Outcome, SyncResult
from horoball_sdk.sync.sync import Sync
from horoball_sdk.sync.timing_slots import TimingSlots
from horoball_sdk.sync.transport import Call, Statement, Transport

TIMEOUT_SECONDS = 60.0
"""The default limit on the time that a sync, a statement or an export spends inside its network calls."""


class Profile:
    """A person's data in one SQLite file, and all that an app can do with it.

    A profile is a context manager, and is safe across threads and processes. Only `sync`, `statement` and `export` use
    the network, and no other method waits for them. A category is named by its id, its name, or its path such as
    "Food > Coffee".

    Besides the errors that each method lists, any of them may raise:

    - InvalidError, for an argument of the wrong type or size.
    - StorageError, if the file is busy, full or damaged.
    - RefusedError, with CLOSED after `close`, or with BATCH_UNDONE inside a batch that was rolled back.
    """

    def __init__(
        self,
        path: Path | str | Store,
        config: AppConfig,
        *,
        host: Host | None = None,
        key_store: KeyStore | None = None,
        transport: Transport | None = None,
        clock: Clock | None = None,
        first_schema: Path | str | None = None,
    ) -> None:
        """Open a person's profile, creating or upgrading its file if need be. This starts no thread and no call.

        Args:
            path: The profile's file, or a store that is already open.
            config: The operator's `app.json`, from `AppConfig.load`.
            host: The platform's network, cryptography and storage. By default they are a desktop's.
            key_store: Where to keep the device credential, in place of the host's key store.
            transport: What answers the profile's calls in place of the host's network, such as a FakeCoordinator.
            clock: The phone's clock. By default it is the system's.
            first_schema: A file of the bytes from `schema_file`, which `schema` gives until the first sync.

        Raises:
            RefusedError: WRONG_DEPLOYMENT if the file belongs to another deployment than `config` names.
            StorageError: NEWER_DATABASE if a newer SDK wrote the file.
        """
        arguments.of_type(config, AppConfig, "config")
        self._first_schema = None if first_schema is None else arguments.path(first_schema, "first_schema")
        host = Host() if host is None else arguments.of_type(host, Host, "host")
        self._store = path if isinstance(path, Store) else Store(arguments.path(path, "path"), host.storage)
        self._own_transport = NetworkTransport(host.network or GrpcNetwork(config.coordinator))
        if key_store is None:
            key_store = DatabaseKeyStore(self._store) if host.key_store is None else host.key_store
        self._phone = Phone(
            config,
            self._store,
            Ledger(self._store.database, config.policy),
            Enrolment(self._store, key_store, config.deployment),
            transport or self._own_transport,
            clock or SystemClock(),
            host.primitives,
        )
        try:
            self._phone.enrolment.check_deployment()
            upgrading.finish_opening(self._phone)
        except HoroballError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the profile's file, and cancel any network call under way."""
        self._store.database.close()
        self._own_transport.close()

    def batch(self) -> AbstractContextManager[None]:
        """Group the edits of a `with` block into one write, which is stored whole or not at all.

        A withdrawal inside the block commits the edits so far, so that it stands even if the rest fails. A batch holds
        the file's write lock, so keep it short and do not await inside it.

        Returns:
            A context manager that commits when its block ends, and rolls back if the block raises.

        Raises:
            BusyError: Another asyncio task is inside a batch, or another process has been writing for five seconds.
            RefusedError: BATCH_UNDONE if a failed write, or another task's withdrawal or erasure, rolled it back.
        """
        return self._store.database.batch()

    # Consent and enrolment

    def consent(self, *purposes: Purpose, notice_version: str) -> None:
        """Record that the person consents to some purposes. Until they consent to one, nothing is stored or sent.

        Args:
            *purposes: What the person agreed to.
            notice_version: The version of the app's notice that the person read. A version that is new to the person
                also sets `history_days` to what `app.json` states, so the notice must state the same.

        Raises:
            InvalidError: BAD_PURPOSE if a value is not a Purpose.
        """
        given = arguments.purposes(purposes)
        arguments.text(notice_version, "notice_version")
        with self._store.transaction():
            read_before = {receipt.notice_version for receipt in self._store.consents.receipts().values()}
            read_before.add(self._store.state.withdrawn_notice)
            self._store.consents.give(given, notice_version, self._phone.time().best)
            if given and notice_version not in read_before:
                self._phone.agree_to_history_days()

    def withdraw(self, *purposes: Purpose) -> None:
        """End the person's consent to some purposes, and drop the reports that are queued under them.

        A withdrawal works offline, is on disk when it returns, and leaves the person's data and earnings as they are.

        Args:
            *purposes: The purposes to end. With none, all are ended.

        Raises:
            InvalidError: BAD_PURPOSE if a value is not a Purpose.
        """
        self._store.withdraw(arguments.purposes(purposes or Purpose))

    def consents(self) -> dict[Purpose, ConsentReceipt]:
        """Return the receipt of each purpose that the person consents to now."""
        with self._store.reading():
            return self._store.consents.receipts()

    def declare_adult(self, adult: bool = True) -> None:
        """Declare whether the person is an adult. Until they are, they get no offers and their phone sends zeros.

        Args:
            adult: False takes the declaration back, and drops the queued reports as a withdrawal does.

        Raises:
            RefusedError: NO_CONSENT if `adult` is true and the person has consented to nothing.
        """
        if adult not in (True, False):
            arguments.of_type(adult, bool, "adult")
        if adult:
            with self._consenting():
                self._store.state.adult = True
        else:
            self._store.withdraw(adulthood=True)

    @property
    def adult(self) -> bool:
        """True if the app has declared the person an adult."""
        with self._store.reading():
            return self._store.state.adult

    def enrol(self, code: str, *, afresh: bool = False) -> None:
        """Keep a one-time enrolment code, for the next sync to spend. An enrolled profile ignores its own code.

        Args:
            code: The person's code, from the app's backend.
            afresh: Give a profile that was restored from a backup an enrolment of its own, and leave the old one to
                the phone that it was copied from. If an erasure is pending and the key store has lost its credential,
                the erasure cannot be sent, and `erasure_abandoned` turns true.

        Raises:
            InvalidError: BAD_CODE if the text is not an enrolment code.
            ConflictError: ALREADY_ENROLLED if the profile enrolled with another code, and `afresh` is false.
            RefusedError: NO_CONSENT if the person has consented to nothing.
            UnavailableError: KEY_STORE_UNAVAILABLE if `afresh` meets a pending erasure and a locked key store.
        """
        with self._consenting():
            upgrading.identify_credential(self._phone)
            self._phone.enrolment.keep_code(arguments.of_type(code, str, "code"), afresh=afresh)

    @property
    def enrolled(self) -> bool:
        """True if a sync has spent an enrolment code, and none has found the phone revoked since."""
        with self._store.reading():
            return self._store.state.enrolled

    @property
    def needs_code(self) -> bool:
        """True if the phone is not enrolled, and holds no code to enrol with."""
        with self._store.reading():
            return not (self._store.state.enrolled or self._store.state.enrolment_code)

    # Interests

    def like(self, *categories: str, source: str = STATED, expires_at: Moment | None = None) -> list[str]:
        """Record that the person likes some categories.

        Args:
            *categories: The categories, each by id, name or path.
            source: Any label for where the likes came from. The default, "stated", outranks every other.
            expires_at: When the likes stop counting, in Unix seconds or as a datetime. By default they never do.

        Returns:
            The names that the taxonomy lacks or has twice. They are kept, and are unused until a taxonomy has them.

        Raises:
            RefusedError: NO_CONSENT if the person has consented to nothing.
        """
        return self._record(categories, source, expires_at, liked=True)

    def dislike(self, *categories: str, source: str = STATED, expires_at: Moment | None = None) -> list[str]:
        """Record that the person dislikes some categories, and so everything below them.

        Args:
            *categories: The categories, each by id, name or path.
            source: Any label for where the dislikes came from. The default, "stated", outranks every other.
            expires_at: When the dislikes stop counting, in Unix seconds or as a datetime. By default they never do.

        Returns:
            The names that the taxonomy lacks or has twice. They are kept, and are unused until a taxonomy has them.

        Raises:
            RefusedError: NO_CONSENT if the person has consented to nothing.
        """
        return self._record(categories, source, expires_at, liked=False)

    def remove(self, *categories: str, source: str | None = None) -> None:
        """Delete the person's likes and dislikes of some categories, so that they are unknown again.

        Args:
            *categories: The categories, each by id, name or path.
            source: Delete only what this source said. By default, what every source said is deleted.
        """
        if source is not None:
            arguments.text(source, "source")
        with self._store.transaction():
            self._phone.interests().remove(arguments.categories(categories), source)

    def set_attribute(self, name: str, value: str | None) -> bool:
        """Set or forget one of the person's attributes, such as their age group.

        Args:
            name: The attribute's name.
            value: The person's value, or None to make the attribute unknown again.

        Returns:
            True if the schema has the attribute and the value. Any other value is kept, and is unused until it does.

        Raises:
            RefusedError: NO_CONSENT if a value is given and the person has consented to nothing.
        """
        arguments.text(name, "name", limits.MAX_NAME_CHARACTERS)
        with self._store.transaction():
            if value is not None:
                self._store.consents.require()
                arguments.text(value, "value", limits.MAX_NAME_CHARACTERS)
            return self._phone.interests().set_attribute(name, value)

    def import_interests(self, path: Path | str, *, expires_at: Moment | None = None) -> Matches:
        """Record the interests in a person's download from another service, or in a table of their own.

        A service's download replaces all that the last one from that service gave. A table only adds.

        Args:
            path: The file, archive or folder to read.
            expires_at: When the imported interests stop counting, in Unix seconds or as a datetime.

        Returns:
            The entries that matched a category and were recorded, those that did not, and notes on what was skipped.

        Raises:
            RefusedError: NO_CONSENT if the person has consented to nothing, or NOT_SYNCED before the first sync.
            HoroballError: The file is missing or cannot be read, as the error's message says.
        """
        # The readers of files are slow to load, and most launches of an app import nothing.
        from horoball_sdk.imports import match_interests, read_by_source  # noqa: PLC0415

        file = arguments.path(path, "path")
        expiry = arguments.moment(expires_at, "expires_at")
        with self._consenting():
            schema = self._phone.required_schema()
        notes: list[str] = []
        by_source = read_by_source(file, notes.append)
        entries = chain.from_iterable(by_source.values())
        matches = match_interests(entries, schema.taxonomy, self._phone.config.sensitive)
        with self._consenting():
            for service in by_source.keys() - {"csv"}:
                self._store.interests.remove_source(service)
            interests = self._phone.interests()
            for match in matches.matched:
                liked = match.value > 0
                interests.record(
                    [match.category_id], liked=liked, source=match.source, expires_at=expiry, at=match.time
                )
        return replace(matches, notes=tuple(dict.fromkeys(notes)))

    def interests(self) -> list[Interest]:
        """Return the person's likes and dislikes that have not expired, one for each category and source."""
        with self._store.reading():
            return self._phone.interests().listed()

    def attributes(self) -> dict[str, str]:
        """Return the value of each of the person's attributes, by name."""
        with self._store.reading():
            return self._store.attributes.all()

    def schema(self) -> Schema | None:
        """Return the categories and attributes that the person can choose from.

        Returns:
            The schema from the last sync. Before the first, it is the profile's `first_schema`, or None without one.

        Raises:
            NotFoundError: NO_SCHEMA if the file given as `first_schema` cannot be read.
        """
        with self._store.reading():
            schema = self._phone.schema()
        if schema is not None or self._first_schema is None:
            return schema
        try:
            return enforced(decode_schema(self._first_schema.read_bytes()), self._phone.config.sensitive)
        except OSError as error:
            raise NotFoundError("NO_SCHEMA", f"Cannot read {self._first_schema}: {error.strerror}.") from None

    def schema_file(self) -> bytes:
        """Return the schema's bytes as the coordinator published them, for an app to ship as its `first_schema`.

        Raises:
            RefusedError: NOT_SYNCED before the first sync.
        """
        with self._store.reading():
            self._phone.required_schema()
            download = self._store.downloads.find(self._store.state.schema)
            assert download is not None
            return download.read()

    def scores(self) -> dict[str, float]:
        """Return the model's probability that the person likes each category that is not sensitive, by category id.

        Raises:
            RefusedError: NOT_SYNCED if the phone has no model that it can use.
        """
        with self._store.reading():
            taxonomy = self._phone.required_schema().taxonomy
            chances = self._phone.required_model().scores(self._phone.interests().person()).tolist()
        return {taxonomy.ids[index]: chances[index] for index in np.flatnonzero(~taxonomy.sensitive)}

    def guesses(self, limit: int = 10) -> list[Guess]:
        """Return what the model infers that the person likes.

        Args:
            limit: The most guesses to return.

        Returns:
            The likeliest bottom categories that the person has said nothing of, likeliest first.

        Raises:
            RefusedError: NOT_SYNCED if the phone has no model that it can use.
        """
        with self._store.reading():
            model = self._phone.required_model()
            return self._phone.interests().guesses(model, arguments.count(limit, "limit"))

    # What the person does

    def record_receipt(
        self, lines: Iterable[Line | tuple[str, int]], *, id: str, at: Moment | None = None
    ) -> bool:
        """Record a purchase with all its lines, and add their categories as likes with the source "purchase".

        A line in a sensitive or unknown category is kept for the person to see, and counts for nothing.

        Args:
            lines: The category and the amount, in minor units such as cents, of each line.
            id: The app's own id for the purchase, so that recording it twice does no harm.
            at: When the purchase was made, in Unix seconds or as a datetime. By default it is now.

        Returns:
            True if the purchase was stored. False if it is already there, or is older than `history_days`.

        Raises:
            InvalidError: BAD_PURCHASE for no or too many lines, BAD_AMOUNT for an amount that is not a whole number
                in range, or BAD_TIME for a time in the future.
            ConflictError: PURCHASE_ID_REUSED if a purchase with other lines or another time has this id.
            RefusedError: NO_CONSENT if the person has consented to nothing.
        """
        stated = tuple(lines) if isinstance(lines, Iterable) else lines
        return bool(self.record_purchases([Purchase(id, stated, at)]))

    def record_purchase(self, *categories: str, amount_minor: int, id: str, at: Moment | None = None) -> bool:
        """Record a purchase of one thing, as `record_receipt` would.

        Args:
            *categories: The category of what was bought. Several share the amount, which counts for nothing if any
                of them is sensitive or unknown.
            amount_minor: The price in minor units of the currency, such as cents.
            id: The app's own id for the purchase, so that recording it twice does no harm.
            at: When the purchase was made, in Unix seconds or as a datetime. By default it is now.

        Returns:
            True if the purchase was stored. False if it is already there, or is older than `history_days`.

        Raises:
            HoroballError: As `record_receipt` does.
        """
        purchase = receipts.checked_item(categories, amount_minor, id, at)
        with self._consenting():
            return bool(self._phone.purchase_log().record([purchase]))

    def record_purchases(self, purchases: Iterable[Purchase], *, since: Moment | None = None) -> int:
        """Record many purchases in one write, such as a customer's earlier ones. If any is refused, none is stored.

        Args:
            purchases: The purchases, each as `record_receipt` takes one. They may come before the first sync.
            since: The moment from which the shop has given every purchase, such as when the customer joined. By
                default it is the earliest purchase, or the person's consent if that came first.

        Returns:
            How many were stored. The rest were already there, or are older than `history_days`.

        Raises:
            HoroballError: As `record_receipt` does.
        """
        checked = receipts.checked_receipts(purchases)
        complete_from = arguments.moment(since, "since")
        with self._consenting():
            return self._phone.purchase_log().record(checked, since=complete_from)

    def remove_purchase(self, id: str) -> bool:
        """Delete a purchase, as after a refund, with the likes that only it gave.

        For a partial refund, remove the purchase and record what is left under the same id and time, in one `batch`.
        An experiment's outcome that has already been sent stays as it was.

        Args:
            id: The id under which the purchase was recorded.

        Returns:
            True if the purchase was deleted, and False if no purchase has this id.
        """
        arguments.text(id, "id")
        with self._store.transaction():
            return self._phone.purchase_log().remove(id)

    def purchases(self) -> list[Purchase]:
        """Return the purchases that the phone holds, oldest first, with their categories by id where it has one."""
        with self._store.reading():
            return self._phone.purchase_log().listed()

    @property
    def history_days(self) -> int:
        """How many days the phone keeps a purchase: what `app.json` states, unless the person agreed to fewer."""
        with self._store.reading():
            return self._phone.history_days()

    def record_event(self, name: str, *, id: str | None = None, at: Moment | None = None) -> bool:
        """Record something that the person did which an experiment may have as its goal, such as a visit.

        Args:
            name: The event's name, in small letters, digits and underscores. A sensitive name counts for no goal.
            id: The app's own id for the event, so that recording it twice does no harm.
            at: When the event happened, in Unix seconds or as a datetime. By default it is now.

        Returns:
            True if the event is new. False, with nothing changed, if an event of this name already has this id.

        Raises:
            InvalidError: The name is not well formed, or BAD_TIME for a time in the future.
            RefusedError: NO_CONSENT if the person has consented to nothing.
        """
        id_ = secrets.token_hex(8) if id is None else arguments.text(id, "id")
        when = arguments.moment(at, "at")
        with self._consenting():
            return experiments.record_event(
                self._phone, arguments.of_type(name, str, "name"), id_=id_, at=when
            )

    def experiments(self) -> list[ExperimentEntry]:
        """Return the experiments that the person is or was in, oldest first.

        An app that treated people differently by their arm would spoil the experiment.
        """
        with self._store.reading():
            return self._store.entries.all()

    # Offers

    def set_languages(self, *languages: str) -> None:
        """Say which languages the person reads, until the profile is closed. They are neither stored nor sent.

        Each offer then comes in the first of them that it has, or else in its sponsor's own words. Reasons and notices
        come in the first that has a message catalog, or else in English.

        Args:
            *languages: The system's list, best first, as tags such as "es-MX" or names of locales such as "de_AT".
        """
        stated = tuple(arguments.of_type(language, str, "languages") for language in languages)
        self._phone = replace(self._phone, languages=stated)

    def offers(self, limit: int = 10) -> list[Offer]:
        """Choose the offers that may be shown to the person now. Call `mark_shown` for each one that is shown.

        Args:
            limit: The most offers to return. The person enters an experiment when its offer would first be returned,
                so ask only for as many as will be shown.

        Returns:
            The offers, best first. If there are none, `why_no_offers` may say why.
        """
        return offer_feed.best_offers(self._phone, arguments.count(limit, "limit"), seen=False)

    def why_no_offers(self) -> Obstacle | None:
        """Return what keeps the list of offers empty whatever the person likes, or None if nothing does."""
        with self._store.reading():
            return offer_feed.obstacle(self._phone)

    def shown_offers(self, limit: int = 100) -> list[Offer]:
        """List the running offers that the person has seen and not dismissed, so that they can go back to one.

        Args:
            limit: The most offers to return.

        Returns:
            The offers in the wallet, and then the others, best first.
        """
        return offer_feed.shown_offers(self._phone, arguments.count(limit, "limit"))

    def wallet(self) -> list[Offer]:
        """Return the accepted offers, soonest ending first. Each stays until it ends, is dismissed or is taken down."""
        return offer_feed.wallet_offers(self._phone)

    def offer(self, id: int) -> Offer | None:
        """Find one offer by its id, as for a deep link.

        Args:
            id: The offer's id.

        Returns:
            The offer if the person has it already or may be shown it now, or else None.
        """
        only = arguments.count(id, "id")
        found = offer_feed.shown_offers(self._phone, 1, only=only)
        if not found:
            found = offer_feed.best_offers(self._phone, 1, seen=False, only=only)
        return found[0] if found else None

    def picture(self, offer: Offer) -> bytes | None:
        """Return an offer's picture from the phone's own file. This uses no network, which would reveal the match.

        Args:
            offer: The offer that the app is showing.

        Returns:
            A WebP file of at most 48 KiB, or None if the offer's `picture` is None or has since been withdrawn.
        """
        return offer_feed.picture_bytes(self._phone, arguments.of_type(offer, Offer, "offer"))

    def mark_shown(self, offer: Offer) -> bool:
        """Count one view of an offer, toward its frequency cap and its campaign's results.

        Args:
            offer: The offer that the app is showing.

        Returns:
            True if the view was counted. False if the offer has since reached its cap, or been taken down.

        Raises:
            RefusedError: NO_CONSENT without consent to offers, or NOT_ADULT if the person is not declared an adult.
        """
        with self._store.transaction():
            return offer_feed.record_view(self._phone, arguments.of_type(offer, Offer, "offer"))

    def accept(self, offer: Offer) -> Acceptance:
        """Record that the person accepted an offer, and put it in the wallet. This opens and sends nothing.

        Args:
            offer: The offer that the person accepted. Accepting it again gives the same link and code.

        Returns:
            The offer's link and coupon code, and the notice that the app must show before either is used.

        Raises:
            RefusedError: OFFER_ENDED after the offer's end, OFFER_TAKEN_DOWN if the operator has withdrawn it,
                NO_CONSENT without consent to offers, or NOT_ADULT if the person is not declared an adult.
        """
        with self._store.transaction():
            return offer_feed.accept(self._phone, arguments.of_type(offer, Offer, "offer"))

    def dismiss(self, offer: Offer) -> None:
        """Record that the person dismissed an offer, which then leaves the wallet and is never shown again.

        Args:
            offer: The offer that the person dismissed.

        Raises:
            RefusedError: NO_CONSENT without consent to offers, or NOT_ADULT if the person is not declared an adult.
        """
        with self._store.transaction():
            offer_feed.dismiss(self._phone, arguments.of_type(offer, Offer, "offer"))

    def block_sponsor(self, sponsor: str, *, blocked: bool = True) -> None:
        """Stop showing a sponsor's offers, also under any name that looks like this one.

        Args:
            sponsor: The sponsor's name, as an offer gives it.
            blocked: False lifts the block.

        Raises:
            RefusedError: NO_CONSENT if the person has consented to nothing.
        """
        name = fold(arguments.text(sponsor, "sponsor"))
        with self._consenting():
            self._store.blocks.set(BlockKind.SPONSOR, name, blocked=blocked)

    def block_topic(self, category: str, *, blocked: bool = True) -> None:
        """Stop showing offers that are aimed at a category or anything below it, or chosen because of a like there.

        Args:
            category: The category, by id, name or path, such as the `category_id` of one of an offer's topics.
            blocked: False lifts the block.

        Raises:
            InvalidError: The taxonomy lacks the category, or has the name twice.
            RefusedError: NO_CONSENT if the person has consented to nothing, or NOT_SYNCED before the first sync.
        """
        arguments.text(category, "category", limits.MAX_NAME_CHARACTERS)
        with self._consenting():
            # A blocked category may have left the taxonomy since, and its block can still be lifted.
            if category not in self._store.blocks.of(BlockKind.TOPIC):
                taxonomy = self._phone.required_schema().taxonomy
                category = taxonomy.ids[taxonomy.resolve(category)]
            self._store.blocks.set(BlockKind.TOPIC, category, blocked=blocked)

    def blocked(self) -> Blocked:
        """Return the sponsors and topics that the person has blocked."""
        with self._store.reading():
            return self._phone.blocked()

    # The network

    def sync(
        self,
        conditions: Conditions = Conditions(),
        *,
        timeout_seconds: float = TIMEOUT_SECONDS,
        deadline: Moment | None = None,
    ) -> SyncResult:
        """Exchange with the coordinator: finish an erasure, enrol, fetch what changed, and report to open rounds.

        Call this from a background job, when the last result says, and call `sync_if_overdue` at launch. Never sync
        because of anything else that the person did, since its timing would reveal that.

        Args:
            conditions: What the app knows about the device's network and battery.
            timeout_seconds: The limit on the time spent inside the sync's calls.
            deadline: When to stop, by the phone's clock, in Unix seconds or as a datetime. Time asleep counts. The
                sync then fails with OUT_OF_TIME, and the next one does the rest.

        Returns:
            What the sync did, and when to sync again. Trouble with the network, a server or the key store is reported
            here, and is not raised.

        Raises:
            RefusedError: INSIDE_BATCH inside a batch, or WRONG_DEPLOYMENT if another process has given the file to
                another deployment.
        """
        return self._sync(self._phone.clock.now(), conditions, timeout_seconds, deadline)

    @property
    def sync_overdue(self) -> bool:
        """True if a sync could do something, and the wait that the last one named is over or there has been none."""
        with self._store.reading():
            return schedule.is_overdue(self._phone)

    def sync_if_overdue(
        self,
        conditions: Conditions = Conditions(),
        *,
        timeout_seconds: float = TIMEOUT_SECONDS,
        deadline: Moment | None = None,
    ) -> SyncResult | None:
        """Sync if `sync_overdue` is true. Call this whenever the app is opened, since background time may never come.

        Call it whichever screen opens and whatever opened it. It then reveals only that the app was opened.

        Args:
            conditions: What the app knows about the device's network and battery.
            timeout_seconds: The limit on the time spent inside the sync's calls.
            deadline: When to stop, as for `sync`.

        Returns:
            What the sync did, or None if none was due.

        Raises:
            RefusedError: As `sync` does.
        """
        asked_at = self._phone.clock.now()
        return self._sync(asked_at, conditions, timeout_seconds, deadline) if self.sync_overdue else None

    @property
    def clock_error_seconds(self) -> float:
        """How far the phone's clock is known to be ahead, or if negative behind. Zero within five minutes."""
        with self._store.reading():
            return self._phone.time().error_seconds

    def statement(self, *, timeout_seconds: float = TIMEOUT_SECONDS) -> Statement:
        """Ask the coordinator what the person has earned. This works after consent is withdrawn too.

        Args:
            timeout_seconds: The limit on the time that the call may take.

        Returns:
            The person's earnings, and how much of them has been paid.

        Raises:
            RefusedError: NOT_ENROLLED if the phone is not enrolled.
            UnavailableError: KEY_STORE_UNAVAILABLE if the key store is locked, or UNREACHABLE if the coordinator is.
            HoroballError: The coordinator refused the call, as with UNKNOWN_CREDENTIAL for a revoked phone.
        """
        with self._own_transport.in_use():
            return self._phone.transport.statement(self._call(timeout_seconds))

    # Rights

    def privacy(self) -> Spending:
        """Return how much of its privacy budget the phone has spent in the last period, 90 days by default."""
        with self._store.reading():
            return self._phone.budget().spending()

    def export(self, *, timeout_seconds: float = TIMEOUT_SECONDS) -> str:
        """Export all that the phone holds and infers about the person, and all that the coordinator holds.

        Args:
            timeout_seconds: The limit on the time that the call to the coordinator may take.

        Returns:
            A JSON document. If the coordinator could not be asked, its part says why under "not_fetched".
        """
        with self._store.reading():
            held = rights.export(self._phone)
            guesses = self.guesses(limits.MAX_PAGE_SIZE) if self._phone.model() else []
        held["guesses"] = [asdict(guess) for guess in guesses]
        try:
            with self._own_transport.in_use():
                held["coordinator"] = self._phone.transport.export(self._call(timeout_seconds))
        except HoroballError as error:
            held["coordinator"] = {"not_fetched": str(error)}
        return json.dumps(held, indent=2, ensure_ascii=False)

    def erase(self) -> None:
        """Delete and overwrite the person's data now. Each later sync asks the coordinator too, until it confirms.

        The privacy ledger stays, so keep the file: deleting it would refill the budget.

        Raises:
            RefusedError: INSIDE_BATCH inside the caller's own batch.
        """
        rights.erase(self._phone)

    @property
    def erasure_pending(self) -> bool:
        """True from an erasure until the coordinator confirms that it has forgotten the phone, or it is abandoned."""
        with self._store.reading():
            return self._store.state.erasing

    @property
    def erasure_abandoned(self) -> bool:
        """True if the coordinator was never told of the last erasure, since the phone lost the credential for it.

        Tell the person, and have the operator revoke their old enrolment, which finishes the erasure.
        """
        with self._store.reading():
            return self._store.state.erasure_abandoned

    def _sync(
        self, asked_at: float, conditions: Conditions, timeout_seconds: float, deadline: Moment | None
    ) -> SyncResult:
        """Run a sync. Read `asked_at` before waiting for the file, which work on personal data may hold."""
        arguments.of_type(conditions, Conditions, "conditions")
        timeout_seconds = arguments.seconds(timeout_seconds, "timeout_seconds")
        if (stop_at := arguments.moment(deadline, "deadline")) is None:
            stop_at = math.inf
        self._store.database.refuse_inside_batch("sync")
        with self._store.sync_lock.attempt() as is_held:
            if not is_held:
                return SyncResult(outcome=Outcome.ALREADY_SYNCING)
            with self._store.reading():
                self._phone.enrolment.check_deployment()  # Another process may have enrolled the file by now.
                first_call_at = schedule.first_call_at(self._phone, asked_at)
            upgrading.identify_credential(self._phone)
            slots = TimingSlots(self._phone.clock, first_call_at, timeout_seconds, stop_at)
            return Sync(self._phone, conditions, slots).run(self._own_transport.in_use())

    def _record(
        self, categories: Iterable[str], source: str, expires_at: Moment | None, *, liked: bool
    ) -> list[str]:
        names = arguments.categories(categories)
        expiry = arguments.moment(expires_at, "expires_at")
        arguments.text(source, "source")
        with self._consenting():
            return self._phone.interests().record(names, liked=liked, source=source, expires_at=expiry)

    @contextmanager
    def _consenting(self) -> Iterator[None]:
        """Hold a write transaction, or raise NO_CONSENT if the person has consented to nothing."""
        with self._store.transaction():
            self._store.consents.require()
            yield

    def _call(self, timeout_seconds: float) -> Call:
        """Return the credential and timeout for one call to the coordinator outside a sync."""
        if not self.enrolled:
            raise RefusedError("NOT_ENROLLED", "The phone is not enrolled with a coordinator.")
        upgrading.identify_credential(self._phone)
        return Call(self._phone.enrolment.credential(), arguments.seconds(timeout_seconds, "timeout_seconds"))
