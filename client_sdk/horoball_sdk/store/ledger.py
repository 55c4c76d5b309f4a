"""The tables of the rounds that a phone has joined: the privacy ledger, and the outbox of unanswered reports.

No row is ever deleted from the ledger, so no change of clock, consent or identity refills a budget.
"""

import math
from typing import NamedTuple

from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.terms import Terms
from horoball.tasks.registry import Purpose
from horoball_sdk.budget import Charge, PrivacyBudget
from horoball_sdk.store.database import PhoneDatabase, PhoneTable


class Ledger(PhoneTable):
    """The privacy ledger's table, which has one charge for each round that the phone has joined."""

    def __init__(self, database: PhoneDatabase, policy: Policy) -> None:
        super().__init__(database)
        self._policy = policy

    def has_joined(self, terms: Terms) -> bool:
        return bool(self._database.rows("SELECT 1 FROM ledger WHERE terms_digest = ?", terms.digest))

    def budget(self, now: float) -> PrivacyBudget:
        """Return the privacy budget as the stored charges leave it at a moment."""
        query = "SELECT share, rho, charged_at FROM ledger WHERE charged_at >= ?"
        rows = self._database.rows(query, now - self._policy.period_seconds)
        return PrivacyBudget(self._policy, list(map(Charge._make, rows)), now)

    def charge(self, terms: Terms, share: BudgetShare | None, rho: float, now: float) -> None:
        """Store a round's charge, or raise BUDGET_EXHAUSTED. Every report passes through here, so none overdraws."""
        charge = self.budget(now).next_charge(share, rho)
        statement = "INSERT INTO ledger (terms_digest, task, share, rho, charged_at) VALUES (?, ?, ?, ?, ?)"
        self._database.run(statement, terms.digest, terms.task, *charge)

    def entries(self) -> list[dict[str, object]]:
        """Return every charge on the ledger, oldest first, as the person's export shows it."""
        columns = "task", "share", "rho", "charged_at"
        rows = self._database.rows(f"SELECT {', '.join(columns)} FROM ledger ORDER BY charged_at")
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def hide_results_spend(self) -> None:
        """Hide how many offers were counted, by charging the whole results share to the last round of results."""
        statement = """UPDATE ledger SET rho = iif(terms_digest = (
                           SELECT terms_digest FROM ledger WHERE share = ?1
                           ORDER BY charged_at DESC, terms_digest LIMIT 1
                       ), ?2, 0) WHERE share = ?1"""
        self._database.run(statement, BudgetShare.RESULTS, self._policy.budget(BudgetShare.RESULTS))


class QueuedReport(NamedTuple):
    """A sealed report in the outbox, with what the phone must know of its round to send or drop it."""

    id: int
    task: str
    terms_digest: bytes
    closes_at: int
    flags_digest: bytes
    """The digest of what was sensitive when the report was sealed."""
    report: bytes


class Outbox(PhoneTable):
    """The table of sealed reports that have been charged for, and that the coordinator has yet to answer."""

    def add(self, terms: Terms, purpose: Purpose, flags_digest: bytes, report: bytes) -> QueuedReport:
        """Queue a report, and return it as `oldest` would."""
        statement = """INSERT INTO outbox (task, purpose, terms_digest, closes_at, flags_digest, report)
                       VALUES (?, ?, ?, ?, ?, ?)"""
        self._database.run(
            statement, terms.task, purpose, terms.digest, terms.closes_at, flags_digest, report
        )
        [(id_,)] = self._database.rows("SELECT last_insert_rowid()")
        return QueuedReport(id_, terms.task, terms.digest, terms.closes_at, flags_digest, report)

    def oldest(self, task: str | None = None, most_bytes: float = math.inf) -> QueuedReport | None:
        """Return the report that has waited longest, of all or of those of one task and up to a size."""
        query = """SELECT id, task, terms_digest, closes_at, flags_digest, report FROM outbox
                   WHERE task = ifnull(?, task) AND length(report) <= ? ORDER BY id LIMIT 1"""
        rows = self._database.rows(query, task, most_bytes)
        return QueuedReport(*rows[0]) if rows else None

    def tasks(self) -> list[str]:
        """Return the name of each queued report's task."""
        return [task for (task,) in self._database.rows("SELECT task FROM outbox")]

    def remove(self, queued: QueuedReport) -> None:
        self._database.run("DELETE FROM outbox WHERE id = ?", queued.id)

    def drop(self, purpose: Purpose) -> None:
        """Delete every queued report that was made under consent to a purpose."""
        self._database.run("DELETE FROM outbox WHERE purpose = ?", purpose)
