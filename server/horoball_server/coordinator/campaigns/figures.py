"""From noisy counts to figures with 95% intervals.

The only error is the servers' noise, which is Gaussian with a known variance, so the intervals are exact.
They are cut to what is possible (no count is negative) only here, at the end: the sums underneath are never
clamped, since clamping each release would add up its positive noise.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

DEVIATIONS = 1.959964


@dataclass(frozen=True)
class Tally:
    """One campaign's noisy counts over some releases."""

    accepted: float = 0.0
    first_views: float = 0.0
    dismissed: float = 0.0
    repeat_views: float = 0.0
    variance: float = 0.0
    """Of the noise on each of the first three."""
    repeat_variance: float = 0.0


@dataclass(frozen=True)
class Figure:
    estimate: float
    low: float
    high: float
    too_few_to_tell: bool = False


@dataclass(frozen=True)
class Results:
    reached: Figure
    shown: Figure
    accepted: Figure
    dismissed: Figure
    acceptance_rate: Figure
    spend_minor: Figure


def total(tallies: Sequence[Tally]) -> Tally:
    return Tally(*map(math.fsum, zip(*map(astuple, tallies), strict=True)))


def results(tally: Tally, *, price_minor: int, budget_minor: int) -> Results:
    accepted = _count(tally.accepted, tally.variance)
    spend = (min(one * price_minor, budget_minor) for one in (accepted.estimate, accepted.low, accepted.high))
    estimate, low, high = spend
    return Results(
        reached=_count(tally.first_views, tally.variance),
        shown=_count(tally.first_views + tally.repeat_views, tally.variance + tally.repeat_variance),
        accepted=accepted,
        dismissed=_count(tally.dismissed, tally.variance),
        acceptance_rate=acceptance_rate(tally),
        spend_minor=Figure(estimate, low, high, accepted.too_few_to_tell),
    )


def acceptance_rate(tally: Tally) -> Figure:
    """Accepted offers per person reached, with Fieller's (1954) interval for a ratio of two normal values."""
    top, bottom, spread = tally.accepted, tally.first_views, DEVIATIONS**2 * tally.variance
    if bottom <= math.sqrt(spread):
        return Figure(0.0, 0.0, 1.0, too_few_to_tell=True)
    root = math.sqrt(spread * (top**2 + bottom**2 - spread))
    ends = ((top * bottom + sign * root) / (bottom**2 - spread) for sign in (-1, 1))
    estimate, low, high = (min(max(one, 0.0), 1.0) for one in (top / bottom, *ends))
    return Figure(estimate, low, high, too_few_to_tell=low == 0)


def _count(value: float, variance: float) -> Figure:
    """Counts are whole, so the interval holds exactly the whole numbers within the margin."""
    margin = DEVIATIONS * math.sqrt(variance)
    estimate = max(round(value), 0)
    low, high = max(math.ceil(value - margin), 0), max(math.floor(value + margin), 0)
    return Figure(estimate, min(low, estimate), max(high, estimate), too_few_to_tell=low == 0)
