"""The segments that Match shows: which synthetic people are in each confirmed one, and its name and avatar."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.offers.audience import Audience, resolve
from horoball.schema import UNKNOWN, Schema
from horoball.schema.people import People
from horoball.schema.taxonomy import Taxonomy
from horoball.tasks.segments import distances
from horoball_server.learning.segments.checked import CheckedSegments
from horoball_server.learning.segments.proposal import KEPT_CATEGORIES
from horoball_server.learning.segments.tastes import tastes_of
from horoball_server.matching.answers import Segment

NO_SEGMENT = -1
"""The label of a synthetic person who likes nothing, or whose cluster phones have not confirmed."""
BALANCING_SWEEPS = 8
"""The number of times that each cluster's border is moved to give it its counted share, which is a bound on work."""
NAME_CHARACTERS = 40
"""The length beyond which a segment's name loses the longest of three parts, which is often an abbreviation."""
JOINER = " + "


@dataclass(frozen=True, eq=False)
class Division:
    """The synthetic people, divided among the confirmed segments. Each person is in at most one."""

    segments: tuple[Segment, ...]
    labels: Ints
    """Each person's place in `segments`, or NO_SEGMENT."""
    gaps: Floats
    """For each person and segment, how much further the segment is from their taste than their own cluster."""


def divide(schema: Schema, people: People, checked: CheckedSegments | None) -> Division:
    """Divide synthetic people among the segments that phones have confirmed, in the shares that phones counted."""
    if checked is None or not checked.confirmed or not len(people.likes.items):
        return Division((), np.full(len(people), NO_SEGMENT), np.empty((len(people), 0)))
    segmentation = checked.segmentation
    is_active = people.counts(people.likes) > 0
    apart = distances(tastes_of(segmentation.space, people), segmentation.centres)
    apart += _handicaps(apart[is_active], checked.shares / checked.shares.sum())
    clusters = np.where(is_active, apart.argmin(axis=1), NO_SEGMENT)
    shown = [place for place in checked.confirmed if (clusters == place).any()]
    categories = [segmentation.categories(place) for place in shown]
    names = names_of(schema.taxonomy, categories)
    enthusiasms = [_enthusiasm(schema.taxonomy, people, own) for own in categories]
    labels = np.full(len(people), NO_SEGMENT)
    segments = []
    for label, place in enumerate(shown):
        members = np.flatnonzero(clusters == place)
        labels[members] = label
        loyalty = 2 * enthusiasms[label] - np.sum(enthusiasms, axis=0)
        ids = tuple(schema.taxonomy.ids[category] for category in categories[label])
        segments.append(
            Segment(
                number=int(checked.numbers[place]),
                name=names[label],
                categories=categories[label],
                audience=resolve(Audience((ids,)), schema),
                share_error=float(checked.share_errors[place]),
                centre=segmentation.centres[place],
                avatar=_avatar(people, members, loyalty, apart[:, place]),
            )
        )
    gaps = np.where(is_active[:, None], apart - apart.min(axis=1, keepdims=True), np.inf)
    return Division(tuple(segments), labels, gaps[:, shown])


def _handicaps(apart: Floats, shares: Floats) -> Floats:
    """Return what to add to the distance to each centre, so that these shares of the people are nearest to it.

    Synthetic tastes are only roughly the real ones, so the clusters' borders are moved to fit the phones' count.
    """
    handicaps = np.zeros(len(shares))
    by_centre = np.ascontiguousarray(apart.T)
    for place in np.tile(np.arange(len(shares)), BALANCING_SWEEPS):
        handicaps[place] = np.inf
        rivals = (by_centre + handicaps[:, None]).min(axis=0)
        handicaps[place] = np.quantile(rivals - by_centre[place], 1 - shares[place])
    return handicaps


def names_of(taxonomy: Taxonomy, categories: Sequence[Ints]) -> list[str]:
    """Return a different name for each segment, from the categories that it keeps from round to round.

    Deep in a tree, a name such as "Economy" leans on its parent's. So from the third level down the parent's name is
    used, unless another segment has a category under that parent too.
    """
    names: list[str] = []
    for label, own in enumerate(categories):
        others = np.concatenate([np.empty(0, np.int64), *categories[:label], *categories[label + 1 :]])
        kept = own[:KEPT_CATEGORIES]
        parents = taxonomy.parents[kept]
        is_broadened = (taxonomy.depths[kept] >= 2) & ~np.isin(parents, taxonomy.above(others))
        parts = list(dict.fromkeys(taxonomy.names[named] for named in np.where(is_broadened, parents, kept)))
        if len(parts) > 2 and len(JOINER.join(parts)) > NAME_CHARACTERS:
            parts.remove(max(parts, key=len))
        name = JOINER.join(parts)
        names.append(f"{name} ({label + 1})" if name in names else name)
    return names


def _enthusiasm(taxonomy: Taxonomy, people: People, categories: Ints) -> Floats:
    """Return how many of a segment's categories each person likes, where the earlier ones count for a little more."""
    total = np.zeros(len(people))
    for rank, category in enumerate(categories):
        holders = people.likes.owners[taxonomy.below(np.array([category]))[people.likes.items]]
        total[holders] += 1 + 1 / (rank + 1)
    return total


def _avatar(people: People, members: Ints, loyalty: Floats, apart: Floats) -> int:
    """Return the member who best stands for a segment and for no other.

    `loyalty` is each person's enthusiasm for the segment, less that for the others, and `apart` their distance from its
    centre. The avatar is of middling activity, and loses a point for each attribute value that is rarer in the
    segment than among everyone.
    """
    fits = loyalty[members]
    for values in people.attributes.T:
        everyone = np.bincount(values + 1) / len(values)
        theirs = np.bincount(values[members] + 1, minlength=len(everyone)) / len(members)
        fits -= (theirs < everyone)[values[members] + 1] & (values[members] != UNKNOWN)
    likes = people.counts(people.likes)[members]
    low, high = np.quantile(likes, [0.25, 0.75], method="nearest")
    is_odd = (likes < low) | (likes > high)
    return int(members[np.lexsort((apart[members], -fits, is_odd, loyalty[members] <= 0))[0]])
