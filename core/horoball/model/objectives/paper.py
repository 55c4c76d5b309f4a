"""The three objectives of Han et al. (2023): the plain average, matrix factorisation and HyperML.

The paper gives only their geometry. For chances that compare across people, each is put on a baseline:

    log odds_j = logit(popularity_j) + bias_j + weight_j activity + arcsinh(closeness_j)

The first three terms are the baseline, and are not the paper's. They are those of the default objective, without its
branch evidence, and the logistic loss trains them. The paper's losses train only the points.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from horoball.arrays import Floats
from horoball.model import geometry
from horoball.model.item_matrix import WEIGHTS, ItemMatrix, PersonRows
from horoball.model.objectives.objective import (
    CONTRAST,
    PSEUDO_LIKES,
    base_features,
    bounded,
    full_weights,
    residuals_of,
    sigmoid,
)
from horoball.model.objectives.queries import Queries
from horoball.model.objectives.scaling import Scaling

MARGIN = 0.1
"""The margin of HyperML's pull-push loss, which equals one unit of closeness.

Tuned on a split of Ta-Feng: half of it ranks worse, and twice overstates high chances.
"""

# Chosen, not tuned.
DISTORTION_WEIGHT = 0.75
"""The weight of the distortion in HyperML's loss."""
DISLIKE_DRAWS = 2.0
"""How much more often HyperML draws a disliked row as a negative than an unknown row of the same chance."""

NEAREST = 1e-3
"""The shortest distance in HyperML's gradient. Shorter ones count as this, which keeps quotients finite."""


class Placement(NamedTuple):
    """Where an objective places a person, in space coordinates on the hyperboloid, and how close each row is."""

    point: Floats
    supports: Floats
    """The person's point for each row, computed without that row's statement. An attribute value leaves out all."""
    closeness: Floats
    """How well each row suits the person, judged without its own statement. It is zero if either is at the origin."""


class _CalibratedPrediction(NamedTuple):
    """One person's log odds under one of the paper's objectives, with the steps that its gradient reuses."""

    features: Floats
    chances: Floats
    placement: Placement
    log_odds: Floats


class Calibrated(ABC):
    """The base of the paper's objectives, which adds a baseline of popularity and activity to their geometry.

    A subclass places the person, and gives the gradient of its loss in the points. Both methods are told the
    baseline's chances, which are zero for a row that is sensitive or of an unstated attribute. The paper's fits and
    negative samples take in every row, so these objectives work on all of them, and then pick out the queries.
    """

    learned_weights = 2
    learns_points = True

    def __init__(self, matrix: ItemMatrix, queries: Queries) -> None:
        self._matrix = matrix
        self._queries = queries
        self._every_row = Queries.every_row(matrix.rows)
        # Near the boundary, float32 would lose distances and make a least-squares fit singular.
        lifted = geometry.to_hyperboloid(matrix.points.astype(np.float64))
        self._time = lifted[:, 0].copy()
        self._space = lifted[:, 1:].copy()
        self._weights = full_weights(matrix)
        self._scaling = Scaling(matrix, queries)
        self.length = self._scaling.length

    def reconstruct(self, stated: PersonRows) -> Floats:
        point = self._predict(stated).placement.point
        return geometry.capped(geometry.from_space(point)).astype(np.float32)

    def log_odds(self, stated: PersonRows) -> Floats:
        return self._predict(stated).log_odds[self._queries.rows].astype(np.float32)

    def update(self, stated: PersonRows) -> Floats:
        """Return a person's scaled update: the gradients of the weights and the points, and the features' moments.

        A person with no like or dislike gives zeros.
        """
        if not len(stated.likes) + len(stated.dislikes):
            return np.zeros(self.length, np.float32)
        features, chances, placement, log_odds = self._predict(stated)
        residuals = residuals_of(log_odds, stated)
        vector, gradient = self._scaling.empty()
        rows = self._queries.rows
        gradient[:WEIGHTS] = features[:, rows] * residuals[rows]
        gradient[WEIGHTS:] = self._descent(stated, chances, placement)[rows].T
        gradient *= self._scaling.by_feature
        gradient *= self._scaling.by_row
        likes = rows[self._queries.columns_of(stated).likes]
        liked = np.concatenate([features[:, likes], placement.supports[likes].T])
        vector[gradient.size :] = self._scaling.moments(liked, residuals[likes])
        return vector

    @abstractmethod
    def _place(self, stated: PersonRows, chances: Floats) -> Placement:
        """Compute the person's point from their statements, with the item matrix held still."""

    @abstractmethod
    def _descent(self, stated: PersonRows, chances: Floats, placement: Placement) -> Floats:
        """Return minus the loss's gradient in CONTRAST x_j, for each row j, with the person held still."""

    def _predict(self, stated: PersonRows) -> _CalibratedPrediction:
        features = base_features(self._matrix, self._every_row, stated.likes, len(stated.likes))
        baseline = bounded((features * self._weights).sum(axis=0, dtype=np.float64))
        chances = sigmoid(baseline) * self._matrix.rows.usable
        chances[stated.unstated] = 0
        placement = self._place(stated, chances)
        log_odds = bounded(baseline + np.arcsinh(placement.closeness))
        return _CalibratedPrediction(features, chances, placement, log_odds)


