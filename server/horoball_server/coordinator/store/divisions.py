"""The people's share of paid invoices in the database, which is divided among payees one part at a time."""

from dataclasses import asdict, dataclass, replace

import sqlalchemy as sa

from horoball_server.coordinator.rules import people_share
from horoball_server.coordinator.store import rounds as stored_rounds
from horoball_server.coordinator.store.decisions import keep
from horoball_server.coordinator.store.payee_ranges import next_range
from horoball_server.coordinator.store.tables import (
    credits,
    divisions,
    receipts,
    round_credits,
    rounds,
    shares,
)
from horoball_server.coordinator.store.transactions import ExclusiveTransaction


@dataclass(frozen=True)
class Division:
    """The division that follows the payment of one invoice, and how far it has come.

    When it begins, it takes all the money that is held and fixes the credits that count. So invoices that are paid
    during one division are divided together in the next.
    """

    invoice_id: int
    since: int
    """The time after which a round must have taken reports, for its credits to count."""
    parts: int = 0
    last_payee: str = ""
    is_finished: bool = False
    last_credit_id: int = 0
    reports: int = 0
    counted_reports: int = 0
    """The reports of the payees up to `last_payee`."""
    pool_minor: int = 0
    divided_minor: int = 0


def add(transaction: ExclusiveTransaction, invoice_id: int, *, since: int) -> None:
    """Note that the people's share of an invoice is to be divided by their reports since a moment."""
    transaction.execute(divisions.insert().values(asdict(Division(invoice_id, since))))
    keep(transaction, divisions, invoice_id=invoice_id)


def next_unfinished(connection: sa.Connection) -> Division | None:
    """Return the division that is under way, or else one that waits, if there is any."""
    query = sa.select(divisions).filter_by(is_finished=False)
    row = connection.execute(
        query.order_by(divisions.c.parts.desc(), divisions.c.invoice_id).limit(1)
    ).first()
    return Division(**row._asdict()) if row else None


def write_part(transaction: ExclusiveTransaction, division: Division) -> None:
    """Credit the next payees of a division with their shares, and note how far it has come."""
    if not division.parts:
        division = _begun(transaction, division)
    if division.pool_minor and division.reports:
        division = _with_next_part(transaction, division)
    else:
        division = replace(division, is_finished=True)
    transaction.execute(divisions.update().filter_by(invoice_id=division.invoice_id).values(asdict(division)))
    keep(transaction, divisions, invoice_id=division.invoice_id)


def held_minor(connection: sa.Connection) -> int:
    """Return the people's share of paid invoices that has yet to be divided."""
    pooled = connection.scalar(sa.select(sa.func.sum(receipts.c.people_share_minor)))
    divided = connection.scalar(sa.select(sa.func.sum(divisions.c.divided_minor)))
    return int(pooled or 0) - int(divided or 0)


def _begun(transaction: ExclusiveTransaction, division: Division) -> Division:
    stored_rounds.lock_unfinished(transaction)  # Uploads wait, so that the count and the last id agree.
    counts = sa.select(sa.func.sum(round_credits.c.reports)).where(_counts(round_credits, division))
    return replace(
        division,
        last_credit_id=transaction.scalar(sa.select(sa.func.max(credits.c.id))) or 0,
        reports=int(transaction.scalar(counts) or 0),
        pool_minor=held_minor(transaction),
    )


def _with_next_part(transaction: ExclusiveTransaction, division: Division) -> Division:
    payees = next_range(transaction, division.last_payee, credits)
    # As a filter of the count, the rounds cannot lead the database away from the index of payees.
    count = sa.func.count().filter(_counts(credits, division), credits.c.id <= division.last_credit_id)
    query = sa.select(credits.c.payee, count).where(payees.holds(credits)).group_by(credits.c.payee)
    reports = {row[0]: row[1] for row in transaction.execute(query.order_by(credits.c.payee))}
    amounts_minor = people_share.divide(
        division.pool_minor,
        reports,
        invoice_id=division.invoice_id,
        earlier_reports=division.counted_reports,
        all_reports=division.reports,
    )
    if amounts_minor:
        part = {"invoice_id": division.invoice_id, "part": division.parts}
        rows = [{"payee": payee, "amount_minor": amount, **part} for payee, amount in amounts_minor.items()]
        transaction.execute(shares.insert(), rows)
        keep(transaction, shares, **part)
    return replace(
        division,
        parts=division.parts + 1,
        last_payee=payees.last or "",
        is_finished=payees.last is None,
        counted_reports=division.counted_reports + sum(reports.values()),
        divided_minor=division.divided_minor + sum(amounts_minor.values()),
    )


def _counts(table: sa.Table, division: Division) -> sa.ColumnElement[bool]:
    return table.c.round_id.in_(sa.select(rounds.c.id).where(rounds.c.closed_at > division.since))
