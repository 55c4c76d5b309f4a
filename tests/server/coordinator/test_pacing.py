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


def budgets_delivered(
    affordable, *, seen_at_first, seen_later, accepting, may_be_hidden, view_noise=VIEW_NOISE
):
    """Return the mean acceptances, over the budget, that follow from one release and the raise that it earns."""
    random = np.random.default_rng(0)
    paced = campaign(affordable, may_be_hidden=may_be_hidden)
    views = seen_at_first * affordable
    probabilities = []
    for _ in range(300):
        counts = random.normal([accepting * views, views], [ACCEPTED_NOISE, view_noise])
        tally = Tally(*counts, variance=ACCEPTED_NOISE**2, view_variance=view_noise**2)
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
@pytest.mark.parametrize("view_noise", [VIEW_NOISE, 6 * VIEW_NOISE], ids=["few campaigns", "1,000 campaigns"])
def test_a_campaign_that_is_hidden_and_then_shown_stays_near_its_budget(
    affordable, seen_at_first, view_noise
):
    shares = {"seen_at_first": seen_at_first, "seen_later": 0.9, "accepting": 0.8}
    assert budgets_delivered(affordable, **shares, may_be_hidden=True, view_noise=view_noise) < 1.25


@pytest.mark.parametrize(("seen", "may_be_hidden"), [(0.4, False), (0.95, True)])
def test_a_campaign_that_runs_alone_or_that_nearly_all_see_is_raised_in_full(seen, may_be_hidden):
    shares = {"seen_at_first": seen, "seen_later": seen, "accepting": 0.5}
    assert 0.7 < budgets_delivered(1_000, **shares, may_be_hidden=may_be_hidden) < 1


def test_only_a_campaign_that_has_run_at_the_same_time_may_have_hidden_another():
    def listed(campaign_id, first_day, last_day):
        times = {"starts_at": first_day * DAY, "ends_at": last_day * DAY}
        plain = campaign(100).with_listing(campaign_id=campaign_id, **times)
        return replace(plain, shown_until=last_day * DAY, listed_until=last_day * DAY)

    paced = listed(1, 5, 12)
    apart = [paced, listed(2, 0, 5), listed(3, 8, 9), replace(listed(4, 5, 12), listed_until=0)]
    assert not pacing.beside(paced, apart, 7 * DAY).delivery.may_be_hidden
    assert pacing.beside(paced, [*apart, listed(5, 0, 6)], 7 * DAY).delivery.may_be_hidden
