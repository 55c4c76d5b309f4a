"""An experiment's statistics, on drawn counts with noise at the real scale."""

from dataclasses import replace

import numpy as np
import pytest

from horoball.tasks.outcomes import outcome_costs, outcome_values
from horoball_server.coordinator.rules import forecasts
from horoball_server.coordinator.rules.experiments import Verdict, analyse, arm_tally
from horoball_simulator.evaluation.verdicts import (
    NOISE,
    PURCHASE,
    VISIT,
    even_experiment,
    holds,
    is_called,
    looks,
)

TWO_ARMS = even_experiment(2, [PURCHASE])


def exact(*arms, is_final=False):
    """Return an experiment's exact results, given each arm's people, acceptances and buyers' amounts."""

    def values(spent=None, accepted=False):
        return np.array(outcome_values([PURCHASE], [spent], reached=False, accepted=accepted))

    sums = [
        people * values()
        + accepted * (values(accepted=True) - values())
        + sum(values(amount) - values() for amount in spent)
        for people, accepted, spent in arms
    ]
    weights = np.sqrt(outcome_costs(TWO_ARMS))
    tally = arm_tally(sums * weights, weights, noise=0, cohort=10**6)
    return analyse(TWO_ARMS, [tally], price_minor=50, is_final=is_final)


@pytest.mark.parametrize(
    ("arms", "goals", "base_rates", "people", "noise"),
    [
        (3, [VISIT, PURCHASE], [0.1, 0.01], 10_000, NOISE),
        (2, [VISIT], [0.6], 400, NOISE),
        (2, [VISIT], [0.1], 70, 0),
    ],
    ids=["large", "drowned in noise", "tiny and exact"],
)
def test_experiments_with_no_effect_are_seldom_called_however_often_they_are_looked_at(
    arms, goals, base_rates, people, noise
):
    random = np.random.default_rng(0)
    experiment = even_experiment(arms, goals)
    rates = np.tile(base_rates, (arms, 1))
    called = [
        any(map(is_called, looks(experiment, rates, [people] * 4, random, noise=noise))) for _ in range(400)
    ]
    assert np.mean(called) <= 0.07


def test_a_small_holdout_with_a_high_rate_is_seldom_called_either():
    random = np.random.default_rng(0)
    [variant] = TWO_ARMS.variants
    uneven = replace(TWO_ARMS, variants=(replace(variant, percent=90),), holdout_percent=10)
    called = [
        any(map(is_called, looks(uneven, np.full((2, 1), 0.95), [800] * 4, random))) for _ in range(400)
    ]
    assert np.mean(called) <= 0.05


def test_the_forecast_warns_when_other_experiments_may_leave_phones_no_room():
    def warnings(**running):
        given = {"people": 10**6, "batches": 1, "noise": NOISE, "is_paced": False}
        return forecasts.experiment_forecast(TWO_ARMS, [0.1], **given, **running).warnings

    assert not warnings(others=[TWO_ARMS] * 2)
    assert "not counted" in warnings(others=[TWO_ARMS] * 3)[0]
    assert "not counted" in warnings(own=[TWO_ARMS], others=[TWO_ARMS])[0]


def test_a_true_effect_is_found_and_every_interval_holds_it_at_every_look():
    random = np.random.default_rng(0)
    rates = np.array([[0.05], [0.1]])
    runs = [list(looks(TWO_ARMS, rates, [10_000] * 4, random)) for _ in range(200)]
    assert np.mean([all(holds(seen, TWO_ARMS, rates) for seen in run) for run in runs]) >= 0.93
    assert all(run[-1].comparisons[0].verdict is Verdict.BETTER for run in runs)
    assert not any(holds(run[-1], TWO_ARMS, 2 * rates) for run in runs)


def test_the_figures_of_a_comparison_follow_from_the_arms():
    seen = exact((5_000, 0, [4_000] * 100), (10_000, 2_000, [2_000] * 400 + [99_000] * 400))
    [comparison] = seen.comparisons
    holdout = seen.arms[0]
    assert (holdout.reached.high, seen.arms[1].goals[0].revenue_minor.estimate) == (0, 4_800_000)  # Capped.
    figures = comparison.rate_gain, comparison.extra_conversions, comparison.extra_revenue_minor
    assert [figure.estimate for figure in figures] == pytest.approx([0.06, 600, 4_000_000])
    assert comparison.cost_per_extra_conversion_minor.estimate == pytest.approx(2_000 * 50 / 600)
    assert comparison.return_on_spend.estimate == pytest.approx(40)
    assert seen.summary == (
        "1 did better than the holdout on purchase. 1 did better than the holdout on revenue from purchase."
    )


@pytest.mark.parametrize(
    ("buyers", "is_final", "verdict"),
    [(105, False, "too early to tell"), (105, True, "no clear difference"), (10, False, "worse")],
)
def test_no_cost_per_conversion_is_given_without_a_clear_gain(buyers, is_final, verdict):
    [comparison] = exact((5_000, 0, [100] * 100), (5_000, 900, [100] * buyers), is_final=is_final).comparisons
    assert (comparison.verdict, comparison.cost_per_extra_conversion_minor, comparison.return_on_spend) == (
        verdict,
        None,
        None,
    )


def test_an_arm_of_a_few_people_gives_no_gain():
    [comparison] = exact((10, 0, []), (5_000, 900, [100] * 5_000)).comparisons
    assert (comparison.rate_gain.low, comparison.rate_gain.high, comparison.verdict) == (
        -1,
        1,
        Verdict.TOO_EARLY_TO_TELL,
    )


def forecast(people, base_rate=0.05):
    return forecasts.experiment_forecast(
        TWO_ARMS, [base_rate], people=people, batches=3, noise=NOISE, is_paced=False
    )


def test_the_forecasts_smallest_gain_is_found_four_times_in_five():
    random = np.random.default_rng(0)
    planned = forecast(30_000)
    rates = np.array([[0.05], [0.05 + planned.goals[0].smallest_gain]])
    last = [list(looks(TWO_ARMS, rates, [10_000] * 3, random))[-1] for _ in range(300)]
    assert 0.73 < np.mean([seen.comparisons[0].verdict is Verdict.BETTER for seen in last]) < 0.87
    assert planned.warnings == []


@pytest.mark.parametrize(
    ("people", "base_rate", "words"),
    [
        (300, 0.05, "too few people"),
        (900, 0.9, "even if everyone"),
        (5_000, 0.01, "double"),
        (None, 0.1, "not known"),
    ],
)
def test_the_forecast_warns_of_an_experiment_that_cannot_succeed(people, base_rate, words):
    [warning] = forecast(people, base_rate).warnings
    assert words in warning
