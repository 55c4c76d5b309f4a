"""The default objective: the likelihood of each statement, given all the others.

This is pseudo-likelihood (Besag, 1975). As Federated Reconstruction, each row in turn is the query and all
other statements are the support, so one round uses every statement both ways. It costs one pass over the
matrix: the point has a closed form, and leaving a row out changes it only for the rows that were stated.

    log odds = popularity + weights . (1, activity, parent evidence, grandparent evidence) + closeness

Closeness is arcsinh(CONTRAST x the inner product of space coordinates on the hyperboloid). By the law of
cosines that product is cosh|person| cosh|row| - cosh(distance): nearness, beyond what the radii explain.
"""

from dataclasses import dataclass

import numpy as np

from horoball import geometry
from horoball.arrays import Floats, Ints
from horoball.item_matrix import WEIGHTS, ItemMatrix, Statements
from horoball.taxonomy import NO_PARENT

CONTRAST = 20.0
PSEUDO_LIKES = 5.0
"""Likes at the origin that everyone is given, so that a short history makes a timid point."""
DISLIKE_PULL = 0.7
"""A dislike pulls toward the row's mirror image, this hard beside a like."""
DISLIKE_LOSS = 1.5
"""Predicting a like is this much worse for a disliked row than for an unknown one."""
DEFAULT_WEIGHTS = np.array([0.0, 1.0, 0.5, 0.4], np.float32)
BRANCH_PSEUDO_LIKES = np.array([0.4, 1.0], np.float32)
WEIGHT_SPREADS = np.array([1.0, 0.8, 0.7, 0.5], np.float32)
"""The usual size of each weight's feature. These are logarithms of ratios, so any population is alike."""

# How an update's norm is shared out. The coordinates of the points have 1 between them.
WEIGHT_EMPHASIS = np.array([0.3, 0.25, 0.25, 0.2], np.float32)
MOMENTS_EMPHASIS = 0.3
RARITY_EMPHASIS = 0.15
"""Rows are scaled by popularity to minus this power, which moves noise from rare rows to common ones."""
TYPICAL_NORM = 1.5
"""Above 1, so that most phones use their whole bound."""
MAX_LOG_ODDS = 30.0


@dataclass(frozen=True, eq=False)
class Sums:
    """A sum of updates, with the public scaling undone. Features are in units of their `spreads`."""

    gradient: Floats
    """Of the log likelihood, per row and feature."""
    gradient_noise: Floats
    moments: Floats
    """The curvature, added up over all categories."""
    moments_noise: float


