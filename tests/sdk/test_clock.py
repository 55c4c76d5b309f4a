"""A wrong clock, the phone's or the coordinator's, destroys nothing, and the app is told of it."""

import json

import pytest

from horoball_sdk import Obstacle, UnavailableError
from horoball_sdk.testing import FakeClock, FrequencyCap, Goal
from tests.harness import COFFEE, DAY, sign_up

YEAR = 365 * DAY


class OffsetClock(FakeClock):
    def __init__(self, true):
        self.true = true
        self.zone = true.zone
        self.error = 0

    @property
    def time(self):
        return self.true.time + self.error

    def sleep(self, seconds):
        self.true.sleep(seconds)


@pytest.fixture
def clock(fake):
    return OffsetClock(fake.clock)


@pytest.fixture
def phone(fake, clock, tmp_path):
    with fake.profile(tmp_path / "phone.db", clock=clock) as profile:
        sign_up(profile, fake.code(), "Espresso").sync()
        yield profile


@pytest.mark.parametrize("wrong", ["phone", "coordinator"])
def test_a_clock_a_year_ahead_deletes_nothing(fake, clock, phone, wrong):
    fake.add_campaign("Free cup", COFFEE)
    fake.add_experiment(["A", "B"], COFFEE, Goal("visit", event="visit"))
    phone.sync()
    for offer in phone.offers():
        phone.accept(offer)
    phone.like("Tea", expires_at=clock.now() + 30 * DAY)
    phone.record_purchase("Jazz", amount_minor=1, id="a")

    def held():
        return phone.interests(), phone.wallet(), phone.experiments(), json.loads(phone.export())["actions"]

    before = held()
    jump = YEAR * (wrong == "coordinator")
    fake.clock.time += jump
    clock.error = error = YEAR if wrong == "phone" else -YEAR
    held()
    assert phone.sync().clock_error_seconds == phone.clock_error_seconds == pytest.approx(error, abs=2)
    fake.clock.time -= jump
    clock.error = 0
    assert (phone.sync().clock_error_seconds, held()) == (0, before)


def test_a_view_with_the_clock_ahead_does_not_hide_a_daily_offer(fake, clock, phone):
    fake.add_campaign("Daily", COFFEE, frequency_cap=FrequencyCap(1, daily=True))
    phone.sync()
    [offer] = phone.offers()
    clock.error = 20 * DAY
    assert phone.mark_shown(offer)
    clock.error = 0
    assert phone.offers() == [offer]
    for days in 1, 18, 1:
        phone.sync()
        fake.clock.advance(days=days)
        phone.sync()
        assert phone.offers() == [offer]


def test_a_slow_clock_is_named_and_after_a_sync_hides_no_offer(fake, clock, phone):
    clock.error = -600
    assert (phone.why_no_offers(), phone.clock_error_seconds) == (
        Obstacle.WRONG_CLOCK,
        pytest.approx(-600, abs=9),
    )
    fake.add_campaign("Just begun", COFFEE)
    assert phone.sync().clock_error_seconds == pytest.approx(-600, abs=2)
    assert (phone.why_no_offers(), len(phone.offers())) == (None, 1)


@pytest.mark.parametrize("error", [-YEAR, YEAR])
def test_a_purchase_under_a_wrong_clock_is_kept_and_falls_in_its_experiments_window(
    fake, clock, phone, error
):
    fake.add_experiment(["A", "B"], COFFEE, Goal("purchase", ("Tea",)))
    phone.sync()
    phone.offers()
    fake.clock.advance(days=0.5)
    phone.sync()
    clock.error = error
    phone.record_purchase("Tea", amount_minor=1, id="a")
    clock.error = 0
    phone.sync()
    [entry] = phone.experiments()
    [action] = json.loads(phone.export())["actions"]
    assert entry.entered_at <= action["at"] < entry.closes_at


def test_a_clock_ahead_drops_no_queued_report(fake, clock, phone, monkeypatch):
    def cut(call, report):
        monkeypatch.undo()
        raise UnavailableError("UNREACHABLE", "Cut.")

    monkeypatch.setattr(fake, "upload", cut)
    fake.open_round()
    phone.sync()
    clock.error = YEAR
    assert phone.sync().reported == ["census"]


@pytest.mark.parametrize(("first_error", "second_error"), [(-DAY / 2, 0), (0, DAY / 2)])
def test_a_clock_that_is_hours_wrong_does_not_shorten_the_period(
    fake, clock, phone, first_error, second_error
):
    fake.open_round(fraction=0.9)
    fake.clock.advance(days=0.6)
    clock.error = first_error
    assert phone.sync().reported == ["census"]
    fake.clock.advance(days=89.8)
    fake.open_round(fraction=0.9)
    clock.error = second_error
    assert [refusal.reason for refusal in phone.sync().refusals] == ["BUDGET_EXHAUSTED"]


def test_the_real_coordinator_states_its_time_and_the_sizes_of_its_downloads(world):
    [raw] = world.raw_phones(1)
    clock = OffsetClock(world.clock)
    check_in = raw.check_in()
    clock.error = 3_600
    for name in "schema", "model":
        content = world.transport.download(raw.call, getattr(check_in, f"{name}_digest"))
        assert getattr(check_in, f"{name}_bytes") == len(content) > 0
    assert world.phone(clock=clock).sync().clock_error_seconds == pytest.approx(3_600, abs=2)
