"""The market's rules, case by case, through the real servers: budgets, room, bids, links and notices."""

from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest

from horoball import limits
from horoball.errors import ExhaustedError, RefusedError
from horoball.offers import creative as offers
from horoball.v1 import marketer_pb2 as pb
from horoball.v1 import operator_pb2
from horoball.v1.campaign_pb2 import Campaign
from horoball.v1.catalog_pb2 import Creative
from horoball.wire.catalog import audience_to_proto, decode_catalog, decode_notices, timestamp
from horoball_sdk.testing import Audience
from horoball_server.coordinator.rules import campaign_states
from horoball_server.coordinator.rules.campaign import PauseReason
from horoball_server.coordinator.rules.campaign_checks import check_link_reach
from horoball_server.coordinator.rules.marketers import Marketer, check_campaign_count
from horoball_server.coordinator.workflows.catalog import BATCH_SECONDS
from horoball_server.figures import Figure
from horoball_server.matching.answers import Targeting
from horoball_server.matching.matcher import Matcher
from horoball_simulator.rig import open_rounds
from tests import town
from tests.harness import COFFEE, DAY
from tests.server.coordinator.test_campaign_states import DRAFT

TEA = Audience(all_of=(("Tea",),))
PLAIN = Creative(title="No link")
LONG = Creative(title="Free cup", body="x" * 1_000)


def call(world, rpc, name):
    return getattr(world.marketer, f"{rpc}Campaign")(getattr(pb, f"{rpc}CampaignRequest")(name=name)).campaign


def update(world, name, **fields):
    request = pb.UpdateCampaignRequest(campaign={"name": name, **fields}, update_mask={"paths": list(fields)})
    return world.marketer.UpdateCampaign(request).campaign


def forecast(world, audience=COFFEE, **fields):
    request = pb.CreateCampaignRequest(campaign=world.draft(audience, **fields), validate_only=True)
    return world.marketer.CreateCampaign(request).forecast


def in_days(world, days):
    return timestamp(world.clock.now() + days * DAY)


def catalog(world):
    [phone] = world.raw_phones(1)
    return world.transport.download(phone.call, phone.check_in().catalog_digest)


def bids(world):
    return {f"campaigns/{listing.campaign_id}": listing.bid for listing in decode_catalog(catalog(world))}


def enrolled(world, count):
    phones = [world.phone("Espresso") for _ in range(count)]
    pass_days(world, phones, 0)
    return phones


def pass_days(world, phones, days):
    """Move the clock, and let the phones report to the rounds that are then due."""
    world.clock.advance(days=days)
    world.settle()
    for phone in phones:
        phone.sync()
    for round_ in open_rounds(world.status()):
        world.finish(round_.name)
    world.settle()


def accept_all(phones):
    for phone in phones:
        phone.sync()
        for offer in phone.offers():
            phone.accept(offer)


@pytest.fixture
def measured_town(make_world, monkeypatch):
    """A world whose reach is that of the invented town, and whose least cohort is the default."""
    monkeypatch.setattr(Matcher, "today", lambda *_: town.matcher())
    return make_world(schema=town.SCHEMA, least_cohort=100)


# Bills and budgets


def test_a_campaign_that_is_paused_before_its_start_has_no_round_and_no_bill(world):
    phones = enrolled(world, 2)
    name = world.launch(start_time=in_days(world, 2))
    call(world, "Pause", name)
    for _ in range(4):
        pass_days(world, phones, 4)
    final = call(world, "Get", name)
    assert not world.status().rounds
    assert (final.state, final.billed_minor) == (Campaign.STATE_SETTLED, 0)
    assert not final.HasField("carried_minor")


def test_a_pause_and_then_a_cut_leave_all_that_was_delivered_to_pay(exact_world, refused):
    world = exact_world()
    phones = enrolled(world, 4)
    name = world.launch(price_minor=40, budget_minor=4_000)
    call(world, "Pause", name)
    pass_days(world, phones, 1)
    call(world, "Resume", name)
    accept_all(phones)
    with refused("BUDGET_ALREADY_SPENT", field="budget_minor"):
        update(world, name, budget_minor=40)
    pass_days(world, phones, 10)
    assert call(world, "Get", name).billed_minor == 160


def test_an_edit_during_a_pause_earns_no_raise(exact_world):
    world = exact_world()
    phones = enrolled(world, 4)
    name = world.launch(budget_minor=20)
    first = call(world, "Pause", name).delivery_probability
    pass_days(world, phones, 1)
    update(world, name, budget_minor=20)
    assert call(world, "Resume", name).delivery_probability == first < 1


