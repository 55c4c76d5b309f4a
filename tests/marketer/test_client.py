"""The marketers' client against a real coordinator."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from horoball.v1 import marketer_pb2
from horoball_marketer import (
    Audience,
    Bought,
    CampaignState,
    Creative,
    Draft,
    ExhaustedError,
    Experiment,
    Goal,
    MarketerClient,
    ReachState,
    RefusedError,
    UnavailableError,
    Variant,
    connect,
    starts,
)
from tests.console.visitor import new_key
from tests.harness import World

LOST = UnavailableError("UNREACHABLE", "The answer was lost.")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with World(tmp_path_factory.mktemp("marketer")) as world:
        yield world


@pytest.fixture
def key(shared):
    return new_key(shared)


@pytest.fixture
def client(shared, key):
    with connect(shared.deployment.folder, key=key) as client:
        yield client


@pytest.fixture
def draft():
    return Draft(
        sponsor=f"Shop {secrets.token_hex(6)}",
        creative=Creative("A free cup"),
        audience=Audience("Coffee"),
        price_minor=40,
        budget_minor=200_000,
    )


class Flaky:
    """A channel that passes each call on, and then raises the next of its `errors` in place of the answer."""

    def __init__(self, channel):
        self.channel = channel
        self.errors = []
        self.calls = 0
        self.waits = []
        self.client = MarketerClient(self, clock=SimpleNamespace(sleep=self.waits.append))

    def unary_unary(self, *method, **coding):
        def call(request, **options):
            self.calls += 1
            response = self.channel.unary_unary(*method, **coding)(request, **options)
            if self.errors:
                raise self.errors.pop(0)
            return response

        return call


@pytest.fixture
def flaky(shared, key):
    return Flaky(shared.channel(key))


def test_the_folder_comes_from_the_environment_and_its_faults_are_named(
    shared, monkeypatch, tmp_path, refused
):
    monkeypatch.setenv("HOROBALL_DEPLOYMENT", str(shared.deployment.folder))
    with connect() as client:
        assert client.identity().currency == "EUR"
    with refused("CLOSED"):
        client.identity()
    with refused("NO_DEPLOYMENT"):
        connect(tmp_path)
    with refused("BAD_API_KEY"):
        connect(key=shared.deployment.key("operator"))


def test_what_is_not_known_yet_is_none_and_a_refusal_keeps_its_reason(client, refused):
    match = client.match(Audience("Coffee"))
    assert (match.state, match.reach) == (ReachState.MODEL_NOT_READY, None)
    assert match.audience == Audience(client.categories.get("Coffee").category.id)
    assert match.to_dict()["state"] == "REACH_STATE_MODEL_NOT_READY"
    with refused("UNKNOWN_CATEGORY", field="audience.none_of[0]"):
        client.match(Audience(none_of="Cofee"))


def test_a_campaign_comes_back_as_it_was_drafted(client, draft):
    start = datetime.now(UTC).replace(microsecond=0) + timedelta(days=5)
    experiment = Experiment(
        goals=(Goal(event="visit", name="visit"),),
        holdout_percent=20,
        variants=(Variant(Creative("One"), "A", 50), Variant(Creative("Two"), "B", 30)),
        window=timedelta(days=3),
    )
    draft = replace(draft, creative=None, experiment=experiment, start_time=start, price_minor=np.int64(40))
    assert client.campaigns.forecast(draft).releases > 0
    assert not client.campaigns.list()
    campaign = client.campaigns.create(draft)
    assert (campaign.start_time, campaign.end_time) == (start, start + timedelta(days=30))
    assert (campaign.experiment, campaign.billed_minor) == (experiment, None)
    assert client.campaigns.results(campaign).experiment.arms == ()
    assert client.campaigns.update(campaign, experiment=None).experiment is None
    assert client.campaigns.pause(campaign.name).state is CampaignState.PAUSED


@pytest.mark.parametrize(
    "changes",
    [
        {"price_minor": 0.4},
        {"budget_minor": 10**30},
        {"end_time": datetime.fromisoformat("2030-01-01")},
        {"audience": "Coffee"},
        {"audience": Audience(bought=Bought("Coffee", within_days=1.5))},
    ],
)
def test_a_value_that_the_protocol_cannot_hold_is_refused(client, draft, changes, refused):
    with refused("BAD_VALUE"):
        client.campaigns.create(replace(draft, **changes))


def test_an_edit_changes_only_what_it_names_and_never_undoes_another_unseen(client, draft, refused):
    read = client.campaigns.create(replace(draft, creative=Creative("A free cup", body="Today")))
    client.campaigns.pause(read)
    edited = client.campaigns.update(read, title="Two cups")
    assert edited.creative == Creative("Two cups", body="Today")
    with refused("CAMPAIGN_CHANGED", field="etag"):
        client.campaigns.update(read, budget_minor=300_000)
    assert client.campaigns.update(read.name, budget_minor=300_000).budget_minor == 300_000
    with refused("BAD_UPDATE_MASK", field="price_minor"):
        client.campaigns.update(read.name, price_minor=50)
    with refused("BAD_VALUE", field="audience"):
        client.campaigns.update(read.name, audience=None)


def test_a_script_with_a_request_id_can_be_run_again(client, draft, refused):
    with refused("BAD_VALUE", field="end_time"):
        client.campaigns.create(draft, request_id="spring")
    dated = replace(draft, end_time=datetime.now(UTC) + timedelta(days=9))
    assert len({client.campaigns.create(dated, request_id="spring").name for _ in range(2)}) == 1


def test_every_change_is_made_once_when_its_answer_is_lost(flaky, draft, refused):
    def lost(call, *arguments, **options):
        flaky.errors.append(LOST)
        return call(*arguments, **options)

    campaigns = flaky.client.campaigns
    campaign = lost(campaigns.create, draft)
    assert [found.name for found in campaigns.list()] == [campaign.name]
    assert lost(campaigns.update, campaign, budget_minor=300_000).budget_minor == 300_000
    assert [lost(call, campaign).state for call in (campaigns.pause, campaigns.resume)] == [
        "paused",
        "active",
    ]
    assert lost(campaigns.end, campaign).state in ("ended", "settled")
    audiences = flaky.client.audiences
    saved = lost(audiences.save, "Tea", Audience("Tea"))
    lost(audiences.delete, saved)
    assert list(audiences.list()) == []
    with refused("UNKNOWN_SAVED_AUDIENCE"):
        audiences.delete(saved)


def test_waits_double_and_follow_the_server_and_then_the_error_is_raised(flaky, refused):
    flaky.errors += [LOST, LOST, ExhaustedError("RATE_LIMITED", "Wait.", retry_seconds=9), LOST]
    with refused("UNREACHABLE"):
        flaky.client.identity()
    first, second, third = flaky.waits
    assert 0.25 <= first <= 0.5 <= second <= 1
    assert third == 9


@pytest.mark.parametrize(
    "error",
    [
        RefusedError("CREDIT_LIMIT", "No."),
        ExhaustedError("TOO_MANY_CAMPAIGNS", "No."),
        UnavailableError("CLOCK_IN_DOUBT", "Much later.", retry_seconds=60),
    ],
)
def test_what_a_short_wait_cannot_mend_is_raised_at_once(flaky, error, refused):
    flaky.errors.append(error)
    with refused(error.reason):
        flaky.client.identity()


def test_a_list_fetches_each_page_when_it_is_reached(flaky, draft):
    names = [flaky.client.campaigns.create(draft).name for _ in range(5)][::-1]
    flaky.calls = 0
    page = flaky.client.campaigns.list(newest_first=True, page_size=2)
    assert ([campaign.name for campaign in page.items], flaky.calls) == (names[:2], 1)
    assert ([campaign.name for campaign in page], flaky.calls) == (names, 3)
    assert [campaign.name for campaign in page.whole().items] == names
    assert [campaign.name for campaign in page] == names
    rest = flaky.client.campaigns.list(newest_first=True, page_token=page.next_page_token)
    assert [campaign.name for campaign in rest] == names[2:]


def test_conditions_on_purchases_are_saved_launched_and_read_back(client, draft, refused):
    audience = starts.win_back("Coffee") & starts.heavy_buyers("Tea", spend_minor=2_000)
    saved = client.audiences.save("Lapsed", audience)
    assert [(wanted.within_days, wanted.times) for wanted in saved.audience.bought] == [(180, 1), (90, 3)]
    campaign = client.campaigns.create(replace(draft, audience=saved.audience))
    assert campaign.audience == saved.audience
    assert "have not bought" in campaign.audience_in_words
    with refused("SIZE_NEEDED"):
        client.campaigns.create(replace(draft, audience=starts.likely_buyers("Coffee")))


def test_a_stub_that_sends_no_etag_edits_a_campaign_that_it_read_long_ago(shared):
    read = shared.marketer.GetCampaign(marketer_pb2.GetCampaignRequest(name=shared.launch())).campaign
    for budget in (300_000, 400_000):
        read.budget_minor = budget
        request = marketer_pb2.UpdateCampaignRequest(campaign=read, update_mask={"paths": ["budget_minor"]})
        assert shared.marketer.UpdateCampaign(request).campaign.budget_minor == budget
