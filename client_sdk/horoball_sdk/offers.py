"""The rules by which a phone chooses offers from the catalog, as pure functions. Nothing here is stored or sent.

`unblocked` drops what the person has blocked, `rank_offers` orders the rest, and `take_offers` takes the best and puts
the phone into their experiments' arms.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from horoball.confusables import look_alike
from horoball.model.buyers import LikelyBuyers
from horoball.model.item_model import ItemModel
from horoball.offers.audience import ResolvedAudience
from horoball.offers.catalog import FrequencyCap, Listing
from horoball.offers.experiment import HOLDOUT, draw_arm
from horoball.offers.goals import Goal
from horoball.offers.selection import Threshold, Viewer
from horoball.schema import Person, Schema
from horoball.schema.taxonomy import Taxonomy
from horoball.tasks.outcomes import LEAST_RESERVE
from horoball.tasks.results import EventKind

CatalogItem = tuple[Listing, ResolvedAudience]
"""A campaign's listing, beside its audience as resolved in the phone's own schema."""
TIE_MARGIN = 0.009
"""The greatest part of an offer's value that the draw between equals adds.

Bids have two digits, so the least step between two is 1%, and on one audience the higher always wins.
"""
MOST_NEW_ENTRIES = 32
"""The most experiments that one choice of offers enters. A sync waits while they are stored, and can be timed."""


class Blocked(NamedTuple):
    """The sponsors and topics whose offers the person has blocked.

    Attributes:
        sponsors: The sponsors' names, in small letters. Each also blocks every name that looks like it.
        topics: The ids of the categories. Each also blocks everything below it.
    """

    sponsors: list[str]
    topics: list[str]


@dataclass(frozen=True)
class ExperimentEntry:
    """The person's place in one experiment.

    Attributes:
        campaign_id: The id of the experiment's campaign, which is also the id of its offer.
        arm: Zero for the holdout, or the number of a variant, from 1.
        entered_at: When the offer would first have been shown, in Unix seconds.
        closes_at: When the person's window closes. What they do from `entered_at` until then counts toward the goals.
        goals: The purchases and events that the experiment measures.
        reserve: The part of the privacy budget's results share that is set aside to report the outcome.
        owner: The text by which the phone tells one marketer's experiments from another's.
    """

    campaign_id: int
    arm: int = field(repr=False)
    entered_at: float
    closes_at: float
    goals: tuple[Goal, ...]
    reserve: float
    owner: str = ""


@dataclass(frozen=True)
class OfferHistory:
    """What the person has done with one campaign's offer on this phone."""

    views: int = 0
    views_today: int = 0
    accepted: bool = False
    dismissed: bool = False

    def allows_view(self, cap: FrequencyCap) -> bool:
        """Return whether a frequency cap lets the offer be shown once more."""
        return (self.views_today if cap.daily else self.views) < cap.views

    def view_event(self) -> EventKind:
        """Return the kind of event to record when the offer is shown."""
        return EventKind.REPEAT_VIEW if self.views else EventKind.FIRST_VIEW

    def answer_events(self, answer: EventKind) -> list[EventKind]:
        """Return the events to record when the person accepts or dismisses the offer.

        Each answer counts once. An offer that is answered was seen, whether or not the app said so.
        """
        events = [] if self.views else [EventKind.FIRST_VIEW]
        is_repeat = self.accepted if answer is EventKind.ACCEPTED else self.dismissed
        return events if is_repeat else [*events, answer]


UNSEEN = OfferHistory()
"""The history of an offer that the person has never been shown."""


class RankedOffer(NamedTuple):
    """A listing whose audience the person is in, with its value: the bid times the person's fit."""

    value: float
    listing: Listing
    audience: ResolvedAudience


class OfferChoice(NamedTuple):
    """The offers to show, each with its arm's creative, and the experiments that choosing them makes a phone enter."""

    shown: list[RankedOffer]
    entries: list[ExperimentEntry]


class OfferJudge(Protocol):
    """The two questions that ranking offers asks about one person, which a Viewer answers."""

    def select(self, audience: ResolvedAudience, threshold: Threshold | None = None) -> float | None:
        """Return the person's score if they are in an audience, and None if they are not."""

    def fit_to(self, audience: ResolvedAudience) -> float:
        """Return the person's fit to an audience that they are in."""


def viewer_for(schema: Schema, model: ItemModel | None, person: Person, secret: bytes) -> Viewer:
    """Return the Viewer that scores audiences for a person, with its ties broken by a draw from the phone's secret."""
    popularity = model.matrix.popularity[: len(schema.taxonomy)] if model else None
    buyers = LikelyBuyers(model) if model else None
    return Viewer(schema, model, person, draw=_draw(secret, "ties"), popularity=popularity, buyers=buyers)


def unblocked(catalog: Iterable[CatalogItem], blocked: Blocked, taxonomy: Taxonomy) -> Iterator[CatalogItem]:
    """Yield the catalog's items that have no blocked sponsor, and name no category at or below a blocked topic."""
    topics = [taxonomy.index[topic] for topic in blocked.topics if topic in taxonomy.index]
    avoided = frozenset(np.flatnonzero(taxonomy.stated.below(np.array(topics, np.int64))).tolist())
    for listing, audience in catalog:
        if blocked.sponsors and any(look_alike(listing.sponsor, sponsor) for sponsor in blocked.sponsors):
            continue
        if not avoided or all(avoided.isdisjoint(group.members) for group in audience.wanted):
            yield listing, audience


