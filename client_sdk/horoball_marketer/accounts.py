"""A marketer's terms and invoices. Money is in minor units of the deployment's currency."""

from dataclasses import dataclass
from datetime import datetime

from horoball_marketer.messages import Result


@dataclass(frozen=True, kw_only=True)
class Marketer(Result):
    """The holder of marketer keys, and the terms on which it advertises.

    Attributes:
        holder: Its name. All keys of one holder share its campaigns.
        trusted: True if its campaigns and edits need no approval.
        sponsors: The sponsors' names that belong to it.
        credit_limit_minor: The most credit that it may use, or None if there is no limit.
        credit_used_minor: Its unsettled campaigns' budgets, its unpaid bills, and a carried sum above zero.
        unpaid_minor: Its bills that are on no paid invoice.
        uninvoiced_minor: Those of them that are on no invoice yet.
        carried_minor: The sum that is carried for it and not yet billed. It can be negative.
        carried_campaigns: How many campaigns that sum is from.
        carry_limit_minor: The most that is carried, on either side of zero.
        ranking_price_limit_minor: The highest price that counts when phones rank its offers.
        etag: A token that changes with its terms, and with each takedown of one of its campaigns.
        has_own_carry_limit: True if the operator has chosen the carry limit, and False if it is the default.
        carried_margin_minor: How far noise may have moved the carried sum, at 95%.
        billable_carried_minor: What the operator can bill of the carried sum if it leaves.
    """

    holder: str
    trusted: bool
    sponsors: tuple[str, ...]
    credit_limit_minor: int | None
    credit_used_minor: int
    unpaid_minor: int
    uninvoiced_minor: int
    carried_minor: int
    carried_campaigns: int
    carry_limit_minor: int
    ranking_price_limit_minor: int
    etag: str = ""
    has_own_carry_limit: bool = False
    carried_margin_minor: int = 0
    billable_carried_minor: int = 0


@dataclass(frozen=True, kw_only=True)
class Identity(Result):
    """Whose key a client has, and the deployment's terms.

    Attributes:
        role: The key's role, such as "marketer".
        holder: The key's holder.
        marketer: The holder's own terms and account.
        currency: The ISO 4217 code of all money in the deployment.
        currency_decimals: How many digits of an amount are minor units, or None if an older coordinator does not say.
        least_price_minor: The least price of an accepted offer in a new campaign.
        least_budget_acceptances: The fewest acceptances that a budget must pay for. A long campaign needs more.
        people_share_percent: The part of each paid invoice that is divided among the people who reported.
    """

    role: str
    holder: str
    marketer: Marketer
    currency: str
    currency_decimals: int | None = None
    least_price_minor: int
    least_budget_acceptances: int
    people_share_percent: int


@dataclass(frozen=True, kw_only=True)
class InvoiceLine(Result):
    """One campaign's bill, or the bill for the carried amounts of several.

    Attributes:
        campaign: "campaigns/ID", or "" in a line for carried amounts.
        sponsor: The campaign's sponsor.
        title: The campaign's title.
        price_minor: The campaign's price.
        amount_minor: What is billed.
        bill_time: When it was billed.
        carried_minor: The amount that the campaign carried in place of a bill, if it did.
        carried_campaigns: In a line for carried amounts, how many campaigns they are from.
    """

    campaign: str
    sponsor: str
    title: str
    price_minor: int
    amount_minor: int
    bill_time: datetime
    carried_minor: int | None
    carried_campaigns: int


@dataclass(frozen=True, kw_only=True)
class Invoice(Result):
    """A marketer's bills for one period.

    Attributes:
        name: "invoices/NUMBER".
        marketer: The holder who owes it.
        start_time: The period's start.
        end_time: The first moment after the period.
        create_time: When it was issued.
        pay_time: When it was paid, or None until then.
        currency: The ISO 4217 code of its money.
        currency_decimals: How many digits of an amount are minor units, or None if an older coordinator does not say.
        total_minor: The sum of its lines.
        lines: Its bills.
        people_share_minor: Once it is paid, the part that goes to the people who reported.
    """

    name: str
    marketer: str
    start_time: datetime
    end_time: datetime
    create_time: datetime
    pay_time: datetime | None
    currency: str
    currency_decimals: int | None = None
    total_minor: int
    lines: tuple[InvoiceLine, ...]
    people_share_minor: int
