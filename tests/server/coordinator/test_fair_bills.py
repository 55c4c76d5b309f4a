"""Bills at the default noise. benchmarks/fair_bills.py has more cases, on another seed."""

import numpy as np
import pytest

from horoball_server.coordinator.rules.bills import Carry, settle
from horoball_server.coordinator.rules.marketers import Marketer
from horoball_server.coordinator.rules.results import Tally
from horoball_simulator.evaluation.bills import NOISE, Demand, account_after, campaign_for, split

TERMS = Marketer("marketer")


def accounts(demands, marketers):
    random = np.random.default_rng(0)
    return np.array([account_after(demands, random) for _ in range(marketers)])


@pytest.mark.parametrize("price_minor", [40, 5_000])
def test_few_marketers_whose_campaigns_nobody_accepts_are_ever_billed(price_minor):
    billed = accounts([Demand(0, price_minor, 1_000)] * 20, 200)[:, 0]
    assert np.mean(billed > 0) <= 0.05


@pytest.mark.parametrize(("accepted", "headroom"), [(10_000, 2), (10_000, 1), (20_000, 1), (24_000, 1)])
def test_a_hundred_small_campaigns_are_billed_about_as_much_as_one(accepted, headroom):
    whole = accounts(split(accepted, 1, headroom=headroom), 30)[:, 0].mean()
    assert accounts(split(accepted, 100, headroom=headroom), 30)[:, 0].mean() == pytest.approx(whole, rel=0.1)


def test_a_carried_sum_is_billed_within_its_budgets_and_the_rest_stays_carried():
    small = campaign_for(Demand(0, 50_000, 150))
    final = Tally(accepted=170, variance=2 * NOISE**2)
    bill, carry = settle(small, final, Carry(), carry_limit_minor=TERMS.most_carried_minor)
    assert (bill.amount_minor, bill.carried_minor, bill.catch_up_minor) == (0, 170 * 50_000, 150 * 50_000)
    assert carry.amount_minor == 20 * 50_000


def test_delivery_far_beyond_a_small_budget_is_not_billed_to_later_budgets():
    overrun = campaign_for(Demand(1_000, 40, 100))
    final = Tally(accepted=1_000, variance=NOISE**2)
    bill, carry = settle(overrun, final, Carry(), carry_limit_minor=TERMS.most_carried_minor)
    assert (bill.catch_up_minor, carry.amount_minor) == (100 * 40, round(NOISE) * 40)
    empty = campaign_for(Demand(0, 40, 500))
    bill, _ = settle(empty, Tally(variance=NOISE**2), carry, carry_limit_minor=TERMS.most_carried_minor)
    assert bill.catch_up_minor == 0


def test_small_demand_that_is_not_yet_billed_is_still_carried():
    assert accounts(split(2_000, 100), 50).sum(axis=1).mean() == pytest.approx(2_000 * 40, rel=0.1)


def test_empty_campaigns_at_an_extreme_price_mint_no_credit():
    totals = accounts([Demand(0, 10**9, 100)] * 4, 200).sum(axis=1)
    assert totals.min() >= -TERMS.most_carried_minor
    assert totals.mean() >= 0


def test_the_noise_of_a_long_campaign_hides_nothing_at_a_price_that_counts_in_ranking():
    campaign = campaign_for(Demand(2_000, TERMS.ranking_price_limit_minor, 4_000))
    final = Tally(accepted=2_000, variance=700 * NOISE**2)
    bill, carry = settle(campaign, final, Carry(), carry_limit_minor=TERMS.most_carried_minor)
    assert (bill.catch_up_minor, carry) == (2_000 * campaign.price_minor, Carry())
