"""Intervals, pacing and bills from noisy tallies."""

from dataclasses import replace

import numpy as np
import pytest

from horoball.private_sum.policy import Policy
from horoball.tasks.results import Event, EventKind, ResultsTask
from horoball_server.coordinator.rules import bills, results
from horoball_server.coordinator.rules.campaign import Delivery
from horoball_server.coordinator.rules.results import Coverage, ResultsBatch, Tally, Totals
from horoball_server.coordinator.rules.results_rounds import ResultsSchedule
from horoball_server.figures import Figure
from horoball_simulator.evaluation.bills import Demand, campaign_for
from tests.harness import SCHEMA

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


def test_the_views_of_one_marketers_many_offers_leave_a_phone_budget_for_anothers():
    plain = campaign_for(Demand(0, 10, 100))
    unpaced = replace(plain, delivery=Delivery(((0, 1.0),)))
    many = [unpaced.with_listing(campaign_id=number) for number in range(1, 301)]
    few = [replace(unpaced, marketer="other").with_listing(campaign_id=number) for number in range(301, 311)]
    inputs = ResultsSchedule(Policy(), 12, 0).inputs_for(many + few, {"marketer": 300, "other": 10}, 0)
    events = [
        Event(0, campaign.id, kind)
        for campaign in many
        for kind in (EventKind.FIRST_VIEW, EventKind.DISMISSED)
    ]
    events += [
        Event(1, campaign.id, kind) for campaign in few for kind in (EventKind.FIRST_VIEW, EventKind.ACCEPTED)
    ]
    assert len(ResultsTask(SCHEMA, inputs).affordable(events, squared_norm=1).events) == len(events)
    assert inputs["weights"][0, EventKind.ACCEPTED] == inputs["weights"][-1, EventKind.ACCEPTED]


def test_larger_populations_get_results_more_often():
    days = [
        ResultsSchedule(Policy(), 12, phones).usual_gap_seconds // 86_400
        for phones in (0, 2_500, 25_000, 10**6)
    ]
    assert days == [30, 30, 13, 1]