class Average(Calibrated):
    """The plain user model of Han et al. (2023, section 3.2), in which a person is the average of what they like.

    The person is the Lorentz centroid of their likes, their attribute values and pseudo-likes at the origin.

        closeness = CONTRAST (r^2 + s^2 - d^2) / 2

    d is the distance from the person to the row, and r and s are their distances from the origin. So a row is
    close if it is nearer to this person than to the average one. The points keep the taxonomy's embedding.
    """

    learns_points = False

    def _place(self, stated: PersonRows, chances: Floats) -> Placement:
        liked = np.column_stack([self._time[stated.likes], self._space[stated.likes]])
        values = np.column_stack([self._time[stated.values], self._space[stated.values]])
        total = liked.sum(axis=0) + values.sum(axis=0)
        total[0] += PSEUDO_LIKES
        point = geometry.onto_hyperboloid(total)[1:]
        supports = np.tile(point, (len(chances), 1))
        supports[stated.likes] = geometry.onto_hyperboloid(total - liked)[:, 1:]
        supports[self._matrix.rows.categories :] = geometry.onto_hyperboloid(total - values.sum(axis=0))[1:]
        times = np.sqrt(1 + geometry.inner(supports, supports)[:, 0])
        apart = self._time * times - geometry.inner(self._space, supports)[:, 0]
        r, s, d = np.arccosh(np.maximum([self._time, times, apart], 1))
        return Placement(point, supports, CONTRAST * (r**2 + s**2 - d**2) / 2)

    def _descent(self, stated: PersonRows, chances: Floats, placement: Placement) -> Floats:
        return np.zeros_like(self._space)


class Factorisation(Calibrated):
    """Matrix factorisation, the federated objective of Han et al. (2023, sections 3.4 and 4.4).

        prediction_j = b_j + v_j closeness_j,  closeness_j = CONTRAST x_j . u
        loss         = sum over rows j of (rating_j - prediction_j)^2 / (2 v_j)

    A rating is 1 for a like or an attribute value, -1 for a dislike and 0 otherwise. x_j and u are space coordinates on
    the hyperboloid, of the row and of the person. b_j is the baseline's chance and v_j = b_j (1 - b_j) its variance.
    The paper has b = 0 and v = 1, which spends the few dimensions on what the census has already counted.

    u is the point that the paper's gradient steps approach: the least-squares fit, here with a ridge of
    CONTRAST (likes + dislikes + PSEUDO_LIKES) |u|^2 / 2. On a tuning split of Ta-Feng, half or twice that moved no
    ranking measure by more than 0.002. A row's support is the fit with its own rating as expected.
    """

    def _place(self, stated: PersonRows, chances: Floats) -> Placement:
        categories = self._matrix.rows.categories
        space = self._space
        # The baseline is scaled to the person's own number of likes, so that liking little is not a taste.
        expected = chances.copy()
        expected[:categories] *= len(stated.likes) / max(chances[:categories].sum(), geometry.TINY)
        surprises = self._ratings(stated) - expected
        ridge = len(stated.likes) + len(stated.dislikes) + PSEUDO_LIKES
        curvature = CONTRAST * (space.T * (chances * (1 - chances))) @ space + ridge * np.eye(space.shape[1])
        pulls = space @ np.linalg.inv(curvature) * surprises[:, None]
        point = pulls.sum(axis=0)
        supports = point - pulls
        supports[categories:] = point - pulls[categories:].sum(axis=0)
        return Placement(point, supports, CONTRAST * geometry.inner(space, supports)[:, 0])

    def _descent(self, stated: PersonRows, chances: Floats, placement: Placement) -> Floats:
        errors = self._ratings(stated) - chances * (1 + (1 - chances) * placement.closeness)
        return errors[:, None] * placement.supports

    def _ratings(self, stated: PersonRows) -> Floats:
        ratings = np.zeros(len(self._space))
        ratings[stated.likes] = ratings[stated.values] = 1
        ratings[stated.dislikes] = -1
        return ratings


