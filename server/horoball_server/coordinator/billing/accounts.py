"""Append-only accounts: what people earned and were paid, and what marketers were billed."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from horoball import limits
from horoball.errors import NotFoundError
from horoball.text import check_stored_text
from horoball_server.coordinator.published import publication
from horoball_server.coordinator.tables import bills, credits, payments, payout_lines, payouts

_CREDITED = sa.select(credits.c.payee).where(
    credits.c.round_id == sa.bindparam("round_id"),
    credits.c.payee.in_(sa.bindparam("payees", expanding=True)),
)


@dataclass(frozen=True)
class Balance:
    reports: int
    earned_minor: int
    in_payout_minor: int
    paid_minor: int

    @property
    def owed_minor(self) -> int:
        return self.earned_minor - self.in_payout_minor - self.paid_minor


@dataclass(frozen=True)
class Payout:
    id: str
    created_at: int
    paid_at: int | None
    payees: int
    total_minor: int


def credit(connection: sa.Connection, payees: Sequence[str], *, round_id: int, amount_minor: int) -> None:
    """Pay for reports. Called in the transaction that accepts them, so each is paid for exactly once."""
    if payees:
        rows = [{"payee": payee, "round_id": round_id, "amount_minor": amount_minor} for payee in payees]
        connection.execute(credits.insert(), rows)


def credited_among(connection: sa.Connection, round_id: int, payees: Sequence[str]) -> set[str]:
    """Return those who have been paid for this round, through any phone that they have or had."""
    return set(connection.scalars(_CREDITED, {"round_id": round_id, "payees": payees}))


def balance(connection: sa.Connection, payee: str | None = None) -> Balance:
    """Return one payee's balance, or everyone's together. One statement reads it all, so it adds up."""
    whose = {} if payee is None else {"payee": payee}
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


def create_payout(connection: sa.Connection, payout_id: str, now: float) -> list[tuple[str, int]]:
    """Move all that is owed into a payout, unless it exists. Return its (payee, amount) lines."""
    check_stored_text(payout_id, field="payout_id", limit=limits.MAX_TITLE_CHARACTERS)
    publication.lock(connection)
    if not _exists(connection, payout_id):
        entries = sa.union_all(
            sa.select(credits.c.payee, credits.c.amount_minor),
            sa.select(payout_lines.c.payee, -payout_lines.c.amount_minor),
        ).subquery()
        owed = sa.func.sum(entries.c.amount_minor)
        due = (
            sa.select(entries.c.payee, sa.literal(payout_id), owed).group_by(entries.c.payee).having(owed > 0)
        )
        connection.execute(payouts.insert().values(id=payout_id, created_at=int(now)))
        connection.execute(payout_lines.insert().from_select(["payee", "payout_id", "amount_minor"], due))
    lines = sa.select(payout_lines).filter_by(payout_id=payout_id).order_by(payout_lines.c.payee)
    return [(line.payee, line.amount_minor) for line in connection.execute(lines)]


def mark_paid(connection: sa.Connection, payout_id: str, now: float) -> None:
    check_stored_text(payout_id, field="payout_id", limit=limits.MAX_TITLE_CHARACTERS)
    if not _exists(connection, payout_id):
        raise NotFoundError("UNKNOWN_PAYOUT", f"There is no payout {payout_id!r}.", field="payout_id")
    if connection.scalar(sa.select(payments.c.paid_at).filter_by(payout_id=payout_id)) is None:
        connection.execute(payments.insert().values(payout_id=payout_id, paid_at=int(now)))


def bill(
    connection: sa.Connection, campaign_id: int, marketer: str, *, amount_minor: int, now: float
) -> None:
    row = bills.insert().values(campaign_id=campaign_id, marketer=marketer, billed_at=int(now))
    connection.execute(row.values(amount_minor=amount_minor))


def all_payouts(connection: sa.Connection) -> list[Payout]:
    """Newest first."""
    total = sa.func.coalesce(sa.func.sum(payout_lines.c.amount_minor), 0)
    head = payouts.c.id, payouts.c.created_at, payments.c.paid_at
    query = (
        sa.select(*head, sa.func.count(payout_lines.c.payee), sa.cast(total, sa.BigInteger))
        .outerjoin_from(payouts, payments, payments.c.payout_id == payouts.c.id)
        .outerjoin(payout_lines, payout_lines.c.payout_id == payouts.c.id)
        .group_by(*head)
    )
    return [
        Payout(*row)
        for row in connection.execute(query.order_by(payouts.c.created_at.desc(), payouts.c.id.desc()))
    ]


def _exists(connection: sa.Connection, payout_id: str) -> bool:
    return connection.scalar(sa.select(payouts.c.id).filter_by(id=payout_id)) is not None
