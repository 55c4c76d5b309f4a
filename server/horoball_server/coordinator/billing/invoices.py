"""Invoices: a marketer's bills for a period. They hold no amount of their own, so they cannot differ from the bills."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from horoball.errors import NotFoundError
from horoball.wire.catalog import decode_catalog
from horoball_server.coordinator.published import publication
from horoball_server.coordinator.tables import bills, campaigns, invoice_lines, invoices, receipts

_BILLS = bills.outerjoin(invoice_lines, invoice_lines.c.campaign_id == bills.c.campaign_id).outerjoin(
    receipts, receipts.c.invoice_id == invoice_lines.c.invoice_id
)
_UNINVOICED = invoice_lines.c.invoice_id.is_(None)


@dataclass(frozen=True)
class Line:
    campaign_id: int
    sponsor: str
    title: str
    price_minor: int
    amount_minor: int
    billed_at: int


@dataclass(frozen=True)
class Invoice:
    id: int
    marketer: str
    starts_at: int
    ends_at: int
    created_at: int
    paid_at: int | None
    lines: tuple[Line, ...]

    @property
    def total_minor(self) -> int:
        return sum(line.amount_minor for line in self.lines)


@dataclass(frozen=True)
class Billed:
    """One marketer's bills."""

    total_minor: int = 0
    uninvoiced_minor: int = 0
    received_minor: int = 0

    @property
    def unpaid_minor(self) -> int:
        return self.total_minor - self.received_minor


def billed(connection: sa.Connection, *, marketer: str = "") -> defaultdict[str, Billed]:
    """Total each marketer's bills, or one's. One statement reads it all, so it adds up."""
    amount = sa.func.sum(bills.c.amount_minor)
    totals = amount, amount.filter(_UNINVOICED), amount.filter(receipts.c.paid_at.is_not(None))
    query = sa.select(bills.c.marketer, *totals).select_from(_BILLS).group_by(bills.c.marketer)
    rows = connection.execute(query.where(bills.c.marketer == marketer) if marketer else query)
    return defaultdict(Billed, {holder: Billed(*(int(one or 0) for one in sums)) for holder, *sums in rows})


def create(connection: sa.Connection, *, ends_at: int, now: float) -> list[int]:
    """Put each marketer's bills from before `ends_at` that are on no invoice on a new one. Return the new ids."""
    publication.lock(connection)
    due = defaultdict(list)
    for bill in connection.execute(
        sa.select(bills).select_from(_BILLS).where(_UNINVOICED, bills.c.billed_at < ends_at)
    ):
        due[bill.marketer].append(bill)
    first_id = (connection.scalar(sa.select(sa.func.max(invoices.c.id))) or 0) + 1
    for invoice_id, (marketer, found) in enumerate(sorted(due.items()), first_id):
        last_end = connection.scalar(sa.select(sa.func.max(invoices.c.ends_at)).filter_by(marketer=marketer))
        starts_at = min(last_end or ends_at, *(bill.billed_at for bill in found))
        period = {"starts_at": starts_at, "ends_at": ends_at, "created_at": int(now)}
        connection.execute(invoices.insert().values(id=invoice_id, marketer=marketer, **period))
        lines = [{"campaign_id": bill.campaign_id, "invoice_id": invoice_id} for bill in found]
        connection.execute(invoice_lines.insert(), lines)
        if not any(bill.amount_minor for bill in found):
            mark_paid(connection, invoice_id, now)
    return list(range(first_id, first_id + len(due)))


def mark_paid(connection: sa.Connection, invoice_id: int, now: float) -> None:
    publication.lock(connection)
    if connection.scalar(sa.select(invoices.c.id).filter_by(id=invoice_id)) is None:
        raise NotFoundError("UNKNOWN_INVOICE", f"There is no invoices/{invoice_id}.", field="name")
    if connection.scalar(sa.select(receipts.c.paid_at).filter_by(invoice_id=invoice_id)) is None:
        connection.execute(receipts.insert().values(invoice_id=invoice_id, paid_at=int(now)))


def ids(connection: sa.Connection, *, marketer: str = "") -> list[int]:
    """Return everyone's, or one marketer's, newest first."""
    query = sa.select(invoices.c.id).order_by(invoices.c.id.desc())
    return list(connection.scalars(query.filter_by(marketer=marketer) if marketer else query))


def read(connection: sa.Connection, invoice_ids: Sequence[int]) -> list[Invoice]:
    """Newest first."""
    lines = defaultdict(list)
    query = (
        sa.select(invoice_lines.c.invoice_id, bills, campaigns.c.listing, campaigns.c.price_minor)
        .select_from(_BILLS.join(campaigns, campaigns.c.id == bills.c.campaign_id))
        .where(invoice_lines.c.invoice_id.in_(invoice_ids))
    )
    for row in connection.execute(query.order_by(bills.c.billed_at, campaigns.c.number)):
        [listing] = decode_catalog(row.listing)
        shown = listing.sponsor, listing.creative.title
        lines[row.invoice_id].append(
            Line(row.campaign_id, *shown, row.price_minor, row.amount_minor, row.billed_at)
        )
    heads = sa.select(invoices, receipts.c.paid_at).outerjoin(
        receipts, receipts.c.invoice_id == invoices.c.id
    )
    rows = connection.execute(heads.where(invoices.c.id.in_(invoice_ids)).order_by(invoices.c.id.desc()))
    return [Invoice(**row._asdict(), lines=tuple(lines[row.id])) for row in rows]
