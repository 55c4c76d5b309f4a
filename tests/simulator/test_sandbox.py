"""The deployment behind `horoball dev`, and its crowd."""

import random
import time

import pytest

from horoball.v1 import marketer_pb2, match_pb2
from horoball_sdk import Profile
from horoball_sdk.testing import Audience, FakeCoordinator, schema_of
from horoball_simulator.phones import behaviour
from horoball_simulator.phones.fleet import UnpaddedClock
from horoball_simulator.populations.population import Record
from horoball_simulator.sandbox import CROWD, sample_schema, sandbox


@pytest.mark.parametrize(("has_offer", "bought"), [(True, ["Food"]), (False, [])])
def test_seeing_an_offer_makes_someone_buy_in_its_category(tmp_path, monkeypatch, has_offer, bought):
    monkeypatch.setattr(behaviour, "OPENS_APP", 1)
    monkeypatch.setattr(random, "random", lambda: (behaviour.BUYS_ANYWAY + behaviour.BUYS_AFTER_SEEING) / 2)
    fake = FakeCoordinator(schema_of(["Food > Tea", "Sport"]))
    record = Record("one", ("Food > Tea",))
    fake.add_campaign("Offer", Audience((("Food" if has_offer else "Sport",),)))
    with fake.profile(tmp_path / "phone.db") as profile:
        behaviour.enrol(profile, (record, fake.code()))
        behaviour.use_app(profile, record)
        assert [
            interest.category_id for interest in profile.interests() if interest.source == "purchase"
        ] == bought


@pytest.fixture(scope="module")
def box():
    with sandbox(sample_schema(), port=0) as running:
        yield running


@pytest.mark.slow
def test_a_code_is_spent_even_if_the_number_of_phones_stays_the_same(box, tmp_path):
    def join(profile, config):
        assert not box.is_spent(config.enrolment_code)
        behaviour.enrol(profile, (Record("developer"), config.enrolment_code))

    config = box.join_file(())
    with Profile(tmp_path / "phone.db", config, clock=UnpaddedClock()) as profile:
        join(profile, config)
        assert box.is_spent(config.enrolment_code)
        profile.erase()
        config = box.join_file(())
        join(profile, config)  # One sync erases and enrols.
        assert box.is_spent(config.enrolment_code)
        profile.erase()
        assert profile.sync().erased
        assert box.is_spent(config.enrolment_code)


@pytest.mark.slow
def test_a_newcomer_with_no_interests_has_offers_after_one_sync(box, tmp_path):
    with Profile(tmp_path / "phone.db", box.rig.app, clock=UnpaddedClock()) as profile:
        behaviour.enrol(profile, (Record("newcomer"), box.new_code()))
        assert {"Sample Market", "Sample Bakery"} <= {offer.sponsor for offer in profile.offers()}


@pytest.mark.slow
def test_match_has_reach_and_results_move(box):
    marketer = box.rig.marketer
    deadline = time.monotonic() + 280
    listed = marketer.ListCampaigns(marketer_pb2.ListCampaignsRequest()).campaigns
    by_sponsor = {campaign.sponsor: campaign.name for campaign in listed}
    names = by_sponsor["Sample Sponsor"], by_sponsor["Sample Shop"]
    coffee = match_pb2.MatchRequest(audience={"all_of": [{"any_of": ["Coffee"]}]})
    while True:
        box.tick()
        campaign, trial = (marketer.GetResults(marketer_pb2.GetResultsRequest(name=name)) for name in names)
        gains = [pair.rate_gain for pair in trial.experiment.comparisons]
        reach = marketer.Match(coffee).reach
        if campaign.total.accepted.low > 0 and reach.low > 0 and any(gain.estimate > 0 for gain in gains):
            break
        assert time.monotonic() < deadline, (campaign.total, trial.experiment, reach)
        time.sleep(1)
    assert reach.high < CROWD


@pytest.mark.slow
def test_the_crowd_rests_once_it_has_been_learned_from_and_a_new_phone_wakes_it(box, tmp_path):
    deadline = time.monotonic() + 280
    while not box.is_resting:
        box.tick()
        box._used_at = 0
        assert time.monotonic() < deadline
        time.sleep(1)
    with Profile(tmp_path / "phone.db", box.rig.app, clock=UnpaddedClock()) as profile:
        behaviour.enrol(profile, (Record("latecomer"), box.new_code()))
    box.tick()
    assert not box.is_resting
