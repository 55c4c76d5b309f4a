"""What a round releases."""

from dataclasses import dataclass

from horoball.arrays import Floats


@dataclass(frozen=True, eq=False)
class NoisySum:
    """The sum of a cohort's clipped vectors plus both servers' noise, in units of the clip norm."""

    values: Floats
    noise: float
    """The standard deviation of the noise on each value."""
    cohort: int
    """The number of reports in the sum. It is public, and includes phones that sent zeros."""
    population: int
    """The number of phones that the cohort stands for: more than it only if the round filled up."""
    released_at: float = 0.0
    """Unix seconds."""
