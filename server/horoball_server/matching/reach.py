"""Reach: turning a share of the people into a number of people today, with an interval, or withholding it."""

import math
from dataclasses import dataclass

import numpy as np

from horoball.clock import DAY_SECONDS
from horoball.offers.audience import ResolvedAudience
from horoball.tasks.facts import Facts
from horoball_server.figures import DEVIATIONS_95, Figure
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.matching.presence import Presence
from horoball_server.matching.proportions import Proportion

# Relative errors of a small share. Chosen, not tuned. docs/benchmarks.md measures the coverage that they give.
DRIFT_PER_DAY = 0.006
"""The relative error that a small share gains for each day since it was measured."""
NEWCOMER_ERROR = 0.4
"""The relative error that a small share gains, per unit fraction of today's phones that came after its measurement."""
UNHEARD_ERROR = 0.15
"""The relative error of a small share, per unit fraction of phones that did not report and so may differ."""
MOST_DEVIATIONS = 3.0
"""The standard errors added to an unstated audience's share to bound the people that it could hold."""

# Carrying the rise in likes forward. Tuned on Ta-Feng's dates.
MOST_GROWTH_RATE = 0.015
"""The greatest daily rise in the log of likes per person that reach follows between measurements."""
MOST_GROWTH_DAYS = 30
"""The most days after a measurement for which likes per person are taken to go on rising."""
GROWTH_RATE_ERROR = 0.7
"""The relative error of the growth rate of likes. A rate under the usual one has the usual one's error."""
USUAL_GROWTH_RATE = 0.005

# When a reach is withheld. Chosen, not tuned.
LEAST_STATED = 10
"""The fewest people that Match ever states as a reach, however small the noise."""
MOST_POPULATION_ERROR = 1 / 3
"""The greatest relative error in the count of reachable people at which Match states any reach.

Beyond it, that count is within three deviations of zero.
"""


@dataclass(frozen=True)
class Today:
    """The changes in the population between the fitting of the synthetic people and today."""

    growth: float = 1.0
    """The number of phones that are present today, over the number when the synthetic people were fitted."""
    error: float = 0.0
    """The relative error of the estimated number of phones that are present today."""
    drift: float = 0.0
    """The relative error that a small share has gained, by age, by newcomers and by phones that did not report."""
    likes_growth: float = 1.0
    """Likes per person today over the synthetic people's, if likes have gone on rising at their measured rate."""

    @classmethod
    def of(cls, synthetic: Synthetic, population: Presence) -> "Today":
        """Return the changes since the synthetic people were fitted.

        If either count of phones is unknown, only their age counts.
        """
        days = abs(population.now - synthetic.counted_at) / DAY_SECONDS
        if not (synthetic.phones and population.last_seen):
            return cls(drift=DRIFT_PER_DAY * days)
        growth = population.phones / synthetic.phones
        unheard = 1 - synthetic.cohort / synthetic.phones
        drift = math.hypot(
            DRIFT_PER_DAY * days, NEWCOMER_ERROR * (1 - 1 / max(growth, 1)), UNHEARD_ERROR * unheard
        )
        rates = synthetic.growth_rates
        ahead = min(days, MOST_GROWTH_DAYS)
        rate = float(np.clip(np.median(rates), 0, MOST_GROWTH_RATE)) if len(rates) > 1 else 0.0
        unsure = GROWTH_RATE_ERROR * max(rate, USUAL_GROWTH_RATE) * ahead if rates else 0.0
        return cls(growth, population.relative_error, math.hypot(drift, unsure), math.exp(rate * ahead))


class ReachEstimator:
    """Turns shares of the people into numbers with intervals. `synthetic.reachable` must already be today's."""

    def __init__(self, facts: Facts, synthetic: Synthetic, today: Today) -> None:
        self._synthetic = synthetic
        self._today = today
        self._all_error = math.hypot(synthetic.errors[facts.reachable], today.error)

    def reach(
        self, share: Proportion, *, may_be_nobody: bool = False, with_empty: bool = False
    ) -> Figure | None:
        """Return the number of people in a share p, with the 95% interval (sqrt(p) +- 1.96 se / (2 sqrt(p)))^2.

        All three numbers are integers. The square root stabilises the variance of a count, and one-sided variance is
        then added to its side. Return None for too few people, for too noisy a population and, unless
        `may_be_nobody`, where noise alone could explain the share.

        `with_empty` is for an audience that holds people who have stated nothing. They send zeros, so they could be
        any of the uncounted phones.
        """
        reachable = self._synthetic.reachable
        if share.value * reachable < LEAST_STATED or self.is_too_noisy:
            return None
        root = math.sqrt(share.value)
        margin = DEVIATIONS_95 * self._error(share) / (2 * root)
        if not (may_be_nobody or (margin < root and share.is_clear)):
            return None
        down, up = share.value - max(root - margin, 0) ** 2, (root + margin) ** 2 - share.value
        low = max(share.value - math.sqrt(down**2 + DEVIATIONS_95**2 * share.below), 0)
        high = share.value + math.sqrt(up**2 + DEVIATIONS_95**2 * share.above)
        high = min(high, 1 + DEVIATIONS_95 * self._all_error)
        uncounted = max(self._synthetic.phones * self._today.growth - reachable, 0) if with_empty else 0
        estimate = round(share.value * reachable)
        return Figure(estimate, math.floor(low * reachable), math.ceil(high * reachable + uncounted))

    def most(self, audience: ResolvedAudience, share: Proportion) -> float:
        """Return the most people that an audience could hold, for one that is too small or too noisy to state."""
        if self.is_too_noisy:
            return math.inf
        # A category that hardly any synthetic person likes may be new, and as large as the noise could hide.
        errors = (float(self._synthetic.errors[group.indices].max()) for group in audience.groups)
        hidden = max(errors, default=0)
        margin = MOST_DEVIATIONS * (self._error(share) + math.sqrt(share.above) + hidden)
        return LEAST_STATED + (share.value + margin) * self._synthetic.reachable

    @property
    def is_too_noisy(self) -> bool:
        """True if even the count of all reachable people is too uncertain to state."""
        return self._all_error > MOST_POPULATION_ERROR

    def _error(self, share: Proportion) -> float:
        drift = self._today.drift * (1 - share.value)
        return math.sqrt(share.variance + share.value**2 * (self._all_error**2 + drift**2))
