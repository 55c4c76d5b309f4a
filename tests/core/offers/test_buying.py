import json

import numpy as np
import pytest
from google.protobuf import json_format

from horoball.offers.audience import Audience, Bought, resolve
from horoball.offers.buying import PurchaseIndex
from horoball.offers.selection import Threshold, Viewer
from horoball.schema.people import People
from horoball.wire.catalog import audience_from_proto, audience_to_proto
from horoball_readers.audiences import parse_audience
from tests.town import IDS, SCHEMA

TAXONOMY = SCHEMA.taxonomy
COFFEE = Bought(("coffee",), 30)
LAPSED = Audience(bought=(Bought(("coffee",), 180),), not_bought=(COFFEE,))


def shopper(*lines, recorded_days=400, likes=()):
    """Return a person whose purchases are each a category id, days ago and an amount."""
    columns = [[line[place] for line in lines] for place in range(3)]
    return SCHEMA.person(likes, purchases=SCHEMA.purchases(*columns, recorded_days=recorded_days))


def is_in(person, audience):
    return Viewer(SCHEMA, None, person).select(resolve(audience, SCHEMA)) is not None


def test_a_window_ends_today():
    assert is_in(shopper(("espresso", 29, 0)), Audience(bought=(COFFEE,)))
    assert not is_in(shopper(("espresso", 30, 0)), Audience(bought=(COFFEE,)))


def test_times_counts_days_and_not_lines():
    twice = Audience(bought=(Bought(("coffee", "tea"), 30, times=2),))
    assert not is_in(shopper(("espresso", 3, 0), ("tea", 3, 0)), twice)
    assert is_in(shopper(("espresso", 3, 0), ("tea", 4, 0)), twice)


def test_a_sensitive_or_unknown_category_counts_in_no_total():
    person = shopper(("insulin", 0, 900), ("gone", 1, 900), ("tea", 2, 100))
    assert len(person.purchases) == 1
    assert is_in(person, Audience(bought=(Bought(("food",), 30, spend_minor=100),)))
    assert not is_in(person, Audience(bought=(Bought(("food",), 30, spend_minor=101),)))


def test_a_lapsed_buyer_leaves_the_audience_by_buying():
    assert is_in(shopper(("filter", 60, 0)), LAPSED)
    assert not is_in(shopper(("filter", 60, 0), ("espresso", 0, 0)), LAPSED)


def test_a_new_phone_is_not_left_out_by_not_bought_and_is_not_lapsed():
    assert is_in(shopper(recorded_days=2), Audience(not_bought=(COFFEE,)))
    assert not is_in(shopper(recorded_days=2), LAPSED)


def test_many_people_are_judged_as_a_plain_count_judges_each():
    random = np.random.default_rng(0)
    persons = [
        shopper(*zip(random.choice(IDS, 12), random.integers(9, size=12), random.integers(50, size=12)))  # noqa: B905
        for _ in range(60)
    ]
    people = People.from_arrays(People.of(TAXONOMY, [*persons, SCHEMA.person()]).to_arrays()).first(60)
    index = PurchaseIndex(TAXONOMY, people.purchases)
    for category in np.flatnonzero(~TAXONOMY.sensitive):
        written = Bought((IDS[category], "jazz"), 6, times=2, spend_minor=40)
        [condition] = resolve(Audience(bought=(written,)), SCHEMA).bought
        expected = []
        for own in (person.purchases for person in persons):
            counted = own.only(TAXONOMY.below(condition.group.indices)[own.categories] & (own.days_ago < 6))
            expected.append(len(set(counted.days_ago)) >= 2 and counted.amounts_minor.sum() >= 40)
        assert index.meeting(condition).tolist() == expected


