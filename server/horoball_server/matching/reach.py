"""From a share of the people to a number of them today, with an interval, or to none."""

import math
from dataclasses import dataclass

import numpy as np

from horoball.clock import DAY_SECONDS
from horoball.offers.audience import ResolvedAudience
from horoball.tasks.facts import Facts
from horoball_server.figures import DEVIATIONS_95
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.matching.presence import Presence
from horoball_server.matching.proportions import Proportion

# Relative errors of a small share. Chosen, not tuned. docs/benchmarks.md measures the coverage that they give.
DRIFT_PER_DAY = 0.006
NEWCOMER_ERROR = 0.4
"""Times the part of today's phones that came after the measurement."""
UNHEARD_ERROR = 0.15
"""Times the part of the phones that did not report, who may differ from those that did."""
MOST_DEVIATIONS = 3.0

# Carrying the rise in likes forward. Tuned on Ta-Feng's dates.
MOST_PILING, MOST_PILING_DAYS = 0.015, 30
PILING_ERROR, USUAL_PILING = 0.7, 0.005
"""The error of a rate is that part of itself, or of the usual rate if it is less."""

# When a reach is withheld. Chosen, not tuned.
LEAST_STATED = 10
"""Fewer people than this are never stated, however small the noise."""
MOST_POPULATION_ERROR = 1 / 3
"""With a greater relative error, the count of reachable people is within three deviations of zero."""


@dataclass(frozen=True)
class Reach:
    """A number of people, and its 95% interval."""

    estimate: int
    low: int
    high: int


@dataclass(frozen=True)
class Today:
    """What has become of the population since the synthetic people were fitted."""

    growth: float = 1.0
    """The phones that are there now, over those that were there then."""
    error: float = 0.0
    """The relative error of the number of phones."""
    drift: float = 0.0
    """The relative error that a small share has gained, by age, by newcomers and by phones that did not report."""
    piled: float = 1.0
    """Likes per person now, over the synthetic people's, if they have gone on piling up as they did."""

    @classmethod
    def of(cls, synthetic: Synthetic, population: Presence) -> "Today":
        days = abs(population.now - synthetic.counted_at) / DAY_SECONDS
        if not (synthetic.phones and population.last_seen):
            return cls(drift=DRIFT_PER_DAY * days)
        growth, unheard = population.phones / synthetic.phones, 1 - synthetic.cohort / synthetic.phones
        drift = math.hypot(
            DRIFT_PER_DAY * days, NEWCOMER_ERROR * (1 - 1 / max(growth, 1)), UNHEARD_ERROR * unheard
        )
        rates, ahead = synthetic.piling, min(days, MOST_PILING_DAYS)
        rate = float(np.clip(np.median(rates), 0, MOST_PILING)) if len(rates) > 1 else 0.0
        unsure = PILING_ERROR * max(rate, USUAL_PILING) * ahead if rates else 0.0
        return cls(growth, population.relative_error, math.hypot(drift, unsure), math.exp(rate * ahead))


class ReachEstimator:
    """`synthetic.reachable` is already today's."""

    def __init__(self, facts: Facts, synthetic: Synthetic, today: Today = Today()) -> None:
        self._synthetic, self._today = synthetic, today
        self._all_error = math.hypot(synthetic.errors[facts.reachable], today.error)

    def reach(
        self, share: Proportion, *, may_be_nobody: bool = False, with_empty: bool = False
    ) -> Reach | None:
        """Return the number of people in a share p, with the 95% interval (sqrt(p) +- 1.96 se / (2 sqrt(p)))^2.

        The square root stabilises the variance of a count, and one-sided variance is then added to its side. Return
        None for too few people, for too noisy a population and, unless `may_be_nobody`, where noise alone could
        explain the share. `with_empty` is for an audience that
        holds people who have stated nothing. They send zeros, so they could be any of the uncounted phones.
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
        high = min(
            share.value + math.sqrt(up**2 + DEVIATIONS_95**2 * share.above),
            1 + DEVIATIONS_95 * self._all_error,
        )
        uncounted = max(self._synthetic.phones * self._today.growth - reachable, 0) * with_empty
        return Reach(
            round(share.value * reachable),
            math.floor(low * reachable),
            math.ceil(high * reachable + uncounted),
        )

    def most(self, audience: ResolvedAudience, share: Proportion) -> float:
        """Return the most people that an audience could hold, for one that is too small or too noisy to state."""
        if self.is_too_noisy:
            return math.inf
        # A category that hardly any synthetic person likes may be new, and as large as the noise could hide.
        hidden = max(
            (float(self._synthetic.errors[group.indices].max()) for group in audience.groups), default=0
        )
        return (
            LEAST_STATED
            + (share.value + MOST_DEVIATIONS * (self._error(share) + math.sqrt(share.above) + hidden))
            * self._synthetic.reachable
        )

    @property
    def is_too_noisy(self) -> bool:
        return self._all_error > MOST_POPULATION_ERROR

    def _error(self, share: Proportion) -> float:
        drift = self._today.drift * (1 - share.value)
        return math.sqrt(share.variance + share.value**2 * (self._all_error**2 + drift**2))