def matching(catalog: Iterable[CatalogItem], viewer: OfferJudge) -> Iterator[CatalogItem]:
    """Yield the catalog's items whose audiences the viewer is in."""
    for listing, audience in catalog:
        if viewer.select(audience, listing.threshold) is not None:
            yield listing, audience


def rank_offers(
    catalog: Iterable[CatalogItem],
    viewer: OfferJudge,
    histories: Mapping[int, OfferHistory],
    secret: bytes,
    now: float,
    *,
    seen: bool = False,
) -> list[RankedOffer]:
    """Return the running, undismissed offers whose audiences the viewer is in, best first.

    They are the offers that may be shown now or, if `seen`, those that have been shown before. `histories` is by
    campaign id, and `secret` is the key of the phone's draws.
    """
    wanted = set()
    contenders = []
    for listing, audience in catalog:
        if not listing.starts_at <= now < listing.ends_at:
            continue
        history = histories.get(listing.campaign_id, UNSEEN)
        is_candidate = history.views > 0 if seen else _is_delivered(listing, secret)
        if is_candidate and not history.dismissed and (seen or history.allows_view(listing.frequency_cap)):
            wanted.add(listing.campaign_id)
        # The holdout can neither use up nor dismiss an offer, so an experiment keeps its turn in the other arms too.
        if listing.campaign_id in wanted or (is_candidate and listing.experiment):
            contenders.append((listing, audience))
    ordered = _in_turns(matching(contenders, viewer), viewer, secret)
    return [offer for offer in ordered if offer.listing.campaign_id in wanted]


def take_offers(
    ranked: Iterable[RankedOffer], limit: int, arms: Mapping[int, int], secret: bytes, now: float
) -> OfferChoice:
    """Take up to `limit` of the ranked offers, and draw the phone's arm in each new experiment among them.

    Whether a phone enters an experiment depends only on the offers that rank higher, and never on its arm. An offer
    that is held out has used its owner's turn, but leaves no gap: holdouts cost nothing, so gaps would let a marketer
    empty every list. New experiments beyond MOST_NEW_ENTRIES wait for the next choice, in every arm alike. `arms` has
    the arms of the experiments already entered.
    """
    choice = OfferChoice([], [])
    for offer in ranked:
        if len(choice.shown) >= limit:
            break
        listing = offer.listing
        experiment = listing.experiment
        if experiment is None:
            choice.shown.append(offer)
            continue
        arm = arms.get(listing.campaign_id)
        if arm is None:
            if len(choice.entries) >= MOST_NEW_ENTRIES:
                continue
            arm = draw_arm(secret, listing.campaign_id, experiment.percents)
            closes_at = now + experiment.window_seconds
            reserve = max(listing.reserve, LEAST_RESERVE)
            entry = ExperimentEntry(
                listing.campaign_id, arm, now, closes_at, experiment.goals, reserve, listing.owner_key
            )
            choice.entries.append(entry)
        if HOLDOUT < arm <= len(experiment.variants):
            variant = replace(listing, creative=experiment.variants[arm - 1].creative)
            choice.shown.append(offer._replace(listing=variant))
    return choice


def _in_turns(items: Iterable[CatalogItem], viewer: OfferJudge, secret: bytes) -> list[RankedOffer]:
    """Order offers by value, with every owner's best before any owner's second, and so on.

    The draw among one owner's offers is apart from the draw between owners, so that copies buy no further chances.
    """
    fits = {}
    offers = []
    for listing, audience in items:
        fits[listing.campaign_id] = viewer.fit_to(audience)
        offers.append(RankedOffer(listing.bid * fits[listing.campaign_id], listing, audience))

    def best_first(rivals: list[RankedOffer], draw_name: str) -> list[RankedOffer]:
        def merit(offer: RankedOffer) -> tuple[float, float]:
            campaign_id = offer.listing.campaign_id
            luck = 1 + TIE_MARGIN * _draw(secret, f"{draw_name} {campaign_id}")
            # Fit alone orders the offers that have no bid.
            return offer.value * luck, fits[campaign_id] * luck

        return sorted(rivals, key=merit, reverse=True)

    turns_taken = Counter[str]()
    turns = defaultdict[int, list[RankedOffer]](list)
    for offer in best_first(offers, "within an owner"):
        owner = offer.listing.owner_key
        turns[turns_taken[owner]].append(offer)
        turns_taken[owner] += 1
    return [offer for turn in turns.values() for offer in best_first(turn, "between owners")]


def _is_delivered(listing: Listing, secret: bytes) -> bool:
    """Return whether a listing's delivery probability lets this phone show it.

    A phone's draw for a campaign is fixed, so a rising probability adds people and a steady one adds none.
    """
    return _draw(secret, listing.campaign_id) < listing.delivery_probability


def _draw(secret: bytes, name: object) -> float:
    """Return a number that is uniform in [0, 1), and fixed for one phone's secret and one name."""
    return int.from_bytes(hashlib.blake2b(str(name).encode(), digest_size=6, key=secret).digest()) / 2**48
