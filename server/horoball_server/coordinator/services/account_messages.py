"""Marketers, invoices and payouts as protobuf messages."""

from collections.abc import Sequence

import sqlalchemy as sa

from horoball.credentials import Role
from horoball.v1 import account_pb2 as pb
from horoball.v1 import operator_pb2
from horoball.wire.catalog import timestamp
from horoball_server.coordinator.billing import invoices
from horoball_server.coordinator.billing.accounts import Payout
from horoball_server.coordinator.campaigns import store
from horoball_server.coordinator.marketers import sponsors, terms
from horoball_server.coordinator.services.resources import page
from horoball_server.runtime.gate import Caller


def identity(connection: sa.Connection, caller: Caller, currency: str) -> pb.Identity:
    is_marketer = caller.role is Role.MARKETER
    return pb.Identity(
        role=caller.role,
        holder=caller.holder,
        currency=currency,
        least_price_minor=terms.least_price_minor(connection),
        marketer=marketer(connection, terms.get(connection, caller.holder)) if is_marketer else None,
    )


def marketer(connection: sa.Connection, held: terms.Marketer) -> pb.Marketer:
    return marketers(connection, [held], marketer=held.holder)[0]


def marketers(connection: sa.Connection, found: Sequence[terms.Marketer], **where: str) -> list[pb.Marketer]:
    """Read them in a snapshot or under the lock, or a campaign that settles meanwhile may count twice."""
    budgets, billed = store.budgets(connection, **where), invoices.billed(connection, **where)
    names = sponsors.by_marketer(connection, **where)
    return [
        pb.Marketer(
            **vars(one),
            credit_used_minor=budgets[one.holder] + billed[one.holder].unpaid_minor,
            unpaid_minor=billed[one.holder].unpaid_minor,
            uninvoiced_minor=billed[one.holder].uninvoiced_minor,
            sponsors=names[one.holder],
        )
        for one in found
    ]


def invoice_page(
    connection: sa.Connection, holder: str, currency: str, *, size: int, token: str
) -> tuple[list[pb.Invoice], str]:
    """Return a page of one marketer's invoices, or of everyone's."""
    everything = invoices.ids(connection, marketer=holder)
    ids, token = page(everything, size=size, token=token, scope=f"invoices/{len(everything)}/{holder}")
    return [invoice(one, currency) for one in invoices.read(connection, ids)], token


def invoice(stored: invoices.Invoice, currency: str) -> pb.Invoice:
    return pb.Invoice(
        name=f"invoices/{stored.id}",
        marketer=stored.marketer,
        start_time=timestamp(stored.starts_at),
        end_time=timestamp(stored.ends_at),
        create_time=timestamp(stored.created_at),
        pay_time=None if stored.paid_at is None else timestamp(stored.paid_at),
        currency=currency,
        total_minor=stored.total_minor,
        lines=[
            pb.Invoice.Line(
                campaign=f"campaigns/{line.campaign_id}",
                sponsor=line.sponsor,
                title=line.title,
                price_minor=line.price_minor,
                amount_minor=line.amount_minor,
                bill_time=timestamp(line.billed_at),
            )
            for line in stored.lines
        ],
    )


def payout(stored: Payout) -> operator_pb2.Payout:
    return operator_pb2.Payout(
        payout_id=stored.id,
        create_time=timestamp(stored.created_at),
        pay_time=None if stored.paid_at is None else timestamp(stored.paid_at),
        payees=stored.payees,
        total_minor=stored.total_minor,
    )
