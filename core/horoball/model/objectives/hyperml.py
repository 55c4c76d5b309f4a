"""HyperML (Vinh Tran et al., 2020), the matching objective of Han et al. (2023, section 3.5).

For a person's point u, a liked row x and a negative sample y, with d the hyperbolic distance and o the origin:

    pull-push        = max(0, MARGIN + (d(u, x)^2 - d(o, x)^2) - (d(u, y)^2 - d(o, y)^2))
    distortion(u, x) = d(u, x) / e(u, x) - 1,  where e(u, x) = |log_o(u) - log_o(x)|
    loss             = pull-push + DISTORTION_WEIGHT (distortion(u, x) + distortion(u, y))

e is the distance in the tangent space at the origin. Negative curvature gives d >= e, so the distortion needs
no absolute value. HyperML learns u; here it is a centroid, so that a phone keeps no parameters. HyperML also has
no terms in o, and draws y uniformly. Both changes keep popularity out of the points, which are left to hold taste.
"""

import numpy as np

from horoball.arrays import Floats
from horoball.model import geometry
from horoball.model.item_matrix import PersonRows
from horoball.model.objectives.average import Average
from horoball.model.objectives.calibrated import Placement
from horoball.model.objectives.objective import CONTRAST

MARGIN = 0.1
"""One unit of closeness. Tuned on a split of Ta-Feng: half of it ranks worse, and twice overstates high chances."""

# Chosen, not tuned.
DISTORTION_WEIGHT = 0.75
DISLIKE_DRAWS = 2.0
"""How much more often a disliked row is a negative sample than an unknown one of the same chance."""

NEAREST = 1e-3
"""A numerical bound: shorter distances count as this, which keeps quotients finite."""


class HyperML(Average):
    """Each like and attribute value is a positive, and rows are drawn as negatives by their baseline chances.

    The loss is the exact mean over those draws, since sampling would spend the clip norm on chance.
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
        return descent(self._space, placement.supports, pulls, triplets)


def descent(rows: Floats, people: Floats, pulls: Floats, triplets: Floats) -> Floats:
    """Return minus half the gradient in each row x, for its person u, of

        pulls (d(u, x)^2 - d(o, x)^2) + triplets DISTORTION_WEIGHT distortion(u, x)

    Points are space coordinates on the hyperboloid. Every gradient is a x + b u, and is held as the pair (a, b).
    """
    x_squared, u_squared, product = (
        geometry.inner(left, right)[:, 0] for left, right in ((rows, rows), (people, people), (rows, people))
    )
    x_time, u_time = np.sqrt(1 + x_squared), np.sqrt(1 + u_squared)
    cosh = np.maximum([x_time, u_time, x_time * u_time - product], np.cosh(NEAREST))
    r, s, d = lengths = np.arccosh(cosh)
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
