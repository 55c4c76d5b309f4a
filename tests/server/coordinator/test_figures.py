"""Intervals, pacing and bills from noisy tallies."""

import numpy as np
import pytest

from horoball.private_sum.policy import Policy
from horoball_server.coordinator.rules import bills, results
from horoball_server.coordinator.rules.results import Coverage, ResultsBatch, Tally, Totals
from horoball_server.coordinator.rules.results_rounds import ResultsSchedule
from horoball_server.figures import Figure
from horoball_simulator.evaluation.bills import Demand, campaign_for

NOISE = 18.0


def noisy(random, accepted, reached):
    return Tally(*random.normal([accepted, reached, 0, 0], NOISE), *[NOISE**2] * 3)


def added(tallies):
    return results.add_up([ResultsBatch(0, tally, Coverage()) for tally in tallies])


@pytest.mark.parametrize(("accepted", "reached"), [(20, 200), (150, 300), (2_000, 20_000)])
def test_intervals_cover_the_truth_95_times_in_100(accepted, reached):
    random = np.random.default_rng(0)
    truths = {"accepted": accepted, "shown": reached, "acceptance_rate": accepted / reached}
    totals = (added([noisy(random, accepted / 2, reached / 2) for _ in range(2)]) for _ in range(2_000))
    found = [results.figures_of(total, price_minor=1, budget_minor=10**9) for total in totals]
    for name, truth in truths.items():
        assert np.mean(
            [getattr(figures, name).low <= truth <= getattr(figures, name).high for figures in found]
        ) == pytest.approx(0.96, abs=0.025)


def test_a_count_that_noise_could_explain_is_too_few_to_tell():
    found = results.figures_of(
        Totals(Tally(30, 400, -5, 0, NOISE**2, NOISE**2)), price_minor=10, budget_minor=10**6
    )
    assert found.accepted == Figure(30, 0, 65, too_few_to_tell=True)
    assert found.dismissed.high == 35
    assert (
        found.reached.too_few_to_tell,
        found.acceptance_rate.too_few_to_tell,
        found.dismissed.estimate,
    ) == (False, True, 0)


def test_the_bill_is_on_the_cumulative_estimate_so_noise_cancels():
    releases = [Tally(accepted=count, variance=NOISE**2) for count in (225, -20, 15, -18)]

    def billed(affordable):
        priced = campaign_for(Demand(202, 10, affordable))
        bill, _ = bills.settle(priced, added(releases).tally, bills.Carry(), carry_limit_minor=500_000)
        return bill.amount_minor + bill.catch_up_minor

    assert billed(10**5) == 2_020
    assert billed(150) == 1_500


def test_a_count_is_projected_from_the_share_heard_and_its_interval_starts_at_what_was_counted():
    found = results.count(300, 0, Totals(coverage=Coverage(delivered=1_000, heard=600, surely_heard=500)))
    assert (found.low, found.estimate) == (300, 500)
    assert 600 < found.high < 650


def test_larger_populations_get_results_more_often():
    days = [
        ResultsSchedule(Policy(), 12, phones).usual_gap_seconds // 86_400
        for phones in (0, 2_500, 25_000, 10**6)
    ]
    assert days == [30, 30, 13, 1]
