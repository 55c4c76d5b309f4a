"""The mean of points in the Poincare ball."""

import numpy as np

from horoball.arrays import Floats
from horoball.model import geometry

MEAN_ITERATIONS = 50
MEAN_TOLERANCE = 1e-5


def frechet_mean(points: Floats) -> Floats:
    """Return the point that minimises the sum of squared distances d^2 to these.

    At the minimum it is the Lorentz centroid with weights d / sinh d. Iterating that is majorise-minimise:
    d^2 is concave in cosh d, so no step raises the sum.
    """
    lifted = geometry.to_hyperboloid(points)
    mean = geometry.onto_hyperboloid(lifted.sum(axis=0))
    for _ in range(MEAN_ITERATIONS):
        distances = np.arccosh(np.maximum(_cosh_distances(lifted, mean), 1 + geometry.TINY))
        previous, mean = mean, geometry.onto_hyperboloid(distances / np.sinh(distances) @ lifted)
        if np.abs(mean - previous).max() < MEAN_TOLERANCE:
            break
    return geometry.to_ball(mean)


def _cosh_distances(lifted: Floats, others: Floats) -> Floats:
    """Return cosh d, which is minus the Lorentz inner product. `others` has a column per point."""
    return np.asarray(lifted[:, :1] @ others[:1] - lifted[:, 1:] @ others[1:])
