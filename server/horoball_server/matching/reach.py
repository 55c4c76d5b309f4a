"""Reach: turning a share of the people into a number of people today, with an interval, or withholding it."""

import math

from horoball.offers.audience import ResolvedAudience
from horoball.tasks.facts import Facts
from horoball_server.figures import DEVIATIONS_95, Figure
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.matching.counting import Proportion, needed_groups
from horoball_server.matching.drift import Today

# Chosen, not tuned.
LEAST_STATED = 10
"""The fewest people that Match ever states as a reach, however small the noise."""
MOST_POPULATION_ERROR = 1 / 3
"""The greatest relative error in the count of reachable people at which Match states any reach.

Beyond it, that count is within three deviations of zero.
"""
MOST_DEVIATIONS = 3.0
"""The standard errors added to an unstated audience's share to bound the people that it could hold."""


class ReachEstimator:
    """Turns shares of the people into numbers of today's people, with intervals.

    Every share is multiplied by one number and withheld under one limit, so reaches are ordered as their shares are.
    """

    def __init__(self, facts: Facts, synthetic: Synthetic, today: Today) -> None:
        self.people = synthetic.reachable * today.growth
        """The estimated number of people who may be shown offers today."""
        self.drift = today.drift
        self._synthetic = synthetic
        self._uncounted = max(synthetic.phones * today.growth - self.people, 0)
        self._people_error = math.hypot(synthetic.errors[facts.reachable], today.error)

    @property
    def is_too_noisy(self) -> bool:
        """True if even the count of all reachable people is too uncertain to state."""
        return self._people_error > MOST_POPULATION_ERROR

    def reach(
        self, share: Proportion, *, may_be_nobody: bool = False, with_empty: bool = False
    ) -> Figure | None:
        """Return the number of people in a share with its 95% interval, as three integers.

        Return None for too few people, for too noisy a population and, unless `may_be_nobody`, for a share p that an
        error in one correlation could explain. That error is about correlation_error x sqrt(p).

        `with_empty` is for an audience that holds people who have stated nothing. They send zeros, so they could be
        any of the uncounted phones.
        """
        if share.value * self.people < LEAST_STATED or self.is_too_noisy:
            return None
        if share.value < self._synthetic.correlation_error**2 and not may_be_nobody:
            return None
        low, high = self._today(share).bounds()
        everyone = 1 + DEVIATIONS_95 * self._people_error
        most = min(high, everyone) * self.people + (self._uncounted if with_empty else 0)
        return Figure(round(share.value * self.people), math.floor(low * self.people), math.ceil(most))

    def most(self, audience: ResolvedAudience, share: Proportion) -> float:
        """Return the most people that an audience could hold, for one that is too small or too noisy to state."""
        if self.is_too_noisy:
            return math.inf
        # A category that hardly any synthetic person likes may be new, and as large as the noise could hide.
        errors = (float(self._synthetic.errors[group.indices].max()) for group in needed_groups(audience))
        margin = MOST_DEVIATIONS * (self._today(share).up + max(errors, default=0))
        return LEAST_STATED + (share.value + margin) * self.people

    def _today(self, share: Proportion) -> Proportion:
        """Return a share with the errors of drift and of the number of people added."""
        return share.drifted(self.drift).plus(0, share.value * self._people_error)
