"""Drafts, changes to saved audiences, and refusals that name every fault, through the client and a real coordinator."""

import pickle
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from horoball_marketer import (
    Audience,
    Creative,
    Draft,
    Experiment,
    Goal,
    HoroballError,
    Translation,
    Variant,
    connect,
)
from horoball_server.coordinator.rules import drafts
from tests.console.forms import new_sponsor
from tests.console.visitor import new_key
from tests.harness import World

NOW = datetime.now(UTC).replace(microsecond=0)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with World(tmp_path_factory.mktemp("drafts")) as world:
        yield world


@pytest.fixture
def client(shared):
    with connect(shared.deployment.folder, key=new_key(shared)) as client:
        yield client


@pytest.fixture
def draft():
    return Draft(
        sponsor=new_sponsor(),
        creative=Creative("A free cup"),
        audience=Audience("Coffee"),
        price_minor=40,
        budget_minor=50_000,
        end_time=NOW + timedelta(days=9),
    )


def faults(call, *arguments, **options):
    with pytest.raises(HoroballError) as caught:
        call(*arguments, **options)
    return {violation.field: violation.reason for violation in caught.value.violations}


def test_an_unfinished_draft_is_kept_as_it_is_and_refused_only_at_launch(client):
    unfinished = Draft(sponsor="", audience=Audience("No such thing"), price_minor=0, budget_minor=0)
    saved = client.drafts.save(unfinished, time_zone="Asia/Tokyo")
    assert list(client.drafts.list()) == [client.drafts.get(saved.name)] == [saved]
    assert (saved.draft, saved.time_zone) == (unfinished, "Asia/Tokyo")
    wrong = {
        "sponsor",
        "audience.all_of[0].any_of[0]",
        "creative.title",
        "end_time",
        "price_minor",
        "budget_minor",
    }
    assert faults(client.drafts.launch, saved).keys() == wrong
    client.drafts.delete(saved)
    assert not client.drafts.list()


def test_a_draft_is_saved_and_launched_only_as_it_was_read_and_launches_once(client, draft, refused):
    first = client.drafts.save(draft)
    changed = replace(draft, budget_minor=60_000)
    second, repeat = (client.drafts.save(changed, name=first.name, etag=first.etag) for _ in range(2))
    assert second == repeat
    for etag in first.etag, "":
        with refused("DRAFT_CHANGED"):
            client.drafts.save(draft, name=first.name, etag=etag)
        with refused("DRAFT_CHANGED"):
            client.drafts.launch(first.name, etag=etag)
    assert client.drafts.launch(second, validate_only=True).name == ""
    [name] = {client.drafts.launch(second).name for _ in range(2)}
    assert [(campaign.name, campaign.budget_minor) for campaign in client.campaigns.list()] == [
        (name, 60_000)
    ]
    assert (client.drafts.get(first.name).campaign, list(client.drafts.list())) == (name, [])
    with refused("DRAFT_LAUNCHED"):
        client.drafts.launch(first)
    with refused("DRAFT_LAUNCHED"):
        client.drafts.save(draft, name=first.name)


def test_a_draft_of_changes_touches_only_its_own_fields(client, draft):
    campaign = client.campaigns.create(draft)
    raised = replace(draft, budget_minor=90_000)
    saved = client.drafts.save(raised, campaign=campaign.name, changes=["budget_minor"])
    client.campaigns.update(campaign, title="Two cups")
    assert client.drafts.get(saved.name).draft.creative.title == "Two cups"
    assert client.drafts.launch(saved, validate_only=True).budget_minor == 90_000
    assert client.campaigns.get(campaign).budget_minor == 50_000
    changed = client.drafts.launch(saved)
    assert (changed.creative.title, changed.budget_minor) == ("Two cups", 90_000)


def test_another_marketers_draft_and_campaign_are_not_found(client, draft, shared, refused):
    saved = client.drafts.save(draft)
    campaign = client.campaigns.create(draft)
    with connect(shared.deployment.folder, key=new_key(shared)) as other:
        for call, argument in (
            (other.drafts.get, saved.name),
            (other.drafts.launch, saved),
            (other.drafts.delete, saved),
        ):
            with refused("UNKNOWN_DRAFT"):
                call(argument)
        with refused("UNKNOWN_CAMPAIGN"):
            other.drafts.save(draft, campaign=campaign.name)


def test_drafts_are_bounded(client, draft, refused, monkeypatch):
    monkeypatch.setattr(drafts, "MAX_DRAFTS", 1)
    with refused("DRAFT_TOO_LARGE"):
        client.drafts.save(replace(draft, sponsor="x" * drafts.MAX_DRAFT_BYTES))
    client.drafts.save(draft)
    with refused("TOO_MANY_DRAFTS"):
        client.drafts.save(draft)


