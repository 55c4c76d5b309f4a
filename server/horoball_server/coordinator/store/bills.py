"""Marketers' bills and invoices in the database, which are only added to, and their carried accounts.

An invoice is a list of bills. It holds no amount of its own, so it cannot differ from them.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import sqlalchemy as sa

from horoball.wire.catalog import decode_catalog
from horoball_server.coordinator.rules.bills import Bill, Carry
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.store.campaigns import random_id
from horoball_server.coordinator.store.decisions import keep
from horoball_server.coordinator.store.tables import (
    bill_totals,
    bills,
    campaigns,
    carried,
    invoice_lines,
    invoices,
    receipts,
    uninvoiced_bills,
)
from horoball_server.coordinator.store.transactions import ExclusiveTransaction


@dataclass(frozen=True)
class InvoiceLine:
    """One bill, as an invoice shows it. That of a marketer's carried sum alone has no campaign."""

    bill: Bill
    billed_at: int
    campaign_id: int | None = None
    sponsor: str = ""
    title: str = ""
    price_minor: int = 0


@dataclass(frozen=True)
class Invoice:
    """One marketer's bills for a period."""

    id: int
    marketer: str
    starts_at: int
    ends_at: int
    created_at: int
    paid_at: int | None
    people_share_minor: int | None
    lines: tuple[InvoiceLine, ...]

    @property
    def total_minor(self) -> int:
        return sum(line.bill.amount_minor + line.bill.catch_up_minor for line in self.lines)


@dataclass(frozen=True)
class Billed:
    """The totals of one marketer's bills: all of them, those on no invoice yet, and those that have been paid."""

    total_minor: int = 0
    uninvoiced_minor: int = 0
    received_minor: int = 0

    @property
    def unpaid_minor(self) -> int:
        return self.total_minor - self.received_minor


def add(transaction: ExclusiveTransaction, campaign: Campaign, bill: Bill, now: float) -> None:
    """Store a campaign's bill. The table's key refuses a second one."""
    _add(transaction, campaign.id, campaign.marketer, bill, now)


def add_without_campaign(transaction: ExclusiveTransaction, marketer: str, bill: Bill, now: float) -> None:
    """Store a bill for a marketer's carried sum alone. Its key is negative, which no campaign's id is."""
    _add(transaction, -random_id(), marketer, bill, now)


def bills_of(connection: sa.Connection, campaign_ids: Sequence[int]) -> dict[int, Bill]:
    """Return the bill of each of these campaigns that has one, by the campaign's id."""
    rows = connection.execute(sa.select(bills).where(bills.c.campaign_id.in_(campaign_ids)))
    return {row.campaign_id: _bill(row) for row in rows}


def carries(connection: sa.Connection, **where: str) -> defaultdict[str, Carry]:
    """Return the carried account of each marketer, or of one `marketer`."""
    found = defaultdict[str, Carry](Carry)
    for row in connection.execute(sa.select(carried).filter_by(**where)):
        found[row.marketer] = Carry(*(getattr(row, field.name) for field in fields(Carry)))
    return found


def save_carry(transaction: ExclusiveTransaction, marketer: str, carry: Carry) -> None:
    """Overwrite a marketer's carried account."""
    transaction.execute(carried.delete().filter_by(marketer=marketer))
    if carry.campaigns:
        transaction.execute(carried.insert().values(marketer=marketer, **asdict(carry)))
    keep(transaction, carried, marketer=marketer)


def billed(connection: sa.Connection, **where: str) -> defaultdict[str, Billed]:
    """Return the totals of the bills of each marketer, or of one `marketer`."""
    found = defaultdict[str, Billed](Billed)
    for row in connection.execute(sa.select(bill_totals).filter_by(**where)):
        found[row.marketer] = Billed(row.total_minor, row.uninvoiced_minor, row.received_minor)
    return found


