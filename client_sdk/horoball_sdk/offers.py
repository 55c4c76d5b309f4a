"""Choosing offers from the catalog, and remembering what the person did with them. Nothing here is sent."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np

from horoball import limits
from horoball.errors import RefusedError
from horoball.offers.audience import ResolvedAudience
from horoball.offers.catalog import Listing
from horoball.offers.experiment import HOLDOUT, draw_arm
from horoball.offers.selection import Viewer
from horoball.schema import Person
from horoball.tasks.registry import Purpose
from horoball.tasks.results import EventKind
from horoball.text import fold
from horoball_sdk.decoding import Catalog
from horoball_sdk.experiments import enter
from horoball_sdk.phone import Phone
from horoball_sdk.store.errors import BusyError
from horoball_sdk.store.events import History
from horoball_sdk.store.preferences import BlockKind
from horoball_sdk.wallet import accepted_listings

MOST_TOPICS = 5


@dataclass(frozen=True)
class Topic:
    category_id: str
    name: str


@dataclass(frozen=True)
class Offer:
    """All of its text is plain text."""

    id: int
    sponsor: str
    title: str
    body: str
    reasons: tuple[str, ...] = field(repr=False)
    """Why the phone chose it, in words for the person."""
    topics: tuple[Topic, ...] = field(repr=False)
    """What the person could block so as to see no more like it."""
    accepted: bool
    ends_at: int
    """Unix seconds."""
    _listing: Listing = field(repr=False, compare=False)


@dataclass(frozen=True)
class Acceptance:
    """Show `notice` before the link is opened or the code is used."""

    notice: str
    link: str
    coupon_code: str


class Obstacle(StrEnum):
    """What keeps every new offer from being shown."""

    NO_CONSENT = "no consent"
    NOT_ADULT = "not adult"
    NOT_SYNCED = "not synced"
    WRONG_CLOCK = "wrong clock"
    CATALOG_EXPIRED = "catalog expired"


class _Candidate(NamedTuple):
    score: float
    listing: Listing
    audience: ResolvedAudience
    history: History


_UNSEEN = History()


def obstacle(phone: Phone) -> Obstacle | None:
    """Runs inside a transaction."""
    state, age = phone.store.state, phone.clock.now() - phone.store.state.catalog_at
    if not phone.store.consents.given(Purpose.OFFERS):
        return Obstacle.NO_CONSENT
    if not state.adult:
        return Obstacle.NOT_ADULT
    if not state.catalog_at:
        return Obstacle.NOT_SYNCED
    if age < -limits.CLOCK_SKEW_SECONDS:  # A clock that was set back does not keep a catalog alive.
        return Obstacle.WRONG_CLOCK
    return Obstacle.CATALOG_EXPIRED if age >= state.catalog_seconds else None


def wallet_offers(phone: Phone) -> list[Offer]:
    with phone.store.reading():
        if obstacle(phone) in (Obstacle.NO_CONSENT, Obstacle.NOT_ADULT):
            return []
        listings, now = accepted_listings(phone), phone.time().earliest
    return [
        _offer(listing, ("You accepted this offer.",), (), accepted=True)
        for listing in listings
        if now < listing.ends_at
    ]


def shown_offers(phone: Phone, limit: int, *, only: int | None = None) -> list[Offer]:
    """The wallet's come first, since an offer that was accepted keeps the creative that it had then."""
    kept = {offer.id: offer for offer in wallet_offers(phone) if only in (None, offer.id)}
    ranked = {offer.id: offer for offer in best_offers(phone, limit, seen=True, only=only)}
    for id_ in kept.keys() & ranked.keys():
        kept[id_] = replace(kept[id_], reasons=ranked[id_].reasons, topics=ranked[id_].topics)
    return [*kept.values(), *(offer for offer in ranked.values() if offer.id not in kept)][:limit]


def best_offers(phone: Phone, limit: int, *, seen: bool, only: int | None = None) -> list[Offer]:
    """Rank the offers that may be shown now or, if `seen`, those that already have been.

    The ranking is done outside any transaction. A sync that waited for the rest would show how long it took.
    """
    store = phone.store
    with store.reading():
        if not (catalog := _usable_catalog(phone)):
            return []
        schema, model = phone.required_schema(), None if store.state.refused_model else phone.model()
        histories, topics = store.events.histories(phone.clock.today()), store.blocks.of(BlockKind.TOPIC)
        person, sponsors = phone.interests().person(avoiding=topics), set(store.blocks.of(BlockKind.SPONSOR))
        arms, secret, now = store.entries.arms(), store.state.lot_secret, phone.time().best
    viewer, ranked = Viewer(schema, model, person, draw=_draw(secret, "ties")), []
    for listing, audience in _unblocked(catalog, sponsors, topics):
        if only not in (None, listing.campaign_id):
            continue
        history, score = (
            histories.get(listing.campaign_id, _UNSEEN),
            viewer.select(audience, listing.threshold),
        )
        # The draw is fixed for each campaign, so a rising probability adds people and a steady one adds none.
        delivered = _draw(secret, listing.campaign_id) < listing.delivery_probability
        is_due = history.views if seen else delivered and _allows_view(listing, history)
        if (
            score is not None
            and is_due
            and not history.dismissed
            and listing.starts_at <= now < listing.ends_at
        ):
            ranked.append(_Candidate(score, listing, audience, history))
    ranked.sort(key=lambda candidate: -candidate.score)
    return [
        _offer(
            listing,
            viewer.reasons(audience, listing.threshold),
            _topics(audience, person),
            accepted=history.accepted,
        )
        for _, listing, audience, history in _in_their_arms(phone, ranked, limit, secret, arms)
    ]


