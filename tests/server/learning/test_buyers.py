"""Learning likely buyers from a made-up shop, and planning for it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from horoball.model.buyers import HORIZON_DAYS, STARTING_WEIGHTS, LikelyBuyers
from horoball.private_sum.policy import Policy
from horoball.private_sum.protocol import NoisySum
from horoball.schema import Schema
from horoball.tasks.buyers import BuyersTask
from horoball_server.learning.buyers.training import BUYER_EVIDENCE, MOST_STEP, BuyersStep
from horoball_server.learning.item_model.carry_over import carry_over
from horoball_server.learning.item_model.census import CensusStep, records_purchases
from horoball_server.learning.item_model.training import TrainingStep
from horoball_server.learning.plan import SPARE_FRACTION, item_steps, plan
from horoball_server.learning.step import ITEM_MODEL, RoundForecast
from horoball_simulator.evaluation.offline import run_period, run_plan
from tests.tastes import APPEAL, LEAVES, SCHEMA, model_of, people, tree, untrained

POLICY = Policy()
LONG_DAYS = 300
SHORT_DAYS = 40


@cache
def shop(count, seed=0):
    """Return customers of a slow shop, and what each buys next. Every other one's phone joined late."""
    random = np.random.default_rng(seed)
    customers = []
    bought_next = np.zeros((count, len(SCHEMA.taxonomy)), bool)
    for number in range(count):
        days = SHORT_DAYS + random.integers(30) if number % 2 else LONG_DAYS
        tastes = APPEAL * random.gamma(0.2, 5, len(LEAVES)) * random.gamma(3, 1 / 3)
        leaves = np.repeat(LEAVES, random.poisson(0.0006 * tastes * (days + HORIZON_DAYS)))
        days_ago = random.integers(-HORIZON_DAYS, days, len(leaves))
        purchases = SCHEMA.purchases(leaves, days_ago, np.ones_like(days_ago), recorded_days=days)
        customers.append(SCHEMA.person(leaves[days_ago >= 0], purchases=purchases))
        bought_next[number, SCHEMA.taxonomy.above(SCHEMA.person(leaves[days_ago < 0]).likes)] = True
    return customers, bought_next


def after(knowledge, steps, persons, seed=0):
    return run_plan(knowledge, steps, persons, policy=POLICY, random=np.random.default_rng(seed))


@cache
def counted():
    return after(untrained(), [CensusStep(0.2)], shop(600)[0])


def weights_of(knowledge):
    return LikelyBuyers(model_of(knowledge)).weights


def predicted_over_bought(knowledge, which=slice(None)):
    customers, bought_next = shop(2_000, seed=1)
    return LikelyBuyers(model_of(knowledge)).scores_of(customers[which]).sum() / bought_next[which].sum()


def fed(knowledge, values, noise):
    return BuyersStep(0.1).consume(
        knowledge, knowledge.artefacts[ITEM_MODEL], NoisySum(values, noise, 1_000, 1_000)
    )


@pytest.mark.slow
def test_one_plan_finds_the_shop_and_fits_its_chances():
    customers, _ = shop(3_000)
    learned = run_period(
        untrained(), customers, policy=POLICY, random=np.random.default_rng(0), planner=item_steps
    )
    unfitted = learned.updated(item_model=replace(model_of(learned), buyer_weights=None).to_arrays())
    assert predicted_over_bought(learned) == pytest.approx(1, abs=0.2)
    assert predicted_over_bought(unfitted) != pytest.approx(1, abs=0.2)


@pytest.mark.slow
def test_instalments_fit_long_histories_and_those_of_phones_that_joined_late():
    learned = after(counted(), [BuyersStep(0.0124)] * 4, shop(6_000)[0])
    for which in slice(0, None, 2), slice(1, None, 2):
        assert predicted_over_bought(learned, which) == pytest.approx(1, abs=0.25)


def test_only_a_census_of_buyers_shows_purchases():
    assert records_purchases(counted())
    assert not records_purchases(untrained())
    assert not records_purchases(after(untrained(), [CensusStep(0.2)], people(600)))


def test_a_census_for_old_phones_does_not_ask_for_buyers_and_forgets_none():
    step = CensusStep(0.2)
    inputs = step.inputs(counted(), RoundForecast(600, 4.0, has_old_phones=True))
    total = NoisySum(np.zeros(len(model_of(counted()).matrix.rows) + 1), 4.0, 600, 600)
    assert inputs == {}
    assert records_purchases(step.consume(counted(), inputs, total))


@pytest.mark.parametrize(("parts", "spent"), [(1, 1), (6, 1 - SPARE_FRACTION)])
def test_only_a_shop_plans_for_buyers_and_with_the_same_census_and_budget(parts, spent):
    likes, buying = (
        plan(known, population=2_000, policy=POLICY, parts=parts) for known in (untrained(), counted())
    )
    assert [sum(step.task == "joint" for step in steps) for steps in (likes, buying)] == [0, 1]
    assert likes[0] == buying[0]
    assert parts * sum(step.fraction for step in buying) == pytest.approx(spent)


def test_a_round_before_any_phone_has_a_past_leaves_the_weights_near_where_they_were():
    noise = np.random.default_rng(0).normal(scale=16, size=BuyersTask.length)
    assert weights_of(fed(counted(), noise, 16)) == pytest.approx(STARTING_WEIGHTS, abs=0.3)
    assert (weights_of(fed(counted(), np.zeros(BuyersTask.length), 0)) == STARTING_WEIGHTS).all()


@pytest.mark.parametrize("seed", range(5))
def test_no_sum_moves_the_weights_far(seed):
    values = np.random.default_rng(seed).standard_cauchy(BuyersTask.length) * 10.0**seed
    assert np.linalg.norm(weights_of(fed(counted(), values, 1)) - STARTING_WEIGHTS) <= MOST_STEP + 1e-5


def test_the_weights_outlast_other_rounds_and_a_new_schema():
    customers, _ = shop(600)
    learned = after(counted(), [BuyersStep(0.5)], customers)
    later = after(learned, [CensusStep(0.1), TrainingStep(0.1)], customers[:200])
    carried = carry_over(later, Schema(tree(5, 2, 3, flagged=["1"])))
    assert (weights_of(learned) != STARTING_WEIGHTS).any()
    assert (weights_of(carried) == weights_of(learned)).all()
    assert carried.artefacts[BUYER_EVIDENCE] is learned.artefacts[BUYER_EVIDENCE]
    assert records_purchases(carried)
