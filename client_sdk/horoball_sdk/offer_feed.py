"""The offers that an app shows: the feed, the wallet, and the person's responses. Nothing here is sent.

This module reads and writes the phone's file around the pure rules of `horoball_sdk.offers`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from horoball import limits
from horoball.errors import RefusedError
from horoball.languages import Direction, direction_of
from horoball.offers.audience import ResolvedAudience
from horoball.offers.catalog import Listing
from horoball.offers.creative import Creative
from horoball.offers.disclosure import click_notice
from horoball.offers.subject import Subject
from horoball.schema import Person
from horoball.tasks.registry import Purpose
from horoball.tasks.results import EventKind
from horoball_sdk import experiments, pictures, vetting, wallet
from horoball_sdk.offers import (
    UNSEEN,
    CatalogItem,
    ExperimentEntry,
    OfferHistory,
    matching,
    rank_offers,
    take_offers,
    unblocked,
)
from horoball_sdk.phone import Phone
from horoball_sdk.pictures import Picture
from horoball_sdk.store.errors import BusyError

MOST_TOPICS = 5
"""The most topics that an offer suggests for blocking."""
SCREEN_WAIT_SECONDS = 0.1
"""How long choosing offers waits to store an entry: enough for another process's write, and short for a screen."""


@dataclass(frozen=True)
class Topic:
    """A category that an offer is aimed at, which the person can block.

    Attributes:
        category_id: The id to pass to `Profile.block_topic`.
        name: The category's name, to show.
    """

    category_id: str
    name: str


@dataclass(frozen=True)
class Offer:
    """An offer that the phone has chosen for the person. Show all of its text as plain text.

    Attributes:
        id: The id of the offer's campaign, which `Profile.offer` takes.
        sponsor: The name of the business that makes the offer.
        title: The offer's headline.
        body: The offer's text, which may be empty.
        language: The language of the title, the body and the picture's text, such as "es". It is the best that the
            offer has for the person's languages, and is empty if the sponsor stated none.
        direction: "rtl" if those texts run from right to left, and otherwise "ltr".
        picture: The offer's picture, or None if it has none or no sync has fetched it yet.
        reasons: Why the phone chose the offer, in words for the person.
        topics: The categories that the person could block so as to see no more offers like this one.
        accepted: Whether the person has accepted the offer.
        ends_at: When the offer ends, in Unix seconds.
    """

    id: int
    sponsor: str
    title: str
    body: str
    language: str
    direction: Direction
    picture: Picture | None
    reasons: tuple[str, ...] = field(repr=False)
    topics: tuple[Topic, ...] = field(repr=False)
    accepted: bool
    ends_at: int
    _listing: Listing = field(repr=False, compare=False)
    _audience: ResolvedAudience | None = field(repr=False, compare=False)


@dataclass(frozen=True)
class Acceptance:
    """The link and coupon of an offer that the person has accepted.

    Attributes:
        notice: What the sponsor would learn, with each condition of the offer's audience. The app must show it before
            the link is opened or the code is used.
        link: The sponsor's web address, or empty if the offer has none.
        coupon_code: The code to redeem, or empty if the offer has none.
    """

    notice: str
    link: str
    coupon_code: str


class Obstacle(StrEnum):
    """A reason why a profile shows no new offer, whatever the person likes.

    Attributes:
        NO_CONSENT: The person has not consented to offers.
        NOT_ADULT: The app has not declared the person an adult.
        NOT_SYNCED: No sync has fetched a catalog yet.
        WRONG_CLOCK: The phone's clock has been set back to before the catalog was fetched.
        CATALOG_EXPIRED: The catalog is too old, until the next sync.
    """

    NO_CONSENT = "no consent"
    NOT_ADULT = "not adult"
    NOT_SYNCED = "not synced"
    WRONG_CLOCK = "wrong clock"
    CATALOG_EXPIRED = "catalog expired"


def obstacle(phone: Phone) -> Obstacle | None:
    """Return what keeps a phone from showing any new offer, or None. The caller provides the transaction."""
    state = phone.store.state
    if not phone.store.consents.given(Purpose.OFFERS):
        return Obstacle.NO_CONSENT
    if not state.adult:
        return Obstacle.NOT_ADULT
    if not state.catalog_at:
        return Obstacle.NOT_SYNCED
    age = phone.clock.now() - state.catalog_at
    if age < -limits.CLOCK_SKEW_SECONDS:  # A clock that was set back does not keep a catalog alive.
        return Obstacle.WRONG_CLOCK
    return Obstacle.CATALOG_EXPIRED if age >= state.catalog_seconds else None


# The feed


