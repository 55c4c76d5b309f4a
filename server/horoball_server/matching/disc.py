"""The taxonomy, the segments and the synthetic people in the Poincare disc, after Han et al. (2023), Figures 7 and 8.

Projecting the item matrix onto two of its axes piles most branches and segments on top of each other. So the tree is
laid out afresh, each branch in a wedge of its own. Segments stand in a ring inside it, each toward the branches that it
favours, and people lie between the segments that are nearest their taste.
"""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.model import geometry
from horoball.schema.people import People
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.matching.segments import NO_SEGMENT, Division

# Bounds on the picture's size.
PEOPLE_DRAWN = 2_000
CATEGORIES_DRAWN = 5_000

# Chosen for the look of the picture, and not tuned. No answer depends on them.
TOP_DISTANCE = 2.7
"""The hyperbolic distance from the middle of the picture to the top categories."""
LEAF_DISTANCE = 4.2
"""The hyperbolic distance from the middle of the picture to the deepest categories."""
SEGMENT_RADIUS = 1.7
"""The norm of each segment's space coordinates in the picture."""
BLENDING = 0.06
"""The gap in distance at which a segment draws a person 1 / e as strongly as their own cluster does."""
PEOPLE_SPREAD = 1.1
"""The root mean square norm of the coordinates by which people lean toward their branches, where there are no segments.

It keeps most inside the ring of categories. Each segment leaves less room.
"""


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


def lay_out(taxonomy: Taxonomy, people: People, division: Division) -> Disc:
    """Return the picture of a taxonomy, its synthetic people and their segments in the disc."""
    order = np.argsort(taxonomy.depths, kind="stable")
    order = order[~taxonomy.sensitive[order]]
    directions = _directions(_angles(taxonomy, order))
    deepest = max(taxonomy.depths.max(), 1)
    distances = TOP_DISTANCE + (LEAF_DISTANCE - TOP_DISTANCE) * taxonomy.depths / deepest
    category_points = directions * np.tanh(distances / 2)[:, None]

    # A segment's categories and their ancestors are drawn even where the taxonomy is too large to draw whole.
    marked = np.concatenate([order[:1], *(segment.categories for segment in division.segments)])
    is_drawn = np.isin(order, taxonomy.above(marked))
    is_drawn[np.flatnonzero(~is_drawn)[: CATEGORIES_DRAWN - is_drawn.sum()]] = True

    drawn = people.first(PEOPLE_DRAWN)
    labels = division.labels[: len(drawn)]
    favoured = [directions[segment.categories].mean(axis=0) for segment in division.segments]
    anchors = SEGMENT_RADIUS * _directions(_spaced(np.reshape(favoured, (-1, 2))))
    pulls = np.exp(-division.gaps[: len(drawn)] / BLENDING)
    # Someone in no segment is drawn to the middle, as strongly as others are to their own segment.
    among = pulls @ anchors / (pulls.sum(axis=1) + (labels == NO_SEGMENT))[:, None]
    leanings = _leanings(drawn, labels, directions) * PEOPLE_SPREAD / np.sqrt(len(anchors) + 1)
    points = geometry.mobius_add(geometry.from_space(among), geometry.from_space(leanings))
    return Disc(order[is_drawn], category_points, points, geometry.from_space(anchors))


def _directions(angles: Floats) -> Floats:
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _spaced(favoured: Floats) -> Floats:
    """Return evenly spaced angles, in the same order around the disc as these vectors, and turned to lie near them."""
    wishes = favoured @ np.array([1, 1j])
    angles = 2 * np.pi * np.argsort(np.argsort(np.angle(wishes))) / max(len(wishes), 1)
    return np.asarray(angles + np.angle(wishes @ np.exp(-1j * angles)))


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


def _leanings(people: People, labels: Ints, directions: Floats) -> Floats:
    """Return how each person leans toward the branches that they like more than others with their label do.

    It is in proportion to sum(direction - mean direction of all likes) / sqrt(n + 1), summed over their n likes, less
    its mean for their label. Its mean squared norm is 1.
    """
    pulls = directions[people.likes.items]
    totals = np.zeros((len(people), 2))
    np.add.at(totals, people.likes.owners, pulls - pulls.sum(axis=0) / max(len(pulls), 1))
    leanings = totals / np.sqrt(people.counts(people.likes) + 1)[:, None]
    for label in np.unique(labels):
        leanings[labels == label] -= leanings[labels == label].mean(axis=0)
    spread = np.sqrt((leanings**2).sum(axis=1).mean()) + geometry.TINY
    return np.asarray(leanings / spread)
