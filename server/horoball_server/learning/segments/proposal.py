"""Proposing segments: k-means on the synthetic people's tastes, and the categories that set each cluster apart."""

import math

import numpy as np

from horoball.arrays import Bools, Floats, Ints
from horoball.model.item_model import ItemModel
from horoball.schema.people import People
from horoball.schema.taxonomy import Taxonomy
from horoball.tasks.segments import Segmentation, distances
from horoball_server.learning.segments.checked import CheckedSegments
from horoball_server.learning.segments.k_means import frechet_mean, k_means
from horoball_server.learning.segments.tastes import taste_space, tastes_of

CLUSTERED_PEOPLE = 3_000
"""The number of synthetic people on whom k-means runs, which is a bound on work."""

# Chosen on Complete Journey and Ta-Feng.
SEGMENTS = (2, 8)
"""The least and the most segments that are proposed."""
PHONES_PER_SQUARED_SEGMENT = 150
"""It sets the number of segments. Each one more divides both the people and the norm of a report."""
CATEGORIES = (2, 5)
"""The least and the most distinctive categories of a segment. A cluster with fewer is not tested, and never shown."""
LEAST_SHARE = 0.01
"""The share of everyone that a distinctive category must have."""
LEAST_LIFT = 1.25
"""The lift over everyone that a distinctive category must have in its segment."""
CROWDING = 0.75
"""The power of its share that divides a category's excess in a segment.

At 0.5 the commonest categories win, and the audience that they make is most of the population.
"""
LOYALTY = 1.5
"""The factor in favour of a category that a segment had before, so that its evidence can add up over rounds."""
KEPT_CATEGORIES = 3
"""How many of its first categories, which name it, a segment keeps for as long as phones confirm it."""


def segment_count(phones: int) -> int:
    """Return the number of segments that this many phones can tell apart."""
    return int(np.clip(math.sqrt(phones / PHONES_PER_SQUARED_SEGMENT), *SEGMENTS))


def propose(
    model: ItemModel, people: People, known: Bools, count: int, earlier: CheckedSegments | None = None
) -> Segmentation:
    """Return a segmentation of some synthetic people, who must not all be without likes.

    `known` marks the categories that are clear of the noise. The `earlier` segments keep their places, and k-means
    starts from their people.
    """
    taxonomy = model.schema.taxonomy
    space = taste_space(model, people)
    active = people.counts(people.likes) > 0
    tastes = tastes_of(space, people)[active]
    start = None
    if earlier:
        old = earlier.segmentation
        labels = distances(tastes_of(old.space, people)[active], old.centres).argmin(axis=1)
        groups = (tastes[labels == place] for place in range(len(old.centres)))
        start = np.array([frechet_mean(group if len(group) else tastes) for group in groups])
    centres = k_means(tastes[:CLUSTERED_PEOPLE], count, np.random.default_rng(0), start)
    places = np.full(len(people), len(centres))
    places[active] = distances(tastes, centres).argmin(axis=1)
    scores = _distinctiveness(taxonomy, people, places, len(centres)) * known
    if earlier:
        scores = _favouring(earlier, scores)
    owners = scores.argmax(axis=0)
    marks = [
        (place, category)
        for place, row in enumerate(scores)
        for category in _best(taxonomy, row * (owners == place))
    ]
    return Segmentation(space, centres, np.array(marks, np.int64).reshape(-1, 2))


def _favouring(earlier: CheckedSegments, scores: Floats) -> Floats:
    """Return scores that favour each segment's earlier categories, and put a confirmed one's first few above all."""
    favoured = scores.copy()
    favoured[tuple(earlier.segmentation.marks.T)] *= LOYALTY
    highest = favoured.max()
    for place in earlier.confirmed:
        kept = earlier.segmentation.categories(place)[:KEPT_CATEGORIES]
        favoured[place, kept] = highest + np.arange(len(kept), 0, -1)
    return favoured


def _distinctiveness(taxonomy: Taxonomy, people: People, places: Ints, count: int) -> Floats:
    """Return how well each category sets each of `count` segments apart, or zero where it does not.

    `places` gives each person's segment, and is `count` for someone who is in none.
    """
    inside = people.likes.with_ancestors(taxonomy)
    cells = places[inside.owners] * len(taxonomy) + inside.items
    holders = np.bincount(cells, minlength=(count + 1) * len(taxonomy)).reshape(count + 1, -1)
    shares = holders.sum(axis=0) / len(people)
    theirs = holders[:count] / np.maximum(np.bincount(places, minlength=count)[:count, None], 1)
    is_distinctive = (shares >= LEAST_SHARE) & (theirs >= LEAST_LIFT * shares)
    return np.where(is_distinctive, (theirs - shares) / np.maximum(shares, LEAST_SHARE) ** CROWDING, 0)


def _best(taxonomy: Taxonomy, scores: Floats) -> list[int]:
    """Return the categories with the best scores, none of them above another, or none if they are too few."""
    least, most = CATEGORIES
    left = scores.copy()
    chosen: list[int] = []
    while len(chosen) < most and left.any():
        best = np.array([left.argmax()])
        chosen.append(best.item())
        left[taxonomy.above(best)] = 0
        left[taxonomy.below(best)] = 0
    return chosen if len(chosen) >= least else []
