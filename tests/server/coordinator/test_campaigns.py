"""Campaigns through the real servers, with real phones."""

import pytest
from google.protobuf.field_mask_pb2 import FieldMask

from horoball.v1 import marketer_pb2 as pb
from horoball.v1.campaign_pb2 import Campaign
from horoball.v1.catalog_pb2 import Creative, FrequencyCap
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.operator_pb2 import CreateApiKeyRequest, GetAccountsRequest
from horoball.wire.catalog import timestamp
from horoball_sdk.testing import Audience
from horoball_server.coordinator.workflows.catalog import BATCH_SECONDS
from tests.harness import DAY


def create(world, draft=None, **request):
    return world.marketer.CreateCampaign(pb.CreateCampaignRequest(campaign=draft or world.draft(), **request))


def get(world, name):
    return world.marketer.GetCampaign(pb.GetCampaignRequest(name=name)).campaign


def update(world, name, *paths, **fields):
    request = pb.UpdateCampaignRequest(
        campaign=Campaign(name=name, **fields), update_mask=FieldMask(paths=paths)
    )
    return world.marketer.UpdateCampaign(request).campaign


def results(world, name):
    return world.marketer.GetResults(pb.GetResultsRequest(name=name))


def titles(phone):
    phone.sync()
    return [offer.title for offer in phone.offers()]


def measure(world, phones):
    world.settle()
    due = [round_.name for round_ in world.status().rounds if round_.state == round_.STATE_OPEN]
    name = due[0] if due else world.open_results()
    for phone in phones:
        assert phone.sync().reported == ["results"]
    world.finish(name)


def test_a_campaign_reaches_phones_and_follows_each_change(world, refused):
    phone = world.phone("Espresso")
    name = world.launch()
    assert titles(phone) == ["Free cup"]
    changed = update(world, name, "creative.title", creative=Creative(title="Two cups"), budget_minor=1)
    assert (titles(phone), changed.creative.coupon_code, changed.budget_minor) == (
        ["Two cups"],
        "CUP",
        1_000_000,
    )
    world.marketer.PauseCampaign(pb.PauseCampaignRequest(name=name))
    assert (titles(phone), update(world, name, "sponsor", sponsor="Cafe").state) == (
        [],
        Campaign.STATE_PAUSED,
    )
    world.marketer.ResumeCampaign(pb.ResumeCampaignRequest(name=name))
    assert titles(phone) == ["Two cups"]
    for _ in range(2):
        assert (
            world.marketer.EndCampaign(pb.EndCampaignRequest(name=name)).campaign.state
            == Campaign.STATE_ENDED
        )
    assert titles(phone) == []
    with refused("CAMPAIGN_ENDED"):
        world.marketer.ResumeCampaign(pb.ResumeCampaignRequest(name=name))


def test_a_request_id_makes_a_create_safe_to_repeat(world, refused):
    draft = world.draft()
    first = create(world, draft, request_id="a").campaign
    world.clock.advance(days=20)
    assert create(world, draft, request_id="a").campaign.name == first.name
    with refused("REQUEST_ID_REUSED", field="request_id"):
        create(world, world.draft(sponsor="Other"), request_id="a")
    assert len(world.marketer.ListCampaigns(pb.ListCampaignsRequest()).campaigns) == 1


def test_validate_only_forecasts_and_creates_nothing(world):
    response = create(world, world.draft(Audience(all_of=(("Tea", "Diabetes"),))), validate_only=True)
    forecast = response.forecast
    assert (forecast.releases, list(forecast.dropped_categories)) == (4, ["Health > Diabetes"])
    assert forecast.margin == pytest.approx(1.96 * 28 * 4**0.5, rel=0.03)
    assert (
        response.campaign.name,
        len(world.marketer.ListCampaigns(pb.ListCampaignsRequest()).campaigns),
    ) == ("", 0)


@pytest.mark.parametrize(
    ("fields", "reason", "field"),
    [
        ({"sponsor": " "}, "BAD_TEXT", "sponsor"),
        ({"creative": Creative(title="\x1b[2J")}, "BAD_TEXT", "creative.title"),
        ({"creative": Creative(title="A", link="http://example.com")}, "BAD_LINK", "creative.link"),
        (
            {"creative": Creative(title="A", link="https://bank.example@example.com")},
            "BAD_LINK",
            "creative.link",
        ),
        ({"price_minor": 0}, "BAD_CAMPAIGN", "price_minor"),
        ({"budget_minor": 9}, "BAD_CAMPAIGN", "budget_minor"),
        ({"end_time": None}, "BAD_CAMPAIGN", "end_time"),
        ({"start_time": timestamp(1), "end_time": timestamp(2)}, "BAD_CAMPAIGN", "end_time"),
        ({"frequency_cap": FrequencyCap(views=-1)}, "BAD_FREQUENCY_CAP", "frequency_cap.views"),
        ({"size": 10}, "MODEL_NOT_READY", "size"),
        ({"audience": Audience(all_of=(("Diabetes",),))}, "SENSITIVE_CATEGORY", "audience.all_of[0].any_of"),
    ],
)
def test_a_bad_campaign_is_refused_with_the_field_at_fault(world, refused, fields, reason, field):
    with refused(reason, field=field):
        create(world, world.draft(**fields))


def test_the_price_cannot_change_under_results_already_counted(world, refused):
    with refused("BAD_UPDATE_MASK"):
        update(world, world.launch(), "price_minor", price_minor=1)


