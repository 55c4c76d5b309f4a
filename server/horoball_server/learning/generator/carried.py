"""The last synthetic people's shares, carried forward as a prior for the next. With the new sum, it makes a filter.

    share_j = earlier_j + growth x slope_j + Student's t with variance error_j^2 + drift_j^2

Likes pile up, and newcomers have few. If everyone's rate of liking grows by a factor e^growth, a share p moves by
growth x slope, with slope = -(1 - p) log(1 - p). The heavy tails let a share that has really jumped follow the sum.
"""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats
from horoball.clock import DAY_SECONDS
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.synthetic import Synthetic

# Chosen, not tuned.
DRIFT = 0.03
"""The relative error, beyond the common growth, that a share gains in the root of a day."""
GROWTH_ERROR = 0.3
DEGREES_OF_FREEDOM = 4
MOST_DAYS = 60
"""Older people say less than the census does."""


@dataclass(frozen=True, eq=False)
class Carried:
    """Each array has an entry for each fact. A fact that is not carried has a precision of zero."""

    shares: Floats
    slopes: Floats
    precisions: Floats
    measured: Floats
    """The part of a precision that rests on sums, and not on the generator's prior."""

    @classmethod
    def of(cls, facts: Facts, earlier: Synthetic | None, now: float) -> "Carried | None":
        if earlier is None or (days := abs(now - earlier.counted_at) / DAY_SECONDS) > MOST_DAYS:
            return None
        shares = facts.shares(earlier.people)
        slopes, precisions, measured = np.zeros((3, len(facts)))
        slopes[facts.interests] = (-(1 - shares) * np.log1p(-shares))[facts.interests]
        drift = (DRIFT * shares * (1 - shares)) ** 2 * days
        for block in facts.interests, facts.values:
            precisions[block] = 1 / (earlier.errors[block] ** 2 + drift[block])
            measured[block] = 1 / (earlier.noises[block] ** 2 + drift[block])
        return cls(shares, slopes, precisions, measured)

    @property
    def growth_weights(self) -> Floats:
        """Ridge regression: these take the gaps from the earlier shares to the most probable growth."""
        weighted = self.slopes * self.precisions
        return np.asarray(weighted / (weighted @ self.slopes + GROWTH_ERROR**-2))

    def precisions_given(self, shares: Floats) -> Floats:
        """Return what the prior is worth for each fact, which is less where the fit has moved far from it."""
        gaps = shares - self.shares
        squares = (gaps - self.growth_weights @ gaps * self.slopes) ** 2 * self.precisions
        return np.asarray(self.precisions * DEGREES_OF_FREEDOM / (DEGREES_OF_FREEDOM + squares))
