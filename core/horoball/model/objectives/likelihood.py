"""The default objective: the likelihood of each statement, given all the others.

This is pseudo-likelihood (Besag, 1975). As Federated Reconstruction, each row in turn is the query and all
other statements are the support. The log odds that a person likes row j are

    z_j = logit(popularity_j) + (DEFAULT_WEIGHTS + weights_j) . f_j + arcsinh(CONTRAST x_j . u_j)
    f_j = (1, log((other likes + 1) / (typical likes + 1)), parent's evidence, grandparent's evidence)

x_j and u_j are space coordinates on the hyperboloid: of the row, and of the person's centroid without their
statement on j. By the hyperbolic law of cosines, x_j . u_j = cosh r cosh s - cosh d for radii r and s and
distance d. An attribute value has f_j = (1, 0, 0, 0). The loss is the logistic loss summed over rows, with
a target of 1 for likes and attribute values, and of 0 for dislikes and unknown categories.

All rows cost one pass over the matrix: the centroid is a sum, and u_j differs only for the stated rows.
"""

from typing import NamedTuple

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.model import geometry
from horoball.model.item_matrix import WEIGHTS, ItemMatrix, PersonRows
from horoball.model.objectives.branches import Branches
from horoball.model.objectives.objective import (
    CONTRAST,
    DEFAULT_WEIGHTS,
    MAX_LOG_ODDS,
    PSEUDO_LIKES,
    base_features,
)
from horoball.model.objectives.scaling import Scaling

# Chosen values, checked on four tuning splits of the Young People Survey: dislikes add 0.002 to 0.005 of AUC.
DISLIKE_PULL = 0.5
"""The weight in the centroid of a disliked row's mirror image. A like has 1."""
DISLIKE_LOSS = 2.0
"""The weight in the loss of a disliked row. Any other has 1."""


class _Prediction(NamedTuple):
    log_odds: Floats
    evidence: Floats
    products: Floats
    """CONTRAST x_j . u_j, per row."""
    point: Floats
    """The person's space coordinates, from all their statements."""
    left_out: Ints
    """The rows whose support is not everything, likes first."""
    points: Floats
    """For each row of `left_out`, the space coordinates without its own statement."""


class Likelihood:
    """A row's parameters are its weights and then CONTRAST x_j.

    Its features phi_j are the gradient of z_j in those parameters, with the person's point held still:
    f_j, and then u_j / sqrt(1 + (CONTRAST x_j . u_j)^2).
    """

    learned_weights = WEIGHTS
    learns_points = True

    def __init__(self, matrix: ItemMatrix) -> None:
        rows = matrix.rows
        self._matrix = matrix
        self._lifted = geometry.to_hyperboloid(matrix.points)
        # Dislikes are mirrored about the average category, so that random ones pull nowhere.
        # Near the boundary, float32 would carry the mirror images off the hyperboloid.
        self._exact_points = matrix.points.astype(np.float64)
        self._mirror = DISLIKE_PULL * geometry.mirror(
            geometry.centroid(self._exact_points[: rows.categories])
        )
        self._space = self._lifted[:, 1:]
        self._weights = np.ascontiguousarray((matrix.weights + DEFAULT_WEIGHTS).T)
        self._weights[0] += matrix.popularity_log_odds
        self._branches = Branches(matrix)
        self._scaling = Scaling(matrix)
        self.length = self._scaling.length

    def reconstruct(self, stated: PersonRows) -> Floats:
        """Return the Lorentz centroid of likes, attribute values, mirrored dislikes and pseudo-likes."""
        return geometry.to_ball(geometry.onto_hyperboloid(self._pulls(stated)[2]))

    def log_odds(self, stated: PersonRows) -> Floats:
        return self._predict(stated).log_odds

    def update(self, stated: PersonRows, random: np.random.Generator) -> Floats:
        """Return gradient_j = loss weight_j (target_j - sigmoid(z_j)) phi_j and the moments of phi, scaled.

        A person with no like or dislike gives zeros.
        """
        if not len(stated.likes) + len(stated.dislikes):
            return np.zeros(self.length, np.float32)
        prediction = self._predict(stated)
        residuals = -1 / (1 + np.exp(-prediction.log_odds))
        residuals[stated.likes] += 1
        residuals[stated.values] += 1
        residuals[stated.dislikes] *= DISLIKE_LOSS
        residuals[stated.unstated] = 0
        slopes, left_out = 1 / np.sqrt(1 + prediction.products**2), prediction.left_out
        own_features = np.concatenate(
            [prediction.evidence[:, left_out], prediction.points.T * slopes[left_out]]
        )

        # The gradient is residuals times features. Rows that left nothing out share the person's point, so
        # their part has rank one, and the whole vector is written in one pass.
        vector, gradient = self._scaling.empty()
        by_row, by_feature = residuals * self._scaling.by_row, self._scaling.by_feature
        gradient[:WEIGHTS] = by_feature[:WEIGHTS] * prediction.evidence * by_row
        np.multiply(by_feature[WEIGHTS:] * prediction.point[:, None], slopes * by_row, out=gradient[WEIGHTS:])
        gradient[:, left_out] = by_feature * own_features * by_row[left_out]
        vector[gradient.size :] = self._scaling.moments(
            own_features[:, : len(stated.likes)], residuals[stated.likes]
        )
        return vector

    def _predict(self, stated: PersonRows) -> _Prediction:
        left_out, pulls, total = self._pulls(stated)
        point = geometry.onto_hyperboloid(total)[1:]
        points = geometry.onto_hyperboloid(total - pulls)[:, 1:]
        products = self._space @ (CONTRAST * point)
        products[left_out] = CONTRAST * geometry.inner(self._space[left_out], points)[:, 0]
        evidence = self._evidence(stated)
        log_odds = (evidence * self._weights).sum(axis=0) + np.arcsinh(products)
        log_odds = np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS)
        return _Prediction(log_odds, evidence, products, point, left_out, points)

    def _pulls(self, stated: PersonRows) -> tuple[Ints, Floats, Floats]:
        """Return the rows whose support is not everything, what each leaves out, and the centroid's sum.

        An attribute value leaves out all values, or the model would learn only that they exclude each other.
        """
        rows = self._matrix.rows
        liked, disliked = (
            self._lifted[stated.likes],
            geometry.to_hyperboloid(self._exact_points[stated.dislikes]),
        )
        mirrored = (disliked @ self._mirror).astype(np.float32)
        values = self._lifted[stated.values].sum(axis=0)
        total = liked.sum(axis=0) + mirrored.sum(axis=0) + values
        total[0] += PSEUDO_LIKES
        left_out = np.concatenate([stated.likes, stated.dislikes, np.arange(rows.categories, len(rows))])
        return (
            left_out,
            np.concatenate([liked, mirrored, np.tile(values, (len(rows.attribute_of), 1))]),
            total,
        )

    def _evidence(self, stated: PersonRows) -> Floats:
        """Return f, with a column per row. No row's column depends on its own statement."""
        evidence = base_features(self._matrix, stated)
        evidence[2:] = self._branches.evidence(stated)
        return evidence
