"""The rounds that measure campaigns: when a campaign is due in one, what phones are asked, and what the sum says.

A campaign is in short rounds until one has opened after its end and its last window, and then in settlement rounds.
It is never in both, so it never settles while events of its own wait in another round. Each round adds noise to a
campaign's totals, so it has as few as will serve.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from horoball.arrays import Arrays
from horoball.clock import DAY_SECONDS
from horoball.offers.catalog import FrequencyCap
from horoball.private_sum.plausibility import possible_counts
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.protocol import NoisySum
from horoball.tasks.outcomes import WIDTH, OutcomeLayout, outcome_inputs
from horoball.tasks.results import EventKind, results_inputs
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.experiments import ArmTally, arm_tally
from horoball_server.coordinator.rules.fleet import Fleet
from horoball_server.coordinator.rules.results import Coverage, Tally
from horoball_server.coordinator.rules.rounds import Lane, Round
from horoball_server.matching.presence import Presence

FIRST_SECONDS = DAY_SECONDS
"""The time from a campaign's start to its first round of results."""
UNPACED_GAP = 6
"""An unpaced campaign waits this many times its age for its next round of results, so its second is after a week."""
STRAGGLER_SECONDS = 7 * DAY_SECONDS
"""How long a settlement round stays open for phones that are seldom online."""
PHONES_PER_NOISE = 130
"""A budget period gets one round of results for each this many phones per unit of noise.

A campaign that 1.5% of phones accept, evenly over the period, then stands two deviations clear of the noise in each.
"""
LONGEST_GAP_DAYS = 30
"""The most days between two rounds of results for one campaign, however few phones there are."""
MOST_REPEAT_UNIT = 16
"""The most repeat views that weigh as much as one first view in a phone's report."""
MOST_BOOST = 3.0
"""How many times more of a phone's budget a campaign may use, and so how much less noise it has, if few are let in."""
OFFERS_PER_MARKETER = 30
"""How many offers' views and dismissals one marketer can charge to a phone's budget, of which they take a quarter.

Views are not billed, so a marketer could otherwise spend phones' budgets for nothing and leave others uncounted. One
who has more campaigns in a budget period shares that cost among them, and has more noise on their views.
"""
RAN_OUT_DEVIATIONS = 3.5
"""How far the count of phones that are out of budget must clear its noise. Noise alone does so once in 4,000."""


