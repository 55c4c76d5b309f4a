from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from horoball import limits
from horoball.offers.audience import Audience, Bought, resolve
from horoball.offers.buying import PurchaseIndex
from horoball.private_sum.protocol import NoisySum
from horoball.schema.people import Pairs, People
from horoball.tasks.histories import HistoriesTask
from horoball_sdk.testing import schema_of
from horoball_server.learning.histories.drawing import with_purchases
from horoball_server.learning.histories.fitting import fit
from horoball_server.learning.histories.history_model import HISTORY_MODEL, Effect, HistoryModel
from horoball_server.learning.step import Knowledge
from tests import regulars
from tests.regulars import BOATS, MILK, SCHEMA, SHELVES, TELEVISIONS, TREES

TAXONOMY = SCHEMA.taxonomy
AISLES = tuple(f"Aisle {aisle}" for aisle in range(5))
INPUTS = {"measured": np.arange(len(TAXONOMY), dtype=np.int32), "usual_likes": np.array(10, np.float32)}
TASK = HistoriesTask(SCHEMA, INPUTS)


def likers():
    """Return the customers with their real likes and no purchases, in place of a generator's people."""
    people = regulars.people()
    return People(people.likes, people.dislikes, people.attributes)


def fitted(values, *, noise=6.0, people=None, earlier=None):
    noisy = values + np.random.default_rng(0).normal(scale=noise, size=TASK.length)
    total = NoisySum(noisy, noise, regulars.CUSTOMERS, regulars.CUSTOMERS)
    return fit(TAXONOMY, TASK, total, people or likers(), reporters=regulars.CUSTOMERS, earlier=earlier)


@cache
def real_sum():
    return TASK.tally(regulars.people())[0].to_vector()


@cache
def model():
    return fitted(real_sum())


@cache
def drawn():
    return with_purchases(TAXONOMY, likers(), model().behaviour)


def share(people, condition):
    (resolved,) = resolve(Audience(bought=(condition,)), SCHEMA).bought
    return PurchaseIndex(TAXONOMY, people.purchases).meeting(resolved).mean()


@pytest.mark.parametrize(
    "condition",
    [
        Bought((SHELVES[2],), 90),
        Bought((MILK,), 200, times=4),
        Bought(("Aisle 4",), 200, times=2),
        Bought((TELEVISIONS,), 200, spend_minor=2_500),
        Bought((SHELVES[1],), 200, spend_minor=300),
        Bought(AISLES, 14),
        Bought(AISLES, 90, times=3),
    ],
)
def test_drawn_people_meet_a_condition_about_as_often_as_real_ones(condition):
    assert share(drawn(), condition) == pytest.approx(share(regulars.people(), condition), rel=0.2)


def test_a_season_that_the_drawing_cannot_match_in_full_is_admitted_as_an_error():
    trees = TAXONOMY.index[TREES]
    assert share(drawn(), Bought((TREES,), 30)) > 2 * share(drawn(), Bought((SHELVES[2],), 30))
    errors = model().errors[Effect.RECENCY]
    assert errors[trees] > 3 * np.median(errors)


def test_what_is_liked_and_never_sold_is_hardly_bought():
    assert share(drawn(), Bought((BOATS,), 400)) < 0.05  # A fifth of the customers like boats.


def test_drawn_purchases_are_possible_ones():
    people = drawn()
    histories = people.purchases
    assert (np.diff(histories.owners) >= 0).all()
    assert (histories.days_ago >= 0).all()
    assert (histories.days_ago < histories.recorded_days[histories.owners]).all()
    liked = people.likes.owners * len(TAXONOMY) + people.likes.items
    assert np.isin(histories.owners * len(TAXONOMY) + histories.categories, liked).all()
    assert model().behaviour.recorded_days == pytest.approx(regulars.DAYS, rel=0.1)


def test_a_stored_model_draws_the_same_purchases_every_time():
    stored = Knowledge(SCHEMA, {HISTORY_MODEL: model().to_arrays()})
    first, second = (
        with_purchases(TAXONOMY, likers(), HistoryModel.from_knowledge(stored).behaviour).purchases
        for _ in range(2)
    )
    assert len(first.owners) == pytest.approx(len(drawn().purchases.owners), rel=0.01)
    for name, array in vars(first).items():
        assert np.array_equal(array, getattr(second, name))


def test_a_second_round_adds_to_what_is_known_of_prices_and_not_of_recency():
    again = fitted(real_sum(), earlier=model())
    gains = again.precisions.sum(axis=1) / model().precisions.sum(axis=1)
    assert gains[Effect.AMOUNT] > 1.5
    assert gains[Effect.RECENCY] == pytest.approx(1, rel=0.2)


def test_a_flag_erases_what_was_learned_of_a_category():
    milk = TAXONOMY.index[MILK]
    flagged = replace(TAXONOMY, flagged=np.arange(len(TAXONOMY)) == milk)
    tables = [
        array for array in model().carried_over(TAXONOMY, flagged).to_arrays().values() if array.ndim == 2
    ]
    assert len(tables) == 4
    assert all(table.any() and not table[:, milk].any() for table in tables)


def test_a_new_taxonomy_keeps_what_is_known_by_id_and_a_new_category_follows_its_parent():
    new = schema_of(["Toys > Kites", "Aisle 2 > Radios", *reversed(SHELVES[1:])]).taxonomy
    carried = model().carried_over(TAXONOMY, new)

    def effects(found, taxonomy, category):
        return found.behaviour.effects[:, taxonomy.index[category]].tolist()

    assert effects(carried, new, TELEVISIONS) == effects(model(), TAXONOMY, TELEVISIONS)
    assert effects(carried, new, "Aisle 2 > Radios") == effects(model(), TAXONOMY, "Aisle 2")
    assert not any(effects(carried, new, "Toys > Kites"))
    radios = new.index["Aisle 2 > Radios"]
    assert (carried.errors[:, radios] == model().errors.max(axis=1)).all()
    assert not carried.precisions[:, radios].any()


@pytest.mark.parametrize(("scale", "noise"), [(0, 0), (0, 6), (1, 1e4), (-1, 6), (50, 0)])
@pytest.mark.parametrize("likes", [0, 1, 400])
def test_any_sum_and_any_people_give_a_model_that_can_be_drawn_from(scale, noise, likes):
    people = likers().first(100)
    people = replace(people, likes=Pairs(people.likes.owners[:likes], people.likes.items[:likes]))
    found = fitted(scale * real_sum(), noise=noise, people=people)
    assert all(np.isfinite(array).all() for array in found.to_arrays().values())
    histories = with_purchases(TAXONOMY, people, found.behaviour).purchases
    assert ((histories.days_ago >= 0) & (histories.days_ago < limits.MAX_PURCHASE_DAYS)).all()
    assert (histories.amounts_minor >= 0).all()
