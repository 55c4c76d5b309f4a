"""Money owed in words: what is billed and what is carried, a marketer's terms, and the people's share."""

from dataclasses import dataclass

from horoball.v1.operator_pb2 import GetAccountsResponse
from horoball_marketer import Campaign, Identity, Invoice, InvoiceLine, Marketer
from horoball_wording.money import Currency

CARRYING = (
    "A count of acceptances that cannot be told from zero, or whose budget is small beside its noise, is carried, not "
    "billed. Noise can make a carried amount negative. Carried amounts are billed together, within their "
    "budgets, once their sum is clear of zero or passes the carry limit."
)
CARRY_LIMIT = (
    "Past this, the carried sum is billed even if it could be noise. It sets the ranking price limit."
)
RANKING_PRICE_LIMIT = "the highest price that counts when phones rank offers"
WHEN_ENDED = "What it delivered is billed or carried after its last results."
PEOPLE_SHARE = "People's share"


@dataclass(frozen=True)
class Breakdown:
    """A total of the operator's accounts, with labelled parts that add up to it."""

    title: str
    total_minor: int
    parts: dict[str, int]


def outcome(campaign: Campaign, currency: Currency) -> str:
    """Say what a settled campaign was billed, and what it carried in place of a bill, with the reason."""
    billed = f"Billed: {currency.write(campaign.billed_minor or 0)}."
    if campaign.carried_minor is not None:
        return f"{billed} Carried: {currency.write(campaign.carried_minor)}. {CARRYING}"
    return billed


def carried(marketer: Marketer, currency: Currency) -> str:
    """Write the sum that is carried for a marketer, with the number of campaigns that it is from."""
    return f"{currency.write(marketer.carried_minor)} {carried_from(marketer.carried_campaigns)}"


def carried_from(campaigns: int) -> str:
    """Say how many campaigns a carried sum is from."""
    return f"from {campaigns:,} {'campaign' if campaigns == 1 else 'campaigns'}"


def budgets_minor(marketer: Marketer) -> int:
    """Return the budgets of a marketer's unsettled campaigns: the credit that no bill or carried sum uses."""
    return marketer.credit_used_minor - marketer.unpaid_minor - max(marketer.carried_minor, 0)


def least_budget(identity: Identity) -> str:
    """Say how small a campaign's budget may be."""
    return f"{identity.least_budget_acceptances:,} times the price"


def people_share(identity: Identity) -> str:
    """Say what part of marketers' payments goes to people."""
    if not identity.people_share_percent:
        return "No part of a paid invoice goes to people. They earn only flat credits."
    return f"{identity.people_share_percent}% of each paid invoice is divided among the people who reported."


def line_title(line: InvoiceLine) -> str:
    """Return the title of an invoice's line: a campaign's own, or that of a bill for carried amounts."""
    return line.title if line.campaign else f"{line.title} {carried_from(line.carried_campaigns)}"


def line_carried(line: InvoiceLine, currency: Currency) -> str:
    """Write the amount that an invoice's line carried in place of a bill, or nothing if it carried none."""
    return currency.write(line.carried_minor) if line.carried_minor is not None else ""


def invoice_notes(invoice: Invoice) -> list[str]:
    """Explain an invoice's carried amounts and the people's share of it, where it has either."""
    notes = []
    if any(line.carried_minor is not None for line in invoice.lines):
        notes.append(
            f"{CARRYING} That bill is a line of its own, and may include amounts from earlier invoices."
        )
    if invoice.people_share_minor:
        share = Currency.of(invoice).write(invoice.people_share_minor)
        notes.append(f"Of the total, {share} goes to the people who reported.")
    return notes


def breakdowns(totals: GetAccountsResponse) -> list[Breakdown]:
    """Return the operator's accounts as totals with their parts, from marketers' bills down to people's pay."""
    billed_minor = sum(totals.billed_minor.values())
    carried_minor = {holder: amount for holder, amount in sorted(totals.carried_minor.items()) if amount}
    bills = {
        "Not yet invoiced": totals.uninvoiced_minor,
        "Due on invoices": totals.due_minor,
        "Received": totals.received_minor,
    }
    receipts = {
        "Divided among people": totals.share_minor,
        "Held for people, not yet divided": totals.share_held_minor,
        "Left to the operator": totals.received_minor - totals.share_minor - totals.share_held_minor,
    }
    earnings = {
        "Share of paid invoices": totals.share_minor,
        "Flat credits for reports": totals.earned_minor - totals.share_minor,
    }
    payments = {"Owed": totals.owed_minor, "In a payout": totals.in_payout_minor, "Paid": totals.paid_minor}
    return [
        Breakdown("Carried and not billed, by marketer", sum(carried_minor.values()), carried_minor),
        Breakdown("Billed, by marketer", billed_minor, dict(sorted(totals.billed_minor.items()))),
        Breakdown("Billed, by stage", billed_minor, bills),
        Breakdown("Received, by whose it is", totals.received_minor, receipts),
        Breakdown("Earned by people, by source", totals.earned_minor, earnings),
        Breakdown("Earned by people, by stage", totals.earned_minor, payments),
    ]
