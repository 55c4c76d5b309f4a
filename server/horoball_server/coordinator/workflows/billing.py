"""Money: a campaign's one bill, invoices to marketers, and payouts to people."""

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball.text import check_stored_text
from horoball_server.coordinator.rules import results
from horoball_server.coordinator.rules.bills import bill_minor
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.store import bills, campaigns, pay
from horoball_server.coordinator.store.bills import Invoice
from horoball_server.coordinator.store.transactions import ExclusiveTransaction
from horoball_server.coordinator.workflows.coordinator import Coordinator


def bill(transaction: ExclusiveTransaction, campaign: Campaign, now: float) -> None:
    """Make the bill of a campaign that is settling, from all its results. Every bill is made here."""
    final = results.add_up(campaigns.batches(transaction, campaign)).tally
    bills.add(transaction, campaign, bill_minor(campaign, final), now)


def create_invoices(coordinator: Coordinator, *, ends_at: int | None) -> list[Invoice]:
    """Invoice each marketer for the bills before `ends_at`, or up to now, that are on no invoice yet."""
    now = coordinator.clock.checked_now()
    latest = int(now) + 1
    if ends_at is None:
        ends_at = latest
    if not 0 <= ends_at <= latest:
        raise InvalidError("BAD_PERIOD", "end_time must be between 1970 and now.", field="end_time")
    with coordinator.store.exclusive("create invoices") as transaction:
        return bills.read_invoices(transaction, bills.add_invoices(transaction, ends_at=ends_at, now=now))


def mark_invoice_paid(coordinator: Coordinator, invoice_id: int) -> Invoice:
    """Record that a marketer has paid an invoice, and return it. Doing so again changes nothing."""
    now = coordinator.clock.checked_now()
    with coordinator.store.exclusive("mark invoice paid") as transaction:
        if not bills.invoice_ids(transaction, id=invoice_id):
            raise NotFoundError("UNKNOWN_INVOICE", f"There is no invoices/{invoice_id}.", field="name")
        bills.mark_paid(transaction, invoice_id, now)
        return bills.read_invoices(transaction, [invoice_id])[0]


def create_payout(coordinator: Coordinator, payout_id: str) -> None:
    """Move all that people are owed into a payout, unless one with this id exists."""
    now = coordinator.clock.checked_now()
    check_stored_text(payout_id, field="payout_id", limit=limits.MAX_TITLE_CHARACTERS)
    with coordinator.store.exclusive("create payout") as transaction:
        if not pay.has_payout(transaction, payout_id):
            pay.add_payout(transaction, payout_id, now)


def mark_payout_paid(coordinator: Coordinator, payout_id: str) -> None:
    """Record that the operator has sent a payout. Doing so again changes nothing."""
    now = coordinator.clock.checked_now()
    check_stored_text(payout_id, field="payout_id", limit=limits.MAX_TITLE_CHARACTERS)
    with coordinator.store.exclusive("mark payout paid") as transaction:
        if not pay.has_payout(transaction, payout_id):
            raise NotFoundError("UNKNOWN_PAYOUT", f"There is no payout {payout_id!r}.", field="payout_id")
        pay.mark_paid(transaction, payout_id, now)
