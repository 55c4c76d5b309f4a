"""What a coordinator asks of phones whose SDKs differ."""

from dataclasses import replace

import numpy as np
import pytest

from horoball.errors import RefusedError
from horoball.offers.audience import Audience, Bought
from horoball.offers.catalog import Listing
from horoball.offers.creative import Creative
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.sdk_levels import SdkLevel
from horoball.v1.device_pb2 import CheckInRequest
from horoball.v1.match_pb2 import MatchRequest
from horoball.wire.catalog import audience_to_proto
from horoball.wire.public import decode_arrays
from horoball_server.coordinator.rules import pacing
from horoball_server.coordinator.rules.campaign import Campaign, Delivery
from horoball_server.coordinator.rules.fleet import Fleet, Sighting
from horoball_server.coordinator.rules.results import Coverage, Totals
from horoball_server.coordinator.rules.results_rounds import Turnout
from horoball_server.coordinator.rules.rounds import Lane
from horoball_server.coordinator.store import rounds
from horoball_server.learning import plan
from horoball_server.learning.buyers.training import BuyersStep
from horoball_server.learning.item_model import training
from horoball_server.learning.item_model.census import CensusStep
from horoball_server.learning.item_model.training import TrainingStep
from horoball_server.matching.matcher import Matcher
from horoball_wording.operating import overview
from tests import town
from tests.harness import DAY

TODAY = 20_000
ASKS_FOR_UPGRADE = ""
"""The task of the empty round that makes an older phone say `upgrade_needed`."""


def fleet_of(*, old=0, new=0, unstated=0, gone_old=0):
    counts = {Sighting(TODAY, 2): old, Sighting(TODAY, 3): new, Sighting(TODAY, 0): unstated}
    counts[Sighting(TODAY - 100, 2)] = gone_old
    return Fleet({sighting: phones for sighting, phones in counts.items() if phones}, TODAY * DAY)


@pytest.mark.parametrize(
    ("phones", "has_old_phones"),
    [
        ({"old": 1_000}, True),
        ({"old": 110, "new": 890}, True),
        ({"old": 90, "new": 910}, False),
        ({"old": 50, "unstated": 950}, True),
        ({"old": 5, "new": 100}, True),
        ({"new": 100}, False),
        ({"new": 1_000, "gone_old": 5_000}, False),
    ],
)
def test_rounds_keep_to_the_old_forms_while_old_phones_are_many_or_needed(phones, has_old_phones):
    assert fleet_of(**phones).has_old_phones(least_cohort=100) == has_old_phones


@pytest.mark.parametrize(
    ("phones", "least"),
    [
        ({}, 100),
        ({"new": 1_000, "gone_old": 5_000}, 100),
        ({"old": 800, "new": 200}, 500),
        ({"old": 800, "new": 200, "unstated": 5_000}, 500),
        ({"old": 1_000}, 100_000),
    ],
)
def test_the_least_reach_counts_only_phones_that_can_show_the_offer(phones, least):
    assert fleet_of(**phones).least_reach(SdkLevel.PURCHASES, 100) == least
    assert fleet_of(**phones).least_reach(SdkLevel.OFFERS, 100) == 100


def tasks_for_old(phone):
    request = CheckInRequest(protocol_versions=[PROTOCOL_VERSION])
    return [terms.task for terms in phone.world.transport.invoke("CheckIn", request, phone.call).rounds]


@pytest.mark.slow
def test_a_link_aimed_by_purchases_waits_until_enough_phones_can_show_it(make_world, monkeypatch):
    world = make_world(schema=town.SCHEMA, least_cohort=100)
    today = Matcher.today
    unscaled = town.matcher().population
    monkeypatch.setattr(Matcher, "today", lambda _, __, *rest: today(town.matcher(), unscaled, *rest))
    buyers = Audience(likely_to_buy=("cycling",))
    question = MatchRequest(audience=audience_to_proto(buyers), size=300)
    newer, *older = world.raw_phones(5, load=False)
    newer.check_in()
    for phone in older:
        tasks_for_old(phone)
    world.settle()
    world.launch(Audience((("cycling",),)), size=300)
    assert world.marketer.Match(question).warnings[-1].startswith("Only 20% of phones")
    with pytest.raises(RefusedError, match="at least 500 people"):
        world.launch(buyers, size=300)
    world.clock.advance(seconds=DAY)
    for phone in newer, *older:
        phone.check_in()
    world.settle()
    assert not world.marketer.Match(question).warnings
    world.launch(buyers, size=300)


@pytest.fixture
def mixed(make_world, monkeypatch):
    """Makes a world with a plan of some steps, and returns it with its old and its new phones."""
    monkeypatch.setattr(training, "FEWEST_ROWS", 1)
    monkeypatch.setattr(training, "LEAST_WORTH", 0.9)

    def make(steps, *, old, new):
        monkeypatch.setattr(plan, "training_plan", lambda _: steps)
        world = make_world(training_only_rounds=1, dimensions=2, start_cohort=old + new)
        phones = world.raw_phones(old + new, load=False)
        for phone in phones[:old]:
            tasks_for_old(phone)
        for phone in phones[old:]:
            phone.check_in()
        world.settle()
        return world, phones[:old], phones[old:]

    return make


