"""What the objectives of Han et al. (2023) need beside their geometry, to give chances that compare across people.

    log odds_j = logit(popularity_j) + bias_j + weight_j activity + arcsinh(closeness_j)

The first three terms are the baseline, and are not the paper's. They are those of the default objective, without
its branch evidence, and the logistic loss trains them. The paper's losses train only the points.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from horoball.arrays import Floats
from horoball.model import geometry
from horoball.model.item_matrix import WEIGHTS, ItemMatrix, PersonRows
from horoball.model.objectives.objective import DEFAULT_WEIGHTS, MAX_LOG_ODDS, base_features
from horoball.model.objectives.scaling import Scaling


class Placement(NamedTuple):
    """Where a person is, in space coordinates on the hyperboloid."""

    point: Floats
    supports: Floats
    """Per row, the point without that row's own statement. An attribute value leaves out all values."""
    closeness: Floats
    """Per row, how well it suits its support. Zero if either is at the origin."""


class _Prediction(NamedTuple):
    features: Floats
    chances: Floats
    placement: Placement
    log_odds: Floats


class Calibrated(ABC):
    """A subclass places the person, and gives the gradient of its loss in the points.

    Both are told the baseline's chances, which are zero for a row that is sensitive or of an unstated attribute.
    """

    learned_weights = 2
    learns_points = True

    def __init__(self, matrix: ItemMatrix) -> None:
        self._matrix = matrix
        # Near the boundary, float32 would lose distances and make a least-squares fit singular.
        lifted = geometry.to_hyperboloid(matrix.points.astype(np.float64))
        self._time, self._space = lifted[:, 0].copy(), lifted[:, 1:].copy()
        self._weights = np.ascontiguousarray((matrix.weights + DEFAULT_WEIGHTS).T)
        self._weights[0] += matrix.popularity_log_odds
        self._scaling = Scaling(matrix)
        self.length = self._scaling.length

    def reconstruct(self, stated: PersonRows) -> Floats:
        point = self._predict(stated).placement.point
        return geometry.capped(geometry.from_space(point)).astype(np.float32)

    def log_odds(self, stated: PersonRows) -> Floats:
        return self._predict(stated).log_odds.astype(np.float32)

    def update(self, stated: PersonRows, random: np.random.Generator) -> Floats:
        """Return both losses' gradients and the features' moments. A person with no like or dislike gives zeros."""
        if not len(stated.likes) + len(stated.dislikes):
            return np.zeros(self.length, np.float32)
        features, chances, placement, log_odds = self._predict(stated)
        residuals = -_sigmoid(log_odds)
        residuals[stated.likes] += 1
        residuals[stated.values] += 1
        residuals[stated.unstated] = 0

        vector, gradient = self._scaling.empty()
        gradient[:WEIGHTS] = features * residuals
        gradient[WEIGHTS:] = self._descent(stated, chances, placement).T
        gradient *= self._scaling.by_feature
        gradient *= self._scaling.by_row
        liked = np.concatenate([features[:, stated.likes], placement.supports[stated.likes].T])
        vector[gradient.size :] = self._scaling.moments(liked, residuals[stated.likes])
        return vector

    @abstractmethod
    def _place(self, stated: PersonRows, chances: Floats) -> Placement:
        """Rebuild the person, with the matrix held still."""

    @abstractmethod
    def _descent(self, stated: PersonRows, chances: Floats, placement: Placement) -> Floats:
        """Return minus the loss's gradient in CONTRAST x_j, for each row j, with the person held still."""

    def _predict(self, stated: PersonRows) -> _Prediction:
        features = base_features(self._matrix, stated)
        baseline = _bounded((features * self._weights).sum(axis=0, dtype=np.float64))
        chances = _sigmoid(baseline) * self._matrix.rows.usable
        chances[stated.unstated] = 0
        placement = self._place(stated, chances)
        return _Prediction(features, chances, placement, _bounded(baseline + np.arcsinh(placement.closeness)))


def _bounded(log_odds: Floats) -> Floats:
    return np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS)


def _sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds)))
