"""The paper's objectives, through the rounds that a deployment runs."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from horoball.model import geometry
from horoball.private_sum.policy import Policy
from horoball.schema import Schema
from horoball_server.learning.item_model.carry_over import carry_over
from horoball_server.learning.plan import plan
from horoball_server.learning.step import ITEM_MODEL, Knowledge
from horoball_simulator.evaluation import ranking
from horoball_simulator.evaluation.offline import run_plan
from horoball_simulator.evaluation.split import split, table
from tests.tastes import LEAVES, SCHEMA, model_of, people, taxonomy_of, untrained

SPLIT = split(SCHEMA, people(1_500), np.random.default_rng(0))
learning = pytest.mark.parametrize("objective", ["factorisation", "hyperml"])


def after_instalments(knowledge, count, persons=SPLIT.training):
    steps = plan(knowledge, population=len(persons), policy=Policy(), parts=3)
    steps = [step for step in steps if step.task != "critic"] * count
    return run_plan(knowledge, steps, persons, policy=Policy(), random=np.random.default_rng(0))


@cache
def trained(objective):
    return after_instalments(untrained(objective), 3)


def auc(model):
    return ranking.quality(SPLIT, model.scores_of(SPLIT.visible)).auc


@learning
def test_the_points_find_tastes_that_popularity_and_activity_do_not_show(objective):
    model = model_of(trained(objective))
    at_origin = replace(model, matrix=replace(model.matrix, points=np.zeros_like(model.matrix.points)))
    assert auc(at_origin) < 0.6 < 0.72 < auc(model)


@learning
def test_scores_are_chances(objective):
    leaves = np.array([SCHEMA.taxonomy.index[leaf] for leaf in LEAVES])
    unseen = people(500, seed=1)
    scores = model_of(trained(objective)).scores_of(unseen, leaves)
    liked = table([person.likes for person in unseen], len(SCHEMA.taxonomy))[:, leaves]
    for half in scores < np.median(scores), scores >= np.median(scores):
        assert scores[half].mean() == pytest.approx(liked[half].mean(), abs=0.05)


def test_the_average_keeps_the_taxonomys_distances():
    before, after = (model_of(knowledge).points for knowledge in (untrained("average"), trained("average")))
    assert_allclose(
        geometry.distance(after[:, None], after), geometry.distance(before[:, None], before), atol=0.02
    )


@learning
def test_training_goes_on_in_a_new_taxonomy(objective):
    schema = Schema(taxonomy_of([*SCHEMA.taxonomy.ids, "1.1.9"], flagged=["3.2"]), SCHEMA.attributes)
    carried = carry_over(trained(objective), schema)
    fan = schema.person(["1.1.9", "1.2.3"])
    new = -1
    later = model_of(after_instalments(carried, 1, [fan] * 300))
    assert later.objective_name == objective
    assert later.scores(fan)[new] > 2 * model_of(carried).scores(fan)[new]


@learning
def test_training_goes_on_from_a_model_stored_without_evidence(objective):
    stored = Knowledge(SCHEMA, {ITEM_MODEL: trained(objective).artefacts[ITEM_MODEL]})
    assert auc(model_of(after_instalments(stored, 1))) > 0.7
