"""Hyperbolic space of curvature -1, in NumPy.

Points are stored in the Poincare ball (Nickel and Kiela, 2017), moved by Mobius addition (Ganea, Becigneul
and Hofmann, 2018) and averaged on the Lorentz hyperboloid (Law et al., 2019), where coordinate 0 is time and
the rest are space. Coordinates run along the last axis, functions broadcast over the others, and float32
stays float32.
"""

import numpy as np

from horoball.arrays import Floats

# Numerical bounds.
MAX_NORM = 0.999
"""The greatest norm of a point in the Poincare ball.

Such a point is 2 artanh(0.999) = 7.6 from the origin, where 1 - |x|^2 keeps about four digits in float32.
"""
TINY = 1e-12
"""A tiny number that replaces a zero divisor, where the quotient is multiplied by zero anyway."""


def inner(left: Floats, right: Floats) -> Floats:
    """Return Euclidean inner products, keeping the last axis so that they scale points."""
    return np.asarray(np.einsum("...i,...i->...", left, right)[..., None])


def capped(points: Floats, max_norm: float = MAX_NORM) -> Floats:
    """Pull points back to a greatest norm, by scaling each point x by min(1, max_norm / |x|)."""
    return points * (max_norm / np.maximum(np.sqrt(inner(points, points)), max_norm))


def to_hyperboloid(points: Floats) -> Floats:
    """Lift each point x of the Poincare ball to the hyperboloid: (1 + |x|^2, 2x) / (1 - |x|^2)."""
    stretch = 2 / (1 - inner(points, points))
    return np.asarray(np.concatenate([stretch - 1, stretch * points], axis=-1))


def from_space(space: Floats) -> Floats:
    """Map space coordinates s on the hyperboloid to the Poincare ball: s / (1 + sqrt(1 + |s|^2))."""
    return np.asarray(space / (1 + np.sqrt(1 + inner(space, space))))


def to_ball(lifted: Floats) -> Floats:
    """Map points of the hyperboloid back to the Poincare ball: space / (1 + time)."""
    return lifted[..., 1:] / (1 + lifted[..., :1])


def onto_hyperboloid(total: Floats) -> Floats:
    """Scale a sum of points of the hyperboloid back onto it, which gives their centroid."""
    time = total[..., :1]
    space = total[..., 1:]
    return total / np.sqrt(np.maximum(time * time - inner(space, space), TINY))


def centroid(points: Floats, weights: Floats | None = None) -> Floats:
    """Return the centroid of points: the point of least weighted squared Lorentzian distance (Law et al., 2019).

    It is their weighted sum on the hyperboloid, scaled back onto it. Weights are not negative, and a matrix
    of them gives one centroid per row. No points, or weights of zero, give the origin.
    """
    lifted = to_hyperboloid(np.asarray(points, np.float64))
    total = lifted.sum(axis=0) if weights is None else weights @ lifted
    return to_ball(onto_hyperboloid(total)).astype(points.dtype)


def mirror(centre: Floats) -> Floats:
    """Return the Lorentz matrix M of the point reflection that swaps `centre` and the origin.

    `to_hyperboloid(x) @ M` equals `to_hyperboloid(-mobius_add(-centre, x))`.
    """
    lifted = to_hyperboloid(centre)
    lifted[0] += 1
    matrix = np.outer(lifted, lifted / lifted[0])
    matrix[1:] *= -1
    return matrix - np.eye(len(lifted), dtype=lifted.dtype)


def distance(left: Floats, right: Floats) -> Floats:
    """Return the geodesic distance in the Poincare ball: 2 arcsinh(|x - y| / sqrt((1 - |x|^2) (1 - |y|^2))).

    It equals the usual arccosh form (Han et al., 2023, equation 1), and stays accurate for near points.
    """
    gap = left - right
    room = (1 - inner(left, left)) * (1 - inner(right, right))
    return np.asarray(2 * np.arcsinh(np.sqrt(inner(gap, gap) / room))[..., 0])


def mobius_add(left: Floats, right: Floats) -> Floats:
    """Return the Mobius sum of x and y: where y lands when the origin is translated to x.

    ((1 + 2 x.y + |y|^2) x + (1 - |x|^2) y) / (1 + 2 x.y + |x|^2 |y|^2)
    """
    cross = 2 * inner(left, right)
    left_squared = inner(left, left)
    right_squared = inner(right, right)
    total = (1 + cross + right_squared) * left + (1 - left_squared) * right
    return total / np.maximum(1 + cross + left_squared * right_squared, TINY)


def toward(points: Floats, targets: Floats, *, max_distance: float) -> Floats:
    """Move each point along the geodesic to its target, stopping after `max_distance`."""
    offset = capped(mobius_add(-points, targets), float(np.tanh(max_distance / 2)))
    return capped(mobius_add(points, offset))
