"""From noisy counts to figures with 95% intervals.

The servers' noise is Gaussian with a known variance. What is counted is also short of what happened, by the phones
that have yet to report, so the estimate is projected from the share that has. The interval runs from what was
counted to the most that the others could add. Figures are cut to what is possible only here, at the end: clamping
each release would add up its positive noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from horoball_server.figures import DEVIATIONS_95, Figure


@dataclass(frozen=True)
class Tally:
    """One campaign's noisy counts over some releases."""

    accepted: float = 0.0
    first_views: float = 0.0
    dismissed: float = 0.0
    repeat_views: float = 0.0
    variance: float = 0.0
    """Of the noise on `accepted`."""
    view_variance: float = 0.0
    """Of the noise on each of `first_views` and `dismissed`."""
    repeat_variance: float = 0.0


@dataclass(frozen=True)
class Coverage:
    """Whose events are in a campaign's releases so far. The first three are phones, as `Delivery.among` counts them."""

    delivered: float = 0.0
    heard: float = 0.0
    surely_heard: float = 0.0
    """Those in the last release, or in one after the end. `heard` takes some others to have been in earlier ones."""
    ran_out: float = 0.0
    """The most phones that may have had no budget for an event."""
    ahead: float = 1.0
    """The time that the campaign has run, over the time that it had run at its last release, or a day."""

    @property
    def share_heard(self) -> float:
        return min(self.heard / self.delivered, 1.0) if self.heard else 1.0

    def after(self, *, delivered: float, unheard: float, ran_out: float, had_ended: bool) -> "Coverage":
        """Add a release. Phones are taken to join it whether or not they joined the earlier ones.

        Unless the campaign `had_ended` by the release before, those heard then may have had more events since.
        """
        joined = max(delivered - unheard, 0.0)
        heard = self.heard + max(delivered - self.heard, 0.0) * joined / (delivered or 1)
        return Coverage(
            delivered, heard, max(joined, self.surely_heard * had_ended), max(ran_out, self.ran_out)
        )


@dataclass(frozen=True)
class Results:
    reached: Figure
    shown: Figure
    accepted: Figure
    dismissed: Figure
    acceptance_rate: Figure
    spend_minor: Figure


def total(tallies: Sequence[Tally]) -> Tally:
    return Tally(*map(math.fsum, zip(*(vars(tally).values() for tally in tallies), strict=True)))


def results(tally: Tally, coverage: Coverage = Coverage(), *, price_minor: int, budget_minor: int) -> Results:
    accepted = count(tally.accepted, tally.variance, coverage)
    spend = [
        min(value * price_minor, budget_minor) for value in (accepted.estimate, accepted.low, accepted.high)
    ]
    return Results(
        reached=count(tally.first_views, tally.view_variance, coverage),
        shown=count(
            tally.first_views + tally.repeat_views,
            tally.view_variance + tally.repeat_variance,
            coverage,
            repeats=tally.repeat_variance > 0,
        ),
        accepted=accepted,
        dismissed=count(tally.dismissed, tally.view_variance, coverage),
        acceptance_rate=Figure(0.0, 0.0, 1.0, too_few_to_tell=True)
        if coverage.ran_out
        else acceptance_rate(tally),
        spend_minor=Figure(spend[0], spend[1], spend[2], accepted.too_few_to_tell),
    )


def acceptance_rate(tally: Tally) -> Figure:
    """Accepted offers per person reached, with Fieller's (1954) interval for a ratio of two normal values."""
    top, bottom = tally.accepted, tally.first_views
    top_spread, bottom_spread = DEVIATIONS_95**2 * tally.variance, DEVIATIONS_95**2 * tally.view_variance
    if bottom <= math.sqrt(bottom_spread):
        return Figure(0.0, 0.0, 1.0, too_few_to_tell=True)
    root = math.sqrt(top**2 * bottom_spread + top_spread * (bottom**2 - bottom_spread))
    ends = ((top * bottom + sign * root) / (bottom**2 - bottom_spread) for sign in (-1, 1))
    estimate, low, high = (min(max(value, 0.0), 1.0) for value in (top / bottom, *ends))
    return Figure(estimate, low, high, too_few_to_tell=low == 0)


def count(value: float, variance: float, coverage: Coverage = Coverage(), *, repeats: bool = False) -> Figure:
    """Counts are whole, so the interval holds exactly the whole numbers within its ends."""
    margin = DEVIATIONS_95 * math.sqrt(variance)
    # A count that noise took below zero is no surer for that.
    most = max(value, 0) + margin + coverage.ran_out
    # Phones that were heard from may have acted since: at the same rate, and unless it `repeats`, once each.
    since = min(most * coverage.ahead, math.inf if repeats else coverage.delivered)
    if coverage.surely_heard:
        unheard = most * max(coverage.delivered / coverage.surely_heard - 1, 0)
        most += unheard + DEVIATIONS_95 * math.sqrt(unheard)
    estimate, low = max(round(value / coverage.share_heard), 0), max(math.ceil(value - margin), 0)
    return Figure(
        estimate, min(low, estimate), max(math.floor(max(most, since)), estimate), too_few_to_tell=low == 0
    )
