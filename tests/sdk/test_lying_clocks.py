"""A coordinator that tells no time, or a false one."""

import json
from dataclasses import replace

import pytest

from tests.harness import DAY


def tell(fake, monkeypatch, time):
    honest = type(fake).check_in
    monkeypatch.setattr(fake, "check_in", lambda call: replace(honest(fake, call), server_time=time))


@pytest.mark.parametrize("time", [0, -(10**12)])
def test_without_a_second_clock_nothing_is_deleted(fake, phone, monkeypatch, time):
    phone.like("Tea", expires_at=fake.clock.now() + 30 * DAY)
    before = phone.interests()
    tell(fake, monkeypatch, time)
    fake.clock.advance(days=365)
    phone.sync()
    fake.clock.advance(days=-365)
    assert phone.interests() == before


def test_a_coordinator_that_was_behind_does_not_get_a_purchase_deleted(fake, phone, monkeypatch):
    with monkeypatch.context() as meanwhile:
        tell(fake, meanwhile, fake.clock.now() - 365 * DAY)
        phone.sync()
        phone.record_purchase("Tea", amount_minor=5, id="a")
    phone.sync()
    assert len(json.loads(phone.export())["actions"]) == 1


def test_a_charge_made_while_both_clocks_were_set_back_does_not_lapse_early(fake, phone):
    joined = 0
    for days in 0, -100, 100:
        fake.clock.advance(days=days)
        fake.rounds.clear()
        fake.open_round(fraction=0.45)
        joined += len(phone.sync().reported)
    assert joined == 2
