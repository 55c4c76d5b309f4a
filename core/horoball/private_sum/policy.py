"""The privacy policy that the app ships, and that no server can change."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.errors import InvalidError
from horoball.private_sum import accounting

PROOF_DELTA_FRACTION = 0.01
"""The part of delta set aside for the chance that an honest report's proof fails."""

MAX_EPSILON = 100.0
MAX_DELTA = 1e-3


class BudgetShare(StrEnum):
    """One of the two parts of a phone's privacy budget: for learning, or for campaigns' results.

    Results are charged by what a phone really sends, so what is left of that share is itself private.
    Keeping it apart means that it never decides whether a phone joins a round.
    """

    LEARNING = "learning"
    RESULTS = "results"


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The privacy budget that an app's phones keep to, and the least cohort that they report in.

    All that is opened from the reports that one installation makes in any period is (epsilon, delta)-private.
    """

    epsilon: float = 4.0
    """The privacy budget of one phone for one period. Smaller is more private."""
    delta: float = 1e-6
    """The small chance, in (epsilon, delta) differential privacy, that the bound of epsilon fails."""
    period_seconds: int = 90 * DAY_SECONDS
    """The length of the sliding window that the privacy budget is for."""
    results_fraction: float = 0.125
    """The fraction of the privacy budget that is for campaigns' results. The rest is for learning."""
    least_cohort: int = 100
    """The fewest reports that a round must promise to add up, for a phone to join it."""

    def __post_init__(self) -> None:
        for name, valid, wanted in (
            ("epsilon", 0.01 <= self.epsilon <= MAX_EPSILON, f"between 0.01 and {MAX_EPSILON:g}"),
            ("delta", 0 < self.delta <= MAX_DELTA, f"above 0 and at most {MAX_DELTA:g}"),
            ("period_seconds", self.period_seconds > 0, "positive"),
            ("results_fraction", 0 < self.results_fraction < 1, "between 0 and 1"),
            ("least_cohort", self.least_cohort > 0, "positive"),
        ):
            if not valid:
                message = f"{name} must be {wanted}, not {getattr(self, name)}."
                raise InvalidError("BAD_POLICY", message, field=name)

    @staticmethod
    def stated_in(file: Mapping[str, Any]) -> dict[str, Any]:
        """Return a policy's fields from app.json or config.toml, without the obsolete `first_period_start`.

        Files from 0.1.0 say when fixed periods began, which means nothing to a sliding window. An app ships its own
        file, so no migration can remove the field.
        """
        return {name: value for name, value in file.items() if name != "first_period_start"}

    @property
    def rho(self) -> float:
        """The whole privacy budget of one period, as rho in zero-concentrated differential privacy."""
        return _rho(self.epsilon, self._conversion_delta)

    def budget(self, share: BudgetShare) -> float:
        """Return the rho that a phone may spend from this share in any period."""
        fraction = self.results_fraction if share is BudgetShare.RESULTS else 1 - self.results_fraction
        return self.rho * fraction

    def epsilon_spent(self, rho: float) -> float:
        """Return the epsilon that a spending of rho amounts to, at the policy's delta."""
        return accounting.epsilon_of(rho, delta=self._conversion_delta)

    def sum_noise(self, share: BudgetShare, fraction: float) -> float:
        """Return both servers' noise on a round that spends this fraction of a share, in clip norms."""
        rho = self.budget(share) * fraction
        return math.sqrt(2) * accounting.gaussian_scale(sensitivity=1, rho=rho)

    @property
    def delta_per_report(self) -> float:
        """The part of delta that one report may use up, through the chance that its honest proof fails."""
        return self.delta * PROOF_DELTA_FRACTION / (len(BudgetShare) * limits.MAX_CHARGES_PER_PERIOD)

    @property
    def _conversion_delta(self) -> float:
        return self.delta * (1 - PROOF_DELTA_FRACTION)


@lru_cache(maxsize=16)
def _rho(epsilon: float, delta: float) -> float:
    return accounting.rho_of(epsilon, delta=delta)
