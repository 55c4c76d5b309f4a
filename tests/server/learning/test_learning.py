import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from horoball.model import geometry
from horoball.model.item_matrix import rows_of
from horoball.model.item_model import OBJECTIVES
from horoball.private_sum.policy import Policy
from horoball.private_sum.protocol import NoisySum
from horoball.schema import Attribute, Schema
from horoball.tasks.registry import TASKS
from horoball_server.learning.item_model.carry_over import carry_over
from horoball_server.learning.item_model.census import CensusStep
from horoball_server.learning.item_model.evidence import Evidence, _posterior
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.item_model.training import MAX_POINT_STEP, MAX_WEIGHT_STEP, TrainingStep
from horoball_server.learning.plan import (
    SPARE_FRACTION,
    item_steps,
    least_fraction,
    plan,
    refresh,
    training_plan,
)
from horoball_server.learning.step import RoundForecast
from horoball_simulator.evaluation import ranking
from horoball_simulator.evaluation.offline import run_plan
from horoball_simulator.evaluation.split import split
from tests.tastes import LEAVES, SCHEMA, TRIBE_OF_LEAF, model_of, people, taxonomy_of, tree, untrained

POLICY = Policy()
SPLIT = split(SCHEMA, people(1_500), np.random.default_rng(0))
STEPS = item_steps(untrained(), population=len(SPLIT.training), policy=POLICY)


def after(knowledge, steps, persons=SPLIT.training, policy=POLICY, seed=0):
    return run_plan(knowledge, steps, persons, policy=policy, random=np.random.default_rng(seed))


@cache
def trained():
    return after(untrained(), STEPS)


def auc(knowledge):
    return ranking.quality(SPLIT, model_of(knowledge).scores_of(SPLIT.visible)).auc


def fed(knowledge, step, values, noise):
    """Return what a step makes of a sum that no honest cohort sent."""
    inputs = step.inputs(knowledge, RoundForecast(1_200, noise))
    length = TASKS[step.task].build(SCHEMA, inputs).length
    return step.consume(knowledge, inputs, NoisySum(values(length), noise, 1_200, 1_200))


@pytest.mark.parametrize("population", [0, 100, 2_000, 10**7])
def test_a_plan_spends_exactly_the_learning_share_and_can_be_pickled(population):
    steps = plan(untrained(), population=population, policy=POLICY)
    assert sum(step.fraction for step in steps) == pytest.approx(1, abs=1e-12)
    assert min(step.fraction for step in steps) > 0
    assert pickle.loads(pickle.dumps(steps)) == steps


@pytest.mark.parametrize("parts", [2, 6])
def test_instalments_leave_a_spare_and_run_the_critic_first_until_match_has_people(parts):
    first = plan(untrained(), population=2_000, policy=POLICY, parts=parts)
    later = plan(untrained().updated(synthetic_people={}), population=2_000, policy=POLICY, parts=parts)
    assert parts * sum(step.fraction for step in first) == pytest.approx(1 - SPARE_FRACTION)
    assert [step.task for step in first] == ["census", "critic", "training", "segments"]
    assert later == [first[0], first[2], *refresh(2_000, parts), first[-1]]


def test_planning_does_not_load_torch():
    check = "import sys, horoball_server.learning.plan; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_first_model_prefers_a_likes_siblings_then_its_cousins():
    scores = model_of(untrained()).scores(SCHEMA.person(["1.1.1"]))
    sibling, cousin, stranger = (scores[SCHEMA.taxonomy.index[leaf]] for leaf in ("1.1.2", "1.2.2", "2.2.2"))
    assert sibling > cousin > stranger


def test_the_census_finds_popularity_among_people_who_like_anything():
    truth = np.bincount(
        np.concatenate([person.likes for person in people(1_500)]), minlength=len(SCHEMA.taxonomy)
    )
    counted = after(untrained(), [CensusStep(0.5)], people(1_500) + (SCHEMA.person(),) * 1_500)
    popularity = model_of(counted).matrix.popularity
    assert_allclose(popularity[: len(truth)], truth / 1_500, atol=0.03, rtol=0.2)
    assert_allclose(popularity[len(truth) :], [1 / 6] * 3 + [0] * 2, atol=0.05)


def test_private_training_finds_tastes_that_the_tree_does_not_show():
    assert auc(after(untrained(), STEPS[:1])) < 0.6 < 0.75 < auc(trained())


def test_training_works_without_a_census():
    assert auc(after(untrained(), training_plan(3))) > 0.7


@pytest.mark.parametrize(
    "person", [SCHEMA.person(attributes={"tribe": "1"}), SCHEMA.person((), LEAVES[TRIBE_OF_LEAF != 1][::4])]
)
def test_attributes_or_dislikes_alone_reveal_a_taste(person):
    model = model_of(trained())
    leaves = rows_of(SCHEMA).leaves
    gains = (model.scores(person) / (model.scores(SCHEMA.person()) + 1e-9))[leaves]
    assert np.median(gains[TRIBE_OF_LEAF == 1]) > 1.2 * np.median(gains[TRIBE_OF_LEAF != 1])


def test_a_later_period_goes_on_from_the_last_model():
    later = after(trained(), STEPS[:2], seed=1)
    assert auc(later) > max(auc(trained()) - 0.01, auc(after(untrained(), STEPS[:2], seed=1)))


@pytest.mark.parametrize("start", [untrained, trained])
def test_a_period_that_is_mostly_noise_does_no_harm(start):
    drowned = after(start(), STEPS, SPLIT.training[:100], Policy(epsilon=0.1))
    assert auc(drowned) > auc(start()) - 0.01


