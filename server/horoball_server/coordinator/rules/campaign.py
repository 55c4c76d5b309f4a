"""A campaign as the coordinator keeps it, and the limits on its marketer's choices."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.errors import InvalidError
from horoball.offers.audience import Audience
from horoball.offers.catalog import Listing
from horoball_server.matching.presence import Presence

LATEST_TIME = 253_402_300_799
"""The latest time that a campaign may name: the end of the year 9999, where protobuf's timestamps end."""


class CampaignState(StrEnum):
    """Where a campaign is in its life. The module `campaign_states` has every move between these."""

    IN_REVIEW = "in_review"
    REJECTED = "rejected"
    ACTIVE = "active"
    PAUSED = "paused"
    ENDED = "ended"
    SETTLED = "settled"


class Review(StrEnum):
    """The operator's decision on what a campaign shows. A paused or ended campaign keeps its review."""

    APPROVED = "approved"
    WAITING = "waiting"
    REJECTED = "rejected"
    TAKEN_DOWN = "taken_down"


class PauseReason(StrEnum):
    """Why a campaign is paused, which decides who can resume it."""

    MARKETER = "marketer"
    MODEL_NOT_READY = "model_not_ready"
    """The campaign needs a reach that no model states, for its size or its link. It resumes by itself once one does."""
    AUDIENCE_CHANGED = "audience_changed"
    """A new schema changed or forbade the campaign's audience. Its marketer must look at it and resume it."""


@dataclass(frozen=True)
class Delivery:
    """How much of a campaign's audience pacing has let in. Each phone's draw is fixed, so a raise adds a new slice."""

    raises: tuple[tuple[int, float], ...] = ()
    """Each time at which the delivery probability passed its earlier peak, with the amount by which it did."""
    most_let_in: float = 0.0
    """The most people that any published version of the campaign has let in."""
    restarted_at: int = 0
    """When a running campaign last came back from a pause or changed what it shows, or zero if it never did."""
    restart_probability: float = 0.0
    """The delivery probability that a campaign's earlier results still supported when it was restarted."""
    may_be_hidden: bool = False
    """True once the campaign has run beside another of its marketer's, which may have kept people from seeing it."""

    @property
    def peak(self) -> float:
        """The highest delivery probability that the campaign has had."""
        return sum(step for _, step in self.raises)

    def among(self, phones: Presence) -> float:
        """Count the phones that have held the campaign, weighing each by the chance that pacing let it in."""
        return sum(step * phones.seen_since(raised_at) for raised_at, step in self.raises)


