"""The interface that every objective implements, and what all of them share."""

import math
from typing import Protocol

import numpy as np

from horoball.arrays import Floats
from horoball.model.item_matrix import WEIGHTS, ItemMatrix, PersonRows

# Chosen values, with no record of tuning.
CONTRAST = 20.0
"""Scales the inner product, and so sets how far from the origin points must lie to matter."""
PSEUDO_LIKES = 5.0
"""Added at the origin to every centroid, which shrinks the point of a person with few likes."""
DEFAULT_WEIGHTS = np.array([0.0, 1.1, 0.45, 0.45], np.float32)

MAX_LOG_ODDS = 30.0
"""A numerical bound, which keeps sums of odds finite in float32."""


class Objective(Protocol):
    """Built as `SomeObjective(matrix)`, and immutable afterwards.

    Training is Federated Reconstruction (Singhal et al., 2021): a person's point is rebuilt from some of
    their statements, the support, and then held still while the matrix is judged on the rest, the query.
    """

    @property
    def learned_weights(self) -> int:
        """How many of a row's weights it uses, counted from the first."""

    @property
    def learns_points(self) -> bool:
        """Whether training moves the points."""

    @property
    def length(self) -> int:
        """The length of every update."""

    def reconstruct(self, stated: PersonRows, /) -> Floats:
        """Return the person's point in the ball."""

    def log_odds(self, stated: PersonRows, /) -> Floats:
        """Return a new float32 array: per row, the log odds that the person likes that very row."""

    def update(self, stated: PersonRows, random: np.random.Generator, /) -> Floats:
        """Return what the phone adds to a round's sum, as `Scaling` lays it out, before clipping."""


def base_features(matrix: ItemMatrix, stated: PersonRows) -> Floats:
    """Return the features of the weights, with a column per row, and zeros for the branches.

    The bias has 1. A category's activity is log((other likes + 1) / (typical likes + 1)).
    """
    count, typical = len(stated.likes), matrix.typical_likes
    features = np.zeros((WEIGHTS, len(matrix.rows)), np.float32)
    features[0] = 1
    features[1, : matrix.rows.categories] = math.log((count + 1) / (typical + 1))
    features[1, stated.likes] = math.log(max(count, 1) / (typical + 1))
    return features
