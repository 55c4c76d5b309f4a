"""Money: a campaign's one bill, the last bill of a marketer who leaves, and invoices to marketers."""

from horoball.errors import InvalidError, NotFoundError, RefusedError
from horoball_server.coordinator.rules import results
from horoball_server.coordinator.rules.bills import Bill, Carry, settle
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.store import bills, campaigns, marketers
from horoball_server.coordinator.store.bills import Invoice
from horoball_server.coordinator.store.transactions import ExclusiveTransaction
from horoball_server.coordinator.workflows import paying
from horoball_server.coordinator.workflows.coordinator import Coordinator


def bill(transaction: ExclusiveTransaction, campaign: Campaign, now: float) -> None:
    """Make the bill of a campaign that is settling, from all its results. Every campaign's bill is made here."""
    final = results.add_up(campaigns.batches(transaction, campaign)).tally
    limit = marketers.get(transaction, campaign.marketer).most_carried_minor
    old_carry = bills.carries(transaction, marketer=campaign.marketer)[campaign.marketer]
    made, new_carry = settle(campaign, final, old_carry, carry_limit_minor=limit)
    bills.add(transaction, campaign, made, now)
    if new_carry != old_carry:
        bills.save_carry(transaction, campaign.marketer, new_carry)


def bill_carried_sum(coordinator: Coordinator, holder: str, amount_minor: int) -> None:
    """Bill what is carried for a marketer who is leaving, if it is still `amount_minor`, and empty that account.

    It is refused while more counts could come. Billing the sum whenever it happened to be high would bill noise.
    """
    now = coordinator.clock.checked_now()
    with coordinator.store.exclusive("bill carried sum") as transaction:
        marketers.get(transaction, holder)
        carry = bills.carries(transaction, marketer=holder)[holder]
        if not carry.billable_minor:
            raise RefusedError("NOTHING_CARRIED", f"Nothing that could be billed is carried for {holder}.")
        if campaigns.count_unsettled(transaction, marketer=holder):
            message = (
                f"{holder} has campaigns that are running or waiting for their last results, which can change what is "
                "carried. Bill it once they have all ended and settled."
            )
            raise RefusedError("CAMPAIGNS_UNSETTLED", message)
        if amount_minor != carry.billable_minor:
            message = f"What is carried for {holder} has changed since you read it. Look at it again."
            raise RefusedError("MARKETER_CHANGED", message, field="amount_minor")
        closing = Bill(catch_up_minor=amount_minor, catch_up_campaigns=carry.campaigns)
        bills.add_without_campaign(transaction, holder, closing, now)
        bills.save_carry(transaction, holder, Carry())


def create_invoices(coordinator: Coordinator, *, ends_at: int | None) -> list[Invoice]:
    """Invoice each marketer for the bills before `ends_at`, or up to now, that are on no invoice yet."""
    now = coordinator.clock.checked_now()
    latest = int(now) + 1
    if ends_at is None:
        ends_at = latest
    if not 0 <= ends_at <= latest:
        message = "The period to invoice must have ended, and not before 1970."
        raise InvalidError("BAD_PERIOD", message, field="end_time")
    with coordinator.store.exclusive("create invoices") as transaction:
        return bills.read_invoices(transaction, bills.add_invoices(transaction, ends_at=ends_at, now=now))


def mark_invoice_paid(coordinator: Coordinator, invoice_id: int) -> Invoice:
    """Record that an invoice is paid, start to divide people's share of it, and return it. A repeat does nothing."""
    now = coordinator.clock.checked_now()
    config = coordinator.config
    with coordinator.store.exclusive("mark invoice paid") as transaction:
        found = bills.read_invoices(transaction, [invoice_id])
        if not found:
            raise NotFoundError("UNKNOWN_INVOICE", f"There is no invoices/{invoice_id}.", field="name")
        if found[0].paid_at is None:
            share_minor = found[0].total_minor * config.people_share_percent // 100
            bills.mark_paid(transaction, invoice_id, now, people_share_minor=share_minor)
            paying.share_out(coordinator, transaction, invoice_id)
        return bills.read_invoices(transaction, [invoice_id])[0]
