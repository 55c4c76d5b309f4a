"""The federated objective of Han et al. (2023, sections 3.4 and 4.4): matrix factorisation.

    prediction_j = b_j + v_j closeness_j,  closeness_j = CONTRAST x_j . u
    loss         = sum over rows j of (rating_j - prediction_j)^2 / (2 v_j)

A rating is 1 for a like or an attribute value, -1 for a dislike and 0 otherwise. x_j and u are space coordinates
on the hyperboloid, of the row and of the person. b_j is the baseline's chance and v_j = b_j (1 - b_j) its
variance. The paper has b = 0 and v = 1, which spends the few dimensions on what the census has already counted.
"""

import numpy as np

from horoball.arrays import Floats
from horoball.model import geometry
from horoball.model.item_matrix import PersonRows
from horoball.model.objectives.calibrated import Calibrated, Placement
from horoball.model.objectives.objective import CONTRAST, PSEUDO_LIKES


class Factorisation(Calibrated):
    """u is the point that the paper's gradient steps approach: the least-squares fit, here with a ridge.

    The ridge is CONTRAST (likes + dislikes + PSEUDO_LIKES) |u|^2 / 2. On a tuning split of Ta-Feng, half or twice
    that moved no ranking measure by more than 0.002. A row's support is the fit with its own rating as expected.
    """

    def _place(self, stated: PersonRows, chances: Floats) -> Placement:
        categories, space = self._matrix.rows.categories, self._space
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
        ratings[stated.likes], ratings[stated.values], ratings[stated.dislikes] = 1, 1, -1
        return ratings
