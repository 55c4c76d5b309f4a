from dataclasses import replace

import numpy as np
import pytest

from horoball.offers.audience import Audience, Bought, resolve
from horoball.offers.catalog import Listing
from horoball.offers.creative import Creative
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.v1 import campaign_pb2, catalog_pb2, device_pb2, marketer_pb2
from horoball.wire.catalog import audience_to_proto, decode_catalog, timestamp
from horoball_server.coordinator.rules.schema_changes import SchemaChange
from horoball_server.coordinator.services.campaign_messages import campaign_from_proto, in_words
from tests.harness import DAY, SCHEMA

TEA = Bought(("Food > Tea",), 30)
WIN_BACK = Audience(bought=(replace(TEA, within_days=365),), not_bought=(TEA,))


def test_a_win_back_campaign_reaches_a_lapsed_buyer_and_asks_an_older_phone_to_upgrade(world):
    older = world.raw_phones(1, load=False)[0]

    def rounds_for_the_older_phone():
        request = device_pb2.CheckInRequest(protocol_versions=[PROTOCOL_VERSION])
        return [
            terms.protocol_version for terms in world.transport.invoke("CheckIn", request, older.call).rounds
        ]

    assert rounds_for_the_older_phone() == []
    world.launch(WIN_BACK)
    world.settle()
    phone = world.phone()
    phone.record_purchase("Tea", amount_minor=300, id="a", at=world.clock.now() - 60 * DAY)
    result = phone.sync()
    assert (result.upgrade_needed, result.refusals, len(phone.offers())) == (False, [], 1)
    [listing] = decode_catalog(world.transport.download(older.call, older.check_in().catalog_digest))
    assert listing.bid > 0
    assert rounds_for_the_older_phone() == [0]


def test_a_code_cannot_be_aimed_at_an_exact_amount_and_likely_buyers_need_a_size(world, refused):
    exact = Audience(bought=(replace(TEA, spend_minor=1_234),), not_bought=(replace(TEA, spend_minor=1_235),))
    heaviest = Audience(bought=(replace(TEA, spend_minor=900_000),))
    most_frequent = Audience(bought=(replace(TEA, times=25),))
    for audience in exact, heaviest, most_frequent:
        with refused("AUDIENCE_TOO_NARROW"):
            world.launch(audience)
    likely = Audience(likely_to_buy=("Tea",))
    with refused("SIZE_NEEDED", field="size"):
        world.launch(likely)
    saved = {"title": "Likely", "audience": audience_to_proto(likely)}
    with refused("SIZE_NEEDED", field="size"):
        world.marketer.CreateSavedAudience(marketer_pb2.CreateSavedAudienceRequest(saved_audience=saved))


def test_a_goal_and_a_size_with_no_audience_give_the_likeliest_buyers_or_a_refusal(refused):
    def draft(*goals, size=500):
        message = campaign_pb2.Campaign(
            sponsor="Shop",
            creative={"title": "Offer"},
            size=size,
            end_time=timestamp(DAY),
            price_minor=1,
            budget_minor=1,
            experiment=catalog_pb2.Experiment(holdout_percent=10, goals=goals),
        )
        return campaign_from_proto(message, "shop", 0).listing.audience

    assert draft({"event": "visit"}, {"categories": ["Tea"]}) == Audience(likely_to_buy=("Tea",))
    assert draft({"categories": ["Tea"]}, size=0) == Audience()
    with refused("AUDIENCE_NEEDED", field="audience"):
        draft({"event": "visit"})


def changed(**fields):
    return replace(SCHEMA, taxonomy=replace(SCHEMA.taxonomy, **fields))


def test_a_stored_audience_is_read_back_until_a_flag_forbids_it():
    audience = replace(WIN_BACK, likely_to_buy=("Music",))
    assert in_words(audience, SCHEMA) == resolve(audience, SCHEMA).in_words
    flagged = changed(flagged=np.array(SCHEMA.taxonomy.names) == "Tea")
    assert in_words(Audience(not_bought=(TEA,)), flagged) == in_words(Audience(bought=(TEA,)), flagged) == ""


@pytest.mark.parametrize(
    "audience",
    [
        Audience(bought=(Bought(("Music",), 30),)),
        Audience(not_bought=(Bought(("Food",), 30),)),
        Audience(likely_to_buy=("Music",)),
    ],
)
def test_a_moved_category_cannot_widen_a_running_audience(audience, refused):
    index = SCHEMA.taxonomy.index
    parents = SCHEMA.taxonomy.parents.copy()
    parents[index["Food > Tea"]] = index["Music"]
    listing = Listing(
        campaign_id=1, sponsor="Shop", creative=Creative("Offer"), audience=audience, starts_at=0, ends_at=1
    )
    with refused("AUDIENCE_CHANGED"):
        SchemaChange(SCHEMA, changed(parents=parents)).check_audience(listing)
