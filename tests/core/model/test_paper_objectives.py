"""Tests that the update of each of the paper's objectives is the gradient of the loss that its docstring states."""

import geoopt
import numpy as np
import torch
from numpy.testing import assert_allclose

from horoball.model.item_matrix import WEIGHTS
from horoball.model.objectives import paper
from horoball.model.objectives.objective import CONTRAST, PSEUDO_LIKES
from horoball.model.objectives.queries import Queries
from horoball.model.objectives.scaling import Scaling
from tests.tastes import SCHEMA, random_model

BALL = geoopt.PoincareBall(torch.tensor(1.0, dtype=torch.float64))
PERSON = SCHEMA.person(["0.0.0", "0.0.1", "1.2.3", "2.1"], ["0.0.2", "3.0.0"], {"tribe": "1"})


class UpdateCase:
    """One person's update under a random model, with the values that the phone computed it from."""

    def __init__(self, objective):
        model = random_model(objective)
        scaling = Scaling(model.matrix, Queries.every_row(model.matrix.rows))
        points = torch.tensor(model.matrix.points, dtype=torch.float64)
        self.usable = model.matrix.rows.usable
        self.stated = model.matrix.rows.of_person(PERSON)
        self.positives = np.concatenate([self.stated.likes, self.stated.values])
        _, self.chances, self.placement, self.log_odds = model.objective._predict(self.stated)
        update = model.objective.update(self.stated)
        self.sent = scaling.unpack(update, 0).gradient * scaling.spreads
        self.space = (2 * points / (1 - points.square().sum(1, keepdim=True))).requires_grad_()
        self.supports = torch.tensor(self.placement.supports)
        self.ratings = np.zeros(len(points))
        self.ratings[self.positives] = 1
        self.ratings[self.stated.dislikes] = -1


def in_ball(space):
    return space / (1 + (1 + space.square().sum(1, keepdim=True)).sqrt())


def test_hyperml_descends_the_mean_loss_of_every_triplet():
    case = UpdateCase("hyperml")
    rows = in_ball(case.space)
    people = in_ball(case.supports)
    apart = BALL.dist(people, rows)
    gaps = apart**2 - BALL.dist0(rows) ** 2 - BALL.dist0(people) ** 2
    flat = 2 * (BALL.logmap0(people) - BALL.logmap0(rows)).norm(dim=1)
    distortions = paper.DISTORTION_WEIGHT * (apart - flat).abs() / flat
    hinges = (paper.MARGIN + gaps[case.positives, None] - gaps).relu()
    draws = case.chances * np.select([case.ratings == 0, case.ratings < 0], [1, paper.DISLIKE_DRAWS])
    losses = (hinges + distortions[case.positives, None] + distortions) @ torch.tensor(draws / draws.sum())
    losses.sum().backward()
    assert 0.1 < (hinges > 0).double().mean() < 0.9
    assert_allclose(case.sent[:, WEIGHTS:], -case.space.grad / 2, atol=1e-6)


def test_factorisation_descends_the_weighted_squared_error():
    case = UpdateCase("factorisation")
    ratings = torch.tensor(case.ratings)[case.usable]
    chances = torch.tensor(case.chances)[case.usable]
    variances = chances * (1 - chances)
    closeness = CONTRAST * (case.space * case.supports).sum(1)[case.usable]
    ((ratings - chances - variances * closeness) ** 2 / (2 * variances)).sum().backward()
    assert_allclose(case.sent[:, WEIGHTS:], -case.space.grad / CONTRAST, atol=1e-6)


def test_factorisation_fits_the_person_by_ridge_regression():
    case = UpdateCase("factorisation")
    count = len(SCHEMA.taxonomy)
    expected = case.chances.copy()
    expected[:count] *= len(PERSON.likes) / expected[:count].sum()
    features = CONTRAST * case.space.detach().numpy()
    variances = case.chances * (1 - case.chances)
    ridge = CONTRAST * (len(PERSON.likes) + len(PERSON.dislikes) + PSEUDO_LIKES)

    def fit(surprises):
        return np.linalg.solve(features.T * variances @ features + ridge * np.eye(4), surprises @ features)

    surprises = case.ratings - expected
    like = PERSON.likes[0]
    assert_allclose(case.placement.point, fit(surprises))
    assert_allclose(case.placement.supports[like], fit(surprises * (np.arange(len(surprises)) != like)))


def test_the_average_teaches_the_bias_its_logistic_residual_and_the_points_nothing():
    case = UpdateCase("average")
    residuals = (case.ratings > 0) - 1 / (1 + np.exp(-case.log_odds))
    assert_allclose(case.sent[:, 0], residuals * case.usable, atol=1e-6)
    assert not case.sent[:, 2:].any()
