"""Segments: the people who like any of a few categories that the sums show to go together.

The paper clusters people by Poincare k-means, which finds k clusters in pure noise too, and whose clusters no marketer
can target. Here a segment needs supported relations, and is an audience from the start. Its centre and avatar are the
paper's.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.model import geometry
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, resolve
from horoball.schema.people import People
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.learning.relations.similarity import nested
from horoball_server.matching.answers import Segment
from horoball_server.matching.counting import Estimator
from horoball_server.matching.overlaps import LEAST_LIFT

# Chosen, not tuned.
MOST_SEGMENTS = 8
MOST_CATEGORIES = 5
NAMED_CATEGORIES = 2
GREATEST_SHARE = 0.45
"""The greatest share of people at which a category can start or join a segment. A larger one sets nobody apart."""
TIE_DEVIATIONS = 2.5
"""The standard errors by which two categories' overlap must pass the least lift for them to be tied."""
SIZE_POWER = 0.75
"""The power of size that divides a pair's support. At 1 pairs rank by correlation, and at 0 by excess in people."""
GREATEST_OVERLAP = 0.7
"""The greatest fraction of their combined people that a segment may share with a better one and still be kept."""
PLACED_PEOPLE = 256
"""The number of a segment's people among whom its centre and avatar are found, which is a bound on work."""

# When the iteration for a Frechet mean stops.
MEAN_ITERATIONS = 50
MEAN_TOLERANCE = 1e-5


def find(estimator: Estimator, model: ItemModel, people: People) -> tuple[Segment, ...]:
    """Return the segments that the measured relations between categories support, largest first."""
    schema = model.schema
    crowd = estimator.crowd
    found: list[tuple[int, Segment]] = []
    for categories in _circles(estimator, schema.taxonomy):
        ids = tuple(schema.taxonomy.ids[category] for category in categories)
        audience = resolve(Audience((ids,)), schema)
        holders = crowd.liking(audience.groups[0])
        if any(
            (holders & other).bit_count() > GREATEST_OVERLAP * (holders | other).bit_count()
            for other, _ in found
        ):
            continue
        members = np.flatnonzero(crowd.marks_of(holders))[:PLACED_PEOPLE]
        points = np.stack([model.reconstruct(people[member]) for member in members]).astype(np.float64)
        centre = frechet_mean(points)
        likes = people.counts(people.likes)[members]
        low, high = np.quantile(likes, [0.25, 0.75], method="nearest")
        distances = np.where((low <= likes) & (likes <= high), geometry.distance(points, centre), np.inf)
        name = _name(schema.taxonomy, categories, [segment.name for _, segment in found])
        found.append((holders, Segment(name, audience, centre, int(members[distances.argmin()]))))
        if len(found) == MOST_SEGMENTS:
            break
    return tuple(segment for _, segment in sorted(found, key=lambda pair: -pair[0].bit_count()))


def _circles(estimator: Estimator, taxonomy: Taxonomy) -> Iterator[Ints]:
    """Yield sets of categories, best supported first. Each starts as a pair, and takes in those tied to most of it."""
    memberships = estimator.memberships
    categories = memberships.commonest
    categories = categories[
        (estimator.clarity[categories] >= 1) & (memberships.shares[categories] <= GREATEST_SHARE)
    ]
    is_nested = nested(taxonomy, categories, categories)
    scales = np.outer(memberships.deviations[categories], memberships.deviations[categories])
    errors = estimator.evidence.errors(categories, categories, estimator.usual_error) * scales
    both = memberships.both_among(memberships.words[categories])
    supported = both - TIE_DEVIATIONS * errors - LEAST_LIFT * memberships.by_chance_among(categories)
    ties = np.where(is_nested, 0, np.maximum(supported, 0) / scales**SIZE_POWER)
    while ties.any():
        circle = [int(place) for place in np.unravel_index(ties.argmax(), ties.shape)]
        while len(circle) < MOST_CATEGORIES:
            is_tied = ((ties[circle] > 0).mean(axis=0) > 0.5) & ~is_nested[circle].any(axis=0)
            holders = np.bitwise_or.reduce(memberships.words[categories[circle]])
            has_room = memberships.share(holders | memberships.words[categories]) <= GREATEST_SHARE
            fits = np.where(is_tied & has_room, ties[circle].sum(axis=0), 0)
            if not fits.any():
                break
            circle.append(int(fits.argmax()))
        yield categories[circle]
        taken = is_nested[circle].any(axis=0)
        ties[taken] = ties[:, taken] = 0


def _name(taxonomy: Taxonomy, categories: Ints, taken: Sequence[str]) -> str:
    """Return a segment's name: its first few categories, after their parent's name if they share a parent."""
    names = dict.fromkeys(taxonomy.names[category] for category in categories)
    name = " + ".join(list(names)[:NAMED_CATEGORIES])
    parents = set(taxonomy.parents[categories[:NAMED_CATEGORIES]].tolist())
    if len(parents) == 1 and (parent := parents.pop()) != NO_PARENT and taxonomy.names[parent] not in name:
        name = f"{taxonomy.names[parent]}: {name}"
    return f"{name} ({len(taken) + 1})" if name in taken else name


def frechet_mean(points: Floats) -> Floats:
    """Return the point of the Poincare ball that minimises the sum of squared distances d^2 to the given points.

    At the minimum it is the Lorentz centroid with weights d / sinh d. Iterating that is majorise-minimise:
    d^2 is concave in cosh d, so no step raises the sum.
    """
    lifted = geometry.to_hyperboloid(points)
    mean = geometry.onto_hyperboloid(lifted.sum(axis=0))
    for _ in range(MEAN_ITERATIONS):
        coshes = lifted[:, :1] @ mean[:1] - lifted[:, 1:] @ mean[1:]  # Minus the Lorentz inner product.
        distances = np.arccosh(np.maximum(coshes, 1 + geometry.TINY))
        previous = mean
        mean = geometry.onto_hyperboloid(distances / np.sinh(distances) @ lifted)
        if np.abs(mean - previous).max() < MEAN_TOLERANCE:
            break
    return geometry.to_ball(mean)
