"""The layout of an update, and the scales that fit it to the clip norm.

An update holds the gradient of the queries, feature by feature, and then the upper triangle of the features' moments.
A row's features are those of its weights and then those of its point. Every scale follows from public inputs, so
the coordinator can undo it.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.model import geometry
from horoball.model.item_matrix import ItemMatrix
from horoball.model.objectives.objective import PSEUDO_LIKES
from horoball.model.objectives.queries import Queries

# The expected size of each feature, used only for scaling. Chosen values, with no record of tuning.
WEIGHT_SPREADS = np.array([1.0, 0.8, 0.7, 0.5], np.float32)
"""The expected root mean square of each weight's feature.

The features are logs of ratios, so one set of values is taken to fit any population.
"""
LONGER_HISTORY = 1.4
"""How many times the mean number of likes the person behind an average like is assumed to have."""
WIDER_SPREAD = 1.2
"""How much more widely real people's centroids are assumed to spread than centroids of independent likes."""

# How an update's norm is shared out. Chosen values, with no record of tuning.
WEIGHT_EMPHASIS = np.array([0.35, 0.28, 0.28, 0.22], np.float32)
"""The scale of each weight's column in an update. The squared scales of the points' columns add up to 1."""
MOMENTS_EMPHASIS = 0.3
"""The scale of the features' moments in an update, relative to the gradient."""
RARITY_EMPHASIS = 0.1
"""The exponent of a row's emphasis in a round that states none, which is (popularity + RARE)^-exponent."""
RARE = 0.002
"""The popularity below which an update scales all rows about equally."""
TYPICAL_NORM = 1.5
"""The expected norm of the points' part of an update, in clip norms. Above 1, so most phones use their whole bound."""


@dataclass(frozen=True, eq=False)
class Sums:
    """A sum of phones' updates, with the public scaling undone. Features are in units of their expected sizes."""

    gradient: Floats
    """The summed gradient of minus the loss, with an entry for each query and feature."""
    gradient_noise: Floats
    """The standard deviation of the privacy noise on each entry of `gradient`."""
    moments: Floats
    """The Fisher information: the sum of p (1 - p) phi phi^T over people and the queries that are categories."""
    moments_noise: float
    """The standard deviation of the privacy noise on each entry of the moments."""


class Scaling:
    """The public scales that fit a phone's update to the clip norm, and that the coordinator undoes on the sum.

    An entry of the gradient is sent multiplied by its row's `by_row` and its feature's `by_feature`.
    """

    def __init__(self, matrix: ItemMatrix, queries: Queries) -> None:
        rows = queries.rows
        typical = matrix.typical_likes
        dimensions = matrix.points.shape[1]
        # A centroid of n independent likes strays by sqrt(n) / (n + PSEUDO_LIKES) of the rows' own spread.
        # Real likes are alike, which widens that, and the average like comes from a longer history.
        row_spreads = np.sqrt(matrix.shares @ geometry.to_hyperboloid(matrix.points) ** 2)[1:] + 1e-6
        history = LONGER_HISTORY * typical
        point_spreads = row_spreads * WIDER_SPREAD * math.sqrt(history) / (history + PSEUDO_LIKES)
        self.spreads = np.concatenate([WEIGHT_SPREADS, point_spreads])
        """The size expected of each feature, from public inputs alone."""
        emphasis = queries.emphasis
        if emphasis is None:
            emphasis = (matrix.popularity[rows] + RARE) ** -RARITY_EMPHASIS
        typical_norm = np.sqrt(matrix.variances[rows] @ emphasis**2)
        self.by_row = emphasis * matrix.rows.usable[rows] * (TYPICAL_NORM / typical_norm)
        self._column_scales = np.append(WEIGHT_EMPHASIS, np.full(dimensions, dimensions**-0.5, np.float32))
        self.by_feature = (self._column_scales / self.spreads)[:, None]
        self._moments_scale = MOMENTS_EMPHASIS / (typical * len(self.spreads))
        self._upper = _upper_triangle(len(self.spreads))
        self.length = len(rows) * len(self.spreads) + len(self._upper[0])

    def empty(self) -> tuple[Floats, Floats]:
        """Return an unfilled update, and a view of its gradient with a column per query."""
        vector = np.empty(self.length, np.float32)
        return vector, vector[: -len(self._upper[0])].reshape(len(self.spreads), -1)

    def moments(self, features: Floats, residuals: Floats) -> Floats:
        """Return the end of an update: the sum of (1 - p) phi phi^T, given a column phi and 1 - p for each like.

        A like comes with chance p, so likes alone estimate the sum of p (1 - p) phi phi^T over all categories.
        """
        liked = features / self.spreads[:, None]
        return np.asarray(((liked * residuals) @ liked.T)[self._upper] * self._moments_scale)

    def unpack(self, total: Floats, noise: float) -> Sums:
        """Undo the scaling of a sum of updates whose values each have noise of this standard deviation."""
        scales = np.outer(np.maximum(self.by_row, geometry.TINY), self._column_scales).astype(np.float64)
        gradient = total[: scales.size].reshape(scales.T.shape).T / scales
        moments = np.zeros((len(self.spreads), len(self.spreads)))
        moments[self._upper] = moments.T[self._upper] = total[scales.size :] / self._moments_scale
        return Sums(gradient, noise / scales, moments, noise / self._moments_scale)


@lru_cache(maxsize=4)
def _upper_triangle(size: int) -> tuple[Ints, Ints]:
    rows, columns = np.triu_indices(size)
    return rows, columns
