"""The default objective: the likelihood of each statement, given all the others.

This is pseudo-likelihood (Besag, 1975). As Federated Reconstruction, each row in turn is the query and all
other statements are the support. The log odds that a person likes row j are

    z_j = logit(popularity_j) + (DEFAULT_WEIGHTS + weights_j) . f_j + arcsinh(CONTRAST x_j . u_j)
    f_j = (1, log((other likes + 1) / (typical likes + 1)), parent's evidence, grandparent's evidence)

x_j and u_j are space coordinates on the hyperboloid: of the row, and of the person's centroid without their
statement on j. By the hyperbolic law of cosines, x_j . u_j = cosh r cosh s - cosh d for radii r and s and
distance d. An attribute value has f_j = (1, 0, 0, 0). The loss is the logistic loss summed over rows, with
a target of 1 for likes and attribute values, and of 0 for dislikes and unknown categories.

All queries cost one pass over their rows: the centroid is a sum, and u_j differs only for the stated rows.
"""

from typing import NamedTuple

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.model import geometry
from horoball.model.item_matrix import WEIGHTS, ItemMatrix, PersonRows
from horoball.model.objectives.objective import (
    CONTRAST,
    PSEUDO_LIKES,
    base_features,
    bounded,
    full_weights,
    residuals_of,
)
from horoball.model.objectives.queries import Queries
from horoball.model.objectives.scaling import Scaling
from horoball.schema.taxonomy import NO_PARENT

# Chosen values, checked on four tuning splits of the Young People Survey: dislikes add 0.002 to 0.005 of AUC.
DISLIKE_PULL = 0.5
"""The weight of a disliked row's mirror image in a person's centroid. A like has 1."""
DISLIKE_LOSS = 2.0
"""The weight of a disliked row in the loss. Any other row has 1."""

# Chosen values, with no record of tuning.
PSEUDO_COUNTS = np.array([[0.6], [1.8]], np.float32)
"""The counts that smooth branch evidence, for the parent's branch and for the grandparent's."""
DISLIKE_WEIGHT = 0.6
"""The weight of dislikes in branch evidence. It is below 1, because their expected number is only a guess."""


class _LikelihoodPrediction(NamedTuple):
    """One person's log odds under the default objective, with the steps that its gradient reuses."""

    log_odds: Floats
    evidence: Floats
    products: Floats
    """Each row's scaled inner product with the person, CONTRAST x_j . u_j."""
    point: Floats
    """The person's space coordinates on the hyperboloid, from all their statements."""
    left_out: Ints
    """The columns that are predicted without some of the person's statements: likes, dislikes, then values."""
    points: Floats
    """The person's space coordinates for each column that leaves statements out, computed without them."""


