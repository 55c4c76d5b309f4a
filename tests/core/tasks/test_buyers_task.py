"""The model of likely buyers, its task, and the census's count of buyers."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from horoball.model.buyers import LikelyBuyers
from horoball.model.item_model import BUYER_WEIGHTS, ItemModel
from horoball.tasks.buyers import BuyersTask
from horoball.tasks.census import COUNTS_BUYERS, CensusTask
from horoball_sdk.testing import schema_of
from tests.core.second_buyers import SecondBuyers
from tests.tastes import SCHEMA, random_model

VECTORS = json.loads((Path(__file__).parents[3] / "docs/vectors.json").read_text("utf-8"))
MODEL = random_model()
BUYERS = LikelyBuyers(MODEL)
TASK = BuyersTask(SCHEMA, MODEL.to_arrays())
ASKING = {COUNTS_BUYERS: np.array(True)}


def customer(*purchases, schema=SCHEMA, likes=None, recorded_days=200, **stated):
    """Return a person with these pairs of a category and the days since, who by default likes what they bought."""
    ids = [category for category, _ in purchases]
    days = [day for _, day in purchases]
    bought = schema.purchases(ids, days, [100] * len(ids), recorded_days=recorded_days)
    return schema.person(ids if likes is None else likes, **stated, purchases=bought)


def chance(person, category="1.1.1"):
    return BUYERS.scores(person)[SCHEMA.taxonomy.index[category]]


@pytest.mark.parametrize("case", VECTORS["buyers"])
def test_the_vectors(case):
    ids = VECTORS["schema"]["ids"]
    schema = schema_of(ids, VECTORS["schema"]["attributes"])
    person = customer(
        *((ids[row], day) for row, day in case["purchases"]),
        schema=schema,
        likes=[ids[row] for row in case["likes"]],
        dislikes=[ids[row] for row in case["dislikes"]],
        attributes=case["attributes"],
        recorded_days=case["recorded_days"],
    )
    arrays = {name: np.float32(values) for name, values in VECTORS["model"].items()}
    arrays["objective"] = np.frombuffer(b"likelihood", np.uint8)
    if case["buyer_weights"]:
        arrays["buyer_weights"] = np.float32(case["buyer_weights"])
    buyers = LikelyBuyers(ItemModel.from_arrays(schema, arrays))
    client = SecondBuyers(VECTORS["schema"], VECTORS["model"], case)
    for name, both in {
        "next_purchase": (buyers.scores(person), client.next_purchase()),
        "buyers": (BuyersTask(schema, arrays).vector(person), client.buyers()),
        "census": (CensusTask(schema, ASKING).vector(person), client.census_with_buyers()),
    }.items():
        for found in both:
            np.testing.assert_allclose(found, case[name], rtol=1e-4, atol=1e-6, err_msg=name)


def test_the_starting_weights_put_frequent_before_recent_before_lapsed_buyers_and_then_likers():
    people = [
        customer(("1.1.1", 2), ("1.1.1", 9), ("1.1.1", 20)),
        customer(("1.1.1", 2)),
        customer(("1.1.1", 150)),
        customer(likes=["1.1.1"]),
        customer(),
    ]
    assert (np.diff([chance(person) for person in people]) < 0).all()


def test_people_with_no_purchases_are_ranked_as_the_item_model_ranks_them():
    people = [customer(likes=[leaf]) for leaf in ("1.1.2", "1.2.0", "0.0.0", "2.1.4")] + [customer()]
    column = np.array([SCHEMA.taxonomy.index["1.1.1"]])
    buying, liking = (model.scores_of(people, column).ravel() for model in (BUYERS, MODEL))
    assert buying.argsort().tolist() == liking.argsort().tolist()


def test_a_branch_is_at_least_as_likely_as_anything_in_it_and_a_sensitive_one_scores_zero():
    person = customer(*(("1.1.1", day) for day in range(0, 90, 3)), ("3.1.0", 4))
    favouring_the_rare = replace(MODEL, buyer_weights=-np.eye(BUYER_WEIGHTS, dtype=np.float32)[1])
    scores = LikelyBuyers(favouring_the_rare).scores(person)
    children = np.flatnonzero(SCHEMA.taxonomy.depths)
    assert (scores[SCHEMA.taxonomy.parents[children]] >= scores[children]).all()
    assert ((scores == 0) == SCHEMA.taxonomy.sensitive).all()


def test_a_sensitive_purchase_changes_no_chance_and_no_report():
    census = CensusTask(SCHEMA, ASKING)
    for usual in [], [("1.1.1", 3), ("0.1.2", 50)]:
        for read in BUYERS.scores, TASK.vector, census.vector:
            assert (read(customer(*usual)) == read(customer(*usual, ("3.2.1", 5), ("3.2.1", 60)))).all()


def test_what_was_bought_in_the_last_28_days_moves_the_gradient_and_never_the_features():
    earlier = ("1.1.1", 28), ("0.1.2", 50)
    without = TASK.vector(customer(*earlier))
    with_recent = TASK.vector(customer(*earlier, ("1.1.2", 27), ("1.1.1", 0)))
    assert (with_recent[[0, 4]] > without[[0, 4]]).all()
    assert (with_recent[BUYER_WEIGHTS:] == without[BUYER_WEIGHTS:]).all()


@pytest.mark.parametrize("recorded_days", [10, 200])
def test_someone_with_no_purchase_before_the_last_28_days_sends_zeros(recorded_days):
    assert not TASK.vector(customer(("1.1.1", 3), recorded_days=recorded_days)).any()


@pytest.mark.parametrize("weights", [[0] * 11, [np.nan] * 12, [51] * 12])
def test_bad_buyer_weights_are_refused(weights, refused):
    with refused("BAD_PUBLIC_INPUTS", field="buyer_weights"):
        BuyersTask(SCHEMA, {**MODEL.to_arrays(), "buyer_weights": np.float32(weights)})


def test_a_census_that_does_not_ask_for_buyers_is_the_one_that_older_phones_know():
    person = customer(("1.1.1", 3))
    asked = CensusTask(SCHEMA, ASKING).vector(person)
    assert CensusTask(SCHEMA, {}).vector(person).tolist() == asked[:-1].tolist()
