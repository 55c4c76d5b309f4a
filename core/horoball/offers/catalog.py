"""The catalog's listings and notices: campaigns as phones know them."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from horoball import limits
from horoball.errors import InvalidError
from horoball.offers.audience import Audience, ResolvedAudience, resolve
from horoball.offers.creative import Creative
from horoball.offers.experiment import Experiment
from horoball.offers.selection import Threshold
from horoball.schema import Schema
from horoball.text import check_stored_text, fold


class Need(StrEnum):
    """Something that a phone must know in order to judge or show a listing, and that the first SDKs did not.

    Add one for each new part of a listing that a phone must not ignore. A part that it may ignore needs none.
    """

    BOUGHT = "bought"
    LIKELY_TO_BUY = "likely_to_buy"


@dataclass(frozen=True)
class FrequencyCap:
    """The most times that one person may be shown a campaign's offer."""

    views: int = 1
    daily: bool = False
    """Whether the cap counts views per day of the phone's own calendar, instead of over the whole campaign."""

    def __post_init__(self) -> None:
        if not 0 < self.views <= limits.MAX_CAP_VIEWS:
            message = f"frequency_cap.views must be between 1 and {limits.MAX_CAP_VIEWS}."
            raise InvalidError("BAD_FREQUENCY_CAP", message, field="frequency_cap.views")


@dataclass(frozen=True, kw_only=True)
class Listing:
    """One campaign as it appears in the catalog that every phone downloads."""

    campaign_id: int
    sponsor: str
    creative: Creative
    """What a person sees of the campaign's offer. In an experiment, this is the first variant's."""
    audience: Audience
    """The campaign's audience, with its categories named by id."""
    starts_at: int
    ends_at: int
    threshold: Threshold | None = None
    frequency_cap: FrequencyCap = FrequencyCap()
    delivery_probability: float = 1.0
    """The share of the audience that is shown the offer, which the coordinator lowers to pace a campaign."""
    experiment: Experiment | None = None
    reserve: float = 0.0
    """The part of its budget for results that a phone sets aside when it enters the campaign's experiment."""
    bid: float = 0.0
    """What one view of the offer is expected to earn, in minor units: its price times its rate of acceptance."""
    owner: int = 0
    """A number that all of one marketer's listings share, or zero if the coordinator gave none."""

    def __post_init__(self) -> None:
        check_stored_text(self.sponsor, field="sponsor", limit=limits.MAX_TITLE_CHARACTERS)
        if not 0 <= self.reserve <= 1:
            raise InvalidError("BAD_EXPERIMENT", "reserve must be between 0 and 1.", field="reserve")
        if not 0 <= self.bid < math.inf:
            raise InvalidError("BAD_BID", "bid must be a number of at least 0.", field="bid")

    @cached_property
    def owner_key(self) -> str:
        """The text by which a phone tells one marketer's listings from another's: the owner, or else the sponsor."""
        return f"owner {self.owner}" if self.owner else f"sponsor {fold(self.sponsor)}"

    @property
    def creatives(self) -> dict[str, Creative]:
        """Each creative that the listing may show, by the path of its field."""
        if self.experiment is None:
            return {"creative": self.creative}
        variants = enumerate(self.experiment.variants)
        return {f"experiment.variants[{place}].creative": variant.creative for place, variant in variants}

    @property
    def pictures(self) -> list[str]:
        """The digests of the pictures of all the listing's creatives, each once."""
        return list(
            dict.fromkeys(creative.picture for creative in self.creatives.values() if creative.picture)
        )

    @property
    def needs(self) -> list[Need]:
        """What a phone must know for this listing. One that lacks any of it leaves the listing out."""
        is_needed = {
            Need.BOUGHT: bool(self.audience.bought or self.audience.not_bought),
            Need.LIKELY_TO_BUY: self.audience.likely_to_buy is not None,
        }
        return [need for need in Need if is_needed[need]]

    def audience_in(self, schema: Schema) -> ResolvedAudience:
        """Resolve the listing's audience in a schema by category id alone, or raise InvalidError.

        An id that has gone must not be taken for some other category's name. An experiment whose goals this schema does
        not allow is refused too, and so reaches nobody.
        """
        if self.experiment and self.experiment.by_id(schema) != self.experiment:
            message = "A goal's category is no longer in the taxonomy."
            raise InvalidError("UNKNOWN_CATEGORY", message, field="experiment.goals")
        for category in self.audience.categories:
            if category not in schema.taxonomy.index:
                message = f"Category {category} is no longer in the taxonomy."
                raise InvalidError("UNKNOWN_CATEGORY", message, field="audience")
        return resolve(self.audience, schema)


@dataclass(frozen=True)
class Notice:
    """The catalog's news of a campaign that it no longer lists, for the phones that still hold the offer."""

    campaign_id: int
    ends_at: int
    """When the campaign's offer now ends. A notice can only bring an end forward."""
    taken_down: bool = False
    """Whether the operator took the campaign down, so that phones withdraw its offer at once."""
