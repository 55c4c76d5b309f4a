"""Pacing from noisy counts: how many are let in, for an honest marketer and for one who hides a campaign."""

from dataclasses import replace

import numpy as np
import pytest

from horoball_server.coordinator.rules import pacing
from horoball_server.coordinator.rules.campaign import Delivery
from horoball_server.coordinator.rules.results import Coverage, Tally, Totals
from horoball_server.matching.presence import Presence
from horoball_simulator.evaluation.bills import Demand, campaign_for
from tests.harness import DAY

PEOPLE = 10_000
PHONES = Presence({1: PEOPLE}, 2 * DAY)
ACCEPTED_NOISE = 28 / 3
"""The default noise on one release of a campaign that is paced to a small part of its audience."""
VIEW_NOISE = 79 / 3


def campaign(affordable, **delivery):
    """Return a week's campaign for everyone, which began by letting in as many as its budget pays for."""
    plain = campaign_for(Demand(0, 10, affordable)).with_listing(ends_at=7 * DAY)
    delivery = {"raises": ((0, min(affordable / PEOPLE, 1)),)} | delivery
    return replace(plain, reach=PEOPLE, most_reach=PEOPLE, delivery=Delivery(**delivery))


def first_release(tally, *, heard):
    return Totals(tally, Coverage(heard, heard, heard), batch_times=(DAY,))


def budgets_delivered(affordable, *, seen_at_first, seen_later, accepting):
    """Return the mean acceptances over the budget after one release, beside an own campaign that is `seen_later`."""
    random = np.random.default_rng(0)
    paced = campaign(affordable, best_seen_share=seen_later)
    views = seen_at_first * affordable
    probabilities = []
    for _ in range(300):
        counts = random.normal([accepting * views, views], [ACCEPTED_NOISE, VIEW_NOISE])
        tally = Tally(*counts, variance=ACCEPTED_NOISE**2, view_variance=VIEW_NOISE**2)
        probabilities.append(
            pacing.delivery_probability(paced, first_release(tally, heard=affordable), PHONES)
        )
    return np.mean(probabilities) * PEOPLE * seen_later * accepting / affordable


def test_pacing_starts_as_if_everyone_accepts_and_widens_with_results():
    def after(accepted):
        totals = first_release(Tally(accepted, variance=18**2), heard=1_000)
        return pacing.delivery_probability(campaign(1_000), totals, PHONES)

    assert pacing.delivery_probability(campaign(1_000), Totals(), PHONES) == pytest.approx(0.1)
    assert pacing.delivery_probability(campaign(10**5), Totals(), PHONES) == 1
    assert 0.35 < after(200) < 0.5  # A fifth accept, so half the audience would spend it all.
    assert after(1_000) == 0


def test_one_release_raises_delivery_once_however_often_the_campaign_is_aimed():
    raised = campaign(1_000, raises=((0, 0.02), (2 * DAY, 0.04)))
    totals = first_release(Tally(1, variance=100**2), heard=100)
    assert pacing.delivery_probability(raised, totals, replace(PHONES, now=3 * DAY)) == pytest.approx(0.1)


@pytest.mark.parametrize("affordable", [95, 300, 2_000])
@pytest.mark.parametrize("seen_at_first", [0, 0.3])
def test_a_campaign_that_is_hidden_and_then_shown_stays_near_its_budget(affordable, seen_at_first):
    assert budgets_delivered(affordable, seen_at_first=seen_at_first, seen_later=0.9, accepting=0.8) < 1.3


@pytest.mark.parametrize("seen", [0.4, 0.9])
def test_a_campaign_that_is_seen_as_much_as_its_marketers_others_is_raised_in_full(seen):
    assert 0.7 < budgets_delivered(1_000, seen_at_first=seen, seen_later=seen, accepting=0.5) < 1