def best_offers(phone: Phone, limit: int, *, seen: bool, only: int | None = None) -> list[Offer]:
    """Return the best offers that may be shown now or, if `seen`, that have been, and enter their experiments.

    `only` narrows the catalog to one campaign. The ranking is done outside any transaction, because a sync that had
    to wait for it would show the coordinator how long it took.
    """
    store = phone.store
    with store.reading():
        catalog = _usable_catalog(phone, only)
        if not catalog:
            return []
        schema = phone.required_schema()
        model = None if store.state.refused_model else phone.model()
        blocked = phone.blocked()
        person = phone.interests().person(purchases=phone.purchases())
        person_with_blocks = _with_blocks(phone, person, blocked.topics) if blocked.topics else person
        histories = store.events.histories(phone.clock.today())
        arms = store.entries.arms()
        secret = store.state.lot_secret
        catalog_digest = store.state.catalog
        now = phone.time().best
    judge = phone.judges.of(schema, model, person, secret, catalog_digest)
    allowed = unblocked(catalog, blocked, schema.taxonomy)
    judge_with_blocks = judge
    if blocked.topics:
        # An offer must suit the person both with and without their blocks, so a block only removes.
        judge_with_blocks = phone.judges.of(schema, model, person_with_blocks, secret, catalog_digest)
        allowed = matching(allowed, judge_with_blocks)
    ranked = rank_offers(allowed, judge, histories, secret, now, seen=seen)
    choice = take_offers(ranked, limit, arms, secret, now)
    try:
        if choice.entries and not _enter(phone, choice.entries, catalog, secret):
            return []
    except BusyError:  # No entry can be stored now, so new experiments wait, in every arm alike.
        ranked = [
            offer for offer in ranked if not offer.listing.experiment or offer.listing.campaign_id in arms
        ]
        choice = take_offers(ranked, limit, arms, secret, now)
    phrases = phone.phrases()
    return [
        _offer(
            phone,
            listing,
            audience,
            judge_with_blocks.viewer.reasons(audience, listing.threshold, phrases),
            _topics(audience, person_with_blocks),
            accepted=histories.get(listing.campaign_id, UNSEEN).accepted,
        )
        for _, listing, audience in choice.shown
    ]


def shown_offers(phone: Phone, limit: int, *, only: int | None = None) -> list[Offer]:
    """Return the wallet's offers, and then the other running offers that the person has seen.

    An accepted offer comes from the wallet, because it keeps the creative that it had when it was accepted.
    """
    offers = {offer.id: offer for offer in wallet_offers(phone) if only in (None, offer.id)}
    for offer in best_offers(phone, limit, seen=True, only=only):
        offers[offer.id] = replace(offers.get(offer.id, offer), reasons=offer.reasons, topics=offer.topics)
    return list(offers.values())[:limit]


def _with_blocks(phone: Phone, person: Person, topics: Sequence[str]) -> Person:
    """Return the person as if they disliked some topics, and had bought nothing in them."""
    taxonomy = phone.required_schema().taxonomy
    is_blocked = taxonomy.stated.below(taxonomy.indices_of(topics))
    purchases = person.purchases.only(~is_blocked[person.purchases.categories])
    return phone.interests().person(avoiding=topics, purchases=purchases)


def _usable_catalog(phone: Phone, only: int | None) -> list[CatalogItem]:
    """Return the catalog's items that a phone can judge now. A threshold is of no use without the published model."""
    if obstacle(phone):
        return []
    has_model = not phone.store.state.refused_model
    taken_down = wallet.taken_down(phone)
    return [
        (listing, audience)
        for listing, audience in phone.catalog()
        if only in (None, listing.campaign_id)
        and listing.campaign_id not in taken_down
        and (has_model or listing.threshold is None)
    ]


def _enter(
    phone: Phone, entries: Iterable[ExperimentEntry], catalog: Iterable[CatalogItem], secret: bytes
) -> bool:
    """Store new entries in experiments. Return False if the person has withdrawn or erased since they were drawn."""
    items = {listing.campaign_id: (listing, audience) for listing, audience in catalog}
    with phone.store.database.waiting_at_most(SCREEN_WAIT_SECONDS), phone.store.transaction():
        if obstacle(phone) or phone.store.state.lot_secret != secret:
            return False
        for entry in entries:
            experiments.enter(phone, entry)
            vetting.note_subject(phone, entry.campaign_id, _subject(*items[entry.campaign_id]))
    return True


def _subject(listing: Listing, audience: ResolvedAudience | None) -> Subject:
    """Return an offer's subject. One from the wallet has no audience, and its subject was stored at its acceptance."""
    goals = listing.experiment.goals if listing.experiment else ()
    return Subject.of(audience.by_id(), goals) if audience else Subject()