def _offer(listing: Listing, reasons: tuple[str, ...], topics: tuple[Topic, ...], *, accepted: bool) -> Offer:
    title, body = listing.creative.title, listing.creative.body
    return Offer(
        listing.campaign_id, listing.sponsor, title, body, reasons, topics, accepted, listing.ends_at, listing
    )


def _in_their_arms(
    phone: Phone, ranked: list[_Candidate], limit: int, secret: bytes, arms: dict[int, int]
) -> list[_Candidate]:
    """Take the best offers, each with its arm's creative, and enter the experiments among them.

    An offer that is held out gives its place to the next. So whether a phone enters depends only on the offers that
    rank higher, and never on its arm. `arms` has those of the experiments that it has already entered.
    """
    taken, entering = list[_Candidate](), []
    for candidate in ranked:
        if len(taken) >= limit:
            break
        listing = candidate.listing
        if (experiment := listing.experiment) is None:
            taken.append(candidate)
            continue
        if (arm := arms.get(listing.campaign_id)) is None:
            arm = draw_arm(secret, listing.campaign_id, experiment.percents)
            entering.append((listing, arm))
        if HOLDOUT < arm <= len(experiment.variants):
            shown = replace(listing, creative=experiment.variants[arm - 1].creative)
            taken.append(candidate._replace(listing=shown))
    if not entering:
        return taken
    try:
        with phone.store.database.impatient_transaction():
            # The person may have withdrawn or erased meanwhile.
            if obstacle(phone) or phone.store.state.lot_secret != secret:
                return []
            for listing, arm in entering:
                enter(phone, listing, arm)
    except BusyError:  # No entry can be stored now, so new experiments wait, in every arm alike.
        settled = [one for one in ranked if not one.listing.experiment or one.listing.campaign_id in arms]
        return _in_their_arms(phone, settled, limit, secret, arms)
    return taken


class Responses:
    """Records what the person does with an offer. Its methods run inside a transaction."""

    def __init__(self, phone: Phone) -> None:
        self._store, self._time, self._today = phone.store, phone.time(), phone.clock.today()

    def view(self, offer: Offer) -> bool:
        history = self._history(offer)
        if allowed := _allows_view(offer._listing, history):
            self._record(offer, EventKind.REPEAT_VIEW if history.views else EventKind.FIRST_VIEW)
        return allowed

    def accept(self, offer: Offer) -> Acceptance:
        if self._time.earliest >= offer._listing.ends_at:
            raise RefusedError("OFFER_ENDED", "The offer has ended.")
        if not self._seen(offer).accepted:
            self._record(offer, EventKind.ACCEPTED)
        kept = self._store.wallet.find(offer.id) or offer._listing
        self._store.wallet.put(kept)
        creative = kept.creative
        site = f" at {urlsplit(creative.link).hostname}" if creative.link else ""
        notice = (
            f"Nobody has been told that you accepted. If you open the link or use the code, {offer.sponsor}{site} "
            "will learn that you matched this offer, and so something about your interests."
        )
        return Acceptance(notice, creative.link, creative.coupon_code)

    def dismiss(self, offer: Offer) -> None:
        if not self._seen(offer).dismissed:
            self._record(offer, EventKind.DISMISSED)
        self._store.wallet.remove(offer.id)

    def _history(self, offer: Offer) -> History:
        self._store.consents.require(Purpose.OFFERS)
        if not self._store.state.adult:
            raise RefusedError(
                "NOT_ADULT", "Offers are only for a person whom the app has declared an adult."
            )
        return self._store.events.histories(self._today).get(offer.id, _UNSEEN)

    def _seen(self, offer: Offer) -> History:
        """An offer that is answered was seen, whether or not the app said so."""
        history = self._history(offer)
        if not history.views:
            self._record(offer, EventKind.FIRST_VIEW)
        return history

    def _record(self, offer: Offer, kind: EventKind) -> None:
        pending = self._store.consents.given(Purpose.MEASUREMENT)
        self._store.events.add(offer.id, kind, at=self._time.best, day=self._today, pending=pending)


def _usable_catalog(phone: Phone) -> Catalog:
    if obstacle(phone):
        return ()
    catalog = phone.catalog()
    return (
        tuple(entry for entry in catalog if entry[0].threshold is None)
        if phone.store.state.refused_model
        else catalog
    )


def _unblocked(
    catalog: Catalog, sponsors: set[str], topics: list[str]
) -> Iterator[tuple[Listing, ResolvedAudience]]:
    taxonomy = catalog[0][1].schema.taxonomy
    known = np.array([taxonomy.index[topic] for topic in topics if topic in taxonomy.index], np.int64)
    avoided = frozenset(np.flatnonzero(taxonomy.below(known)).tolist())
    for listing, audience in catalog:
        if not (sponsors and fold(listing.sponsor) in sponsors) and not (
            avoided and any(not avoided.isdisjoint(group.members) for group in audience.groups)
        ):
            yield listing, audience


def _draw(secret: bytes, name: object) -> float:
    """Return a number that is uniform in [0, 1), and fixed for this phone and this name."""
    return int.from_bytes(hashlib.blake2b(str(name).encode(), digest_size=6, key=secret).digest()) / 2**48


def _allows_view(listing: Listing, history: History) -> bool:
    cap = listing.frequency_cap
    return (history.views_today if cap.daily else history.views) < cap.views


def _topics(audience: ResolvedAudience, person: Person) -> tuple[Topic, ...]:
    """Return the audience's own categories, those that the person is in first."""
    taxonomy = audience.schema.taxonomy
    liked = frozenset(taxonomy.above(person.likes).tolist())
    members = [one for group in audience.groups for one in sorted(group.members & liked or group.members)]
    return tuple(Topic(taxonomy.ids[one], taxonomy.names[one]) for one in members[:MOST_TOPICS])
