"""Rounds that ask only for what they can learn, and models that keep only the digits that count."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from horoball.model import geometry
from horoball.model.item_model import ItemModel
from horoball.private_sum.policy import Policy
from horoball.schema import Schema
from horoball.schema.people import People
from horoball.tasks.facts import Facts
from horoball.tasks.training import TrainingInputs
from horoball.wire.downloads import deflated
from horoball.wire.public import encode_arrays
from horoball_server.learning.generator import features
from horoball_server.learning.item_model import training
from horoball_server.learning.item_model.census import CensusStep
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.item_model.rounding import rounded
from horoball_server.learning.item_model.training import TRAINING_EVIDENCE, TrainingStep
from horoball_server.learning.plan import training_plan
from horoball_server.learning.step import ITEM_MODEL, RoundForecast
from horoball_simulator.evaluation.offline import run_plan
from tests import tastes
from tests.tastes import model_of, random_model, tree

SCHEMA = Schema(tree(12, 30, flagged=["11"]))
"""Each branch has three common leaves and a long tail. Shoppers prefer the even branches or the odd ones."""
IDS = np.array(SCHEMA.taxonomy.ids)
BRANCHES, PLACES = np.divmod(np.arange(360), 30)
LEAVES = np.arange(12, 372)
COMMON = LEAVES[(PLACES < 3) & (BRANCHES < 11)]
STEP = TrainingStep(0.3)
FORECAST = RoundForecast(1_500, 4.0)


@pytest.fixture(autouse=True)
def no_floor(monkeypatch):
    """Leave the choice of rows to the signal, although this taxonomy is small."""
    monkeypatch.setattr(training, "FEWEST_ROWS", 1)


@cache
def shoppers():
    random = np.random.default_rng(0)
    chances = [np.where(PLACES < 3, 0.4, 0.002) * np.where(side == BRANCHES % 2, 1, 0.1) for side in (0, 1)]
    return [SCHEMA.person(IDS[LEAVES[random.random(360) < chances[number % 2]]]) for number in range(1_500)]


def after(knowledge, *steps):
    return run_plan(knowledge, steps, shoppers(), policy=Policy(), random=np.random.default_rng(0))


@cache
def counted():
    return after(first_knowledge(SCHEMA, dimensions=4), CensusStep(0.3))


@cache
def trained():
    return after(counted(), STEP, STEP)


def rows(forecast=FORECAST, step=STEP):
    return TrainingInputs.from_arrays(SCHEMA, step.inputs(counted(), forecast)).queries.rows


def test_a_noisy_round_trains_the_common_rows_and_few_others():
    assert set(COMMON) <= set(rows())
    assert len(rows()) < 2 * len(COMMON)


def test_a_stronger_signal_trains_more_rows_and_at_last_all():
    few, more, most = (set(rows(RoundForecast(cohort, 4.0))) for cohort in (1_500, 45_000, 10**8))
    assert few < more < most == set(range(len(IDS)))


@pytest.mark.parametrize(("fewest", "expected"), [(100, range(100, 120)), (350, [len(IDS)])])
def test_a_round_trains_at_least_the_fewest_rows(monkeypatch, fewest, expected):
    monkeypatch.setattr(training, "FEWEST_ROWS", fewest)
    assert len(rows()) in expected


def test_a_load_test_and_a_round_for_old_phones_train_every_row():
    assert len(rows(step=training_plan(1)[0])) == len(IDS)
    assert len(rows(replace(FORECAST, has_old_phones=True))) == len(IDS)


def test_a_row_that_is_left_out_gains_no_evidence_and_learns_from_its_branch():
    left_out = np.setdiff1d(LEAVES[BRANCHES < 11], rows())
    assert trained().artefacts[TRAINING_EVIDENCE]["precisions"][left_out].max() < 1e-6

    def preferences(knowledge):
        """Return how much more a fan of branch 0 likes each leaf than a fan of branch 1, in log odds."""
        even, odd = (
            model_of(knowledge).scores(SCHEMA.person([f"{side}.0", f"{side}.1", f"{side}.2"]))
            for side in (0, 1)
        )
        return np.log(even[left_out] / odd[left_out])

    branches = SCHEMA.taxonomy.parents[left_out]
    wanted = np.where(branches % 2, -1, 1)
    elsewhere = branches >= 2
    assert (preferences(counted()) * wanted > 0)[elsewhere].mean() < 0.8
    assert (preferences(trained()) * wanted > 0)[elsewhere].mean() > 0.95


def test_a_trained_model_deflates_to_under_half():
    content = encode_arrays(trained().artefacts[ITEM_MODEL])
    assert len(deflated(content)) < 0.4 * len(content)


def test_rounding_hardly_moves_a_score():
    model = random_model()
    person = tastes.people(10)[0]
    scores = ItemModel.from_arrays(tastes.SCHEMA, rounded(model)).scores(person)
    np.testing.assert_allclose(scores, model.scores(person), rtol=0.03)


@pytest.mark.parametrize("popularity", [1e-6, 0.95])
def test_a_model_at_its_limits_is_still_valid_once_rounded(popularity):
    model = random_model(radius=geometry.MAX_NORM)
    matrix = replace(model.matrix, popularity=np.full_like(model.matrix.popularity, popularity))
    stored = ItemModel.from_arrays(tastes.SCHEMA, rounded(replace(model, matrix=matrix)))
    assert np.abs(stored.matrix.points - matrix.points).max() < 0.001


def test_the_critic_looks_for_dislikes_among_the_commonest_categories_until_it_has_seen_some():
    facts = Facts(SCHEMA)

    def measured(people):
        weights = features.choose(facts, People.of(SCHEMA.taxonomy, people), noise=0.002).weights
        return np.flatnonzero(weights[facts.dislikes])

    unseen = measured(shoppers())
    assert set(COMMON) <= set(unseen)
    assert len(unseen) <= features.MOST_UNSEEN_DISLIKES
    assert len(measured([*shoppers(), SCHEMA.person((), ["0.29"])])) == (~SCHEMA.taxonomy.sensitive).sum()
