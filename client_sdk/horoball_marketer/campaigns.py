"""A campaign as the coordinator holds it, with its forecast and its results."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto

from horoball_marketer.audience import Audience
from horoball_marketer.drafts import Creative, Experiment, FrequencyCap
from horoball_marketer.experiments import ExperimentForecast, ExperimentResults
from horoball_marketer.messages import Figure, Result


class CampaignState(StrEnum):
    """Where a campaign is in its life.

    Attributes:
        IN_REVIEW: It is not shown until the operator approves it.
        REJECTED: The operator rejected it. An edit of what it shows sends it to review again.
        ACTIVE: It is shown between its dates.
        PAUSED: Its marketer or the platform paused it.
        ENDED: It is no longer shown, and its last results are still to come.
        SETTLED: Its results are final, and its count was billed or carried.
        UNKNOWN: A state that is newer than this client.
    """

    IN_REVIEW = auto()
    REJECTED = auto()
    ACTIVE = auto()
    PAUSED = auto()
    ENDED = auto()
    SETTLED = auto()
    UNKNOWN = auto()


class ReviewState(StrEnum):
    """The operator's decision on a campaign.

    Attributes:
        WAITING: There is none yet.
        APPROVED: The operator approved it, or trusts its marketer.
        REJECTED: An edit of what it shows makes it wait again.
        TAKEN_DOWN: The operator ended it for good.
        UNKNOWN: A state that is newer than this client.
    """

    WAITING = auto()
    APPROVED = auto()
    REJECTED = auto()
    TAKEN_DOWN = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, kw_only=True)
class Review(Result):
    """The operator's word on what a campaign shows, and to whom.

    Attributes:
        state: The decision.
        reason: The operator's reason for a rejection or a takedown.
        etag: What the operator quotes, to decide on the campaign as they read it.
        runs_once_approved: True if it is not approved, and nothing else pauses it.
    """

    state: ReviewState
    reason: str
    etag: str
    runs_once_approved: bool


@dataclass(frozen=True, kw_only=True)
class Period(Result):
    """What happened to a campaign in one span of time.

    Attributes:
        start_time: The span's start.
        end_time: The span's end.
        reached: The people who saw the offer for the first time.
        shown: All views.
        accepted: The people who accepted it.
        dismissed: The people who dismissed it.
        acceptance_rate: Accepted offers per person reached.
        spend_minor: Accepted offers times the price, within the budget. It is an estimate, and not the bill.
    """

    start_time: datetime
    end_time: datetime
    reached: Figure
    shown: Figure
    accepted: Figure
    dismissed: Figure
    acceptance_rate: Figure
    spend_minor: Figure


@dataclass(frozen=True, kw_only=True)
class Forecast(Result):
    """What to expect of a campaign before it runs.

    Attributes:
        audience_in_words: Its audience as a sentence.
        dropped_categories: The paths of the sensitive categories that were left out of OR-groups.
        reach: The people in its audience, or None if the model is not ready or they are too few to state.
        delivery: Those whose phones should be online while it runs. The budget may hold some back.
        releases: How many releases of results will cover it.
        release_times: When each should arrive. The last waits for stragglers, and may come sooner.
        margin: The 95% margin, in people, that noise gives the final count of acceptances.
        view_margin: The same for the people reached, and for those who dismissed it.
        experiment: What its experiment could show, if it has one.
        warnings: What to know before launching, such as that dearer campaigns compete for the same people.
    """

    audience_in_words: str
    dropped_categories: tuple[str, ...]
    reach: Figure | None
    delivery: Figure | None
    releases: int
    release_times: tuple[datetime, ...]
    margin: float
    view_margin: float
    experiment: ExperimentForecast | None
    warnings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Campaign(Result):
    """A campaign as it stood when it was read. Money is in minor units of the deployment's currency.

    Attributes:
        name: "campaigns/ID", or "" if it was only validated.
        etag: A value that changes whenever a field that can be edited does.
        marketer: The holder of the key that made it.
        state: Where it is in its life.
        state_note: Why the platform or the operator keeps it from being shown, if either does.
        review: The operator's decision on it.
        sponsor: Who the offer is from.
        creative: What people see. In an experiment, it is the first variant's.
        audience: Who may be shown it, with categories by id.
        audience_in_words: The audience as a sentence, or "" if the taxonomy no longer allows it.
        audience_fixed: True once phones may hold it, so that its audience and size can no longer change.
        size: How many people it aims for. Zero means the audience as stated.
        start_time: When it starts.
        end_time: When it is planned to end. Accepted offers stay in wallets until then.
        stop_time: When it was ended by hand or taken down, if that came before its `end_time`.
        frequency_cap: How often one phone may show it.
        price_minor: The price of one accepted offer.
        budget_minor: The most that can be billed.
        experiment: Its experiment, if it has one.
        delivery_probability: The part of the audience that pacing lets see it now.
        total: Its results so far, or None before the first release.
        billed_minor: Its one bill, or None until it is settled.
        carried_minor: The amount that it carried in place of a bill, if it did. It can be negative.
        forecast: What to expect of it. Only the call that created or validated it returns this.
    """

    name: str
    etag: str
    marketer: str
    state: CampaignState
    state_note: str
    review: Review
    sponsor: str
    creative: Creative
    audience: Audience
    audience_in_words: str
    audience_fixed: bool
    size: int
    start_time: datetime
    end_time: datetime
    frequency_cap: FrequencyCap
    price_minor: int
    budget_minor: int
    experiment: Experiment | None
    delivery_probability: float
    total: Period | None
    billed_minor: int | None
    carried_minor: int | None
    stop_time: datetime | None = None
    forecast: Forecast | None = None


@dataclass(frozen=True, kw_only=True)
class CampaignResults(Result):
    """All of a campaign's results.

    Attributes:
        campaign: The campaign.
        currency: The ISO 4217 code of its money.
        periods: What each release counted, oldest first.
        total: All that has happened, projected to the phones not yet heard from. None before the first release.
        share_heard: The part of the phones that held it whose events are counted, once that is known.
        phones_ran_out: True if some phones had no privacy budget left. The total's intervals allow for them.
        next_results_time: When the next round of results opens, or None if only stragglers are left.
        experiment: What its experiment has shown, if it has one.
    """

    campaign: Campaign
    currency: str
    periods: tuple[Period, ...]
    total: Period | None
    share_heard: float | None
    phones_ran_out: bool
    next_results_time: datetime | None
    experiment: ExperimentResults | None