@pytest.mark.parametrize(
    ("step", "newer"), [(CensusStep(0.9), "counts_buyers"), (TrainingStep(0.9), "emphasis")]
)
@pytest.mark.parametrize(("old", "is_newer"), [(2, False), (1, True)])
def test_an_old_phone_gets_a_form_that_it_knows_at_once_or_is_told_to_upgrade(
    mixed, step, newer, old, is_newer
):
    world, older, [phone, *_] = mixed([step], old=old, new=10)
    [terms] = phone.check_in().rounds
    assert (newer in decode_arrays(world.transport.download(phone.call, terms.inputs_digest))) == is_newer
    assert tasks_for_old(older[0]) == [ASKS_FOR_UPGRADE if is_newer else step.task]
    status = world.status()
    assert dict(status.phones_by_sdk_level) == {SdkLevel.PROOFS: old, SdkLevel.PURCHASES: 10}
    assert f"{old} phones have level 2, and miss" in overview(status)["SDK"]


def test_a_new_task_is_closed_and_scaled_by_the_phones_that_know_it(mixed):
    world, older, newer = mixed([BuyersStep(0.45), TrainingStep(0.45)], old=6, new=4)
    assert tasks_for_old(older[0]) == [ASKS_FOR_UPGRADE]
    [terms] = newer[0].check_in().rounds
    for phone in newer:
        phone.report(np.zeros(terms.length))
    world.settle()
    with world.coordinator.store.reading() as connection:
        done = rounds.get(connection, id=terms.round_id)
    assert (terms.task, done.expected, done.population) == ("buyers", 4, 4)
    assert tasks_for_old(older[0]) == ["training"]


def test_a_new_task_that_too_few_phones_know_is_passed_over_at_once(mixed):
    world, older, _ = mixed([BuyersStep(0.1), TrainingStep(0.9)], old=4, new=3)
    assert (tasks_for_old(older[0]), len(world.status().rounds)) == (["training"], 1)


def test_a_new_task_that_the_newer_phones_miss_does_not_hold_up_the_older_ones(mixed):
    world, older, _ = mixed([BuyersStep(0.1), TrainingStep(0.9)], old=6, new=4)
    assert tasks_for_old(older[0]) == [ASKS_FOR_UPGRADE]
    world.clock.advance(days=4)
    world.settle()
    assert tasks_for_old(older[0]) == ["training"]


def test_a_new_task_that_every_phone_knows_is_run_again_if_too_few_join(mixed):
    world, _, newer = mixed([BuyersStep(0.1), TrainingStep(0.9)], old=0, new=4)
    world.clock.advance(days=4)
    world.settle()
    assert [(terms.round_id, terms.task) for terms in newer[0].check_in().rounds] == [(2, "buyers")]


def campaign_for(audience):
    listing = Listing(
        campaign_id=1,
        sponsor="Shop",
        creative=Creative("Offer"),
        audience=audience,
        starts_at=(TODAY - 2) * DAY,
        ends_at=(TODAY + 7) * DAY,
    )
    return Campaign(
        listing=listing,
        marketer="shop",
        size=0,
        price_minor=1,
        budget_minor=100,
        most_reach=10_000,
        shown_until=listing.ends_at,
        delivery=Delivery(raises=((listing.starts_at, 1.0),)),
    )


BUYERS = Audience(bought=(Bought(("Tea",), 30),))


@pytest.mark.parametrize(("audience", "delivered", "heard"), [(Audience(), 1_000, 850), (BUYERS, 200, 150)])
def test_results_wait_only_for_the_phones_that_could_show_a_campaign(audience, delivered, heard):
    fleet = fleet_of(old=800, new=200)
    turnout = Turnout(fleet.everyone, fleet_of(old=100, new=50), fleet, ran_out=0)
    coverage = turnout.added_to(Coverage(), campaign_for(audience), Lane.RESULTS)
    assert (coverage.delivered, coverage.heard) == (delivered, heard)


def test_old_phones_change_nothing_in_the_pacing_of_a_campaign_that_they_cannot_show():
    def probability(audience, fleet):
        totals = Totals(coverage=Coverage(delivered=200, heard=200), batch_times=(TODAY * DAY,))
        totals = replace(totals, tally=replace(totals.tally, accepted=95))
        return pacing.paced(campaign_for(audience), totals, fleet, TODAY * DAY).listing.delivery_probability

    alone = probability(BUYERS, fleet_of(new=200))
    assert probability(BUYERS, fleet_of(old=800, new=200)) == alone
    assert probability(Audience(), fleet_of(old=800, new=200)) < alone / 2
