import geoopt
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from horoball.model import geometry

BALL = geoopt.PoincareBall(torch.tensor(1.0, dtype=torch.float64))
LEFT, RIGHT = np.random.default_rng(0).uniform(-0.4, 0.4, (2, 20, 5))
EDGE = np.array([geometry.MAX_NORM, 0, 0], np.float32)
ORIGIN = np.zeros(3, np.float32)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (geometry.distance, BALL.dist),
        (geometry.mobius_add, BALL.mobius_add),
    ],
)
def test_formulas_agree_with_geoopt(ours, theirs):
    assert_allclose(ours(LEFT, RIGHT), theirs(torch.tensor(LEFT), torch.tensor(RIGHT)), atol=1e-7)


def test_the_centroid_agrees_with_geoopt():
    weights = np.linspace(0.1, 2, len(LEFT))
    expected = BALL.weighted_midpoint(torch.tensor(LEFT), torch.tensor(weights))
    assert_allclose(geometry.centroid(LEFT, weights), expected, atol=1e-7)


def test_the_mirror_matrix_agrees_with_mobius_addition():
    mirrored = geometry.to_hyperboloid(RIGHT) @ geometry.mirror(LEFT[0])
    assert_allclose(geometry.to_ball(mirrored), -geometry.mobius_add(-LEFT[0], RIGHT), atol=1e-9)


def test_the_hyperboloid_keeps_distances_and_leads_back():
    left = geometry.to_hyperboloid(LEFT)
    right = geometry.to_hyperboloid(RIGHT)
    assert_allclose(
        geoopt.Lorentz().dist(torch.tensor(left), torch.tensor(right)),
        geometry.distance(LEFT, RIGHT),
        rtol=1e-5,
    )
    assert_allclose(geometry.to_ball(left), LEFT)
    assert_allclose(geometry.from_space(left[:, 1:]), LEFT)


def test_a_limited_move_stays_on_the_geodesic():
    moved = geometry.toward(LEFT, RIGHT, max_distance=1.5)
    whole = geometry.distance(LEFT, RIGHT)
    assert whole.min() < 1.5 < whole.max()
    assert_allclose(geometry.distance(LEFT, moved), np.minimum(whole, 1.5))
    assert_allclose(geometry.distance(LEFT, moved) + geometry.distance(moved, RIGHT), whole)


@pytest.mark.parametrize("left", [ORIGIN, EDGE, -EDGE])
@pytest.mark.parametrize("right", [ORIGIN, EDGE])
def test_float32_stays_finite_at_the_origin_at_equal_points_and_at_the_boundary(left, right):
    inside = [
        geometry.toward(left, right, max_distance=1),
        geometry.centroid(np.stack([left, right])),
    ]
    assert all(
        np.isfinite(result).all() and result.dtype == np.float32
        for result in [*inside, geometry.distance(left, right)]
    )
    assert all(np.linalg.norm(result) < 1 for result in inside)
