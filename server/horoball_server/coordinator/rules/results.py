"""A campaign's results: from batches of noisy counts to figures with 95% intervals.

The servers' noise is Gaussian with a known variance. What is counted is also short of what happened, by the phones
that have yet to report, so the estimate is projected from the share that has. The interval runs from what was
counted to the most that the others could add. Figures are cut to what is possible only here, at the end: clamping
each batch would add up its positive noise. They are also put in order, starting from acceptances, which have the least
noise and are billed.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from horoball.clock import DAY_SECONDS
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.experiments import ArmTally
from horoball_server.coordinator.rules.ordering import at_least, at_most
from horoball_server.figures import DEVIATIONS_95, Figure
from horoball_server.matching.presence import Presence

_UNKNOWN_RATE = Figure(0.0, 0.0, 1.0, too_few_to_tell=True)


@dataclass(frozen=True)
class Tally:
    """One campaign's noisy counts of events, from one round or added over several, with the variances of the noise."""

    accepted: float = 0.0
    first_views: float = 0.0
    dismissed: float = 0.0
    repeat_views: float = 0.0
    variance: float = 0.0
    """The variance of the noise on the count of acceptances."""
    view_variance: float = 0.0
    """The variance of the noise on the count of first views, and equally on that of dismissals."""
    repeat_variance: float = 0.0
    """The variance of the noise on the count of repeat views. It is zero where no offer may be shown twice."""


@dataclass(frozen=True)
class Coverage:
    """How many of the phones that held a campaign have had their events counted in its results so far."""

    delivered: float = 0.0
    """The phones that have held the campaign, as `Delivery.among` counts them."""
    heard: float = 0.0
    """The estimated number of phones that held the campaign and have reported in any of its rounds."""
    surely_heard: float = 0.0
    """The phones that are known to have reported in the campaign's last round, or in one after its end."""
    ran_out: float = 0.0
    """The most phones that may have had no privacy budget left to report an event."""

    @property
    def share_heard(self) -> float:
        """The part of the phones that held the campaign which has been heard from."""
        return min(self.heard / self.delivered, 1.0) if self.heard else 1.0

    def after(self, *, delivered: float, unheard: float, ran_out: float, had_ended: bool) -> "Coverage":
        """Return the coverage after one more round, which phones join whether or not they joined earlier ones.

        Unless the campaign `had_ended` by the round before, the phones heard then may have had more events since.
        """
        joined = max(delivered - unheard, 0.0)
        heard = self.heard + max(delivered - self.heard, 0.0) * joined / (delivered or 1)
        surely_heard = max(joined, self.surely_heard) if had_ended else joined
        return Coverage(delivered, heard, surely_heard, max(ran_out, self.ran_out))


@dataclass(frozen=True)
class ResultsBatch:
    """What one round of results showed of one campaign."""

    until: int
    """The time at which the batch's round opened. Each of its phones reported at least what it had done by then."""
    tally: Tally
    coverage: Coverage
    """The coverage of a campaign's results up to and including this batch."""
    outcomes: ArmTally | None = None


@dataclass(frozen=True)
class Totals:
    """What a campaign's batches of results add up to, and how much may be missing from that."""

    tally: Tally = Tally()
    coverage: Coverage = Coverage()
    batch_times: tuple[int, ...] = ()
    """The time at which the round of each of a campaign's batches of results opened."""
    time_ratio: float = 1.0
    """The time that a campaign has run, divided by the time that it had run at its latest batch."""


@dataclass(frozen=True)
class Results:
    """The figures that a marketer is shown for a campaign, in total or for one batch."""

    reached: Figure
    shown: Figure
    accepted: Figure
    dismissed: Figure
    acceptance_rate: Figure
    spend_minor: Figure


def add_up(batches: Sequence[ResultsBatch]) -> Totals:
    """Return the totals of a campaign's batches of results, as they stood at the latest of them."""
    if not batches:
        return Totals()
    columns = zip(*(astuple(batch.tally) for batch in batches), strict=True)
    times = tuple(batch.until for batch in batches)
    return Totals(Tally(*map(math.fsum, columns)), batches[-1].coverage, times)


