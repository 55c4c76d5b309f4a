"""A campaign, and the rules that its marketer's choices must obey."""

import hashlib
import json
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.errors import InvalidError, RefusedError
from horoball.offers.catalog import Listing
from horoball_server.matching.presence import Presence

LATEST_TIME = 253_402_300_799
"""The end of the year 9999, where protobuf's timestamps end."""
ID_LIMIT = 10**12
"""Ids are random, so that they say nothing of other marketers, and a restored backup reuses none."""


class CampaignState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    ENDED = "ended"
    SETTLED = "settled"


class Review(StrEnum):
    """The operator's word on what a campaign shows. Only an approved one is in the catalog, whatever its state."""

    APPROVED = "approved"
    WAITING = "waiting"
    REJECTED = "rejected"
    TAKEN_DOWN = "taken_down"


@dataclass(frozen=True)
class Delivery:
    """How much of the audience pacing has let in. A phone's draw is fixed, so each raise lets in a slice more."""

    raises: tuple[tuple[int, float], ...] = ()
    """When the probability passed its peak, and by how much."""
    widened: float = 1.0
    """How many times larger the marketer has made the audience since it started."""
    most_let_in: float = 0.0
    """The most people that any of its catalogs has let in."""

    @property
    def peak(self) -> float:
        return sum(step for _, step in self.raises)

    def among(self, phones: Presence) -> float:
        """Count the phones that have held the campaign, each by the chance that it was let in."""
        return sum(step * phones.seen_since(at) for at, step in self.raises)


@dataclass(frozen=True, kw_only=True)
class Campaign:
    listing: Listing
    """The part that phones see."""
    marketer: str
    size: int
    price_minor: int
    budget_minor: int
    state: CampaignState = CampaignState.ACTIVE
    note: str = ""
    most_reach: float = 0.0
    """The most people that its audience could hold, which pacing plans for."""
    delivery: Delivery = Delivery()
    shown_until: int = 0
    """After this no phone shows it, not even one that is offline with an older catalog."""
    review: Review = Review.WAITING
    review_reason: str = ""
    was_approved: bool = False
    """Until it is, no phone has held it. So it is in no round of results, whose noise it would be billed for."""

    def __post_init__(self) -> None:
        starts_at, ends_at, most = self.listing.starts_at, self.listing.ends_at, limits.MAX_MONEY_MINOR
        longest = limits.MAX_CAMPAIGN_DAYS
        for field, valid, wanted in (
            ("size", self.size >= 0, "zero or more"),
            ("price_minor", 0 < self.price_minor <= most, f"between 1 and {most:,}"),
            (
                "budget_minor",
                self.price_minor <= self.budget_minor <= most,
                f"between the price and {most:,}",
            ),
            ("start_time", 0 <= starts_at < LATEST_TIME, "a time between 1970 and 9999"),
            ("end_time", starts_at < ends_at < LATEST_TIME, "set, and after the start"),
            ("end_time", ends_at - starts_at <= longest * DAY_SECONDS, f"within {longest} days of the start"),
        ):
            if not valid:
                raise InvalidError("BAD_CAMPAIGN", f"{field} must be {wanted}.", field=field)

    @property
    def id(self) -> int:
        return self.listing.campaign_id

    @property
    def name(self) -> str:
        return f"campaigns/{self.id}"

    @property
    def etag(self) -> str:
        """A digest of all that a review is about."""
        variants = self.listing.experiment.variants if self.listing.experiment else ()
        shown: list[object] = [self.listing.sponsor, vars(self.listing.creative)]
        shown += [(variant.name, vars(variant.creative)) for variant in variants]
        return hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:32]

    @property
    def measured_until(self) -> int:
        """After this nothing happens that its results count: no view, and nothing in an experiment's window."""
        experiment = self.listing.experiment
        return self.shown_until + (experiment.window_seconds if experiment else 0)

    @property
    def affordable(self) -> int:
        """The acceptances that its budget pays for."""
        return self.budget_minor // self.price_minor

    @property
    def is_paced(self) -> bool:
        return self.affordable < self.most_reach

    def state_at(self, now: float) -> CampaignState:
        over = self.state is not CampaignState.SETTLED and now >= self.listing.ends_at
        return CampaignState.ENDED if over else self.state

    def has_ended(self, now: float) -> bool:
        return self.state_at(now) in (CampaignState.ENDED, CampaignState.SETTLED)

    def check_running(self, now: float) -> None:
        if self.review is Review.TAKEN_DOWN:
            raise RefusedError(
                "CAMPAIGN_TAKEN_DOWN", f"The operator took {self.name} down: {self.review_reason}"
            )
        if self.has_ended(now):
            raise RefusedError("CAMPAIGN_ENDED", f"{self.name} has ended, and can no longer be changed.")

    def listed(self, **changes: Any) -> "Campaign":
        return replace(self, listing=replace(self.listing, **changes))