def add_invoices(transaction: ExclusiveTransaction, *, ends_at: int, now: float) -> list[int]:
    """Put each marketer's bills from before `ends_at` that are on no invoice on a new one. Return the new ids."""
    uninvoiced = sa.select(bills).where(
        bills.c.campaign_id.in_(uninvoiced_bills.select()), bills.c.billed_at < ends_at
    )
    bills_by_marketer = defaultdict(list)
    for bill in transaction.execute(uninvoiced):
        bills_by_marketer[bill.marketer].append(bill)
    first_id = (transaction.scalar(sa.select(sa.func.max(invoices.c.id))) or 0) + 1
    for invoice_id, (marketer, due) in enumerate(sorted(bills_by_marketer.items()), first_id):
        last_end = transaction.scalar(sa.select(sa.func.max(invoices.c.ends_at)).filter_by(marketer=marketer))
        starts_at = min(last_end or ends_at, *(bill.billed_at for bill in due))
        period = {"starts_at": starts_at, "ends_at": ends_at, "created_at": int(now)}
        transaction.execute(invoices.insert().values(id=invoice_id, marketer=marketer, **period))
        lines = [{"campaign_id": bill.campaign_id, "invoice_id": invoice_id} for bill in due]
        transaction.execute(invoice_lines.insert(), lines)
        keep(transaction, invoices, id=invoice_id)
        keep(transaction, invoice_lines, invoice_id=invoice_id)
        if not any(bill.amount_minor or bill.catch_up_minor for bill in due):
            mark_paid(transaction, invoice_id, now)
    return list(range(first_id, first_id + len(bills_by_marketer)))


def mark_paid(
    transaction: ExclusiveTransaction, invoice_id: int, now: float, *, people_share_minor: int = 0
) -> None:
    """Record that an invoice has been paid, and how much of it goes to the people who reported."""
    row = {"invoice_id": invoice_id, "paid_at": int(now), "people_share_minor": people_share_minor}
    transaction.execute(receipts.insert().values(row))
    keep(transaction, receipts, invoice_id=invoice_id)


def invoice_ids(connection: sa.Connection, *, before: int, limit: int, **where: str) -> list[int]:
    """Return the newest ids of all invoices or of one `marketer`'s. Unless `before` is zero, all are below it."""
    query = sa.select(invoices.c.id).filter_by(**where).order_by(invoices.c.id.desc()).limit(limit)
    return list(connection.scalars(query.where(invoices.c.id < before) if before else query))


def read_invoices(connection: sa.Connection, ids: Sequence[int]) -> list[Invoice]:
    """Return the invoices that have these ids, with their lines, newest first."""
    query = (
        sa.select(invoice_lines.c.invoice_id, bills, campaigns.c.listing, campaigns.c.price_minor)
        .join_from(invoice_lines, bills, bills.c.campaign_id == invoice_lines.c.campaign_id)
        .outerjoin(campaigns, campaigns.c.id == bills.c.campaign_id)
        .where(invoice_lines.c.invoice_id.in_(ids))
        .order_by(bills.c.billed_at, campaigns.c.number.nulls_last())
    )
    lines = defaultdict(list)
    for row in connection.execute(query):
        lines[row.invoice_id].append(_line(row))
    heads = sa.select(invoices, receipts.c.paid_at, receipts.c.people_share_minor).outerjoin(
        receipts, receipts.c.invoice_id == invoices.c.id
    )
    rows = connection.execute(heads.where(invoices.c.id.in_(ids)).order_by(invoices.c.id.desc()))
    return [Invoice(**row._asdict(), lines=tuple(lines[row.id])) for row in rows]


def _add(transaction: ExclusiveTransaction, key: int, marketer: str, bill: Bill, now: float) -> None:
    row = {"campaign_id": key, "marketer": marketer, "billed_at": int(now)}
    transaction.execute(bills.insert().values(**row, **asdict(bill)))
    keep(transaction, bills, campaign_id=key)


def _line(row: Any) -> InvoiceLine:
    if row.listing is None:
        return InvoiceLine(_bill(row), row.billed_at)
    [listing] = decode_catalog(row.listing)
    shown = listing.sponsor, listing.creative.title
    return InvoiceLine(_bill(row), row.billed_at, row.campaign_id, *shown, row.price_minor)


def _bill(row: Any) -> Bill:
    return Bill(*(getattr(row, field.name) for field in fields(Bill)))
