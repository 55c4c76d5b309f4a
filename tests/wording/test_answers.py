"""Which of a test's comparisons a campaign's page leads with, what it advises, and how its gains are worded."""

from types import SimpleNamespace

import pytest

from horoball.offers.experiment import HOLDOUT_NAME
from horoball_marketer import Figure, Verdict
from horoball_wording import answers, experiment
from horoball_wording.money import Currency


def compared(arm, baseline, verdict, gain, *, goal="purchase"):
    return SimpleNamespace(
        arm=arm,
        baseline=baseline,
        goal=goal,
        verdict=verdict,
        rate_gain=Figure(gain, gain - 0.1, gain + 0.1),
        cost_per_extra_conversion_minor=Figure(56, 20, 182),
    )


UNCLEAR = compared("A", HOLDOUT_NAME, Verdict.NO_CLEAR_DIFFERENCE, 0.02)
WORKED = compared("B", HOLDOUT_NAME, Verdict.BETTER, 0.2)
HARMED = compared("B", HOLDOUT_NAME, Verdict.WORSE, -0.2)
BEATEN = compared("C", "A", Verdict.WORSE, -0.3)


@pytest.mark.parametrize(
    ("comparisons", "wanted", "advised"),
    [
        ([UNCLEAR, WORKED, compared("A", HOLDOUT_NAME, Verdict.BETTER, 0.5, goal="visit")], WORKED, "€0.56"),
        ([HARMED], HARMED, "Change the offer"),
        ([compared("B", "A", Verdict.NO_CLEAR_DIFFERENCE, 0.05), BEATEN], BEATEN, "version A alone"),
    ],
)
def test_the_best_version_leads_with_what_to_do(comparisons, wanted, advised):
    leading = answers.leading(SimpleNamespace(comparisons=comparisons))
    assert leading is wanted
    assert advised in answers.advice(leading, Currency("EUR"))


def test_an_unclear_difference_gets_no_advice():
    assert answers.advice(UNCLEAR, Currency("EUR")) == ""


def test_a_pages_gains_are_worded_as_in_the_full_list_and_an_absent_one_is_left_out():
    comparison = SimpleNamespace(
        rate_gain=Figure(0.02, -0.01, 0.05),
        extra_conversions=Figure(20, -10, 50),
        cost_per_extra_conversion_minor=None,
        revenue_gain_minor=Figure(30, 10, 50),
        extra_revenue_minor=Figure(30_000, 10_000, 50_000),
        return_on_spend=Figure(1.5, 0.5, 2.5),
    )
    in_full = list(answers.gains(comparison, Currency("EUR"), experiment.GAINS))
    assert [f"{label}: {figure}" for label, figure in in_full] == [
        "Gain in rate, points: +2.00 (-1.00 to +5.00)",
        "Extra people who met the goal: +20 (-10 to +50)",
        "Extra revenue for each person: +€0.30 (+€0.10 to +€0.50)",
        "Extra revenue: +€300.00 (+€100.00 to +€500.00)",
        "Extra revenue for each €1.00 spent: €1.50 (€0.50 to €2.50)",
    ]
    assert list(answers.gains(comparison, Currency("EUR"))) == [in_full[1], *in_full[3:]]
