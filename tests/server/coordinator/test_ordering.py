"""Figures that must be in order are, and their intervals still hold, with noise at the real scale."""

from itertools import pairwise

import numpy as np
import pytest

from horoball.tasks.outcomes import outcome_costs, outcome_values
from horoball_server.coordinator.rules import results
from horoball_server.coordinator.rules.experiments import analyse, arm_tally
from horoball_server.coordinator.rules.ordering import at_least, at_most
from horoball_server.coordinator.rules.results import Coverage, ResultsBatch, Tally
from horoball_server.figures import Figure
from horoball_simulator.evaluation.verdicts import NOISE, PURCHASE, even_experiment

DRAWS = 600
LEAST_HELD = 0.93
"""95%, less two standard errors of so many draws."""
LEAST_HELD_OF_THREE = 0.905
"""The same for 92.7%, which is all that the last of three figures keeps when their true values are equal."""
CAP = PURCHASE.revenue_cap_minor
MONEY = {"price_minor": 10, "budget_minor": 10**9}


def is_ordered(*figures):
    ends = [(figure.low, figure.estimate, figure.high) for figure in figures]
    return all(low <= estimate <= high for low, estimate, high in ends) and all(
        np.less_equal(smaller, larger).all() for smaller, larger in pairwise(ends)
    )


def share_held(figures, truth):
    return np.mean([figure.low <= truth <= figure.high for figure in figures])


@pytest.mark.parametrize("gap", [0, 0.5, 1, 3])
@pytest.mark.parametrize("deviation", [0.2, 1, 5])
def test_an_ordered_interval_holds_as_often_whichever_figure_is_noisier(gap, deviation):
    random = np.random.default_rng(0)

    def drawn(truth, spread):
        values = random.normal(truth, spread, 4_000)
        return [Figure(value, value - 1.96 * spread, value + 1.96 * spread) for value in values]

    smaller = drawn(0, deviation)
    larger = drawn(gap, 1)
    assert share_held(map(at_most, smaller, larger), 0) > 0.94
    assert share_held(map(at_least, larger, smaller), gap) > 0.94


@pytest.mark.parametrize(("people", "accepted", "buyers"), [(600, 60, 30), (600, 600, 600), (60, 50, 5)])
def test_an_arm_in_which_everyone_was_reached_never_reaches_more_than_entered(people, accepted, buyers):
    experiment = even_experiment(2, [PURCHASE])
    weights = np.sqrt(outcome_costs(experiment))
    held_out = people * np.array(outcome_values([PURCHASE], [None], reached=False, accepted=False))
    offered = np.sum(
        [
            outcome_values([PURCHASE], [CAP if n < buyers else None], reached=True, accepted=n < accepted)
            for n in range(people)
        ],
        axis=0,
    )
    random = np.random.default_rng(1)
    arms = []
    for _ in range(DRAWS):
        values = np.array([held_out, offered]) * weights + random.normal(0, NOISE, (2, len(weights)))
        tally = arm_tally(values, weights, noise=NOISE, cohort=10**6)
        found = analyse(experiment, [tally], price_minor=50, is_final=False)
        arm = found.arms[1]
        [goal] = arm.goals
        [comparison] = found.comparisons
        assert is_ordered(arm.accepted, arm.reached, arm.entered)
        assert is_ordered(goal.converted, arm.entered)
        assert goal.revenue_minor.estimate <= CAP * goal.converted.estimate
        assert comparison.rate_gain.estimate <= goal.rate.estimate
        assert round(comparison.extra_conversions.estimate) <= goal.converted.estimate
        assert round(comparison.extra_revenue_minor.estimate) <= goal.revenue_minor.estimate
        assert found.arms[0].reached == Figure(0, 0, 0)
        arms.append(arm)
    assert share_held([arm.entered for arm in arms], people) > LEAST_HELD
    assert share_held([arm.reached for arm in arms], people) > LEAST_HELD
    assert share_held([arm.goals[0].rate for arm in arms], buyers / people) > LEAST_HELD
    assert share_held([arm.goals[0].revenue_minor for arm in arms], CAP * buyers) > LEAST_HELD


@pytest.mark.parametrize(("reached", "accepted", "dismissed"), [(300, 300, 0), (300, 10, 290), (80, 40, 40)])
def test_a_campaigns_figures_are_in_order_and_no_release_exceeds_the_total(reached, accepted, dismissed):
    random = np.random.default_rng(2)
    spreads = np.array([28, 79, 79, 150])
    variances = 28**2, 79**2, 150**2
    totals = []
    firsts = []
    for _ in range(DRAWS):
        counts = [random.normal(truth, spreads) for truth in ([accepted, reached, dismissed, 0], [0] * 4)]
        batches = [ResultsBatch(0, Tally(*drawn, *variances), Coverage()) for drawn in counts]
        added = results.add_up(batches)
        total = results.figures_of(added, **MONEY)
        first = results.figures_of_batch(batches[0], added, **MONEY)
        assert is_ordered(total.accepted, total.reached, total.shown)
        assert is_ordered(total.dismissed, total.reached)
        assert is_ordered(first.reached, first.shown, total.shown)
        for name in ("reached", "accepted", "dismissed", "spend_minor"):
            assert is_ordered(getattr(first, name), getattr(total, name))
        totals.append(total)
        firsts.append(first)
    truths = {"reached": reached, "shown": reached, "accepted": accepted, "dismissed": dismissed}
    for name, truth in truths.items():
        for found in (totals, firsts):
            held = share_held([getattr(figures, name) for figures in found], truth)
            assert held > (LEAST_HELD_OF_THREE if name == "shown" else LEAST_HELD), name
