"""What the earlier sums measured of each share, carried forward to the next. With the new sum, it makes a filter.

    share_j = measured_j + growth x slope_j + Student's t with variance noise_j^2 + drift_j^2

Likes pile up, and newcomers have few. If everyone's rate of liking grows by a factor e^growth, a share p moves by
growth x slope, with slope = -(1 - p) log(1 - p). The heavy tails let a share that has really jumped follow the sum.

It is the measurements that are carried, and not the last people's shares. Those were drawn towards the generator's
prior, and every round would draw them further.
"""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats
from horoball.clock import DAY_SECONDS
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.item_model.evidence import Evidence

# Chosen, not tuned.
DRIFT = 0.03
"""The relative error, beyond the common growth, that a share gains in the root of a day."""
GROWTH_ERROR = 0.3
DEGREES_OF_FREEDOM = 4
MOST_DAYS = 60
"""Older sums say less than the census does."""


@dataclass(frozen=True, eq=False)
class Carried:
    """Each array has an entry for each fact. A fact that is not carried has a precision of zero."""

    shares: Floats
    slopes: Floats
    precisions: Floats

    @classmethod
    def of(cls, facts: Facts, earlier: Synthetic | None, now: float) -> "Carried | None":
        if earlier is None or (days := abs(now - earlier.counted_at) / DAY_SECONDS) > MOST_DAYS:
            return None
        drawn = facts.shares(earlier.people)
        slopes, precisions = np.zeros((2, len(facts)))
        slopes[facts.interests] = (-(1 - drawn) * np.log1p(-drawn))[facts.interests]
        drift = (DRIFT * drawn * (1 - drawn)) ** 2 * days
        for block in facts.interests, facts.values:
            precisions[block] = 1 / (earlier.noises[block] ** 2 + drift[block])
        return cls(drawn if earlier.measured is None else earlier.measured, slopes, precisions)

    @property
    def growth_weights(self) -> Floats:
        """Ridge regression: these take the gaps from the earlier shares to the most probable growth."""
        weighted = self.slopes * self.precisions
        return np.asarray(weighted / (weighted @ self.slopes + GROWTH_ERROR**-2))

    def joined(self, newer: Evidence) -> Evidence:
        """Return all that is now measured. The earlier sums count for less where the new one is far from them."""
        grown = self.shares + self.growth_weights @ (newer.means - self.shares) * self.slopes
        both = np.maximum(self.precisions + newer.precisions, 1)
        squares = (newer.means - grown) ** 2 * self.precisions * newer.precisions / both
        kept = self.precisions * np.minimum((DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + squares), 1)
        precisions = kept + newer.precisions
        return Evidence(newer.means + kept / np.maximum(precisions, 1) * (grown - newer.means), precisions)
