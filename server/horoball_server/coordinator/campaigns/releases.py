"""When a campaign's results are released. Each release adds noise to its totals, so it has as few as will serve."""

import math
from collections.abc import Iterator

from horoball.arrays import Arrays
from horoball.clock import DAY_SECONDS
from horoball.offers.catalog import FrequencyCap
from horoball.private_sum.policy import BudgetShare
from horoball.tasks.outcomes import outcome_inputs
from horoball.tasks.results import EventKind, results_inputs
from horoball_server.coordinator.campaigns.campaign import Campaign
from horoball_server.coordinator.config import CoordinatorConfig

FIRST_SECONDS = DAY_SECONDS
"""From a campaign's start to its first round."""
UNPACED_GAP = 6
"""Times the time that a campaign has run. So its second round comes after a week."""
STRAGGLER_SECONDS = 7 * DAY_SECONDS
"""How long a settlement round stays open. A campaign waits for one at most, and is then in the next."""
PHONES_PER_NOISE = 130
"""A period gets one release for each this many phones per unit of noise. A campaign that 1.5% of them accept,
evenly over the period, then stands two deviations clear of the noise in every release."""
LONGEST_WAIT_DAYS = 30
MOST_REPEAT_UNIT = 16
MOST_BOOST = 3.0
"""A campaign that few phones are let in to can spend more of each one's budget, and so has less noise."""


def inputs_for(campaigns: list[Campaign], config: CoordinatorConfig, phones: float, now: float) -> Arrays:
    usual = usual_seconds(config, phones)
    units = [_repeat_unit(campaign.listing.frequency_cap, usual) for campaign in campaigns]
    boosts = [1 / max(campaign.delivery.peak, 1 / MOST_BOOST) for campaign in campaigns]
    ids = [campaign.id for campaign in campaigns]
    experiments = {
        campaign.id: experiment
        for campaign in campaigns
        if (experiment := campaign.listing.experiment) and has_outcomes(campaign, now)
    }
    return {
        **results_inputs(ids, units, events=config.events_per_period, boosts=boosts),
        **outcome_inputs(experiments),
    }


def has_outcomes(campaign: Campaign, opens_at: float) -> bool:
    """Whether anyone's window can have closed by then. An earlier round would add nothing but noise."""
    listing = campaign.listing
    return (
        listing.experiment is not None and opens_at >= listing.starts_at + listing.experiment.window_seconds
    )


def count_noise(config: CoordinatorConfig, kind: EventKind = EventKind.ACCEPTED) -> float:
    """Return the standard deviation of one released count, in people."""
    weight = results_inputs([0], [1], events=config.events_per_period)["weights"][0, kind]
    return config.policy.sum_noise(BudgetShare.RESULTS, 1) / float(weight)


def usual_seconds(config: CoordinatorConfig, phones: float) -> int:
    """Return the time between the releases of a campaign that is under way."""
    releases = max(phones, 1) / (PHONES_PER_NOISE * count_noise(config))
    days = min(max(round(config.policy.period_seconds / DAY_SECONDS / releases), 1), LONGEST_WAIT_DAYS)
    return config.results_seconds or days * DAY_SECONDS


def next_round_at(campaign: Campaign, last: int | None, usual: int) -> int | None:
    """Return when a campaign is next due in a short round, after one that opened at `last`. None after its end.

    The gaps grow until they are the usual one. A paced campaign's double, so each raise has a day to take effect.
    An experiment goes on after its last offer, until the last window has closed.
    """
    start, end = campaign.listing.starts_at, campaign.shown_until
    if last is None:
        return min(start + min(FIRST_SECONDS, usual), end)
    if last >= campaign.measured_until:
        return None
    if last >= end:
        end = campaign.measured_until
    run = max(last - start, FIRST_SECONDS)
    due = last + min(run + FIRST_SECONDS if campaign.is_paced else UNPACED_GAP * run, usual)
    return due if due + min(FIRST_SECONDS, usual) < end else end


def planned_times(campaign: Campaign, usual: int) -> Iterator[int]:
    """Yield when each release should arrive. The last is the latest that it settles, after stragglers."""
    opens_at = None
    while (due := next_round_at(campaign, opens_at, usual)) is not None:
        yield (opens_at := due) + DAY_SECONDS
    yield campaign.measured_until + 2 * (DAY_SECONDS + STRAGGLER_SECONDS)


def _repeat_unit(cap: FrequencyCap, between_seconds: int) -> int:
    """Return how many repeat views weigh as one first view: about as many as one release can hold."""
    most_views = cap.views * (math.ceil(between_seconds / DAY_SECONDS) if cap.daily else 1)
    return min(max(most_views - 1, 1), MOST_REPEAT_UNIT)
