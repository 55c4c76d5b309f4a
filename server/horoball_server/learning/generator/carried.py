"""The filter that carries earlier measurements of each fact's share forward, and joins them to a new sum's.

    share_j = measured_j + growth x slope_j + Student's t with variance noise_j^2 + drift_j^2

Likes accumulate, and newcomers have few. If everyone's rate of liking grows by a factor e^growth, a share p moves by
growth x slope, with slope = -(1 - p) log(1 - p). The heavy tails let a share that has really jumped follow the sum.

The filter carries the measurements, and not the last synthetic people's shares. Those were drawn towards the
generator's prior, and every round would draw them further.
"""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats
from horoball.clock import DAY_SECONDS
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.item_model.evidence import Evidence, aged

# Chosen, not tuned.
DRIFT = 0.03
"""The relative error that a measured share gains per square root of a day, beyond the growth that all share."""
GROWTH_ERROR = 0.3
"""The prior standard deviation of the log growth in everyone's rate of liking between two critic rounds."""
DEGREES_OF_FREEDOM = 4
MOST_DAYS = 60
"""The age in days beyond which a critic's measurements are dropped, since they then say less than the census."""


@dataclass(frozen=True, eq=False)
class Carried:
    """The earlier critic rounds' measurements of each fact's share, aged to the time of a new round.

    Each array has an entry for each fact. A fact that is not carried has a precision of zero.
    """

    shares: Floats
    slopes: Floats
    precisions: Floats

    @classmethod
    def of(cls, facts: Facts, earlier: Synthetic | None, now: float) -> "Carried | None":
        """Return the earlier measurements as they stand at `now`, or None if there are none or they are too old."""
        if earlier is None or (days := abs(now - earlier.counted_at) / DAY_SECONDS) > MOST_DAYS:
            return None
        drawn = facts.shares(earlier.people)
        slopes, precisions = np.zeros((2, len(facts)))
        slopes[facts.interests] = (-(1 - drawn) * np.log1p(-drawn))[facts.interests]
        variances = aged(earlier.noises**2, DRIFT * drawn * (1 - drawn), days)
        for block in facts.interests, facts.values:
            precisions[block] = 1 / variances[block]
        return cls(earlier.measured, slopes, precisions)

    @property
    def growth_weights(self) -> Floats:
        """The ridge regression weights that turn the gaps from the earlier shares into the most probable growth."""
        weighted = self.slopes * self.precisions
        return np.asarray(weighted / (weighted @ self.slopes + GROWTH_ERROR**-2))

    def joined(self, newer: Evidence) -> Evidence:
        """Return the earlier measurements joined with a new one. The earlier count for less where the two differ."""
        grown = self.shares + self.growth_weights @ (newer.means - self.shares) * self.slopes
        both = np.maximum(self.precisions + newer.precisions, 1)
        squares = (newer.means - grown) ** 2 * self.precisions * newer.precisions / both
        kept = self.precisions * np.minimum((DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + squares), 1)
        precisions = kept + newer.precisions
        return Evidence(newer.means + kept / np.maximum(precisions, 1) * (grown - newer.means), precisions)