def test_an_end_that_is_put_off_a_little_at_a_time_earns_no_raise(exact_world):
    world = exact_world()
    phones = enrolled(world, 4)
    name = world.launch(budget_minor=20, end_time=in_days(world, 0.6))
    first = call(world, "Get", name).delivery_probability
    for _ in range(2):
        world.clock.advance(days=0.5)
        update(world, name, end_time=in_days(world, 0.6))
    pass_days(world, phones, 0)
    longer = update(world, name, end_time=in_days(world, 10))
    assert longer.HasField("total")
    assert longer.delivery_probability == first < 1


def test_hiding_a_campaign_behind_a_dearer_one_earns_no_raise(exact_world):
    world = exact_world()
    phones = enrolled(world, 6)
    world.launch(price_minor=500, creative=PLAIN)
    name = world.launch(budget_minor=30)
    first = call(world, "Get", name).delivery_probability
    for phone in phones:
        phone.sync()
        [offer] = phone.offers(limit=1)
        phone.mark_shown(offer)
    pass_days(world, phones, 1)
    measured = call(world, "Get", name)
    assert measured.HasField("total")
    assert measured.delivery_probability == pytest.approx(first, rel=0.05)
    assert first < 0.6


def test_the_reply_to_a_launch_says_that_the_audience_is_fixed(world):
    assert world.marketer.CreateCampaign(
        pb.CreateCampaignRequest(campaign=world.draft())
    ).campaign.audience_fixed


def test_an_audience_can_be_swapped_only_until_phones_may_hold_it(world, refused):
    name = world.launch(start_time=in_days(world, 3))
    update(world, name, audience=audience_to_proto(TEA))
    pass_days(world, [], 2)
    call(world, "Pause", name)
    with refused("AUDIENCE_FIXED", field="audience"):
        update(world, name, audience=audience_to_proto(COFFEE))


@pytest.mark.parametrize("acceptances", [4, 10, 50])
def test_a_budget_that_is_too_small_to_measure_is_refused_with_the_least(world, refused, acceptances):
    identity = world.marketer.GetIdentity(pb.MarketerServiceGetIdentityRequest()).identity
    least_minor = 40 * identity.least_budget_acceptances
    for attempt in forecast, type(world).launch:
        with refused("BUDGET_TOO_SMALL", field="budget_minor") as caught:
            attempt(world, price_minor=40, budget_minor=40 * acceptances)
        assert f"at least {least_minor:,} " in str(caught.value)
    name = world.launch(price_minor=40, budget_minor=least_minor)
    with refused("BUDGET_TOO_SMALL"):
        update(world, name, budget_minor=least_minor - 1)


def test_a_small_budget_cannot_be_drowned_in_the_noise_of_a_long_campaign(world, refused):
    with refused("BUDGET_TOO_SMALL"):
        world.launch(budget_minor=1_000, end_time=in_days(world, 700))
    name = world.launch(budget_minor=1_000)
    with refused("BUDGET_TOO_SMALL"):
        update(world, name, end_time=in_days(world, 700))
    update(world, name, end_time=in_days(world, 700), budget_minor=3_000)


def test_a_campaign_of_one_cent_costs_the_platform_no_pay(world):
    phones = enrolled(world, 2)
    world.launch(price_minor=1)
    pass_days(world, phones, 1)
    assert [(round_.task, round_.cohort) for round_ in world.status().rounds] == [("results", 2)]
    assert world.operator.GetAccounts(operator_pb2.GetAccountsRequest()).earned_minor == 0


# The catalog


def test_campaigns_that_start_in_two_years_take_no_room_today_and_the_operator_is_warned(
    world, monkeypatch, refused
):
    monkeypatch.setattr(limits, "MAX_CATALOG_BYTES", 6_000)
    far = {"creative": LONG, "start_time": in_days(world, 700), "end_time": in_days(world, 710)}
    assert not world.status().warnings
    for _ in range(5):
        world.launch(price_minor=1, **far)
    other = world.new_marketer("other", trusted=True)
    with refused("CATALOG_FULL"):
        world.launch(by=other, sponsor="Other", **far)
    [warning] = world.status().warnings
    assert "crowded" in warning
    name = world.launch(by=other, sponsor="Other", creative=LONG)
    pass_days(world, [], BATCH_SECONDS / DAY)
    assert list(bids(world)) == [name]


def test_a_crowded_catalog_keeps_room_for_a_marketer_who_uses_little(world, monkeypatch, refused):
    monkeypatch.setattr(limits, "MAX_CATALOG_BYTES", 11_000)
    for _ in range(7):
        world.launch(creative=LONG)
    with refused("CATALOG_FULL"):
        world.launch(creative=LONG)
    world.launch(by=world.new_marketer("other", trusted=True), sponsor="Other", creative=LONG)