@dataclass(frozen=True)
class ResultsSchedule:
    """When campaigns are measured, and with how much noise, in a deployment that has this many phones."""

    policy: Policy
    events_per_period: int
    phones: float
    stated_gap_seconds: int | None = None
    """The operator's own choice of the usual time between a campaign's rounds, if there is one."""
    round_seconds: int = DAY_SECONDS
    """The longest that a short round stays open."""

    @property
    def straggler_seconds(self) -> int:
        """How long phones that are offline are waited for, which is the length of a settlement round."""
        return max(self.round_seconds, min(STRAGGLER_SECONDS, self.policy.period_seconds // 10))

    @property
    def delay_seconds(self) -> int:
        """How long after a short round opens its results should arrive."""
        return min(DAY_SECONDS, self.round_seconds, self.usual_gap_seconds)

    @cached_property
    def usual_gap_seconds(self) -> int:
        """The time between the rounds of a campaign that is well under way."""
        rounds = max(self.phones, 1) / (PHONES_PER_NOISE * self.count_noise(EventKind.ACCEPTED))
        days = round(self.policy.period_seconds / DAY_SECONDS / rounds)
        return self.stated_gap_seconds or min(max(days, 1), LONGEST_GAP_DAYS) * DAY_SECONDS

    def count_noise(self, kind: EventKind) -> float:
        """Return the standard deviation of the noise on one round's count of an event, in people."""
        weight = results_inputs([0], [1], events=self.events_per_period)["weights"][0, kind]
        return self.policy.sum_noise(BudgetShare.RESULTS, 1) / float(weight)

    def next_round_at(self, campaign: Campaign, last_opened_at: int | None) -> int | None:
        """Return when a campaign is next due in a short round, or None once it only waits for settlement.

        The gaps grow until they are the usual one. A paced campaign's double, so each raise has a day to take effect.
        An experiment goes on after its last offer, until the last window has closed.
        """
        start, end = campaign.listing.starts_at, campaign.shown_until
        least_gap = min(FIRST_SECONDS, self.usual_gap_seconds)
        if last_opened_at is None:
            return min(start + least_gap, end)
        if last_opened_at >= campaign.measured_until:
            return None
        if last_opened_at >= end:
            end = campaign.measured_until
        age = max(last_opened_at - start, FIRST_SECONDS)
        gap = age + FIRST_SECONDS if campaign.is_paced else UNPACED_GAP * age
        due_at = last_opened_at + min(gap, self.usual_gap_seconds)
        return due_at if due_at + least_gap < end else end

    def arrival_times(self, campaign: Campaign) -> Iterator[int]:
        """Yield when each of a campaign's batches of results should arrive. The last is the latest that it settles."""
        opens_at = self.next_round_at(campaign, None)
        while opens_at is not None:
            yield opens_at + self.delay_seconds
            opens_at = self.next_round_at(campaign, opens_at)
        yield campaign.measured_until + 2 * (self.delay_seconds + self.straggler_seconds)

    def inputs_for(self, campaigns: Sequence[Campaign], listed: Mapping[str, int], now: float) -> Arrays:
        """Return the public inputs of a round of results that measures these campaigns.

        `listed` has the number of campaigns that each marketer has had in the catalog in this budget period.
        """
        ids = [campaign.id for campaign in campaigns]
        units = [self._repeat_unit(campaign.listing.frequency_cap) for campaign in campaigns]
        boosts = [1 / max(campaign.delivery.peak, 1 / MOST_BOOST) for campaign in campaigns]
        discounts = [view_discount(listed[campaign.marketer]) for campaign in campaigns]
        experiments = {
            campaign.id: campaign.listing.experiment
            for campaign in campaigns
            if campaign.listing.experiment and has_outcomes(campaign, now)
        }
        events = results_inputs(
            ids, units, events=self.events_per_period, boosts=boosts, view_discounts=discounts
        )
        return {**events, **outcome_inputs(experiments)}

    def _repeat_unit(self, cap: FrequencyCap) -> int:
        """Return how many repeat views weigh as one first view, which is about as many as one round can hold."""
        days = math.ceil(self.usual_gap_seconds / DAY_SECONDS) if cap.daily else 1
        return min(max(cap.views * days - 1, 1), MOST_REPEAT_UNIT)


@dataclass(frozen=True)
class Turnout:
    """Which phones a round of results could have heard from, and which it did not."""

    at_opening: Presence
    unheard: Fleet
    today: Fleet
    ran_out: float

    def added_to(self, earlier: Coverage, campaign: Campaign, lane: Lane) -> Coverage:
        """Return the coverage of a campaign's results with this round. Phones too old to show it are left out."""
        among = campaign.delivery.among

        def outdated(fleet: Fleet) -> float:
            return among(fleet.everyone) - among(fleet.showing(campaign.listing))

        delivered = among(self.at_opening)
        never_shown = min(outdated(self.today), delivered)
        return earlier.after(
            delivered=delivered - never_shown,
            unheard=among(self.unheard.everyone) - min(outdated(self.unheard), never_shown),
            ran_out=self.ran_out,
            had_ended=lane is Lane.SETTLEMENT,
        )


def view_discount(listed: int) -> float:
    """Return the part of the usual privacy cost that views have, for a marketer who has listed this many campaigns."""
    return OFFERS_PER_MARKETER / max(listed, OFFERS_PER_MARKETER)


def has_outcomes(campaign: Campaign, opens_at: float) -> bool:
    """Return True if anyone's window in a campaign's experiment can have closed when a round opens."""
    experiment = campaign.listing.experiment
    return experiment is not None and opens_at >= campaign.listing.starts_at + experiment.window_seconds


def tallies_of(inputs: Arrays, total: NoisySum, campaigns: Mapping[int, Campaign]) -> dict[int, Tally]:
    """Read a round's released sum as counts of events, for each of these campaigns that the round measured."""
    weights = inputs["weights"]
    # A phone has each event once for a campaign, except repeat views, of which it sends what fits the norm.
    most = total.cohort * np.where(np.arange(len(EventKind)) == EventKind.REPEAT_VIEW, 1 / weights, 1)
    noise = total.noise / weights
    counts = possible_counts(
        total.values[: weights.size].reshape(weights.shape) / weights, most=most, noise=noise
    )
    tallies = {}
    for row, campaign_id in enumerate(inputs["campaign_ids"].tolist()):
        if campaign_id not in campaigns:
            continue
        accepted, first_views, dismissed, repeat_views = counts[row].tolist()
        variance, view_variance, _, repeat_variance = (noise[row] ** 2).tolist()
        if campaigns[campaign_id].listing.frequency_cap == FrequencyCap(1):
            repeat_views = repeat_variance = 0.0  # No phone may show the offer twice, so these need no noise.
        tallies[campaign_id] = Tally(
            accepted, first_views, dismissed, repeat_views, variance, view_variance, repeat_variance
        )
    return tallies


def outcomes_of(inputs: Arrays, total: NoisySum) -> dict[int, ArmTally]:
    """Read a round's released sum as outcomes by arm, for each experiment that the round measured."""
    layout = OutcomeLayout(inputs)
    values = total.values[inputs["weights"].size :][: layout.length].reshape(-1, WIDTH)
    return {
        campaign_id: arm_tally(
            values[rows], layout.weights[campaign_id], noise=total.noise, cohort=total.cohort
        )
        for campaign_id, rows in layout.rows.items()
    }


def phones_that_ran_out(inputs: Arrays, total: NoisySum) -> float:
    """Return the most phones in a round that had no budget for an event, or zero if noise could explain the count."""
    if total.values[-1] <= RAN_OUT_DEVIATIONS * total.noise:
        return 0.0
    return min(float((total.values[-1] + 2 * total.noise) / inputs["ran_out_weight"]), total.cohort)


def phones_still_out(rounds_of_period: Sequence[Round]) -> float:
    """Return the period's second-highest count of phones that are out of budget.

    Such phones soon cannot even afford to say so. What two rounds have shown therefore holds until budget comes back.
    """
    return sorted([0.0, 0.0, *(round_.ran_out for round_ in rounds_of_period)])[-2]
