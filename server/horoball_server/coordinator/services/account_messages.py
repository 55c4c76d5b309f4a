"""Marketers' accounts and invoices as protobuf messages, for both the marketer's service and the operator's."""

import math
from collections import defaultdict
from collections.abc import Sequence

from horoball.credentials import Role
from horoball.money import MoneyFormat
from horoball.v1 import account_pb2 as pb
from horoball.wire.catalog import timestamp
from horoball_server.coordinator.rules.marketers import Marketer
from horoball_server.coordinator.services.resources import Cursor, PagedRequest
from horoball_server.coordinator.store import bills, campaigns, marketers
from horoball_server.coordinator.store.transactions import Connection
from horoball_server.coordinator.workflows.campaigns import least_budget_acceptances
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.figures import DEVIATIONS_95
from horoball_server.runtime.gate import Caller


def identity(coordinator: Coordinator, caller: Caller) -> pb.Identity:
    """Return whose API key a caller holds, with their account if they are a marketer."""
    with coordinator.store.snapshot() as connection:
        message = pb.Identity(
            role=caller.role,
            holder=caller.holder,
            currency=coordinator.config.currency,
            currency_decimals=coordinator.config.money.decimals,
            least_price_minor=marketers.least_price_minor(connection),
            least_budget_acceptances=least_budget_acceptances(coordinator),
            people_share_percent=coordinator.config.people_share_percent,
        )
        if caller.role is Role.MARKETER:
            message.marketer.CopyFrom(account(connection, marketers.get(connection, caller.holder)))
    return message


def account(snapshot: Connection, marketer: Marketer) -> pb.Marketer:
    """Return one marketer's terms with their credit, bills and sponsors."""
    return accounts(snapshot, [marketer], marketer=marketer.holder)[0]


def accounts(snapshot: Connection, found: Sequence[Marketer], **where: str) -> list[pb.Marketer]:
    """Return marketers' terms with their credit, bills and sponsors.

    They are read in a snapshot, or a campaign that settled meanwhile could count as both a budget and a bill.
    """
    budgets = campaigns.budgets(snapshot, **where)
    billed = bills.billed(snapshot, **where)
    sponsors = defaultdict(list)
    for name, owner in marketers.sponsor_owners(snapshot, **where).items():
        sponsors[owner].append(name)
    carries = bills.carries(snapshot, **where)
    takedowns = campaigns.takedowns(snapshot)

    def message(marketer: Marketer) -> pb.Marketer:
        holder = marketer.holder
        carry = carries[holder]
        return pb.Marketer(
            holder=holder,
            trusted=marketer.trusted,
            credit_limit_minor=marketer.credit_limit_minor,
            credit_used_minor=budgets[holder] + billed[holder].unpaid_minor + max(carry.amount_minor, 0),
            unpaid_minor=billed[holder].unpaid_minor,
            uninvoiced_minor=billed[holder].uninvoiced_minor,
            sponsors=sponsors[holder],
            carry_limit_minor=marketer.most_carried_minor,
            carried_minor=carry.amount_minor,
            carried_campaigns=carry.campaigns,
            ranking_price_limit_minor=marketer.ranking_price_limit_minor,
            etag=marketer.etag(takedowns[holder]),
            has_own_carry_limit=marketer.carry_limit_minor is not None,
            carried_margin_minor=round(DEVIATIONS_95 * math.sqrt(carry.amount_variance)),
            billable_carried_minor=carry.billable_minor,
        )

    return list(map(message, found))


def invoice_page(
    coordinator: Coordinator, request: PagedRequest, holder: str
) -> tuple[list[pb.Invoice], str]:
    """Return a page of one marketer's invoices, or of everyone's if `holder` is empty, and the next page's token."""
    cursor = Cursor.of(request, scope=f"invoices/{holder}")
    with coordinator.store.reading() as connection:
        whose = {"marketer": marketers.get(connection, holder).holder} if holder else {}
        next_ids = bills.invoice_ids(connection, before=cursor.after_id, limit=cursor.limit, **whose)
        ids, token = cursor.page(next_ids, key=str)
        found = bills.read_invoices(connection, ids)
    return [invoice(stored, coordinator.config.money) for stored in found], token


def invoice(stored: bills.Invoice, money: MoneyFormat) -> pb.Invoice:
    """Return an invoice as a message. A bill for carried amounts is a line of its own, after the last of them."""
    message = pb.Invoice(
        name=f"invoices/{stored.id}",
        marketer=stored.marketer,
        start_time=timestamp(stored.starts_at),
        end_time=timestamp(stored.ends_at),
        create_time=timestamp(stored.created_at),
        pay_time=None if stored.paid_at is None else timestamp(stored.paid_at),
        currency=money.code,
        currency_decimals=money.decimals,
        total_minor=stored.total_minor,
        people_share_minor=stored.people_share_minor or 0,
    )
    for line in stored.lines:
        bill = line.bill
        if line.campaign_id is not None:
            message.lines.add(
                campaign=f"campaigns/{line.campaign_id}",
                sponsor=line.sponsor,
                title=line.title,
                price_minor=line.price_minor,
                amount_minor=bill.amount_minor,
                carried_minor=bill.carried_minor,
                bill_time=timestamp(line.billed_at),
            )
        if bill.catch_up_minor:
            message.lines.add(
                title="Carried amounts",
                amount_minor=bill.catch_up_minor,
                carried_campaigns=bill.catch_up_campaigns,
                bill_time=timestamp(line.billed_at),
            )
    return message