def test_500_noisy_rounds_neither_push_points_out_nor_tie_rankings():
    knowledge = trained()
    random = np.random.default_rng(0)
    for _ in range(500):
        knowledge = fed(knowledge, TrainingStep(1), lambda length: random.normal(0, 1_000, length), 1_000)
    scores = model_of(knowledge).scores(SPLIT.visible[0])[~SCHEMA.taxonomy.sensitive]
    assert np.linalg.norm(model_of(knowledge).points, axis=1).max() < 0.9
    assert len(set(scores)) == len(scores)
    assert auc(knowledge) > auc(trained()) - 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("policy", [POLICY, None])
def test_rounds_of_empty_histories_leave_a_valid_model(objective, policy):
    knowledge = after(untrained(objective), STEPS, [SCHEMA.person()] * 100, policy)
    assert np.isfinite(model_of(knowledge).scores(SPLIT.visible[0])).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_gradient_that_is_not_finite_counts_as_zeros(monkeypatch, bad):
    empty = after(untrained(), training_plan(1), [SCHEMA.person()] * 5)
    monkeypatch.setattr(TASKS["training"].build, "vector", lambda task, *_: np.full(task.length, bad))
    spoiled = after(untrained(), training_plan(1), SPLIT.training[:5])
    assert_allclose(model_of(spoiled).points, model_of(empty).points)


def test_no_sum_moves_a_row_further_than_the_limit():
    before = model_of(trained()).matrix
    wild = fed(trained(), TrainingStep(1), lambda length: np.random.default_rng(0).normal(0, 1e6, length), 4)
    moved = model_of(wild).matrix
    # A round also turns all points about the origin, which changes no score. Undo that first.
    left, _, right = np.linalg.svd(moved.points.T @ before.points)
    assert geometry.distance(moved.points @ left @ right, before.points).max() < 1.2 * MAX_POINT_STEP
    assert np.abs(moved.weights - before.weights).max() <= MAX_WEIGHT_STEP + 1e-6


def test_hundreds_of_modified_phones_cannot_ruin_the_model():
    """Three hundred of them spend their whole bounds on the same three values."""

    class Poisoned(TrainingStep):
        def consume(self, knowledge, inputs, total):
            total.values[[20, 500, -1]] += 300 / np.sqrt(3)
            return super().consume(knowledge, inputs, total)

    assert auc(after(trained(), [Poisoned(0.2)])) > auc(trained()) - 0.02


def test_pooling_along_the_tree_is_the_exact_gaussian_posterior():
    taxonomy = tree(2, 2, 3)
    random = np.random.default_rng(0)
    count = len(taxonomy)
    drifts = np.array([[0.5], [0.2], [0.1]])
    evidence = Evidence(random.normal(size=(count, 1)), random.uniform(0, 9, (count, 1)))
    levels = [np.flatnonzero(taxonomy.depths == depth) for depth in range(3)]
    under = np.stack([taxonomy.below(np.array([category])) for category in range(count)], axis=1)
    prior = 0.7 + under * drifts[taxonomy.depths, 0] @ under.T
    expected = prior @ np.linalg.solve(prior + np.diag(1 / evidence.precisions[:, 0]), evidence.means)
    assert_allclose(_posterior(taxonomy.parents, levels, evidence, drifts, np.array([0.7]))[0], expected)


def test_a_new_taxonomy_keeps_what_was_learned_and_training_goes_on():
    ids = [category for category in SCHEMA.taxonomy.ids[::-1] if category != "0.0.0"] + ["1.1.9", "1.1.9.0"]
    schema = Schema(taxonomy_of(ids, flagged=["2.2.2"]), (Attribute("tribe", ("9", "2")),))
    carried = carry_over(trained().updated(other={}), schema)
    old = model_of(trained())
    new = model_of(carried)
    index = schema.taxonomy.index
    assert "other" not in carried.artefacts
    assert (new.points[index["1.2.3"]] == old.points[SCHEMA.taxonomy.index["1.2.3"]]).all()
    assert (new.matrix.points[-1] == old.matrix.points[-3]).all()
    assert 0 < geometry.distance(new.points[index["1.1.9.0"]], new.points[index["1.1"]]) < 0.2
    assert not carried.artefacts["training_evidence"]["precisions"][index["2.2.2"]].any()
    fans = [schema.person(["1.1.9.0", "1.2.3"])] * 300
    later = model_of(after(carried, STEPS, fans))
    assert later.matrix.popularity[index["1.1.9.0"]] > new.matrix.popularity[index["1.1.9.0"]]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("taxonomy", [tree(1), tree(5), tree(*[1] * 16), tree(2, flagged=["0", "1"])])
def test_any_shape_of_tree_can_be_trained(taxonomy):
    schema = Schema(taxonomy)
    knowledge = first_knowledge(schema)
    steps = item_steps(knowledge, population=10**5, policy=POLICY)
    model = model_of(after(knowledge, steps, [schema.person(["0"])] * 100, Policy(epsilon=50)))
    assert np.isfinite(model.scores(schema.person())).all()


@pytest.mark.parametrize("parts", [1, 2, 6])
@pytest.mark.parametrize("population", [100, 10**4, 10**7])
def test_no_round_spends_less_than_the_floor_that_settings_are_checked_against(population, parts):
    steps = plan(untrained(), population=population, policy=POLICY, parts=parts)
    assert min(step.fraction for step in steps) >= least_fraction(parts)
