"""Poincare k-means: Lloyd's algorithm with hyperbolic distances, and Frechet means for centres."""

import numpy as np

from horoball.arrays import Floats
from horoball.model import geometry
from horoball.tasks.segments import distances

# Bounds on work.
STARTS = 3
LLOYD_ITERATIONS = 25
MEAN_ITERATIONS = 50
MEAN_TOLERANCE = 1e-5


def k_means(points: Floats, count: int, random: np.random.Generator, start: Floats | None = None) -> Floats:
    """Return `count` centres for points of the Poincare ball, from the best of a few random starts.

    `start` gives the first few centres to start from, and each keeps its place in the result.
    """
    given = np.empty((0, points.shape[1])) if start is None else start
    starts = STARTS if len(given) < count else 1
    found = [_settled(points, _seeded(points, given, count, random)) for _ in range(starts)]
    return min(found, key=lambda centres: float((distances(points, centres).min(axis=1) ** 2).sum()))


def _seeded(points: Floats, centres: Floats, count: int, random: np.random.Generator) -> Floats:
    """Add centres until there are `count`. Each is a point drawn by its squared distance from the rest (k-means++)."""
    while len(centres) < count:
        gaps = distances(points, centres).min(axis=1) if len(centres) else np.ones(len(points))
        weights = gaps**2 + geometry.TINY
        centres = np.vstack([centres, points[random.choice(len(points), p=weights / weights.sum())]])
    return centres


def _settled(points: Floats, start: Floats) -> Floats:
    """Move each centre to the Frechet mean of the points nearest it, until no point changes its centre."""
    centres = start.copy()
    labels = np.full(len(points), -1)
    for _ in range(LLOYD_ITERATIONS):
        previous = labels
        labels = distances(points, centres).argmin(axis=1)
        if np.array_equal(labels, previous):
            break
        for label in np.unique(labels):
            centres[label] = frechet_mean(points[labels == label])
    return centres


def frechet_mean(points: Floats) -> Floats:
    """Return the point of the Poincare ball that minimises the sum of squared distances d^2 to the given points.

    At the minimum it is the Lorentz centroid with weights d / sinh d. Iterating that is majorise-minimise:
    d^2 is concave in cosh d, so no step raises the sum.
    """
    lifted = geometry.to_hyperboloid(points)
    mean = geometry.onto_hyperboloid(lifted.sum(axis=0))
    for _ in range(MEAN_ITERATIONS):
        coshes = lifted[:, :1] @ mean[:1] - lifted[:, 1:] @ mean[1:]  # Minus the Lorentz inner product.
        distances = np.arccosh(np.maximum(coshes, 1 + geometry.TINY))
        previous = mean
        mean = geometry.onto_hyperboloid(distances / np.sinh(distances) @ lifted)
        if np.abs(mean - previous).max() < MEAN_TOLERANCE:
            break
    return geometry.to_ball(mean)
