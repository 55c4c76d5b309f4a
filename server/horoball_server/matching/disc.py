"""The taxonomy and the synthetic people in the Poincare disc, after Han et al. (2023), Figures 7 and 8.

Projecting the item matrix onto two of its axes piles most branches on top of each other. So the tree is
laid out afresh, each branch in a wedge of its own, and people are placed among the categories they like.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from horoball.arrays import Bools, Floats, Ints
from horoball.model import geometry
from horoball.schema.people import People
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.matching.segments import frechet_mean

# Bounds on the picture's size.
PEOPLE_DRAWN = 2_000
CATEGORIES_DRAWN = 5_000

# Chosen for the look of the picture, and not tuned. No answer depends on them.
TOP_DISTANCE = 2.0
"""The hyperbolic distance from the middle of the picture to the top categories."""
LEAF_DISTANCE = 3.8
"""The hyperbolic distance from the middle of the picture to the deepest categories."""
PEOPLE_SPREAD = 1.1
"""The root mean square norm of people's coordinates in the picture, which keeps most inside the ring of categories."""


@dataclass(frozen=True, eq=False)
class Disc:
    """A picture of the categories, synthetic people and segments, as points in the Poincare disc."""

    categories: Ints
    """The categories that are drawn, shallowest first. None is sensitive."""
    category_points: Floats
    """The point of every category in the disc, whether it is drawn or not."""
    people_points: Floats
    """The points of the first few synthetic people in the disc."""
    segment_points: Floats


def lay_out(taxonomy: Taxonomy, people: People, segments: Sequence[Bools]) -> Disc:
    """Return the picture of a taxonomy and its people in the disc. `segments` marks the people of each segment."""
    order = np.argsort(taxonomy.depths, kind="stable")
    order = order[~taxonomy.sensitive[order]]
    angles = _angles(taxonomy, order)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    deepest = max(taxonomy.depths.max(), 1)
    distances = TOP_DISTANCE + (LEAF_DISTANCE - TOP_DISTANCE) * taxonomy.depths / deepest
    points = _people_points(people.first(PEOPLE_DRAWN), directions)
    groups = (points[marks[: len(points)]] for marks in segments)
    centres = np.array([frechet_mean(group) if len(group) else np.zeros(2) for group in groups])
    return Disc(order[:CATEGORIES_DRAWN], directions * np.tanh(distances / 2)[:, None], points, centres)


def _angles(taxonomy: Taxonomy, order: Ints) -> Floats:
    """Return the angle at the middle of each category's wedge. `order` has parents before children.

    Children divide their parent's wedge by the square roots of their subtrees' sizes, so small ones show.
    """
    claims = np.sqrt(taxonomy.roll_up(1.0 - taxonomy.sensitive))
    claimed = np.bincount(taxonomy.parents[order] + 1, claims[order], len(taxonomy) + 1)
    free, widths, angles = np.zeros((3, len(taxonomy) + 1))
    widths[NO_PARENT] = 2 * np.pi
    for category in order:
        parent = taxonomy.parents[category]
        widths[category] = widths[parent] * claims[category] / claimed[parent + 1]
        free[category] = free[parent]
        angles[category] = free[parent] + widths[category] / 2
        free[parent] += widths[category]
    return angles[:-1]


def _people_points(people: People, directions: Floats) -> Floats:
    """Place each person toward the branches that they like more than others do.

    Their space coordinates are in proportion to sum(direction - mean direction of all likes) / sqrt(n + 1),
    summed over their n likes.
    """
    pulls = directions[people.likes.items]
    totals = np.zeros((len(people), 2))
    np.add.at(totals, people.likes.owners, pulls - pulls.sum(axis=0) / max(len(pulls), 1))
    leanings = totals / np.sqrt(people.counts(people.likes) + 1)[:, None]
    spread = np.sqrt((leanings**2).sum(axis=1).mean()) + geometry.TINY
    return geometry.from_space(leanings * (PEOPLE_SPREAD / spread))