def _offer(
    phone: Phone,
    listing: Listing,
    audience: ResolvedAudience | None,
    reasons: tuple[str, ...],
    topics: tuple[Topic, ...],
    *,
    accepted: bool,
) -> Offer:
    creative = listing.creative.translated(phone.languages)
    return Offer(
        id=listing.campaign_id,
        sponsor=listing.sponsor,
        title=creative.title,
        body=creative.body,
        language=creative.language,
        direction=direction_of(creative.language, f"{creative.title} {creative.body}"),
        picture=_picture(phone, creative),
        reasons=reasons,
        topics=topics,
        accepted=accepted,
        ends_at=listing.ends_at,
        _listing=listing,
        _audience=audience,
    )


def _picture(phone: Phone, creative: Creative) -> Picture | None:
    if not creative.picture:
        return None
    with phone.store.reading():
        header = phone.store.pictures.read(creative.picture, pictures.HEADER_BYTES)
    return Picture(creative.picture, *pictures.size_of(header), creative.alt_text) if header else None


def picture_bytes(phone: Phone, offer: Offer) -> bytes | None:
    """Return the file of an offer's picture, or None if the phone lacks it or the offer was taken down."""
    with phone.store.reading():
        if offer.picture is None or offer.id in wallet.taken_down(phone):
            return None
        return phone.store.pictures.read(offer.picture.digest, limits.MAX_PICTURE_BYTES)


def _topics(audience: ResolvedAudience, person: Person) -> tuple[Topic, ...]:
    """Return an audience's categories as topics: from each group those that the person likes, or else all."""
    taxonomy = audience.schema.taxonomy
    liked = frozenset(taxonomy.above(person.likes).tolist())
    indices = [index for group in audience.wanted for index in sorted(group.members & liked or group.members)]
    return tuple(Topic(taxonomy.ids[index], taxonomy.names[index]) for index in indices[:MOST_TOPICS])


# The wallet


def wallet_offers(phone: Phone) -> list[Offer]:
    """Return the accepted offers that are still valid, whatever has become of the catalog or the person's interests."""
    with phone.store.reading():
        if obstacle(phone) in (Obstacle.NO_CONSENT, Obstacle.NOT_ADULT):
            return []
        listings = wallet.accepted_listings(phone, phone.time().earliest)
    reasons = (phone.phrases().say("You accepted this offer."),)
    return [_offer(phone, listing, None, reasons, (), accepted=True) for listing in listings]


# The person's responses. The caller provides the transaction.


def record_view(phone: Phone, offer: Offer) -> bool:
    """Record that an offer was shown. Return False, and record nothing, if it is at its cap or was taken down."""
    history = _history(phone, offer)
    is_allowed = history.allows_view(offer._listing.frequency_cap) and offer.id not in wallet.taken_down(
        phone
    )
    if is_allowed:
        _record(phone, offer, [history.view_event()])
    return is_allowed


def accept(phone: Phone, offer: Offer) -> Acceptance:
    """Record that an offer was accepted, keep it in the wallet, and return the link and code that it first had."""
    history = _history(phone, offer)
    if offer.id in wallet.taken_down(phone):
        raise RefusedError(
            "OFFER_TAKEN_DOWN", "The operator has taken this offer down. Do not use its link or code."
        )
    kept = phone.store.wallet.all().get(offer.id)
    listing = wallet.up_to_date(phone, kept or offer._listing)
    if phone.time().earliest >= listing.ends_at:
        raise RefusedError("OFFER_ENDED", "The offer has ended.")
    notice = click_notice(listing, phone.required_schema().taxonomy, phone.phrases())
    _record(phone, offer, history.answer_events(EventKind.ACCEPTED))
    phone.store.wallet.put(listing)
    phone.store.wallet.copy_pictures()
    return Acceptance(notice, listing.creative.link, listing.creative.coupon_code)


def dismiss(phone: Phone, offer: Offer) -> None:
    """Record that an offer was dismissed, and take it out of the wallet."""
    _record(phone, offer, _history(phone, offer).answer_events(EventKind.DISMISSED))
    phone.store.wallet.remove(offer.id)


def _history(phone: Phone, offer: Offer) -> OfferHistory:
    """Return what the person has done with an offer, or refuse if they may not be shown offers at all."""
    phone.store.consents.require(Purpose.OFFERS)
    if not phone.store.state.adult:
        raise RefusedError("NOT_ADULT", "Offers are only for a person whom the app has declared an adult.")
    return phone.store.events.histories(phone.clock.today()).get(offer.id, UNSEEN)


def _record(phone: Phone, offer: Offer, kinds: Iterable[EventKind]) -> None:
    pending = phone.store.consents.given(Purpose.MEASUREMENT)
    for kind in kinds:
        phone.store.events.add(offer.id, kind, at=phone.time().best, day=phone.clock.today(), pending=pending)
    vetting.note_subject(phone, offer.id, _subject(offer._listing, offer._audience))
