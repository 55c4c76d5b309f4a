"""Nothing that waits is sent once its campaign's audience or goal has become sensitive."""

from dataclasses import replace

import pytest

from horoball.schema import Schema
from horoball.schema.sensitive_flags import Flags
from horoball_sdk import Conditions, Profile, UnavailableError
from horoball_sdk.testing import Audience, Goal
from tests.harness import COFFEE
from tests.sdk.sync.test_results import abandon
from tests.sdk.test_upgraded_files import as_of_second_release


def flag(fake, name):
    """Publish a schema in which one more category or attribute is sensitive."""
    taxonomy = fake.schema.taxonomy
    flagged = taxonomy.flagged | [known == name for known in taxonomy.names]
    attributes = tuple(
        replace(attribute, sensitive=True) if attribute.name == name else attribute
        for attribute in fake.schema.attributes
    )
    fake.schema = Schema(replace(taxonomy, flagged=flagged), attributes)


def sent(fake, phone):
    """Join a round on campaigns that have left the catalog. Return the ids with events, and whether an outcome went."""
    fake.open_results()
    listings = fake.listings
    fake.listings = []
    assert phone.sync().reported == ["results"]
    fake.listings = listings
    vector = list(fake.vectors.values())[-1]
    events = vector[: 4 * len(listings)].reshape(-1, 4)
    ids = [listing.campaign_id for listing, counts in zip(listings, events, strict=True) if counts.any()]
    return ids, vector[events.size : -1].any()


def accept_all(phone):
    phone.sync()
    for offer in phone.offers():
        phone.accept(offer)


@pytest.mark.parametrize(
    ("audience", "name"),
    [
        (COFFEE, "Coffee"),
        (COFFEE, "Food"),
        (Audience((("Coffee", "Chess"),)), "Chess"),
        (Audience(none_of=("Chess",)), "Chess"),
        (Audience(attributes={"age": ("old",)}), "age"),
    ],
)
def test_events_of_a_flagged_audience_stay_and_others_go(fake, phone, audience, name):
    phone.set_attribute("age", "old")
    fake.add_campaign("Flagged later", audience)
    harmless = fake.add_campaign("Harmless", Audience())
    accept_all(phone)
    assert len(phone.wallet()) == 2
    flag(fake, name)
    assert sent(fake, phone) == ([harmless], False)


@pytest.mark.parametrize("goal", [Goal("purchase", ("Chess",)), Goal("event", event="chess_night")])
@pytest.mark.parametrize("arm", [0, 1])
@pytest.mark.parametrize(("name", "is_sent"), [("Chess", False), ("Coffee", False), ("Opera", True)])
def test_an_outcome_stays_if_its_goal_or_audience_is_flagged(fake, phone, goal, arm, name, is_sent):
    campaign = fake.add_experiment(["Offer"], COFFEE, goal, holdout_percent=50)
    fake.put_in_arm(phone, campaign, arm)
    accept_all(phone)
    fake.clock.advance(days=7)
    flag(fake, name)
    assert sent(fake, phone) == ([campaign] if is_sent and arm else [], is_sent)


def test_an_offer_that_was_on_screen_at_the_flag_is_not_counted(fake, phone):
    fake.add_campaign("Offer", COFFEE)
    phone.sync()
    [offer] = phone.offers()
    phone.mark_shown(offer)
    flag(fake, "Coffee")
    phone.sync()
    phone.accept(offer)
    assert sent(fake, phone) == ([], False)


def test_events_of_an_abandoned_round_are_not_sent_again_after_a_flag(fake, phone, monkeypatch):
    campaign = fake.add_campaign("Offer", COFFEE)
    accept_all(phone)
    assert sent(fake, phone) == ([campaign], False)
    flag(fake, "Coffee")
    abandon(fake, monkeypatch, fake.rounds.pop())
    assert sent(fake, phone) == ([], False)


def test_a_flag_in_a_new_version_of_the_app_counts_too(fake, phone, tmp_path):
    fake.add_campaign("Offer", COFFEE)
    accept_all(phone)
    phone.close()
    config = replace(fake.config, sensitive=Flags(frozenset({"Food > Coffee"})))
    with Profile(tmp_path / "phone.db", config, transport=fake, clock=fake.clock) as updated:
        assert sent(fake, updated) == ([], False)


