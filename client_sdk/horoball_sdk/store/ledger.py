"""The privacy ledger. No charge is ever taken off it, so no change of clock, consent or identity refills a budget."""

from dataclasses import dataclass

from horoball import limits
from horoball.clock import in_words
from horoball.errors import ExhaustedError
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.terms import Terms
from horoball_sdk.store.database import Database


@dataclass(frozen=True)
class Spending:
    """This phone's privacy in the period that ends now."""

    epsilon_spent: float
    epsilon: float
    delta: float
    renews_at: int
    """When the oldest charge leaves the period, and its part of the budget comes back."""


class Ledger:
    """A charge counts until a whole period has passed. So does one dated after now, if the clock was set back."""

    def __init__(self, database: Database, policy: Policy) -> None:
        self._database = database
        self._policy = policy

    def has_joined(self, terms: Terms) -> bool:
        return bool(self._database.rows("SELECT 1 FROM ledger WHERE terms_digest = ?", terms.digest))

    def left(self, share: BudgetShare, now: float) -> float:
        spent, charges, _ = self._spent(share, now)
        return (
            max(self._policy.budget(share) - spent, 0.0) if charges < limits.MAX_CHARGES_PER_PERIOD else 0.0
        )

    def check(self, share: BudgetShare, rho: float, now: float) -> None:
        if rho > (left := self.left(share, now)):
            message = (
                f"The round would cost rho {rho:.4g} of the {share} budget, which has {left:.4g} left of "
                f"{self._policy.budget(share):.4g}. More comes back from {in_words(self._spent(share, now)[2])}."
            )
            raise ExhaustedError("BUDGET_EXHAUSTED", message)

    def charge(self, terms: Terms, share: BudgetShare | None, rho: float, now: float) -> None:
        """Record a round. Every report passes through here, so nothing can overdraw."""
        if share is not None:
            self.check(share, rho, now)
        # No earlier than the last charge, or one made while the clock was set back would lapse too soon.
        statement = """INSERT INTO ledger (terms_digest, task, share, rho, charged_at)
                       SELECT ?, ?, ?, ?, max(?, ifnull(max(charged_at), 0)) FROM ledger"""
        self._database.run(statement, terms.digest, terms.task, share, rho, now)

    def spending(self, now: float) -> Spending:
        policy, shares = self._policy, [self._spent(share, now) for share in BudgetShare]
        renews_at = min((renews_at for _, charges, renews_at in shares if charges), default=now)
        epsilon_spent = policy.epsilon_spent(sum(rho for rho, _, _ in shares))
        return Spending(epsilon_spent, policy.epsilon, policy.delta, int(renews_at))

    def entries(self) -> list[dict[str, object]]:
        columns = "task", "share", "rho", "charged_at"
        rows = self._database.rows(f"SELECT {', '.join(columns)} FROM ledger ORDER BY charged_at")
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def date(self, terms_digest: bytes, *, latest: float) -> bool:
        """Narrow the date of a charge that was stored without one. False if the phone did not join that round.

        An erasure under 0.1.0 moved a period's whole results share to any one of its rounds. That charge stands for
        later rounds too, so it keeps its date.
        """
        statement = """UPDATE ledger SET charged_at = iif(share = ?3 AND rho >= ?4, charged_at, min(charged_at, ?1))
                       WHERE terms_digest = ?2"""
        whole_share = self._policy.budget(BudgetShare.RESULTS)
        return bool(self._database.run(statement, latest, terms_digest, BudgetShare.RESULTS, whole_share))

    def dates(self, share: BudgetShare) -> dict[bytes, float]:
        """Return when each round of a share was charged, by terms digest."""
        return dict(self._database.rows("SELECT terms_digest, charged_at FROM ledger WHERE share = ?", share))

    def hide_results_spend(self) -> None:
        """Hide how many offers were counted, by charging the whole results share to the last round of results."""
        self._database.run(
            """UPDATE ledger SET rho = ?2 * (terms_digest =
                   (SELECT terms_digest FROM ledger WHERE share = ?1 ORDER BY charged_at DESC, terms_digest LIMIT 1))
               WHERE share = ?1""",
            BudgetShare.RESULTS,
            self._policy.budget(BudgetShare.RESULTS),
        )

    def _spent(self, share: BudgetShare, now: float) -> tuple[float, int, float]:
        """Return the rho that counts now, the number of its charges, and when the first of them stops counting."""
        period = self._policy.period_seconds
        query = "SELECT total(rho), count(*), min(charged_at) FROM ledger WHERE share = ? AND rho AND charged_at >= ?"
        [(spent, charges, oldest)] = self._database.rows(query, share, now - period)
        return spent, charges, oldest + period if charges else now
