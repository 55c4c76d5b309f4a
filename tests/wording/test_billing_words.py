"""The words for bills, accounts and refusals about money."""

import pytest

from horoball.errors import RefusedError
from horoball.v1 import account_pb2, campaign_pb2
from horoball.v1.operator_pb2 import GetAccountsResponse
from horoball_marketer import Campaign, Marketer
from horoball_wording import billing
from horoball_wording.campaign import spend
from horoball_wording.money import Currency
from horoball_wording.refusals import in_plain_words

EUR = Currency("EUR")


@pytest.mark.parametrize(
    ("message", "said"),
    [
        (
            "budget_minor must be at least 12,340 at this price. Fewer than 1,234 acceptances cannot be told.",
            "Budget must be at least €123.40 at this price. Fewer than 1,234 acceptances cannot be told.",
        ),
        (
            "budget_minor cannot go below 320, which may be owed.",
            "Budget cannot go below €3.20, which may be owed.",
        ),
        ("This needs 1,000 minor units of credit.", "This needs €10.00 of credit."),
    ],
)
def test_a_refusal_about_money_converts_amounts_and_not_counts(message, said):
    assert in_plain_words(RefusedError("ANY", message, field="budget_minor"), "Budget", EUR.write) == said


def test_another_refusal_keeps_its_numbers():
    error = RefusedError("AUDIENCE_TOO_NARROW", "It must reach at least 1,000 people.", field="audience")
    assert in_plain_words(error, "Audience", EUR.write) == str(error)


def test_a_carried_zero_is_told_from_a_bill_of_zero():
    def settled(**fields):
        return Campaign.from_message(campaign_pb2.Campaign(billed_minor=0, **fields))

    assert spend(settled(), EUR) == ("€0.00", "billed")
    assert spend(settled(carried_minor=0), EUR) == ("€0.00", "billed, and €0.00 carried")


@pytest.mark.parametrize(("carried", "used"), [(300, 1_500), (-300, 1_200)])
def test_only_a_carried_sum_above_zero_uses_credit(carried, used):
    marketer = Marketer.from_message(
        account_pb2.Marketer(credit_used_minor=used, unpaid_minor=200, carried_minor=carried)
    )
    assert billing.budgets_minor(marketer) == 1_000


def test_each_total_of_the_accounts_is_the_sum_of_its_parts():
    totals = GetAccountsResponse(
        billed_minor={"a": 700, "b": 300},
        carried_minor={"a": -50, "b": 20},
        uninvoiced_minor=150,
        due_minor=250,
        received_minor=600,
        share_minor=200,
        share_held_minor=100,
        earned_minor=212,
        owed_minor=12,
        in_payout_minor=80,
        paid_minor=120,
    )
    found = billing.breakdowns(totals)
    assert [breakdown.total_minor for breakdown in found] == [-30, 1_000, 1_000, 600, 212, 212]
    assert [sum(breakdown.parts.values()) for breakdown in found] == [-30, 1_000, 1_000, 600, 212, 212]
