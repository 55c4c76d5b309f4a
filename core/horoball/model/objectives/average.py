"""The plain user model of Han et al. (2023, section 3.2): the average of a person's likes and attributes."""

import numpy as np

from horoball.arrays import Floats
from horoball.model import geometry
from horoball.model.item_matrix import PersonRows
from horoball.model.objectives.calibrated import Calibrated, Placement
from horoball.model.objectives.objective import CONTRAST, PSEUDO_LIKES


class Average(Calibrated):
    """The person is the Lorentz centroid of their likes, their attribute values and pseudo-likes at the origin.

        closeness = CONTRAST (r^2 + s^2 - d^2) / 2

    d is the distance from the person to the row, and r and s are their distances from the origin. So a row is
    close if it is nearer to this person than to the average one. The points keep the taxonomy's embedding.
    """

    learns_points = False

    def _place(self, stated: PersonRows, chances: Floats) -> Placement:
        liked, values = (
            np.column_stack([self._time[rows], self._space[rows]]) for rows in (stated.likes, stated.values)
        )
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
