"""The interface that every objective implements, and what all of them share."""

import math
from typing import Protocol

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.model.item_matrix import WEIGHTS, ItemMatrix, PersonRows
from horoball.model.objectives.queries import Queries

# Chosen values, with no record of tuning.
CONTRAST = 20.0
"""The scale of the inner product of a row and a person, which sets how far out points must lie to matter."""
PSEUDO_LIKES = 5.0
"""The number of likes at the origin that are added to every centroid, to shrink a person with few likes."""
DEFAULT_WEIGHTS = np.array([0.0, 1.1, 0.45, 0.45], np.float32)
"""The weights of a row before any training: its bias, then those of activity and of its two branches."""

MAX_LOG_ODDS = 30.0
"""The bound on predicted log odds, which keeps sums of odds finite in float32."""


class Objective(Protocol):
    """A way to place a person, score them and compute their update, from one item matrix that it never changes.

    Training is Federated Reconstruction (Singhal et al., 2021): a person's point is rebuilt from some of
    their statements, the support, and then held still while the matrix is judged on the rest, the query.
    An objective is built for some `Queries`, which are the only rows that it predicts and trains.
    """

    @property
    def learned_weights(self) -> int:
        """The number of a row's weights that the objective uses, counted from the first."""

    @property
    def learns_points(self) -> bool:
        """Whether training with this objective moves the rows' points."""

    @property
    def length(self) -> int:
        """The number of values in a phone's update to the item matrix."""

    def reconstruct(self, stated: PersonRows, /) -> Floats:
        """Return the person's point in the ball."""

    def log_odds(self, stated: PersonRows, /) -> Floats:
        """Return the log odds that the person likes each query's row itself, in a new float32 array."""

    def update(self, stated: PersonRows, /) -> Floats:
        """Return what the phone adds to a round's sum, as `Scaling` lays it out, before clipping."""


def base_features(matrix: ItemMatrix, queries: Queries, liked: Ints, likes: int) -> Floats:
    """Return the features that a row's weights multiply, with a column per query, and zeros for the branches.

    The person has `likes` likes in all, and `liked` holds the columns of those that are queries. The bias has 1. A
    category's activity is log((other likes + 1) / (typical likes + 1)).
    """
    typical = matrix.typical_likes
    features = np.zeros((WEIGHTS, len(queries)), np.float32)
    features[0] = 1
    features[1, : queries.categories] = math.log((likes + 1) / (typical + 1))
    features[1, liked] = math.log(max(likes, 1) / (typical + 1))
    return features


def full_weights(matrix: ItemMatrix) -> Floats:
    """Return the weights that scoring uses, with a column per row: the defaults and popularity are added in."""
    weights = np.ascontiguousarray((matrix.weights + DEFAULT_WEIGHTS).T)
    weights[0] += matrix.popularity_log_odds
    return weights


def bounded(log_odds: Floats) -> Floats:
    """Clip log odds to the range in which sums of odds stay finite."""
    return np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS)


def sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds)))


def residuals_of(log_odds: Floats, stated: PersonRows) -> Floats:
    """Return each row's logistic residual: 1 for a like or an attribute value, less the predicted chance.

    The rows of an attribute that the person left out get zero.
    """
    residuals = -sigmoid(log_odds)
    residuals[stated.likes] += 1
    residuals[stated.values] += 1
    residuals[stated.unstated] = 0
    return residuals
