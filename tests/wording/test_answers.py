"""Which of a test's comparisons a campaign's page leads with, and what it advises."""

from types import SimpleNamespace

import pytest

from horoball.offers.experiment import HOLDOUT_NAME
from horoball_marketer import Figure, Verdict
from horoball_wording import answers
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