class Likelihood:
    """A row's parameters are its weights and then CONTRAST times its space coordinates."""

    def __init__(self, matrix: ItemMatrix) -> None:
        rows, typical, dimensions = matrix.rows, matrix.typical_likes, matrix.points.shape[1]
        self._matrix = matrix
        self._lifted = geometry.to_hyperboloid(matrix.points)
        self._space = CONTRAST * self._lifted[:, 1:]
        self._weights = matrix.weights + DEFAULT_WEIGHTS
        self._weights[:, 0] += matrix.popularity_log_odds

        # Arrays over branches end in a spare zero, which is what NO_PARENT reads.
        self._branches = np.stack([rows.parents, np.append(rows.parents, NO_PARENT)[rows.parents]])
        popularity = matrix.popularity[: rows.categories]
        self._branch_shares = np.append(rows.schema.taxonomy.roll_up(popularity) / typical, np.float32(0))

        row_spreads = np.sqrt(matrix.shares @ self._lifted[:, 1:] ** 2) + 1e-6
        point_spreads = row_spreads * (2 * typical) ** 0.5 / (1.4 * typical + PSEUDO_LIKES)
        self.spreads = np.concatenate([WEIGHT_SPREADS, point_spreads])
        """The size expected of each feature, from public inputs alone."""
        rarity = (matrix.popularity + 0.002) ** -RARITY_EMPHASIS
        self._row_scales = rarity * rows.usable * (TYPICAL_NORM / np.sqrt(matrix.popularity @ rarity**2))
        self._column_scales = np.append(WEIGHT_EMPHASIS, np.full(dimensions, dimensions**-0.5, np.float32))
        self._moments_scale = MOMENTS_EMPHASIS / (typical * len(self.spreads))
        self._upper = np.triu_indices(len(self.spreads))
        self.length = len(rows) * len(self.spreads) + len(self._upper[0])

    def reconstruct(self, stated: Statements) -> Floats:
        """Return the Lorentz centroid of likes, attribute values, mirrored dislikes and pseudo-likes."""
        return geometry.to_ball(geometry.onto_hyperboloid(self._pulls(stated)[1]))

    def log_odds(self, stated: Statements) -> Floats:
        return self._predict(stated)[0]

    def gradient(self, stated: Statements) -> tuple[Floats, Floats]:
        """Return the log likelihood's residuals and features: row by row, their product is its gradient."""
        log_odds, evidence, (named, points, point), closeness = self._predict(stated)
        residuals = -1 / (1 + np.exp(-log_odds))
        residuals[stated.likes] += 1
        residuals[stated.values] += 1
        residuals[stated.dislikes] *= DISLIKE_LOSS
        residuals[stated.unstated] = 0
        slopes = 1 / np.sqrt(1 + closeness * closeness)
        features = np.empty((len(self.spreads), len(residuals)), np.float32)
        features[:WEIGHTS] = evidence
        np.multiply(point[:, None], slopes, out=features[WEIGHTS:])
        features[WEIGHTS:, named] = points.T * slopes[named]
        return residuals, features

    def update(self, stated: Statements, random: np.random.Generator) -> Floats:
        """Return the scaled gradient, feature by feature, and then the upper triangle of the moments."""
        if not len(stated.likes) + len(stated.dislikes):
            return np.zeros(self.length, np.float32)
        residuals, features = self.gradient(stated)
        # A like comes with chance p and leaves the residual 1 - p, so likes alone estimate p (1 - p).
        liked = features[:, stated.likes] / self.spreads[:, None]
        moments = (liked * residuals[stated.likes]) @ liked.T
        features *= residuals * self._row_scales
        features *= (self._column_scales / self.spreads)[:, None]
        return np.concatenate([features.ravel(), moments[self._upper] * self._moments_scale])

    def unpack(self, total: Floats, noise: float) -> Sums:
        """Read a sum of updates that has this much noise on each value."""
        scales = np.outer(np.maximum(self._row_scales, geometry.TINY), self._column_scales).astype(np.float64)
        gradient = total[: scales.size].reshape(scales.T.shape).T / scales
        moments = np.zeros((len(self.spreads), len(self.spreads)))
        moments[self._upper] = moments.T[self._upper] = total[scales.size :] / self._moments_scale
        return Sums(gradient, noise / scales, moments, noise / self._moments_scale)

    def _predict(self, stated: Statements) -> tuple[Floats, Floats, tuple[Ints, Floats, Floats], Floats]:
        named = np.concatenate([stated.likes, stated.values, stated.dislikes])
        pulls, total = self._pulls(stated)
        point = geometry.onto_hyperboloid(total)[1:]
        points = geometry.onto_hyperboloid(total - pulls)[:, 1:]
        closeness = self._space @ point
        closeness[named] = geometry.inner(self._space[named], points)[:, 0]
        evidence = self._evidence(stated)
        log_odds = np.einsum("wr,rw->r", evidence, self._weights) + np.arcsinh(closeness)
        return np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS), evidence, (named, points, point), closeness

    def _pulls(self, stated: Statements) -> tuple[Floats, Floats]:
        """Return each statement's term of the centroid's sum, and that sum."""
        mirrored = self._lifted[stated.dislikes] * DISLIKE_PULL
        mirrored[:, 1:] *= -1
        pulls = np.concatenate([self._lifted[stated.likes], self._lifted[stated.values], mirrored])
        total = pulls.sum(axis=0)
        total[0] += PSEUDO_LIKES
        return pulls, total

    def _evidence(self, stated: Statements) -> Floats:
        """Return the features that the weights multiply. No row's features depend on its own statement.

        A branch's evidence is the log of likes in it over likes expected there. A dislike in the branch
        counts as a like that was expected and did not come.
        """
        rows, count = self._matrix.rows, len(stated.likes)
        likes, dislikes = np.zeros((2, len(rows)), np.float32)
        likes[stated.likes], dislikes[stated.dislikes] = 1, 1
        others, real = count - likes, self._branches != NO_PARENT
        found = self._count(stated.likes)[self._branches] - likes * real
        expected = self._branch_shares[self._branches] * others
        if len(stated.dislikes):
            expected += self._count(stated.dislikes)[self._branches] - dislikes * real
        evidence = np.ones((WEIGHTS, len(rows)), np.float32)
        evidence[1] = np.log((others + 1) / (self._matrix.typical_likes + 1))
        evidence[1, rows.categories :] = 0  # Liking more things does not give a person more ages.
        evidence[2:] = np.log(
            (found + BRANCH_PSEUDO_LIKES[:, None]) / (expected + BRANCH_PSEUDO_LIKES[:, None])
        )
        return evidence

    def _count(self, categories: Ints) -> Floats:
        above = self._matrix.rows.schema.taxonomy.lineage[categories]
        return np.bincount(above[above != NO_PARENT], minlength=len(self._branch_shares)).astype(np.float32)