@dataclass(frozen=True, kw_only=True)
class Campaign:
    """A marketer's campaign: the listing that phones see, and the money, state and pacing that they do not."""

    listing: Listing
    marketer: str
    size: int
    """How many people the campaign aims for. Zero means its audience as stated."""
    price_minor: int
    budget_minor: int
    state: CampaignState = CampaignState.IN_REVIEW
    """The campaign's state after its last move. `state_at` also allows for its end time having passed."""
    pause_reason: PauseReason | None = None
    note: str = ""
    """The message that tells a marketer why the platform paused their campaign."""
    review: Review = Review.WAITING
    review_reason: str = ""
    was_approved: bool = False
    """True once the campaign has been approved. From then on it takes room in the catalog."""
    reach: float | None = None
    """The stated reach on which the campaign, as it now stands, was last cleared to run. None until it has been."""
    most_reach: float = 0.0
    """The most people that the campaign's audience could hold, which pacing plans for."""
    delivery: Delivery = Delivery()
    shown_until: int = 0
    """The time after which no phone shows the campaign, not even one that is offline with an older catalog."""
    listed_until: int = 0
    """The latest end time that any published catalog has stated for the campaign, or zero if none has listed it."""
    stopped_at: int | None = None
    """When the campaign was ended by hand or taken down, if that came before its end time."""
    lost_categories: tuple[str, ...] = ()
    """The ids of the categories that sensitive flags have taken out of the campaign's audience since it was set."""

    def __post_init__(self) -> None:
        check_size(self.size)
        check_price(self.price_minor)
        check_budget(self.budget_minor, self.price_minor)
        check_dates(self.listing.starts_at, self.listing.ends_at)

    @property
    def id(self) -> int:
        return self.listing.campaign_id

    @property
    def name(self) -> str:
        return f"campaigns/{self.id}"

    @property
    def etag(self) -> str:
        """A digest of all that the operator reviews in a campaign: its sponsor, its creatives and its audience."""
        variants = self.listing.experiment.variants if self.listing.experiment else ()
        shown: list[object] = [self.listing.sponsor, asdict(self.listing.creative)]
        shown += [(variant.name, asdict(variant.creative)) for variant in variants]
        shown += [repr(self.listing.audience), self.size]
        return hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:32]

    @property
    def review_etag(self) -> str:
        """The token that an operator's decision quotes: the campaign's `etag`, and then the state of its review."""
        return f"{self.etag}_{self.review}"

    @property
    def was_listed(self) -> bool:
        """True once a published catalog has listed the campaign. Until then no phone has held it."""
        return self.listed_until > 0

    @property
    def has_link_or_code(self) -> bool:
        """True if a person can use any of the campaign's creatives in a way that its sponsor sees."""
        return any(creative.is_traceable for creative in self.listing.creatives.values())

    @property
    def is_cleared(self) -> bool:
        """True if the campaign has passed its checks on a stated reach, and has not lost that standing since."""
        return self.reach is not None

    @property
    def shown_share(self) -> float:
        """The part of the people who are let in to the campaign that is outside its experiment's holdout."""
        experiment = self.listing.experiment
        return 1 - experiment.holdout_percent / 100 if experiment else 1.0

    @property
    def measured_until(self) -> int:
        """The time after which nothing counts in a campaign's results: no view, and no goal of its experiment."""
        experiment = self.listing.experiment
        return self.shown_until + (experiment.window_seconds if experiment else 0)

    @property
    def affordable(self) -> int:
        """The number of acceptances that the campaign's budget pays for."""
        return self.budget_minor // self.price_minor

    @property
    def is_paced(self) -> bool:
        """True if the campaign's budget could not pay for its whole audience."""
        return self.affordable < self.most_reach

    def state_at(self, now: float) -> CampaignState:
        """Return the campaign's state at a time. One that is past its end time has ended, without any move."""
        if self.state is not CampaignState.SETTLED and now >= self.listing.ends_at:
            return CampaignState.ENDED
        return self.state

    def has_ended(self, now: float) -> bool:
        return self.state_at(now) in (CampaignState.ENDED, CampaignState.SETTLED)

    def with_listing(self, **changes: Any) -> "Campaign":
        """Return a copy of the campaign in which these fields of its listing are changed."""
        return replace(self, listing=replace(self.listing, **changes))

    def aimed_at_goal(self) -> "Campaign":
        """Return the campaign with the likeliest buyers as its audience, if it has goals and a size but no audience.

        Such a campaign would otherwise reach a random sample of everyone, so it is refused if no goal is a purchase.
        """
        experiment = self.listing.experiment
        if not (experiment and self.size and self.listing.audience == Audience()):
            return self
        for goal in experiment.goals:
            if goal.categories:
                return self.with_listing(audience=Audience(likely_to_buy=goal.categories))
        message = (
            "With a size and no audience, the campaign would reach a random sample of everyone. Give an audience, "
            "or a purchase goal whose likeliest buyers to reach, or leave out the size."
        )
        raise InvalidError("AUDIENCE_NEEDED", message, field="audience")

    def uncleared(self) -> "Campaign":
        """Return the campaign as one that must pass a new campaign's checks on its reach."""
        return replace(self, reach=None)

    def without_pacing(self) -> "Campaign":
        """Return a campaign without what is worked out afresh from each model and each batch of results."""
        bare = self.with_listing(threshold=None, delivery_probability=0.0)
        return replace(bare, reach=None, most_reach=0.0, delivery=Delivery())

    def check_new_text(self, old: "Campaign | None" = None) -> None:
        """Refuse a creative that breaks the rule for new text, unless the `old` campaign already has it."""
        kept = old.listing.creatives.values() if old else ()
        for field, creative in self.listing.creatives.items():
            if creative not in kept:
                creative.check_as_new(field)


def check_size(size: int) -> None:
    """Refuse a number of people to aim for that is negative."""
    _require(size >= 0, "size", "zero or more")


def check_price(price_minor: int) -> None:
    """Refuse a price that is no amount of money."""
    most = limits.MAX_MONEY_MINOR
    _require(0 < price_minor <= most, "price_minor", f"between 1 and {most:,}")


def check_budget(budget_minor: int, price_minor: int) -> None:
    """Refuse a budget that is no amount of money, or that pays for no acceptance."""
    most = limits.MAX_MONEY_MINOR
    _require(max(price_minor, 1) <= budget_minor <= most, "budget_minor", f"between the price and {most:,}")


def check_dates(starts_at: int, ends_at: int) -> None:
    """Refuse dates that are out of order, or too far apart."""
    days = limits.MAX_CAMPAIGN_DAYS
    _require(0 <= starts_at < LATEST_TIME, "start_time", "a time between 1970 and 9999")
    _require(starts_at < ends_at < LATEST_TIME, "end_time", "set, and after the start")
    _require(ends_at - starts_at <= days * DAY_SECONDS, "end_time", f"within {days} days of the start")


def _require(is_valid: bool, field: str, wanted: str) -> None:
    if not is_valid:
        raise InvalidError("BAD_CAMPAIGN", f"{field} must be {wanted}.", field=field)
