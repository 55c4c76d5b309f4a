"""Segments: the people who like any of a few categories that the sums show to go together.

The paper clusters people by Poincare k-means, which finds k clusters in pure noise too, and whose clusters no marketer
can target. Here a segment needs supported relations, and is an audience from the start. Its centre and avatar are the
paper's.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from horoball.arrays import Ints
from horoball.model import geometry
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, resolve
from horoball.schema.people import People
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.matching.answers import Segment
from horoball_server.matching.frechet import frechet_mean
from horoball_server.matching.overlaps import Relations, support

# Chosen, not tuned.
MOST_SEGMENTS = 8
MOST_CATEGORIES = 5
NAMED_CATEGORIES = 2
GREATEST_SHARE = 0.45
"""A category that holds more of the people sets nobody apart, and a segment takes in none that would pass this."""
SIZE_POWER = 0.75
"""At 1, pairs would rank by their correlation, and at 0 by their excess in people."""
GREATEST_OVERLAP = 0.7
"""A segment is left out if it shares more than this part of the two's people with a better one."""
PLACED_PEOPLE = 256
"""A bound on work: a segment's centre and avatar are found among its first few people."""


def find(relations: Relations, model: ItemModel, people: People) -> tuple[Segment, ...]:
    """Return the segments, largest first."""
    schema, crowd = model.schema, relations.crowd
    found: list[tuple[int, Segment]] = []
    for categories in _circles(relations):
        audience = resolve(Audience((tuple(schema.taxonomy.ids[one] for one in categories),)), schema)
        holders = crowd.liking(audience.groups[0])
        if any(
            (holders & other).bit_count() > GREATEST_OVERLAP * (holders | other).bit_count()
            for other, _ in found
        ):
            continue
        members = np.flatnonzero(crowd.marks_of(holders))[:PLACED_PEOPLE]
        points = np.stack([model.reconstruct(people[member]) for member in members]).astype(np.float64)
        centre, likes = frechet_mean(points), people.counts(people.likes)[members]
        low, high = np.quantile(likes, [0.25, 0.75], method="nearest")
        distances = np.where((low <= likes) & (likes <= high), geometry.distance(points, centre), np.inf)
        name = _name(schema.taxonomy, categories, [segment.name for _, segment in found])
        found.append((holders, Segment(name, audience, centre, int(members[distances.argmin()]))))
        if len(found) == MOST_SEGMENTS:
            break
    return tuple(segment for _, segment in sorted(found, key=lambda pair: -pair[0].bit_count()))


def _circles(relations: Relations) -> Iterator[Ints]:
    """Yield sets of categories, best supported first. A pair starts each, and what is tied to most of it joins."""
    memberships, kinship = relations.crowd.memberships, relations.beliefs.kinship
    categories = relations.compared[memberships.shares[relations.compared] <= GREATEST_SHARE]
    gaps, nested = relations.beliefs.gaps(categories, categories), kinship.nested(categories, categories)
    scales = np.outer(memberships.deviations[categories], memberships.deviations[categories])
    by_chance = memberships.by_chance_among(categories)
    both = by_chance + (relations.beliefs.drawn(categories, categories) + gaps.mean) * scales
    ties = np.where(
        nested, 0, np.maximum(support(both, by_chance, gaps.error * scales), 0) / scales**SIZE_POWER
    )
    while ties.any():
        circle = [int(place) for place in np.unravel_index(ties.argmax(), ties.shape)]
        while len(circle) < MOST_CATEGORIES:
            is_tied = ((ties[circle] > 0).mean(axis=0) > 0.5) & ~nested[circle].any(axis=0)
            holders = np.bitwise_or.reduce(memberships.words[categories[circle]])
            has_room = memberships.share(holders | memberships.words[categories]) <= GREATEST_SHARE
            fits = ties[circle].sum(axis=0) * (is_tied & has_room)
            if not fits.any():
                break
            circle.append(int(fits.argmax()))
        yield categories[circle]
        taken = nested[circle].any(axis=0)
        ties[taken] = ties[:, taken] = 0


def _name(taxonomy: Taxonomy, categories: Ints, taken: Sequence[str]) -> str:
    """Name the first few categories, after their parent if they share one: "Microwave" means little alone."""
    names = dict.fromkeys(taxonomy.names[one] for one in categories)
    name = " + ".join(list(names)[:NAMED_CATEGORIES])
    parents = set(taxonomy.parents[categories[:NAMED_CATEGORIES]].tolist())
    if len(parents) == 1 and (parent := parents.pop()) != NO_PARENT and taxonomy.names[parent] not in name:
        name = f"{taxonomy.names[parent]}: {name}"
    return f"{name} ({len(taken) + 1})" if name in taken else name
