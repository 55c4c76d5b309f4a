"""The one type for an estimate that a marketer is shown."""

from dataclasses import dataclass

DEVIATIONS_95 = 1.96
"""The half-width of a 95% interval in standard deviations, which is the 97.5% quantile of the normal."""


@dataclass(frozen=True)
class Figure:
    """An estimate of a count, a share, a ratio or an amount of money, with the ends of its 95% interval.

    A reach, which is a number of people, holds three integers.
    """

    estimate: float
    low: float
    high: float
    too_few_to_tell: bool = False
    """True if noise dominates the figure. Its interval still holds, but its estimate means little."""
