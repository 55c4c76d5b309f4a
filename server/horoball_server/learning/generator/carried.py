"""The filter that carries earlier measurements of each fact's share forward, and joins them to a new sum's.

    share_j = measured_j + growth x slope_j + Student's t with variance noise_j^2 + drift_j^2

Likes accumulate, and newcomers have few. When likes per person grow by a fraction, a share p moves by that growth
times slope = p (1 - p)^2. A large share grows more slowly than a small one, since those still outside it are the least
active; the square fits Ta-Feng's dates. The heavy tails let a share that has really jumped follow the sum.

Synthetic people answer until the next round, so they are drawn for the middle of that time. The growth is smoothed
into a trend, as in Holt's method, and the people are made that much more active.

The filter carries the measurements, and not the last synthetic people's shares. Those were drawn towards the
generator's prior, and every round would draw them further.
"""

import math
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
MOST_TREND = 0.01
"""The greatest daily growth in likes per person that is taken to go on. Any more was a single jump."""
TREND_DAYS = 25
"""The time over which the trend in likes per person is smoothed, since one round's growth is noisy."""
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
    trend: float
    """The steady daily growth in likes per person, as the earlier rounds measured it."""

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
        return cls(earlier.measured, slopes, precisions, days, earlier.trend)

    @property
    def growth_weights(self) -> Floats:
        """The ridge regression weights that turn the gaps from the earlier shares into the most probable growth."""
        weighted = self.slopes * self.precisions
        return np.asarray(weighted / (weighted @ self.slopes + GROWTH_ERROR**-2))

    def growth(self, shares: Floats) -> float:
        """Return the most probable growth in likes per person from the earlier measurements to these shares."""
        return float(self.growth_weights @ (shares - self.shares))

    def next_trend(self, newer: Evidence) -> float:
        """Return the steady daily growth in likes per person, smoothed over the earlier rounds and a new one."""
        if not self.days:
            return self.trend
        latest = np.clip(self.growth(newer.means) / self.days, -MOST_TREND, MOST_TREND)
        return float(latest + (self.trend - latest) * math.exp(-self.days / TREND_DAYS))

    def forecast(self, newer: Evidence) -> float:
        """Return the growth from the earlier measurements to the middle of the days that a new one will serve."""
        return self.growth(newer.means) + LEAD * self.days * self.next_trend(newer)

    def joined(self, newer: Evidence) -> Evidence:
        """Return the earlier measurements joined with a new one. The earlier count for less where the two differ."""
        grown = self.shares + self.growth(newer.means) * self.slopes
        both = np.maximum(self.precisions + newer.precisions, 1)
        squares = (newer.means - grown) ** 2 * self.precisions * newer.precisions / both
        kept = self.precisions * np.minimum((DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + squares), 1)
        precisions = kept + newer.precisions
        return Evidence(newer.means + kept / np.maximum(precisions, 1) * (grown - newer.means), precisions)