def test_likely_buyers_are_cut_by_their_chance_and_need_a_model_and_a_threshold():
    class Buyers:
        def scores(self, person):
            return np.full(len(TAXONOMY), 0.5)

    audience = resolve(Audience(likely_to_buy=("tea", "jazz")), SCHEMA)
    viewer = Viewer(SCHEMA, None, shopper(), buyers=Buyers())
    assert viewer.select(audience, Threshold(1.7)) == pytest.approx(1.75, abs=0.001)
    assert viewer.select(audience, Threshold(1.8)) is None
    assert viewer.select(audience) is None
    assert Viewer(SCHEMA, None, shopper()).select(audience, Threshold(0)) is None


@pytest.mark.parametrize(
    ("audience", "reason", "field"),
    [
        (Audience(bought=(Bought((), 30),)), "EMPTY_GROUP", ".bought[0].any_of"),
        (Audience(not_bought=(Bought((), 30),)), "EMPTY_GROUP", ".not_bought[0].any_of"),
        (Audience(likely_to_buy=()), "EMPTY_GROUP", ".likely_to_buy.any_of"),
        (Audience(bought=(Bought(("asthma",), 30),)), "SENSITIVE_CATEGORY", ".bought[0].any_of"),
        (
            Audience(not_bought=(Bought(("tea", "asthma"), 9),)),
            "SENSITIVE_CATEGORY",
            ".not_bought[0].any_of[1]",
        ),
        (Audience(likely_to_buy=("insulin",)), "SENSITIVE_CATEGORY", ".likely_to_buy.any_of"),
        (Audience(bought=(Bought(("tea",), 0),)), "BAD_PURCHASE_CONDITION", ".bought[0].within_days"),
        (Audience(bought=(Bought(("tea",), 401),)), "BAD_PURCHASE_CONDITION", ".bought[0].within_days"),
        (Audience(bought=(Bought(("tea",), 7, 0),)), "BAD_PURCHASE_CONDITION", ".bought[0].times"),
        (Audience(bought=(Bought(("tea",), 7, 8),)), "BAD_PURCHASE_CONDITION", ".bought[0].times"),
        (Audience(bought=(Bought(("tea",), 7, 1, -1),)), "BAD_PURCHASE_CONDITION", ".bought[0].spend_minor"),
        (
            Audience(bought=(COFFEE,), not_bought=(Bought(("food",), 90),)),
            "CONTRADICTORY_AUDIENCE",
            ".not_bought[0]",
        ),
        (Audience(bought=(COFFEE,) * 17), "AUDIENCE_TOO_LARGE", ".bought"),
    ],
)
def test_a_bad_condition_is_refused_with_its_cause_and_field(audience, reason, field, refused):
    with refused(reason, field=f"audience{field}"):
        resolve(audience, SCHEMA)


def test_conditions_are_read_back_in_words():
    audience = Audience(
        bought=(Bought(("Tea",), 90, 3, 2000),), not_bought=(COFFEE,), likely_to_buy=("jazz",)
    )
    assert resolve(audience, SCHEMA).in_words == (
        'People who bought "Food > Tea" on 3 or more days for a total of at least 2,000 minor units in the last 90 '
        'days, AND have not bought "Food > Coffee" in the last 30 days, AND are likeliest to buy "Music > Jazz" in '
        "the next 28 days"
    )


def test_files_and_messages_have_the_documented_form(tmp_path):
    document = {
        "bought": [{"any_of": ["tea"], "within_days": 90, "times": 3, "spend_minor": 2000}],
        "not_bought": [{"any_of": ["coffee"], "within_days": 30}],
        "likely_to_buy": {"any_of": ["jazz"]},
    }
    audience = Audience(
        bought=(Bought(("tea",), 90, 3, 2000),), not_bought=(COFFEE,), likely_to_buy=("jazz",)
    )
    message = audience_to_proto(audience)
    assert parse_audience(tmp_path, None, document) == audience
    assert parse_audience(tmp_path, None, json.loads(json_format.MessageToJson(message))) == audience
    assert json_format.ParseDict(document, type(message)()) == message
    assert resolve(audience_from_proto(message), SCHEMA).by_id() == audience
