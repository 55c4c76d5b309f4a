"""Payouts to people in the database. A payout's lines are written one part at a time, in order of payee."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import sqlalchemy as sa

from horoball_server.coordinator.store import pay
from horoball_server.coordinator.store.decisions import keep
from horoball_server.coordinator.store.payee_ranges import next_range
from horoball_server.coordinator.store.tables import payments, payout_lines, payout_totals, payouts
from horoball_server.coordinator.store.transactions import ExclusiveTransaction


@dataclass(frozen=True)
class Payout:
    """One batch of payments to people. Until it is finished, its totals are those of the lines written so far."""

    id: str
    created_at: int
    paid_at: int | None
    parts: int
    last_payee: str
    is_finished: bool
    payees: int
    total_minor: int
    share_minor: int


class PayoutLine(NamedTuple):
    """What one payee is paid in a payout, and how much of that is shares of paid invoices."""

    payee: str
    amount_minor: int
    share_minor: int


_PAYOUTS = (
    sa.select(payouts, payments.c.paid_at, *(payout_totals.c[field.name] for field in fields(Payout)[3:]))
    .join_from(payouts, payout_totals, payout_totals.c.payout_id == payouts.c.id)
    .outerjoin(payments, payments.c.payout_id == payouts.c.id)
)


def add(transaction: ExclusiveTransaction, payout_id: str, now: float) -> None:
    """Store a new payout, which has no lines yet."""
    transaction.execute(payouts.insert().values(id=payout_id, created_at=int(now)))
    totals = {"payees": 0, "total_minor": 0, "share_minor": 0}
    progress = {"parts": 0, "last_payee": "", "is_finished": False, "written_at": int(now)}
    transaction.execute(payout_totals.insert().values(payout_id=payout_id, **totals, **progress))
    keep(transaction, payouts, id=payout_id)
    keep(transaction, payout_totals, payout_id=payout_id)


def find(connection: sa.Connection, payout_id: str) -> Payout | None:
    """Return the payout that has this id, if there is one."""
    row = connection.execute(_PAYOUTS.where(payouts.c.id == payout_id)).first()
    return Payout(*row) if row else None


def newest_first(connection: sa.Connection) -> list[Payout]:
    """Return every payout, newest first."""
    query = _PAYOUTS.order_by(payouts.c.created_at.desc(), payouts.c.id.desc())
    return [Payout(*row) for row in connection.execute(query)]


def next_unfinished(connection: sa.Connection) -> Payout | None:
    """Return the payout that is being written, or else the oldest that waits, if there is any."""
    unfinished = _PAYOUTS.where(~payout_totals.c.is_finished)
    query = unfinished.order_by(payout_totals.c.parts.desc(), payouts.c.created_at, payouts.c.id)
    row = connection.execute(query.limit(1)).first()
    return Payout(*row) if row else None


def write_part(transaction: ExclusiveTransaction, payout: Payout, now: float) -> None:
    """Move all that the next payees are owed into a payout, and note how far it has come."""
    payees = next_range(transaction, payout.last_payee, *pay.TABLES_OF_BALANCES)
    owed = pay.owed_by_payee(payees).subquery()
    due = sa.select(*owed.c, sa.literal(payout.id), sa.literal(payout.parts)).where(owed.c.amount_minor > 0)
    insert = payout_lines.insert().from_select([*owed.c.keys(), "payout_id", "part"], due)
    lines = transaction.execute(
        insert.returning(payout_lines.c.amount_minor, payout_lines.c.share_minor)
    ).all()
    progress = payout_totals.update().values(
        parts=payout.parts + 1,
        last_payee=payees.last or "",
        is_finished=payees.last is None,
        written_at=int(now),
        payees=payout.payees + len(lines),
        total_minor=payout.total_minor + sum(line.amount_minor for line in lines),
        share_minor=payout.share_minor + sum(line.share_minor for line in lines),
    )
    transaction.execute(progress.filter_by(payout_id=payout.id))
    keep(transaction, payout_lines, payout_id=payout.id, part=payout.parts)
    keep(transaction, payout_totals, payout_id=payout.id)


def lines_after(connection: sa.Connection, payout_id: str, payee: str, *, limit: int) -> list[PayoutLine]:
    """Return the lines of a payout that follow a payee's, or its first lines if `payee` is empty."""
    order = payout_lines.c.part, payout_lines.c.payee
    query = sa.select(*(payout_lines.c[name] for name in PayoutLine._fields)).filter_by(payout_id=payout_id)
    if payee:
        part = connection.scalar(sa.select(payout_lines.c.part).filter_by(payout_id=payout_id, payee=payee))
        query = query.where(sa.tuple_(*order) > (part or 0, payee))
    return [PayoutLine(*row) for row in connection.execute(query.order_by(*order).limit(limit))]


def mark_paid(transaction: ExclusiveTransaction, payout_id: str, now: float) -> None:
    """Record that a payout has been sent, unless that is already recorded."""
    if transaction.scalar(sa.select(payments.c.paid_at).filter_by(payout_id=payout_id)) is None:
        transaction.execute(payments.insert().values(payout_id=payout_id, paid_at=int(now)))
        keep(transaction, payments, payout_id=payout_id)
