from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from horoball import limits
from horoball.model import geometry
from horoball.model.item_matrix import rows_of
from horoball.model.item_model import OBJECTIVES, ItemModel
from horoball.model.objectives import likelihood
from horoball.model.objectives.objective import CONTRAST, DEFAULT_WEIGHTS
from horoball.model.objectives.queries import Queries
from horoball.model.objectives.scaling import Scaling
from horoball.tasks.census import CensusTask
from horoball.tasks.training import TrainingTask
from tests.tastes import SCHEMA, random_model

INDEX = SCHEMA.taxonomy.index
PERSON = SCHEMA.person(["0.0.0", "0.0.1", "1.2.3", "2.1"], ["0.0.2", "3.0.0"], {"tribe": "1"})
EVERYTHING = SCHEMA.taxonomy.ids
EVERY_ROW = Queries.every_row(rows_of(SCHEMA))
EXTREMES = [SCHEMA.person(), SCHEMA.person(["0"]), SCHEMA.person(EVERYTHING), SCHEMA.person((), EVERYTHING)]


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("points", lambda points: np.where(points == points[3, 1], np.float32("nan"), points)),
        ("points", lambda points: points[1:]),
        ("points", lambda points: points[:, :0]),
        ("points", lambda points: points * 4),
        ("points", lambda points: points * 1e38),
        ("points", lambda points: points.astype(np.float64)),
        ("weights", lambda weights: weights * 1e6),
        ("popularity", np.zeros_like),
        ("popularity", np.ones_like),
        ("objective", lambda name: name + 128),
    ],
)
def test_a_bad_model_is_refused_before_any_person_is_read(refused, name, spoil):
    arrays = random_model().to_arrays()
    with refused("UNKNOWN_OBJECTIVE" if name == "objective" else "BAD_PUBLIC_INPUTS", field=name):
        TrainingTask(SCHEMA, {**arrays, name: spoil(arrays[name])})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("radius", [0, geometry.MAX_NORM])
@pytest.mark.parametrize("weight", [-limits.MAX_WEIGHT, limits.MAX_WEIGHT])
def test_the_most_extreme_valid_models_give_finite_results(objective, radius, weight):
    arrays = random_model(objective, radius).to_arrays()
    arrays["weights"][:] = weight
    model = ItemModel.from_arrays(SCHEMA, arrays)
    task = TrainingTask(SCHEMA, arrays)
    for person in [PERSON, *EXTREMES]:
        vector = task.vector(person)
        scores = model.scores(person)
        assert vector.shape == (task.length,)
        assert np.isfinite(vector).all()
        assert 0 <= scores.min() <= scores.max() <= 1
        assert np.linalg.norm(model.reconstruct(person)) < 1


def test_dislikes_among_points_crowded_at_the_boundary_leave_a_person_inside_the_ball():
    arrays = random_model().to_arrays()
    arrays["points"] = np.full((len(arrays["points"]), 256), geometry.MAX_NORM / 16, np.float32)
    person = SCHEMA.person(dislikes=SCHEMA.taxonomy.ids)
    assert np.linalg.norm(ItemModel.from_arrays(SCHEMA, arrays).reconstruct(person)) < 0.01


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_someone_who_stated_nothing_is_at_the_origin_and_sends_zeros(objective):
    model = random_model(objective)
    assert not model.reconstruct(SCHEMA.person()).any()
    assert not TrainingTask(SCHEMA, model.to_arrays()).vector(SCHEMA.person()).any()


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_sensitive_rows_score_zero_and_get_no_update(objective):
    model = random_model(objective)
    update = model.objective.update(model.matrix.rows.of_person(PERSON))
    untouched = ~Scaling(model.matrix, EVERY_ROW).unpack(update, 0).gradient.any(axis=1)
    assert ((model.scores(PERSON) == 0) == SCHEMA.taxonomy.sensitive).all()
    assert untouched.tolist() == [*SCHEMA.taxonomy.sensitive, False, False, False, True, True]


def test_a_like_an_unknown_and_a_dislike_are_three_different_things():
    model = random_model(radius=0)
    sibling = ["0.0.1"]
    stances = SCHEMA.person(sibling), SCHEMA.person(["3.0.0"]), SCHEMA.person(["3.0.0"], sibling)
    liked, unknown, disliked = model.scores_of(stances, np.array([INDEX["0.0.0"]]))[:, 0]
    assert liked > unknown > disliked


def test_a_dislike_covers_its_branch():
    model = random_model()
    below = INDEX["1.0.4"]
    assert model.scores(SCHEMA.person((), ["1"]))[below] < model.scores(SCHEMA.person())[below] / 100


def test_a_category_scores_above_everything_under_it():
    scores = random_model().scores(PERSON)
    parents = SCHEMA.taxonomy.parents
    assert (scores[parents] > scores)[(parents >= 0) & ~SCHEMA.taxonomy.sensitive[parents]].all()


@pytest.mark.parametrize("kind", ["likes", "dislikes"])
@pytest.mark.parametrize("objective", ["likelihood", "hyperml"])
def test_no_statement_is_evidence_for_itself(kind, objective):
    model = random_model(objective)
    stated = model.matrix.rows.of_person(PERSON)
    for row in getattr(stated, kind):
        support = replace(stated, **{kind: np.setdiff1d(getattr(stated, kind), row)})
        assert model.objective.log_odds(stated)[row] == pytest.approx(
            model.objective.log_odds(support)[row], abs=1e-5
        )


def test_the_likelihood_gradient_agrees_with_autograd():
    model = random_model()
    objective = model.objective
    stated = model.matrix.rows.of_person(PERSON)
    count = len(EVERYTHING)
    scaling = Scaling(model.matrix, EVERY_ROW)
    sums = scaling.unpack(objective.update(stated), 0)
    evidence = objective._predict(stated, stated).evidence
    supports = [
        replace(PERSON, likes=np.setdiff1d(PERSON.likes, row), dislikes=np.setdiff1d(PERSON.dislikes, row))
        for row in range(count)
    ]
    people = torch.tensor(
        geometry.to_hyperboloid(np.stack([model.reconstruct(support) for support in supports]))[:, 1:]
    )
    space = torch.tensor(CONTRAST * geometry.to_hyperboloid(model.points)[:, 1:], requires_grad=True)
    weights = torch.tensor(model.matrix.weights[:count] + DEFAULT_WEIGHTS, requires_grad=True)
    log_odds = (weights * torch.tensor(evidence[:, :count].T)).sum(1) + (space * people).sum(1).asinh()
    liked = torch.zeros(count)
    costs = torch.ones(count)
    liked[PERSON.likes] = 1
    costs[PERSON.dislikes] = likelihood.DISLIKE_LOSS
    log_odds = log_odds + torch.logit(torch.tensor(model.matrix.popularity[:count]))
    torch.nn.functional.binary_cross_entropy_with_logits(log_odds, liked, costs, reduction="sum").backward()
    expected = -torch.hstack([weights.grad, space.grad]).numpy() * model.matrix.rows.usable[:count, None]
    assert_allclose((sums.gradient * scaling.spreads)[:count], expected, atol=1e-5)


def test_the_census_never_needs_clipping():
    task = CensusTask(SCHEMA, {})
    everything = replace(EXTREMES[2], attributes=np.array([2, 1]))
    norms = [np.linalg.norm(task.vector(person)) for person in (PERSON, everything)]
    assert 0.95 < min(norms) <= max(norms) <= 1