@pytest.mark.parametrize(
    "link",
    [
        "https://https://example,com",
        "https://https://example.com",
        "https://example.comhttps://example.com",
        "https://example,com",
        "https://example..com",
        "https://example",
        "https://example.com,",
        "https://example.com:port",
        "https://example.com\\offer",
        "https://example.com/a\xa0b",
    ],
)
def test_a_link_that_leads_nowhere_is_refused_at_launch_and_in_an_edit(client, draft, link):
    wrong = {"creative.link": "BAD_LINK"}
    assert faults(client.campaigns.create, replace(draft, creative=Creative("A", link=link))) == wrong
    assert faults(client.campaigns.update, client.campaigns.create(draft), link=link) == wrong


@pytest.mark.parametrize(
    "link",
    [
        "https://Shop.Example.com:8443/a,b?to=https://example.org#c",
        "https://bücher.example",
        "https://[::1]/",
    ],
)
def test_an_unusual_link_that_is_whole_passes(client, draft, link):
    assert client.campaigns.create(replace(draft, creative=Creative("A", link=link))).creative.link == link


def test_a_start_may_be_earlier_today_but_not_long_past_or_years_away(client, draft):
    client.campaigns.forecast(replace(draft, start_time=NOW - timedelta(hours=20)))
    for days in -365, -2, 3_650:
        start = NOW + timedelta(days=days)
        slip = replace(draft, start_time=start, end_time=max(start, NOW) + timedelta(days=9))
        assert list(faults(client.campaigns.create, slip)) == ["start_time"]


def test_every_fault_of_an_experiment_comes_at_once_and_survives_pickling(client, draft):
    second = Creative("B", link="https://example,com", language="en", translations=[Translation("es", "")])
    experiment = Experiment(
        variants=[Variant(Creative("")), Variant(second)],
        goals=[Goal("Teak"), Goal(event="A b")],
        window=timedelta(days=91),
    )
    with pytest.raises(HoroballError) as caught:
        client.campaigns.create(replace(draft, creative=None, experiment=experiment, budget_minor=80))
    error = pickle.loads(pickle.dumps(caught.value))
    assert {violation.field.removeprefix("experiment.") for violation in error.violations} == {
        "variants[0].creative.title",
        "variants[1].creative.link",
        "variants[1].creative.translations[0].title",
        "goals[0].categories[0]",
        "goals[1].event",
        "window",
        "budget_minor",
    }
    assert str(error).splitlines() == list(map(str, error.violations))


def test_a_code_in_both_the_text_and_the_pictures_text_is_no_fault_beside_others(client, draft):
    creative = Creative("Use SAVE20", picture="0" * 64, alt_text="A cup, with SAVE20")
    assert faults(client.campaigns.create, replace(draft, creative=creative, sponsor="")).keys() == {
        "sponsor"
    }


def test_more_faults_than_a_refusal_can_carry_still_arrive_as_a_refusal(client, draft):
    translations = [Translation("é", "", "é" * 2_000)] * 30
    variants = [Variant(Creative("", translations=translations))] * 4
    experiment = Experiment(variants=variants, goals=[Goal("é" * 500)])
    slip = replace(draft, creative=None, experiment=experiment, audience=Audience("é" * 500))
    assert len(faults(client.campaigns.create, slip)) > 10


def test_an_edit_is_faulted_only_for_what_it_changes(client, draft):
    campaign = client.campaigns.create(draft)
    found = faults(
        client.campaigns.update, campaign, title="", end_time=NOW - timedelta(days=1), budget_minor=1
    )
    assert found.keys() == {"creative.title", "end_time", "budget_minor"}


def test_a_campaign_that_is_ended_by_hand_says_when(client, draft, shared):
    campaign = client.campaigns.create(draft)
    ended = client.campaigns.end(campaign)
    assert (campaign.stop_time, ended.stop_time.timestamp()) == (None, int(shared.clock.now()))
    assert ended.end_time == campaign.end_time


def test_a_saved_audience_is_changed_and_renamed_under_its_etag(client, refused):
    read = client.audiences.save("Hot", Audience("Coffee"), size=7)
    client.audiences.save("Taken", Audience())
    renamed = client.audiences.update(read, title="Hot drinks")
    assert client.audiences.update(read, title="Hot drinks") == renamed
    with refused("SAVED_AUDIENCE_CHANGED"):
        client.audiences.update(read, audience=Audience("Tea"))
    with refused("TITLE_TAKEN"):
        client.audiences.update(renamed, title="Taken")
    changed = client.audiences.update(renamed, audience=Audience("Tea"))
    assert (changed.name, changed.title, changed.size) == (read.name, "Hot drinks", 7)
    assert "Tea" in client.audiences.get("Hot drinks").audience_in_words


def test_many_names_are_resolved_in_one_call(client):
    found = client.categories.resolve(["Tea", "Diabetes", *["Teak"] * 20])
    assert [each.reason for each in found] == ["", "SENSITIVE_CATEGORY", *["UNKNOWN_CATEGORY"] * 20]
    assert found[0].category.name == "Tea"