def totals_today(campaign: Campaign, batches: Sequence[ResultsBatch], phones: Presence) -> Totals:
    """Return a campaign's totals, allowing for the phones and the time that it has had since its latest batch."""
    totals = add_up(batches)
    if not batches or batches[-1].until >= campaign.shown_until:
        return totals
    delivered = max(totals.coverage.delivered, campaign.delivery.among(phones))
    run_seconds = min(phones.now, campaign.shown_until) - campaign.listing.starts_at
    measured_seconds = max(batches[-1].until - campaign.listing.starts_at, DAY_SECONDS)
    coverage = replace(totals.coverage, delivered=delivered)
    return replace(totals, coverage=coverage, time_ratio=max(run_seconds / measured_seconds, 1))


def figures_of(totals: Totals, *, price_minor: int, budget_minor: int) -> Results:
    """Return the figures that a campaign's totals support. Whoever accepted or dismissed an offer was reached."""
    counted = _counted(totals, price_minor, budget_minor)
    reached = at_least(counted.reached, counted.accepted)
    return replace(
        counted,
        reached=reached,
        shown=at_least(counted.shown, reached),
        dismissed=at_most(counted.dismissed, reached),
    )


def figures_of_batch(batch: ResultsBatch, totals: Totals, *, price_minor: int, budget_minor: int) -> Results:
    """Return the figures of one batch, none of which exceeds the campaign's total.

    A batch may have more acceptances than people reached, since people accept offers that they first saw earlier.
    """
    counted = _counted(Totals(batch.tally), price_minor, budget_minor)
    total = figures_of(totals, price_minor=price_minor, budget_minor=budget_minor)
    return Results(
        reached=at_most(counted.reached, total.reached),
        shown=at_most(at_least(counted.shown, counted.reached), total.shown),
        accepted=at_most(counted.accepted, total.accepted),
        dismissed=at_most(counted.dismissed, total.dismissed),
        acceptance_rate=counted.acceptance_rate,
        spend_minor=at_most(counted.spend_minor, total.spend_minor),
    )


def _counted(totals: Totals, price_minor: int, budget_minor: int) -> Results:
    """Return each figure as its own count gives it, whatever the others say."""
    tally = totals.tally

    def cost(acceptances: float) -> float:
        return min(acceptances * price_minor, budget_minor)

    accepted = count(tally.accepted, tally.variance, totals)
    views = tally.first_views + tally.repeat_views
    return Results(
        reached=count(tally.first_views, tally.view_variance, totals),
        shown=count(
            views, tally.view_variance + tally.repeat_variance, totals, repeats=tally.repeat_variance > 0
        ),
        accepted=accepted,
        dismissed=count(tally.dismissed, tally.view_variance, totals),
        acceptance_rate=_UNKNOWN_RATE if totals.coverage.ran_out else _acceptance_rate(tally),
        spend_minor=Figure(
            cost(accepted.estimate), cost(accepted.low), cost(accepted.high), accepted.too_few_to_tell
        ),
    )


def count(value: float, variance: float, totals: Totals, *, repeats: bool = False) -> Figure:
    """Return the figure for one noisy count of events, in whole numbers. Unless it `repeats`, a phone has it once."""
    coverage = totals.coverage
    margin = DEVIATIONS_95 * math.sqrt(variance)
    # A count that noise took below zero is no surer for that.
    most = max(value, 0) + margin + coverage.ran_out
    # Phones that were heard from may have gone on at the same rate since.
    most_by_now = min(most * totals.time_ratio, math.inf if repeats else coverage.delivered)
    if coverage.surely_heard:
        unheard = most * max(coverage.delivered / coverage.surely_heard - 1, 0)
        most += unheard + DEVIATIONS_95 * math.sqrt(unheard)
    estimate = max(round(value / coverage.share_heard), 0)
    low = max(math.ceil(value - margin), 0)
    high = math.floor(max(most, most_by_now))
    return Figure(estimate, min(low, estimate), max(high, estimate), too_few_to_tell=low == 0)


def _acceptance_rate(tally: Tally) -> Figure:
    """Return accepted offers per person reached, with Fieller's (1954) interval for a ratio of two normal values."""
    top, bottom = tally.accepted, tally.first_views
    top_spread = DEVIATIONS_95**2 * tally.variance
    bottom_spread = DEVIATIONS_95**2 * tally.view_variance
    if bottom <= math.sqrt(bottom_spread):
        return _UNKNOWN_RATE
    root = math.sqrt(top**2 * bottom_spread + top_spread * (bottom**2 - bottom_spread))
    ends = ((top * bottom + sign * root) / (bottom**2 - bottom_spread) for sign in (-1, 1))
    estimate, low, high = (min(max(value, 0.0), 1.0) for value in (top / bottom, *ends))
    return Figure(estimate, low, high, too_few_to_tell=low == 0)
