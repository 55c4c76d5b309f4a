"""A sync's deadline, and the rule for syncing at launch."""

import numpy as np
import pytest

from horoball_sdk import Conditions, Outcome, UnavailableError
from tests.harness import COFFEE, sign_up


@pytest.mark.parametrize("seconds", np.arange(0, 6, 0.75))
def test_a_sync_stops_by_its_deadline_and_the_next_does_the_rest(fake, tmp_path, seconds):
    fake.add_campaign("Free cup", COFFEE)
    fake.open_round()
    with fake.profile(tmp_path / "a.db") as profile:
        deadline = fake.clock.now() + seconds
        first = sign_up(profile, fake.code(), "Espresso").sync(deadline=deadline)
        assert fake.clock.now() <= deadline
        assert first.reported or (first.error.reason, profile.sync_overdue) == ("OUT_OF_TIME", True)
        assert first.reported + profile.sync().reported == ["census"]
        assert (len(fake.vectors), len(profile.offers())) == (1, 1)


def test_time_asleep_counts_toward_the_deadline(fake, phone, monkeypatch):
    fake.open_round()
    fake.calls.clear()
    monkeypatch.setattr(fake.clock, "sleep", lambda seconds: fake.clock.advance(seconds=600))
    assert (phone.sync(deadline=fake.clock.now() + 30).error.reason, fake.calls) == ("OUT_OF_TIME", [])


def test_no_call_may_outlast_the_deadline(fake, phone, monkeypatch):
    ends = []
    check_in = fake.check_in
    monkeypatch.setattr(
        fake, "check_in", lambda call: ends.append(fake.clock.now() + call.timeout_seconds) or check_in(call)
    )
    deadline = fake.clock.now() + 20
    assert (phone.sync(deadline=deadline).outcome, ends) == (Outcome.SYNCED, [deadline])


def test_a_round_that_does_not_fit_is_not_charged_and_does_not_hold_up_a_smaller_one(fake, phone):
    fake.open_round("load", {"length": np.array(2**22)})
    fake.open_round()
    result = phone.sync(deadline=fake.clock.now() + 6)
    assert (result.reported, result.error.reason) == (["census"], "OUT_OF_TIME")
    assert len(phone._phone.ledger.entries()) == 1


def test_a_launch_syncs_only_once_the_last_syncs_wait_is_over(fake, tmp_path):
    with fake.profile(tmp_path / "a.db") as profile:
        assert profile.sync_if_overdue() is None
        wait = sign_up(profile, fake.code()).sync_if_overdue().next_sync_seconds
    fake.calls.clear()
    fake.clock.advance(seconds=wait - 1)
    with fake.profile(tmp_path / "a.db") as profile:
        profile.like("Espresso")
        assert (profile.sync_if_overdue(), fake.calls) == (None, [])
        fake.clock.advance(seconds=2)
        assert profile.sync_if_overdue(Conditions(battery_low=True)).outcome is Outcome.BATTERY_LOW
        assert (profile.sync_if_overdue().outcome, profile.sync_overdue) == (Outcome.SYNCED, False)


def test_after_a_failure_a_sync_is_overdue_when_the_backoff_ends(fake, phone):
    fake.failure = UnavailableError("UNREACHABLE", "Offline.")
    wait = phone.sync().next_sync_seconds
    assert not phone.sync_overdue
    fake.clock.advance(seconds=wait + 0.001)
    assert phone.sync_overdue


@pytest.mark.parametrize("failure", [None, UnavailableError("UNREACHABLE", "Offline.")])
def test_a_clock_that_was_ahead_does_not_put_off_the_next_sync(fake, phone, failure):
    fake.clock.advance(days=300)
    fake.failure = failure
    phone.sync()
    fake.clock.advance(days=-299)
    assert phone.sync_overdue


def test_a_pending_erasure_is_overdue_until_it_is_confirmed(phone):
    phone.erase()
    assert (phone.sync_if_overdue().erased, phone.sync_overdue) == (True, False)