class Likelihood:
    """The default objective, which predicts each of a person's statements from all their others.

    A row's parameters are its weights and then CONTRAST x_j. Its features phi_j are the gradient of z_j in those
    parameters, with the person's point held still: f_j, and then u_j / sqrt(1 + (CONTRAST x_j . u_j)^2).
    """

    learned_weights = WEIGHTS
    learns_points = True

    def __init__(self, matrix: ItemMatrix, queries: Queries) -> None:
        self._matrix = matrix
        self._queries = queries
        self._lifted = geometry.to_hyperboloid(matrix.points)
        # Dislikes are mirrored about the average category, so that random ones pull nowhere.
        # Near the boundary, float32 would carry the mirror images off the hyperboloid.
        exact = matrix.points[: matrix.rows.categories].astype(np.float64)
        mirror = DISLIKE_PULL * geometry.mirror(geometry.centroid(exact))
        self._mirrored = (geometry.to_hyperboloid(exact) @ mirror).astype(np.float32)
        self._space = self._lifted[queries.rows, 1:]
        self._weights = full_weights(matrix).take(queries.rows, axis=1)
        self._branches = Branches(matrix, queries)
        self._scaling = Scaling(matrix, queries)
        self.length = self._scaling.length

    def reconstruct(self, stated: PersonRows) -> Floats:
        """Return the person's point: the centroid of their likes, values, mirrored dislikes and pseudo-likes."""
        return geometry.to_ball(geometry.onto_hyperboloid(self._total_pull(stated)))

    def log_odds(self, stated: PersonRows) -> Floats:
        return self._predict(stated, self._queries.columns_of(stated)).log_odds

    def update(self, stated: PersonRows) -> Floats:
        """Return a person's scaled update: the gradient of their likelihood, and the moments of its features.

        Row j's gradient is loss weight_j (target_j - sigmoid(z_j)) phi_j. A person with no like or dislike gives zeros.
        """
        if not len(stated.likes) + len(stated.dislikes):
            return np.zeros(self.length, np.float32)
        asked = self._queries.columns_of(stated)
        prediction = self._predict(stated, asked)
        residuals = residuals_of(prediction.log_odds, asked)
        residuals[asked.dislikes] *= DISLIKE_LOSS
        slopes = 1 / np.sqrt(1 + prediction.products**2)
        left_out = prediction.left_out
        point_features = prediction.points.T * slopes[left_out]
        own_features = np.concatenate([prediction.evidence[:, left_out], point_features])

        # The gradient is residuals times features. Rows that left nothing out share the person's point, so
        # their part has rank one, and the whole vector is written in one pass.
        vector, gradient = self._scaling.empty()
        by_row = residuals * self._scaling.by_row
        by_feature = self._scaling.by_feature
        gradient[:WEIGHTS] = by_feature[:WEIGHTS] * prediction.evidence * by_row
        np.multiply(by_feature[WEIGHTS:] * prediction.point[:, None], slopes * by_row, out=gradient[WEIGHTS:])
        gradient[:, left_out] = by_feature * own_features * by_row[left_out]
        liked = own_features[:, : len(asked.likes)]
        vector[gradient.size :] = self._scaling.moments(liked, residuals[asked.likes])
        return vector

    def _predict(self, stated: PersonRows, asked: PersonRows) -> _LikelihoodPrediction:
        """Predict every query from a person's statements. `asked` holds the columns of those that are queries."""
        total = self._total_pull(stated)
        left_out, pulls = self._left_out(stated, asked)
        point = geometry.onto_hyperboloid(total)[1:]
        points = geometry.onto_hyperboloid(total - pulls)[:, 1:]
        products = self._space @ (CONTRAST * point)
        products[left_out] = CONTRAST * geometry.inner(self._space[left_out], points)[:, 0]
        evidence = base_features(self._matrix, self._queries, asked.likes, len(stated.likes))
        evidence[2:] = self._branches.evidence(stated, asked)
        log_odds = bounded((evidence * self._weights).sum(axis=0) + np.arcsinh(products))
        return _LikelihoodPrediction(log_odds, evidence, products, point, left_out, points)

    def _total_pull(self, stated: PersonRows) -> Floats:
        """Return the sum of the pulls of all a person's statements, and of the pseudo-likes."""
        total = self._lifted[stated.likes].sum(axis=0) + self._lifted[stated.values].sum(axis=0)
        total += self._mirrored[stated.dislikes].sum(axis=0)
        total[0] += PSEUDO_LIKES
        return np.asarray(total)

    def _left_out(self, stated: PersonRows, asked: PersonRows) -> tuple[Ints, Floats]:
        """Return the columns that leave statements out, and the pull that each leaves out.

        An attribute value leaves out all values, or the model would learn only that they exclude each other.
        """
        queries = self._queries
        value_columns = np.arange(queries.categories, len(queries))
        liked = self._lifted[queries.rows[asked.likes]]
        disliked = self._mirrored[queries.rows[asked.dislikes]]
        values = self._lifted[stated.values].sum(axis=0, keepdims=True).repeat(len(value_columns), axis=0)
        columns = np.concatenate([asked.likes, asked.dislikes, value_columns])
        return columns, np.concatenate([liked, disliked, values])


class Branches:
    """Computes branch evidence: what a person's other statements nearby in the tree say about a category.

    For a row and a branch (its parent's subtree, or its grandparent's), with the row's own statement left out:

        surplus  = log((found + pseudo-count) / (expected + pseudo-count))
        evidence = surplus of likes - DISLIKE_WEIGHT x surplus of dislikes

    `found` counts the person's statements in the branch. `expected` is their number of statements times the branch's
    share: of popularity for likes, and of the leaves for dislikes, which no census counts. This needs no points, so it
    works where there are too few people to learn good ones.

    Arrays have two rows, for the parent's branch and the grandparent's, and a column per query.
    """

    def __init__(self, matrix: ItemMatrix, queries: Queries) -> None:
        rows = matrix.rows
        self._taxonomy = rows.schema.taxonomy
        self._queries = queries
        self._branches = rows.branches.take(queries.rows, axis=1)
        self._real = self._branches != NO_PARENT
        self._like_shares = self._shares(matrix.popularity[: rows.categories])
        self._dislike_shares = self._shares(rows.leaves.astype(np.float32))

    def evidence(self, stated: PersonRows, asked: PersonRows) -> Floats:
        """Return a person's branch evidence for every query. It is zero where a row has no such branch."""
        evidence = self._surplus(stated.likes, asked.likes, self._like_shares)
        if len(stated.dislikes):
            evidence -= DISLIKE_WEIGHT * self._surplus(stated.dislikes, asked.dislikes, self._dislike_shares)
        return evidence

    def _surplus(self, categories: Ints, columns: Ints, shares: Floats) -> Floats:
        """Return the log ratio of the likes or dislikes found in each branch to the number expected there.

        `columns` are those of the categories that are queries, which each leave themselves out.
        """
        above = self._taxonomy.lineage[categories]
        # The spare last count is zero, and is what NO_PARENT reads.
        counts = np.bincount(above[above != NO_PARENT], minlength=len(self._taxonomy) + 1)
        found = counts.astype(np.float32).take(self._branches)
        expected = shares * len(categories)
        found[:, columns] -= self._real[:, columns]
        expected[:, columns] -= shares[:, columns]
        return np.asarray(np.log((found + PSEUDO_COUNTS) / (expected + PSEUDO_COUNTS)))

    def _shares(self, amounts: Floats) -> Floats:
        """Return the part of the total that lies in each query's branches, leaving out its own row."""
        categories = self._queries.categories
        shares = np.append(self._taxonomy.roll_up(amounts), np.float32(0)).take(self._branches)
        shares[:, :categories] -= amounts[self._queries.rows[:categories]]
        return np.asarray(np.maximum(shares, 0) / amounts.sum())
