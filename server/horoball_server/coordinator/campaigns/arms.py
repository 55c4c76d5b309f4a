"""An experiment's noisy sums, arm by arm, and the means that follow from them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats
from horoball.private_sum.plausibility import possible_counts
from horoball.tasks.outcomes import AMOUNT, CONVERTED, ENTERED, WIDTH

LEAST_DEVIATIONS = 3
"""An arm has a mean once its people are this many deviations of noise, and at least `LEAST_PEOPLE`."""
LEAST_PEOPLE = 30
"""Chosen so that a mean is near enough to normal. The tests check the error rate from this size up."""


@dataclass(frozen=True)
class Mean:
    """Per person entered."""

    value: float
    variance: float


@dataclass(frozen=True, eq=False)
class ArmTally:
    """Each person adds between 0 and 1 to each sum, so revenue is in caps."""

    sums: Floats
    """A row for each arm, in the order of `horoball.tasks.outcomes`."""
    variances: Floats
    """Of the noise on each column."""

    def mean(self, arm: int, column: int, beside: int | None = None) -> Mean | None:
        """Return a sum over the arm's people, or None while they are too few to divide by.

        With n people and a true mean m, the sum less m times the count of people has the variance

            n m (1 - m) + the sum's noise + m^2 times the count's noise

        The first term is exact for a rate, and the most that it can be for any amount from 0 to 1. Noise that lowers a
        small arm's mean would lower its variance too, so beside another arm it is at least that at their pooled mean.
        """
        people, total = float(self.sums[arm, ENTERED]), float(self.sums[arm, column])
        noise, people_noise = float(self.variances[column]), float(self.variances[ENTERED])
        if people < max(LEAST_DEVIATIONS * math.sqrt(people_noise), LEAST_PEOPLE):
            return None
        pools = [self.sums[arm]] if beside is None else [self.sums[arm], self.sums[arm] + self.sums[beside]]
        # Two more people of each kind keep a rate of 0 or 1 from looking certain (Agresti and Coull's adjustment).
        counts = np.maximum(np.array(pools)[:, ENTERED], 0)
        m = (np.clip(np.array(pools)[:, column], 0, counts) + 2) / (counts + 4)
        return Mean(
            total / people, float((people * m * (1 - m) + noise + m**2 * people_noise).max()) / people**2
        )


def arm_tally(values: Floats, weights: Floats, *, noise: float, cohort: int) -> ArmTally:
    """Read an experiment's part of a released sum. A value of weight zero is known to be zero."""
    scales = np.divide(1, weights, out=np.zeros(WIDTH), where=weights > 0)
    sums, variances = values.reshape(-1, WIDTH) * scales, (noise * scales) ** 2
    sums[:, AMOUNT] = (sums[:, AMOUNT] + sums[:, CONVERTED]) / 2  # An amount is sent as 2 x - 1.
    variances[AMOUNT] = (variances[AMOUNT] + variances[CONVERTED]) / 4
    return ArmTally(possible_counts(sums, most=np.array(cohort), noise=np.sqrt(variances)), variances)


def total(tallies: Sequence[ArmTally]) -> ArmTally:
    return ArmTally(
        np.sum([tally.sums for tally in tallies], axis=0),
        np.sum([tally.variances for tally in tallies], axis=0),
    )