class HyperML(Average):
    """HyperML (Vinh Tran et al., 2020), the matching objective of Han et al. (2023, section 3.5).

    For a person's point u, a liked row x and a negative sample y, with d the hyperbolic distance and o the origin:

        pull-push        = max(0, MARGIN + (d(u, x)^2 - d(o, x)^2) - (d(u, y)^2 - d(o, y)^2))
        distortion(u, x) = d(u, x) / e(u, x) - 1,  where e(u, x) = |log_o(u) - log_o(x)|
        loss             = pull-push + DISTORTION_WEIGHT (distortion(u, x) + distortion(u, y))

    e is the distance in the tangent space at the origin. Negative curvature gives d >= e, so the distortion needs no
    absolute value. HyperML learns u; here it is a centroid, so that a phone keeps no parameters. HyperML also has no
    terms in o, and draws y uniformly. Both changes keep popularity out of the points, which are left to hold taste.

    Each like and attribute value is a positive, and rows are drawn as negatives by their baseline chances. The loss is
    the exact mean over those draws, since sampling would spend the clip norm on chance.
    """

    learns_points = True

    def _descent(self, stated: PersonRows, chances: Floats, placement: Placement) -> Floats:
        positives = np.concatenate([stated.likes, stated.values])
        draws = chances.copy()
        draws[positives] = 0
        draws[stated.dislikes] *= DISLIKE_DRAWS
        draws /= max(draws.sum(), geometry.TINY)

        # A triplet is violated if its negative is closer than its positive's bar. Sorting the bars counts them all.
        bars = placement.closeness[positives] - MARGIN * CONTRAST / 2
        order = np.argsort(bars)
        passed = np.searchsorted(bars[order], placement.closeness)
        pulls = -draws * passed
        pulls[positives[order]] = np.bincount(passed, draws, len(bars) + 1)[:0:-1].cumsum()[::-1]
        triplets = draws * len(positives)
        triplets[positives] = draws.sum()
        return _hyperml_descent(self._space, placement.supports, pulls, triplets)


def _hyperml_descent(rows: Floats, people: Floats, pulls: Floats, triplets: Floats) -> Floats:
    """Return minus half the gradient of HyperML's loss in each row x. For the row's person u, the loss is

        pulls (d(u, x)^2 - d(o, x)^2) + triplets DISTORTION_WEIGHT distortion(u, x)

    Points are space coordinates on the hyperboloid. Every gradient is a x + b u, and is held as the pair (a, b).
    """
    product = geometry.inner(rows, people)[:, 0]
    x_time = np.sqrt(1 + geometry.inner(rows, rows)[:, 0])
    u_time = np.sqrt(1 + geometry.inner(people, people)[:, 0])
    cosh = np.maximum([x_time, u_time, x_time * u_time - product], np.cosh(NEAREST))
    lengths = np.arccosh(cosh)
    r, s, d = lengths  # From the origin to x, from the origin to u, and from x to u.
    r_ratio, s_ratio, d_ratio = lengths / np.sqrt(cosh**2 - 1)
    e = np.sqrt(np.maximum(r**2 + s**2 - 2 * r_ratio * s_ratio * product, NEAREST**2))

    # The gradients of half the squares of r, d and e.
    of_r = np.stack([r_ratio / x_time, np.zeros_like(r)])
    of_d = d_ratio * np.stack([u_time / x_time, -np.ones_like(r)])
    bend = (1 - r_ratio * cosh[0]) / ((cosh[0] ** 2 - 1) * x_time)
    of_e = of_r - s_ratio * np.stack([product * bend, r_ratio])
    distortion = (of_d / d - of_e * d / e**2) / e
    a, b = pulls * (of_r - of_d) - triplets * DISTORTION_WEIGHT / 2 * distortion
    return np.asarray(a[:, None] * rows + b[:, None] * people)
