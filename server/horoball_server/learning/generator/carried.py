"""The filter that carries earlier measurements of each fact's share forward, and joins them to a new sum's.

    share_j = measured_j + growth x slope_j + Student's t with variance noise_j^2 + drift_j^2

Likes accumulate, and newcomers have few. When likes per person grow by a fraction, a share p moves by that growth
times slope = p (1 - p)^2. A large share grows more slowly than a small one, since those still outside it are the least
active; the square fits Ta-Feng's dates. The heavy tails let a share that has really jumped follow the sum.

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
"""The prior standard deviation of the growth in likes per person between two critic rounds, steady or sudden."""
STEADY_GROWTH = 0.01
"""The prior standard deviation, and the most, of the daily growth in likes per person that is expected to go on."""
LEAD = 0.6
"""The fraction of the time between critic rounds by which the days that a round serves follow its reports, on average.

It is a half, and a little more because reports are a day or two old when their round closes.
"""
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
    days: float
    """The time from the last of the earlier rounds to the new one."""

    @classmethod
    def of(cls, facts: Facts, earlier: Synthetic | None, now: float) -> "Carried | None":
        """Return the earlier measurements as they stand at `now`, or None if there are none or they are too old."""
        if earlier is None or (days := abs(now - earlier.counted_at) / DAY_SECONDS) > MOST_DAYS:
            return None
        drawn = facts.shares(earlier.people)
        slopes, precisions = np.zeros((2, len(facts)))
        slopes[facts.interests] = (drawn * (1 - drawn) ** 2)[facts.interests]
        variances = aged(earlier.noises**2, DRIFT * drawn * (1 - drawn), days)
        for block in facts.interests, facts.values:
            precisions[block] = 1 / variances[block]
        return cls(earlier.measured, slopes, precisions, days)

    @property
    def growth_weights(self) -> Floats:
        """The ridge regression weights that turn the gaps from the earlier shares into the most probable growth."""
        weighted = self.slopes * self.precisions
        return np.asarray(weighted / (weighted @ self.slopes + GROWTH_ERROR**-2))

    def growth(self, shares: Floats) -> float:
        """Return the most probable growth in likes per person from the earlier measurements to these shares."""
        return float(self.growth_weights @ (shares - self.shares))

    def forecast(self, newer: Evidence) -> float:
        """Return the growth from the earlier measurements to the days that a new one will serve.

        The growth up to the new one is taken to go on, as far as it is clear of noise and could be steady.
        """
        growth = self.growth(newer.means)
        variances = 1 / np.maximum(self.precisions, 1) + 1 / np.maximum(newer.precisions, 1)
        variance = self.growth_weights**2 @ variances
        most = STEADY_GROWTH * self.days
        steady = growth * most**2 / (most**2 + variance) if most else 0.0
        return growth + LEAD * float(np.clip(steady, -most, most))

    def joined(self, newer: Evidence) -> Evidence:
        """Return the earlier measurements joined with a new one. The earlier count for less where the two differ."""
        grown = self.shares + self.growth(newer.means) * self.slopes
        both = np.maximum(self.precisions + newer.precisions, 1)
        squares = (newer.means - grown) ** 2 * self.precisions * newer.precisions / both
        kept = self.precisions * np.minimum((DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + squares), 1)
        precisions = kept + newer.precisions
        return Evidence(newer.means + kept / np.maximum(precisions, 1) * (grown - newer.means), precisions)
