"""The arithmetic of a phone's privacy budget, as pure functions of the charges on its ledger."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from horoball import limits
from horoball.clock import in_words
from horoball.errors import ExhaustedError
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.tasks.outcomes import KEPT_FROM_EXPERIMENTS


class Charge(NamedTuple):
    """The privacy that one report cost a phone, and when."""

    share: str | None
    """The BudgetShare that paid for the report, or None if its task reads no personal data."""
    rho: float
    charged_at: float


@dataclass(frozen=True)
class Spending:
    """How much of its privacy budget a phone has spent in the period that ends now.

    Attributes:
        epsilon_spent: The epsilon that the period's reports cost together, at `delta`.
        epsilon: The most that the app's policy lets any one period cost.
        delta: The delta of the app's policy.
        renews_at: When the oldest charge leaves the period and its part of the budget comes back, in Unix seconds.
            With nothing spent, it is now.
    """

    epsilon_spent: float
    epsilon: float
    delta: float
    renews_at: int


@dataclass(frozen=True)
class PrivacyBudget:
    """A phone's privacy budget at one moment: what its policy allows, less the charges that still count.

    A charge counts until a whole period has passed. A charge dated after `now` counts too, since the clock may have
    been set back.
    """

    policy: Policy
    charges: Sequence[Charge]
    now: float

    def left(self, share: BudgetShare) -> float:
        """Return the rho that a share of the budget can still pay. It is zero after too many charges in a period."""
        counting = self._counting(share)
        if len(counting) >= limits.MAX_CHARGES_PER_PERIOD:
            return 0.0
        return max(self.policy.budget(share) - math.fsum(charge.rho for charge in counting), 0.0)

    def check(self, share: BudgetShare, rho: float) -> None:
        """Raise BUDGET_EXHAUSTED if a share of the budget cannot pay this much rho."""
        left = self.left(share)
        if rho > left:
            renewal = in_words(self._renews_at(self._counting(share)))
            message = (
                f"The round would cost rho {rho:.4g} of the {share} budget, which has {left:.4g} left of "
                f"{self.policy.budget(share):.4g}. More comes back from {renewal}."
            )
            raise ExhaustedError("BUDGET_EXHAUSTED", message)

    def next_charge(self, share: BudgetShare | None, rho: float) -> Charge:
        """Return the charge to add to the ledger for a new report, or raise BUDGET_EXHAUSTED.

        The charge is dated no earlier than any other, or one made while the clock was set back would lapse too soon.
        """
        if share is not None:
            self.check(share, rho)
        return Charge(share, rho, max([self.now, *(charge.charged_at for charge in self.charges)]))

    def can_reserve(self, reserves: Iterable[float]) -> bool:
        """Return whether the results share can set these parts of itself aside for experiments' outcomes.

        A fixed part of the share is always kept for offer events.
        """
        part_left = self.left(BudgetShare.RESULTS) / self.policy.budget(BudgetShare.RESULTS)
        return part_left - sum(reserves) >= KEPT_FROM_EXPERIMENTS

    def spending(self) -> Spending:
        """Return what both shares of the budget have spent together, in the terms that the person is shown."""
        counting = self._counting(*BudgetShare)
        epsilon_spent = self.policy.epsilon_spent(math.fsum(charge.rho for charge in counting))
        return Spending(epsilon_spent, self.policy.epsilon, self.policy.delta, int(self._renews_at(counting)))

    def _counting(self, *shares: BudgetShare) -> list[Charge]:
        start = self.now - self.policy.period_seconds
        return [
            charge
            for charge in self.charges
            if charge.share in shares and charge.rho and charge.charged_at >= start
        ]

    def _renews_at(self, counting: Sequence[Charge]) -> float:
        return min((charge.charged_at + self.policy.period_seconds for charge in counting), default=self.now)