def test_a_mask_of_a_star_replaces_all_that_can_change(world):
    campaign = get(world, world.launch())
    campaign.MergeFrom(Campaign(sponsor="Other", budget_minor=2_000_000, price_minor=99))
    campaign.creative.coupon_code = ""
    request = pb.UpdateCampaignRequest(campaign=campaign, update_mask={"paths": ["*"]})
    new = world.marketer.UpdateCampaign(request).campaign
    assert (new.sponsor, new.budget_minor, new.creative.coupon_code, new.price_minor) == (
        "Other",
        2_000_000,
        "",
        10,
    )


@pytest.mark.parametrize("scheme", ["bearer ", "BEARER  "])
def test_the_scheme_of_the_authorization_header_may_have_any_case(world, scheme):
    name = world.launch()
    header = ("authorization", scheme + world.deployment.key("marketer"))
    assert (
        world.marketer.GetCampaign(pb.GetCampaignRequest(name=name), metadata=[header]).campaign.name == name
    )


def test_a_marketer_sees_and_changes_only_its_own_campaigns(world, refused):
    name = world.launch()
    key = world.operator.CreateApiKey(CreateApiKeyRequest(role="marketer", holder="rival")).secret
    rival = MarketerServiceStub(world.channel(key))
    assert not rival.ListCampaigns(pb.ListCampaignsRequest()).campaigns
    for rpc in ("GetCampaign", "PauseCampaign", "ResumeCampaign", "EndCampaign", "GetResults"):
        with refused("UNKNOWN_CAMPAIGN"):
            getattr(rival, rpc)(getattr(pb, f"{rpc}Request")(name=name))
    with refused("UNKNOWN_CAMPAIGN"):
        rival.UpdateCampaign(
            pb.UpdateCampaignRequest(campaign=Campaign(name=name), update_mask={"paths": ["size"]})
        )


def test_campaigns_are_listed_in_pages(world):
    names = [world.launch() for _ in range(3)]
    first = world.marketer.ListCampaigns(pb.ListCampaignsRequest(page_size=2))
    second = world.marketer.ListCampaigns(
        pb.ListCampaignsRequest(page_size=2, page_token=first.next_page_token)
    )
    assert (
        [campaign.name for campaign in (*first.campaigns, *second.campaigns)],
        second.next_page_token,
    ) == (
        names,
        "",
    )


def test_results_count_what_phones_did_and_the_bill_comes_once_after_the_end(exact_world):
    world = exact_world(events_per_period=4)
    name = world.launch(frequency_cap=FrequencyCap(views=2))
    phones = [world.phone("Espresso" if number < 24 else "Tea") for number in range(30)]
    for number, phone in enumerate(phones):
        phone.sync()
        for offer in phone.offers():
            phone.mark_shown(offer)
            if number < 12:
                phone.accept(offer)
                phone.mark_shown(offer)
            elif number < 18:
                phone.dismiss(offer)
    measure(world, phones)
    total = results(world, name).total
    figures = total.reached, total.shown, total.accepted, total.dismissed
    assert [figure.estimate for figure in figures] == [24, 36, 12, 6]
    assert not get(world, name).HasField("billed_minor")

    world.clock.advance(days=10)
    measure(world, phones)
    final = results(world, name)
    assert (final.campaign.state, len(final.periods)) == (Campaign.STATE_SETTLED, 2)
    assert final.campaign.billed_minor == 10 * final.total.accepted.estimate > 0
    world.clock.advance(days=60)
    world.settle()
    assert dict(world.operator.GetAccounts(GetAccountsRequest()).billed_minor) == {
        "marketer": final.campaign.billed_minor
    }


def test_a_spent_budget_stops_delivery_and_caps_the_bill(exact_world):
    world = exact_world(events_per_period=2)
    name = world.launch(budget_minor=55)
    phones = [world.phone("Espresso") for _ in range(12)]
    for phone in phones:  # They enrol after the launch, so pacing did not plan for them.
        phone.sync()
        phone.accept(phone.offers()[0])
    measure(world, phones)
    phones.append(world.phone("Espresso"))
    assert (get(world, name).delivery_probability, titles(phones[-1])) == (0, [])
    world.clock.advance(days=10)
    measure(world, phones)
    assert get(world, name).billed_minor == 55


def test_a_campaign_that_is_ended_early_waits_for_offline_catalogs_to_expire(world):
    name = world.launch()
    phones = [world.phone(), world.phone()]
    world.marketer.EndCampaign(pb.EndCampaignRequest(name=name))
    measure(world, phones)
    assert get(world, name).state == Campaign.STATE_ENDED
    world.clock.advance(days=1, seconds=BATCH_SECONDS)
    measure(world, phones)
    assert get(world, name).state == Campaign.STATE_SETTLED


def test_a_campaign_that_is_ended_before_it_starts_costs_nothing(world):
    name = world.launch(start_time=timestamp(world.clock.now() + 5 * DAY))
    ended = world.marketer.EndCampaign(pb.EndCampaignRequest(name=name)).campaign
    assert (ended.state, ended.HasField("billed_minor"), ended.billed_minor) == (
        Campaign.STATE_SETTLED,
        True,
        0,
    )


def test_results_rounds_open_by_themselves_when_the_marketer_was_told(world):
    due = results(world, world.launch()).next_results_time.seconds
    for time, tasks in ((due - 1, []), (due, ["results"])):
        world.clock.time = time
        world.settle()
        assert [round_.task for round_ in world.status().rounds] == tasks
