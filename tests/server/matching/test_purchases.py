"""Match on audiences of purchases, in an invented shop whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from horoball.clock import DAY_SECONDS
from horoball.errors import RefusedError
from horoball.model.buyers import LikelyBuyers
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, Bought, resolve
from horoball.offers.buying import PurchaseIndex
from horoball.offers.catalog import Listing
from horoball.offers.creative import Creative
from horoball.offers.selection import Viewer
from horoball.private_sum.policy import Policy
from horoball.schema.people import People
from horoball.v1 import match_pb2 as pb
from horoball.wire.catalog import audience_to_proto
from horoball_sdk.testing import schema_of
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.campaign_checks import check_link_reach
from horoball_server.coordinator.rules.schema_changes import in_schema
from horoball_server.coordinator.services import match
from horoball_server.learning.generator.critic_round import CriticStep
from horoball_server.learning.histories import history_model
from horoball_server.learning.histories.histories_round import HistoriesStep
from horoball_server.learning.step import ITEM_MODEL
from horoball_server.matching.answers import ReachState
from horoball_server.matching.matcher import Matcher
from horoball_server.matching.notices import PURCHASES_UNMEASURED
from horoball_server.matching.presence import Presence
from horoball_simulator.evaluation.offline import run_plan
from horoball_simulator.populations.synthesis import from_deployment
from tests import regulars, shop
from tests.regulars import BOATS, MILK, SCHEMA, SHELVES, TELEVISIONS, TREES

pytestmark = pytest.mark.slow

RECENT_MILK = Audience(bought=(Bought((MILK,), 30),))


def count(people, audience):
    index = PurchaseIndex(SCHEMA.taxonomy, people.purchases)
    resolved = resolve(audience, SCHEMA)
    marks = [*map(index.meeting, resolved.bought), *(~index.meeting(other) for other in resolved.not_bought)]
    return int(np.all(marks, axis=0).sum())


def ask(matcher, audience):
    return match.match(matcher, pb.MatchRequest(audience=audience_to_proto(audience)))


def usual_audiences():
    for category in (*SHELVES[1::2], MILK, TELEVISIONS, "Aisle 2", "Aisle 4"):
        ever = (Bought((category,), 365),)
        yield Audience(bought=(Bought((category,), 60),))
        yield Audience(bought=ever, not_bought=(Bought((category,), 45),))
        yield Audience(bought=(Bought((category,), 180, times=2),))
        yield Audience(bought=(Bought((category,), 180, spend_minor=500),))
        yield Audience(bought=ever, not_bought=(Bought((SHELVES[2],), 180),))


def test_the_usual_audiences_are_near_the_truth_and_their_intervals_hold():
    errors = []
    held = []
    for audience in usual_audiences():
        truth = count(regulars.people(), audience)
        reach = regulars.matcher().match(audience).reach
        errors.append(abs(reach.estimate / truth - 1))
        held.append(reach.low <= truth <= reach.high)
    assert np.median(errors) < 0.2
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize("condition", [Bought((TREES,), 30), Bought((BOATS,), 400)])
def test_a_seasonal_or_unsold_category_is_withheld_or_within_its_interval(condition):
    audience = Audience(bought=(condition,))
    reach = regulars.matcher().match(audience).reach
    assert reach is None or reach.low <= count(regulars.people(), audience) <= reach.high


@pytest.fixture(scope="module")
def one_price():
    """Return the people and the matcher of the same shop if everything in it cost 400."""
    customers = []
    for person in regulars.customers():
        amounts_minor = np.full(len(person.purchases), 400)
        customers.append(replace(person, purchases=replace(person.purchases, amounts_minor=amounts_minor)))
    artefacts = dict(regulars.trained().artefacts)
    del artefacts[history_model.HISTORY_MODEL]
    unmeasured = replace(regulars.trained(), artefacts=artefacts)
    random = np.random.default_rng(0)
    learned = run_plan(unmeasured, [HistoriesStep(0.08)], customers, policy=Policy(), random=random)
    return People.of(SCHEMA.taxonomy, customers), Matcher(learned)


def spending(category, least, less_than):
    return Audience(
        bought=(Bought((category,), 200, spend_minor=least),),
        not_bought=(Bought((category,), 200, spend_minor=less_than),),
    )


def check_code_for(audience, matcher):
    creative = Creative("Offer", link="https://example.com/")
    listing = Listing(
        campaign_id=1, sponsor="Shop", creative=creative, audience=audience, starts_at=0, ends_at=1
    )
    campaign = Campaign(listing=listing, marketer="shop", size=0, price_minor=1, budget_minor=100)
    check_link_reach(campaign, matcher, matcher.target(resolve(audience, SCHEMA)), least=100)


def test_the_interval_of_a_band_of_spends_allows_for_fixed_prices(one_price):
    people, matcher = one_price
    for audience in spending("Aisle 1", 401, 800), spending("Aisle 1", 350, 450):
        reach = matcher.match(audience).reach
        assert reach.low <= count(people, audience) <= reach.high


@pytest.mark.parametrize(
    "audience",
    [
        spending("Aisle 1", 401, 800),
        spending(TREES, 0, 400),
        Audience(bought=(Bought((TREES,), 200),), not_bought=(Bought((TREES,), 30),)),
    ],
)
def test_a_link_cannot_be_aimed_at_purchases_that_only_synthetic_people_make(one_price, audience, refused):
    people, matcher = one_price
    assert count(people, audience) == 0
    assert matcher.match(audience).reach.estimate > 100
    with refused("AUDIENCE_TOO_NARROW"):
        check_code_for(audience, matcher)


@pytest.mark.parametrize(
    "audience",
    [
        Audience(bought=(Bought((MILK,), 200),), not_bought=RECENT_MILK.bought),
        Audience(not_bought=(Bought(("Aisle 1",), 200, spend_minor=4_000),)),
    ],
)
def test_a_link_can_be_aimed_at_lapsed_buyers_or_past_the_biggest_spenders(one_price, audience):
    check_code_for(audience, one_price[1])


def test_the_threshold_for_likely_buyers_lets_in_about_the_size_on_real_phones():
    answer = regulars.matcher().match(Audience(likely_to_buy=(MILK,)), 500)
    model = ItemModel.from_arrays(SCHEMA, regulars.trained().artefacts[ITEM_MODEL])
    buyers = LikelyBuyers(model)
    viewers = (Viewer(SCHEMA, model, person, draw=0.5, buyers=buyers) for person in regulars.customers())
    reached = sum(viewer.select(answer.audience, answer.threshold) is not None for viewer in viewers)
    assert answer.reach.estimate == 500
    assert answer.reach.low <= reached <= answer.reach.high
    assert reached == pytest.approx(500, rel=0.3)


def test_what_an_audience_bought_is_not_offered_as_related_to_it():
    related = ask(regulars.matcher(), RECENT_MILK).related_categories
    assert MILK not in [shown.category.id for shown in related]


def test_a_window_longer_than_the_records_gets_a_warning_until_they_have_caught_up():
    lapsed = Audience(bought=(Bought((MILK,), 250),), not_bought=RECENT_MILK.bought)
    [warning] = ask(regulars.matcher(), lapsed).warnings
    assert warning.startswith("The window of 250 days is longer than phones have been recording")
    assert not ask(regulars.matcher(), RECENT_MILK).warnings
    later = regulars.matcher().today(Presence({}, 80 * DAY_SECONDS))
    assert not later.warnings_about(resolve(lapsed, SCHEMA))


def test_as_records_lengthen_the_interval_of_lapsed_buyers_rises_toward_them():
    lapsed = Audience(bought=(Bought((MILK,), 400),), not_bought=(Bought((MILK,), 150),))
    fresh = regulars.matcher().match(lapsed).reach
    later = regulars.matcher().today(Presence({}, 30 * DAY_SECONDS)).match(lapsed).reach
    assert later.estimate == fresh.estimate
    assert later.high > 1.2 * fresh.high


def test_until_purchases_are_measured_their_reach_is_withheld_with_the_reason():
    artefacts = dict(regulars.trained().artefacts)
    del artefacts[history_model.HISTORY_MODEL]
    matcher = Matcher(replace(regulars.trained(), artefacts=artefacts))
    answer = ask(matcher, RECENT_MILK)
    assert (answer.state, answer.warnings) == (pb.REACH_STATE_MODEL_NOT_READY, [PURCHASES_UNMEASURED])
    with pytest.raises(RefusedError, match="Purchases have not been measured"):
        matcher.target(resolve(Audience(likely_to_buy=(MILK,)), SCHEMA), 500)


def test_where_nobody_records_purchases_likely_buyers_are_sized_by_their_likes():
    assert shop.matcher().match(Audience(likely_to_buy=("0.0",)), 300).reach.estimate == 300
    assert shop.matcher().match(Audience(bought=(Bought(("0.0",), 30),))).state is ReachState.MODEL_NOT_READY


def test_after_a_flag_match_goes_on_and_nobody_has_bought_the_flagged_category():
    milk = SCHEMA.taxonomy.index[MILK]
    taxonomy = replace(SCHEMA.taxonomy, flagged=np.arange(len(SCHEMA.taxonomy)) == milk)
    matcher = Matcher(in_schema(regulars.trained(), replace(SCHEMA, taxonomy=taxonomy)))
    aisle = Audience(bought=(Bought(("Aisle 0",), 200, times=3),))
    assert matcher.match(aisle).reach.estimate < 0.7 * regulars.matcher().match(aisle).reach.estimate
    assert milk not in matcher.shoppers().purchases.categories


def test_after_a_new_taxonomy_a_critic_round_alone_brings_reach_back():
    schema = schema_of(["Aisle 9 > Kites", *reversed(SHELVES)])
    ids = SCHEMA.taxonomy.ids
    customers = [schema.person([ids[like] for like in person.likes]) for person in regulars.customers()]
    steps = [CriticStep(0.3, training_steps=80, people=8_192)]
    carried = in_schema(regulars.trained(), schema)
    refreshed = run_plan(carried, steps, customers, policy=None, random=np.random.default_rng(0))
    reach = Matcher(refreshed).match(RECENT_MILK).reach
    assert reach.low <= count(regulars.people(), RECENT_MILK) <= reach.high


def test_too_many_purchases_leave_fewer_people_for_every_figure(monkeypatch):
    monkeypatch.setattr(history_model, "MOST_PURCHASES", 20_000)
    matcher = Matcher(regulars.trained())
    assert len(matcher.shoppers().purchases.owners) == pytest.approx(20_000, rel=0.1)
    assert len(matcher.synthetic.people) == len(matcher.shoppers()) < 8_192
    assert matcher.match(RECENT_MILK).reach


def test_synthesize_writes_the_purchases_that_match_counts():
    matcher = regulars.matcher()
    population = from_deployment(regulars.trained(), len(matcher.shoppers()))
    share = count(People.of(SCHEMA.taxonomy, population.people), RECENT_MILK) / len(population)
    assert round(share * matcher.synthetic.reachable) == matcher.match(RECENT_MILK).reach.estimate