def test_each_marketer_who_takes_all_the_campaigns_that_they_can_leaves_room_for_the_next():
    taken = []
    for _ in range(6):
        own = 0
        with suppress(ExhaustedError):
            while True:
                check_campaign_count(
                    Marketer("m", trusted=True), unapproved=0, own=own, everyones=sum(taken) + own
                )
                own += 1
        taken.append(own)
    assert taken == [1_000, 334, 111, 37, 20, 20]


def test_a_code_is_not_public_until_a_catalogs_lifetime_before_its_start(world):
    creative = Creative(title="Next year", coupon_code="SECRET")
    world.launch(creative=creative, start_time=in_days(world, 300), end_time=in_days(world, 310))
    assert b"SECRET" not in catalog(world)
    pass_days(world, [], 298.9)
    assert b"SECRET" not in catalog(world)
    pass_days(world, [], 0.1)
    assert b"SECRET" in catalog(world)


# Ranking


def test_the_forecast_names_dearer_campaigns_that_run_at_the_same_time(world):
    world.launch(by=world.new_marketer("rival", trusted=True), sponsor="Rival", price_minor=50)
    [warning] = forecast(world, price_minor=40).warnings
    assert "A dearer campaign" in warning
    assert not forecast(world, price_minor=50).warnings
    assert not forecast(world, start_time=in_days(world, 20), end_time=in_days(world, 30)).warnings


@pytest.mark.slow
def test_the_forecast_leaves_out_a_dearer_campaign_for_other_people(measured_town):
    world = measured_town
    world.launch(Audience(none_of=("Coffee",)), price_minor=50)
    assert not forecast(world).warnings
    assert forecast(world, TEA).warnings


def test_a_bid_follows_the_price_as_far_as_the_marketers_terms_let_it(world):
    names = [world.launch(price_minor=price, budget_minor=10**9) for price in (1, 500, 1_000, 10**6)]
    assert [bids(world)[name] for name in names] == pytest.approx([0.1, 50, 100, 100])
    assert "only a part of this price" in forecast(world, price_minor=1_001).warnings[0]


def test_a_copy_of_a_settled_campaign_that_nobody_accepted_bids_below_a_newcomer(exact_world):
    world = exact_world()
    phones = enrolled(world, 4)
    ignored = world.launch()
    world.launch(by=world.new_marketer("liked", trusted=True), sponsor="Liked")
    for phone in phones:
        phone.sync()
        for offer in phone.offers():
            (phone.accept if offer.sponsor == "Liked" else phone.mark_shown)(offer)
    pass_days(world, phones, 10)
    assert call(world, "Get", ignored).state == Campaign.STATE_SETTLED
    copy = world.launch()
    new = world.launch(by=world.new_marketer("new", trusted=True), sponsor="New")
    assert bids(world)[copy] < bids(world)[new]


# Links, review and notices


@pytest.mark.slow
@pytest.mark.parametrize("creative", [{"link": "https://example.com/a"}, {"body": "Say CUP20 at the till"}])
def test_a_link_or_a_code_needs_a_least_reach(measured_town, refused, creative):
    world = measured_town
    narrow = Audience(all_of=(("Cycling",), ("Opera",), ("Filter",), ("Espresso",)))
    traceable = Creative(title="Cup", **creative)
    world.launch(creative=traceable)
    with refused("AUDIENCE_TOO_NARROW", field="audience"):
        world.launch(narrow, creative=traceable)
    with refused("AUDIENCE_TOO_NARROW"):
        world.launch(size=20, creative=traceable)
    name = world.launch(narrow, creative=PLAIN)
    with refused("AUDIENCE_TOO_NARROW"):
        update(world, name, creative=traceable)


@pytest.mark.parametrize(
    ("creative", "is_traceable"),
    [
        ({"coupon_code": "A"}, True),
        ({"body": "See shop.example/a7"}, True),
        ({"body": "https://пример.рф"}, True),
        ({"body": "Use SAVE-20"}, True),
        ({"body": "Save 2.50 on 500ml, e.g. of milk. Today only."}, False),
    ],
)
def test_a_link_or_a_code_counts_wherever_it_is_typed(creative, is_traceable):
    assert offers.Creative(title="Cup", **creative).is_traceable == is_traceable