def test_what_a_round_has_no_time_to_vet_goes_to_the_next(fake, phone, monkeypatch):
    monkeypatch.setattr("horoball_sdk.vetting.MOST_SUBJECTS_IN_A_ROUND", 1)
    small = fake.add_campaign("Small", Audience((("Food",),)))
    large = fake.add_campaign("Large", COFFEE)
    fake.add_campaign("Flagged later", Audience((("Coffee", "Chess"),)))
    accept_all(phone)
    flag(fake, "Chess")
    assert [sent(fake, phone) for _ in range(2)] == [([small], False), ([large], False)]


def test_events_that_an_older_release_stored_are_vetted_too(fake, phone, tmp_path):
    fake.add_campaign("Flagged later", COFFEE)
    harmless = fake.add_campaign("Harmless", Audience())
    phone.sync()
    for offer in phone.offers():
        phone.mark_shown(offer)
    as_of_second_release(phone, tmp_path / "phone.db")
    flag(fake, "Coffee")
    with fake.profile(tmp_path / "phone.db") as upgraded:
        assert sent(fake, upgraded) == ([harmless], False)


def queue_reports(fake, phone, monkeypatch, *, arrives=False):
    """Join the open round, and lose the upload or, if it `arrives`, only its reply."""
    upload = fake.upload

    def lose(call, report):
        if arrives:
            upload(call, report)
        raise UnavailableError("UNREACHABLE", "Offline.")

    with monkeypatch.context() as patch:
        patch.setattr(fake, "upload", lose)
        assert phone.sync().error.reason == "UNREACHABLE"
    fake.clock.advance(seconds=60)


@pytest.mark.parametrize("flagged_by", ["coordinator", "app", "coordinator, after an upgrade"])
def test_a_learning_report_that_was_sealed_before_a_flag_is_dropped(
    fake, phone, tmp_path, monkeypatch, flagged_by
):
    fake.open_round()
    queue_reports(fake, phone, monkeypatch)
    if "upgrade" in flagged_by:
        as_of_second_release(phone, tmp_path / "phone.db")
    phone.close()
    config = fake.config
    if flagged_by == "app":
        config = replace(config, sensitive=Flags(frozenset({"Chess"})))
    else:
        flag(fake, "Chess")  # The person does not like it, and the report is dropped all the same.
    fake.calls.clear()
    with Profile(tmp_path / "phone.db", config, transport=fake, clock=fake.clock) as reopened:
        assert [refusal.reason for refusal in reopened.sync().refusals] == ["OTHER_SCHEMA"]
        assert ("upload" in fake.calls, reopened._store.outbox.tasks()) == (False, [])


def test_a_report_that_an_older_release_queued_is_sent_if_nothing_was_flagged(
    fake, phone, tmp_path, monkeypatch
):
    fake.open_round()
    queue_reports(fake, phone, monkeypatch)
    as_of_second_release(phone, tmp_path / "phone.db")
    with fake.profile(tmp_path / "phone.db") as upgraded:
        assert upgraded.sync().reported == ["census"]


@pytest.mark.parametrize("arrives", [False, True])
def test_results_that_were_sealed_before_a_flag_stay_and_the_harmless_are_counted_once(
    fake, phone, monkeypatch, arrives
):
    fake.add_campaign("Flagged later", COFFEE)
    harmless = fake.add_campaign("Harmless", Audience())
    accept_all(phone)
    fake.open_results()
    queue_reports(fake, phone, monkeypatch, arrives=arrives)
    flag(fake, "Coffee")
    phone.sync()
    assert len(fake.vectors) == arrives
    assert sent(fake, phone) == ([] if arrives else [harmless], False)


@pytest.mark.parametrize("is_queued", [False, True])
def test_a_phone_that_has_yet_to_fetch_a_new_schema_sends_nothing_under_the_old(
    fake, phone, monkeypatch, is_queued
):
    fake.add_campaign("Offer", COFFEE)
    accept_all(phone)
    fake.open_results()
    if is_queued:
        queue_reports(fake, phone, monkeypatch)
    flag(fake, "Coffee")
    check_in = fake.check_in
    monkeypatch.setattr(fake, "check_in", lambda call: replace(check_in(call), schema_bytes=2**21))
    result = phone.sync(Conditions(metered=True))
    assert ([refusal.reason for refusal in result.refusals], fake.vectors) == (["OTHER_SCHEMA"], {})
