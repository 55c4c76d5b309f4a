"""A phone's privacy ledger, in memory."""

from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.terms import Terms
from horoball_sdk.budget import Charge, PrivacyBudget, Spending


class MemoryLedger:
    """A privacy ledger that keeps its charges in a list, under the SDK's own rules."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._joined: set[bytes] = set()
        self._charges: list[Charge] = []

    def has_joined(self, terms: Terms) -> bool:
        return terms.digest in self._joined

    def budget(self, now: float) -> PrivacyBudget:
        return PrivacyBudget(self._policy, self._charges, now)

    def left(self, share: BudgetShare, now: float) -> float:
        return self.budget(now).left(share)

    def spending(self, now: float) -> Spending:
        return self.budget(now).spending()

    def charge(self, terms: Terms, share: BudgetShare | None, rho: float, now: float) -> None:
        if rho:
            self._charges.append(self.budget(now).next_charge(share, rho))
        self._joined.add(terms.digest)