@pytest.mark.slow
def test_a_link_that_was_launched_before_reach_was_known_is_judged_by_the_first_model(
    make_world, monkeypatch, refused
):
    world = make_world(schema=town.SCHEMA, least_cohort=100)
    wide = world.launch()
    narrow = world.launch(Audience(all_of=(("Cycling",), ("Opera",), ("Filter",))))
    monkeypatch.setattr(Matcher, "today", lambda *_: town.matcher())
    enrolled(world, 1)
    assert call(world, "Get", wide).state == Campaign.STATE_ACTIVE
    assert "at least 100 people" in call(world, "Get", narrow).state_note
    with refused("AUDIENCE_TOO_NARROW"):
        call(world, "Resume", narrow)
    update(world, narrow, creative=PLAIN)
    assert call(world, "Resume", narrow).state == Campaign.STATE_ACTIVE


@pytest.mark.parametrize(
    ("reachable", "target"),
    [(None, Targeting(None, None)), (Figure(900, 800, 1_000), Targeting(Figure(60, 10, 110), None, 110))],
    ids=["no reach stated", "no longer sure"],
)
def test_a_link_that_was_paused_as_too_narrow_is_judged_as_a_new_one(reachable, target):
    narrow = Audience(all_of=(("Cycling",), ("Opera",), ("Filter",), ("Espresso",)))
    linked = offers.Creative("Cup", link="https://example.com/a")
    running = replace(DRAFT.with_listing(audience=narrow, creative=linked), reach=120)
    matcher = SimpleNamespace(reachable=reachable)
    check_link_reach(running, matcher, target, least=100)
    paused = campaign_states.paused(running, PauseReason.MODEL_NOT_READY, running.listing.starts_at)
    with pytest.raises(RefusedError, match="link or a code"):
        check_link_reach(paused, matcher, target, least=100)


def test_until_reach_is_known_a_link_in_any_variant_allows_few_conditions(world, refused):
    narrow = Audience(all_of=(("Tea",), ("Jazz",)), none_of=("Chess", "Bread"))
    variants = [{"creative": PLAIN}, {"creative": {"title": "Cup", "link": "https://example.com/b"}}]
    world.launch(narrow, creative=PLAIN)
    with refused("AUDIENCE_TOO_NARROW"):
        world.launch(narrow)
    with refused("AUDIENCE_TOO_NARROW"):
        world.launch(narrow, creative=None, experiment={"variants": variants, "goals": [{"event": "visit"}]})


def test_an_approved_audience_that_is_changed_is_reviewed_again(world, refused):
    world.marketer = world.new_marketer("newcomer")
    name = world.launch(start_time=in_days(world, 3))
    approval = operator_pb2.ApproveCampaignRequest(name=name, etag=call(world, "Get", name).review.etag)
    assert world.operator.ApproveCampaign(approval).campaign.state == Campaign.STATE_ACTIVE
    narrowed = audience_to_proto(Audience(all_of=(("Coffee",), ("Jazz",))))
    assert update(world, name, audience=narrowed).state == Campaign.STATE_IN_REVIEW
    with refused("CAMPAIGN_CHANGED"):
        world.operator.ApproveCampaign(approval)


@pytest.mark.parametrize("is_settled", [False, True])
def test_a_takedown_empties_the_wallet_at_the_next_sync(exact_world, is_settled):
    world = exact_world()
    phones = enrolled(world, 2)
    name = world.launch(end_time=in_days(world, 700))
    accept_all(phones)
    if is_settled:
        call(world, "End", name)
        pass_days(world, phones, 2)
        assert call(world, "Get", name).state == Campaign.STATE_SETTLED
    assert phones[0].wallet()
    world.operator.TakeDownCampaign(operator_pb2.TakeDownCampaignRequest(name=name, reason="Phishing."))
    phones[0].sync()
    assert not phones[0].wallet()
    assert [notice.taken_down for notice in decode_notices(catalog(world))] == [True]


@pytest.mark.parametrize("stop", ["Pause", "End"])
def test_an_earlier_end_reaches_the_wallet_of_a_campaign_that_is_no_longer_listed(world, stop):
    [phone] = enrolled(world, 1)
    name = world.launch(end_time=in_days(world, 700))
    accept_all([phone])
    update(world, name, end_time=in_days(world, 3))
    call(world, stop, name)
    phone.sync()
    assert phone.wallet()
    world.clock.advance(days=3)
    assert not phone.wallet()


def test_one_marketers_notices_do_not_crowd_out_anothers(world, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NOTICES", 2)
    names = []
    for holder, count in ("first", 1), ("second", 2):
        world.marketer = world.new_marketer(holder, trusted=True)
        for _ in range(count):
            names.append(world.launch(sponsor=holder))
            update(world, names[-1], end_time=in_days(world, 3))
            call(world, "End", names[-1])
    noticed = {f"campaigns/{notice.campaign_id}" for notice in decode_notices(catalog(world))}
    assert noticed == {names[0], names[2]}
