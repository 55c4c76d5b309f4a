"""People's pay in the database: a credit for each report, and the payouts that settle them. Rows are only added."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from horoball_server.coordinator.store.tables import credits, payments, payout_lines, payouts
from horoball_server.coordinator.store.transactions import ExclusiveTransaction, Transaction

_CREDITED = sa.select(credits.c.payee).where(
    credits.c.round_id == sa.bindparam("round_id"),
    credits.c.payee.in_(sa.bindparam("payees", expanding=True)),
)


@dataclass(frozen=True)
class Balance:
    """What one payee, or everyone together, has earned for reports, and how much of that has been paid."""

    reports: int
    earned_minor: int
    in_payout_minor: int
    """The earnings that are in a payout which the operator has not yet marked as paid."""
    paid_minor: int

    @property
    def owed_minor(self) -> int:
        """The earnings that are in no payout yet."""
        return self.earned_minor - self.in_payout_minor - self.paid_minor


@dataclass(frozen=True)
class Payout:
    """One batch of payments to people, with its number of payees and its total."""

    id: str
    created_at: int
    paid_at: int | None
    payees: int
    total_minor: int


def add_credits(transaction: Transaction, payees: Sequence[str], *, round_id: int, amount_minor: int) -> None:
    """Credit each of these payees for a report in a round."""
    if payees:
        rows = [{"payee": payee, "round_id": round_id, "amount_minor": amount_minor} for payee in payees]
        transaction.execute(credits.insert(), rows)


def credited_among(connection: sa.Connection, round_id: int, payees: Sequence[str]) -> set[str]:
    """Return those of these payees who have been credited for a round, through any phone that they have or had."""
    return set(connection.scalars(_CREDITED, {"round_id": round_id, "payees": payees}))


def balance(connection: sa.Connection, **whose: str) -> Balance:
    """Return one `payee`'s balance, or everyone's together. One statement reads it all, so it adds up."""
    lines = sa.select(sa.func.sum(payout_lines.c.amount_minor)).filter_by(**whose)
    is_paid = payout_lines.c.payout_id.in_(sa.select(payments.c.payout_id))
    parts = (
        sa.select(sa.func.count(credits.c.id)).filter_by(**whose),
        sa.select(sa.func.sum(credits.c.amount_minor)).filter_by(**whose),
        lines.where(~is_paid),
        lines.where(is_paid),
    )
    totals = connection.execute(sa.select(*(part.scalar_subquery() for part in parts))).one()
    return Balance(*(int(total or 0) for total in totals))


def has_payout(connection: sa.Connection, payout_id: str) -> bool:
    """Return True if a payout with this id exists."""
    return connection.scalar(sa.select(payouts.c.id).filter_by(id=payout_id)) is not None


def add_payout(transaction: ExclusiveTransaction, payout_id: str, now: float) -> None:
    """Move all that people are owed into a new payout."""
    entries = sa.union_all(
        sa.select(credits.c.payee, credits.c.amount_minor),
        sa.select(payout_lines.c.payee, -payout_lines.c.amount_minor),
    ).subquery()
    owed = sa.func.sum(entries.c.amount_minor)
    due = sa.select(entries.c.payee, sa.literal(payout_id), owed).group_by(entries.c.payee).having(owed > 0)
    transaction.execute(payouts.insert().values(id=payout_id, created_at=int(now)))
    transaction.execute(payout_lines.insert().from_select(["payee", "payout_id", "amount_minor"], due))


def lines_of(connection: sa.Connection, payout_id: str) -> list[tuple[str, int]]:
    """Return each payee in a payout with their amount, in order of payee."""
    lines = sa.select(payout_lines).filter_by(payout_id=payout_id).order_by(payout_lines.c.payee)
    return [(line.payee, line.amount_minor) for line in connection.execute(lines)]


def mark_paid(transaction: ExclusiveTransaction, payout_id: str, now: float) -> None:
    """Record that a payout has been sent, unless that is already recorded."""
    if transaction.scalar(sa.select(payments.c.paid_at).filter_by(payout_id=payout_id)) is None:
        transaction.execute(payments.insert().values(payout_id=payout_id, paid_at=int(now)))


def all_payouts(connection: sa.Connection) -> list[Payout]:
    """Return every payout, newest first."""
    total = sa.func.coalesce(sa.func.sum(payout_lines.c.amount_minor), 0)
    head = payouts.c.id, payouts.c.created_at, payments.c.paid_at
    query = (
        sa.select(*head, sa.func.count(payout_lines.c.payee), sa.cast(total, sa.BigInteger))
        .outerjoin_from(payouts, payments, payments.c.payout_id == payouts.c.id)
        .outerjoin(payout_lines, payout_lines.c.payout_id == payouts.c.id)
        .group_by(*head)
        .order_by(payouts.c.created_at.desc(), payouts.c.id.desc())
    )
    return [Payout(*row) for row in connection.execute(query)]
