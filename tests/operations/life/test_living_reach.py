"""Reach and learning while phones join, stay offline and leave."""

import numpy as np
import pytest

from horoball_sdk.testing import Audience
from tests.operations.life.days import Days, holds

pytestmark = pytest.mark.slow

OTHER_LIKES = ["Filter", "Tea", "Bread", "Cycling", "Running", "Chess", "Jazz", "Opera"]
JAZZ = Audience(all_of=(("Jazz",),))


@pytest.fixture
def days(exact_world):
    """Sixty phones, of which forty like coffee, before the first round."""
    days = Days(exact_world(start_cohort=60, dimensions=2))
    days.enrol(20, "Espresso", "Tea")
    days.enrol(20, "Filter", "Cycling")
    days.enrol(20, "Bread", "Chess")
    return days


def measured(days, *, within=7):
    """Live until reach has been measured anew."""
    last = days.match().census_time.seconds
    days.until(lambda: days.match().census_time.seconds > last, within=within)


def test_reach_comes_within_days_counts_offline_phones_and_follows_those_who_join(days):
    days.online = 0.4
    measured(days)
    assert holds(days.match().reach, 40)
    assert not days.match(JAZZ).HasField("reach")

    days.enrol(40, "Espresso", "Jazz")
    days.enrol(20, "Opera")
    days.live()
    carried = days.match().reach
    assert carried.estimate == pytest.approx(80, rel=0.3)
    measured(days, within=21)
    assert days.match().reach.estimate == pytest.approx(80, rel=0.25)
    assert holds(days.match(JAZZ).reach, 40)


def test_a_campaign_keeps_its_size_while_the_population_doubles(exact_world):
    shown, others = set(), np.array(OTHER_LIKES)
    days = Days(exact_world(start_cohort=60, dimensions=2), act=lambda phone, _: shown.add(phone))

    def likes():
        return others[days.random.random(len(others)) < 0.4]

    for _ in range(60):
        days.enrol(1, "Espresso", *likes())
    measured(days)
    days.world.launch(size=30)
    late = [days.world.phone("Espresso", *likes()) for _ in range(60)]
    for phone in late:
        phone.sync()
    days.phones += late
    days.live(2)
    assert 18 <= len(shown) <= 44  # It would be 60 at the old threshold.


def test_a_size_is_refused_while_the_phones_are_too_few_to_count(make_world, refused):
    days = Days(make_world(epsilon=0.01, start_cohort=3, dimensions=2))
    days.enrol(3, "Espresso")
    measured(days)
    with refused("MODEL_NOT_READY", field="size"):
        days.world.launch(size=2)


def test_an_audience_too_small_to_state_is_paced_on_the_most_that_it_could_be(days):
    measured(days)
    name = days.world.launch(JAZZ, budget_minor=30, creative={"title": "No link"})
    assert not days.match(JAZZ).HasField("reach")
    assert 0 < days.results(name).campaign.delivery_probability <= 3 / 10


def test_phones_long_silent_are_not_counted(exact_world):
    world = exact_world(start_cohort=30, target_cohort=30, dimensions=2)
    for _ in range(4):
        for phone in world.raw_phones(20, load=False):
            phone.check_in()
        world.clock.advance(days=90)
    days = Days(world)
    days.enrol(30, "Espresso")
    measured(days)
    assert (world.status().phones_present, days.match().reach.estimate) == (30, pytest.approx(30, abs=3))


def test_a_plan_waits_for_phones_and_not_for_codes(make_world):
    days = Days(make_world(start_cohort=4))
    days.world.codes(10)
    days.enrol(3, "Espresso")
    days.live()
    assert days.world.status().steps_planned == 0
    days.enrol(1, "Tea")
    days.world.clock.advance(days=1)
    days.world.settle()
    assert days.world.status().steps_planned > 0


def test_a_stale_reach_is_named_and_widens_and_recovers_once_the_helper_is_back(days):
    measured(days)
    fresh, world = days.match().reach, days.world
    world.stop_helper()
    for _ in range(6):
        world.clock.advance(days=6)
        for phone in days.phones:
            phone.sync()
    world.coordinator.presence.refresh()
    stale = days.match()
    assert stale.reach.high - stale.reach.low > fresh.high - fresh.low
    warnings = (*stale.warnings, *world.status().warnings)
    assert ["Reach may be out of date" in warning for warning in warnings] == [True, True]
    world.start_helper()
    world.restart_coordinator()
    measured(days, within=14)
    assert not days.match().warnings


def test_low_participation_is_named(days):
    days.phones = days.phones[::3]
    measured(days)
    assert "Participation is low" in days.match().warnings[0]
    assert any("articipation is low" in warning for warning in days.world.status().warnings)
