"""A person as a list of yes-or-no facts, which is all that the generator's critic can see of them."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from horoball.arrays import Bools, Floats, Ints
from horoball.schema import Schema
from horoball.schema.people import Pairs, People
from horoball.schema.taxonomy import NO_PARENT

BAND_STARTS = np.array(
    [0, 1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 113, 160, 226, 320, 452, 640, 905, 1280]
)
"""The least number of likes in each band of activity. Each band is about half an octave wide."""


def band_of(people: People) -> Ints:
    """Return the index of each person's band of activity, from their number of likes."""
    return np.searchsorted(BAND_STARTS, people.counts(people.likes), side="right") - 1


@dataclass(frozen=True, eq=False)
class Facts:
    """The numbering of the yes-or-no facts that describe a person in one schema: interests, then the profile.

    A person has any number of interest facts, but at most one from each block of the profile.
    """

    schema: Schema

    @cached_property
    def _blocks(self) -> list[slice]:
        categories = len(self.schema.taxonomy)
        values = [len(attribute.values) + 1 for attribute in self.schema.attributes]
        ends = np.cumsum([0, categories, categories, categories, 1, self.band_count, 1, 1, *values]).tolist()
        return [slice(start, end) for start, end in itertools.pairwise(ends)]

    def __len__(self) -> int:
        return int(self._blocks[-1].stop)

    @property
    def memberships(self) -> slice:
        """The range of the facts that say a person likes a category or something below it."""
        return self._blocks[0]

    @property
    def broad_likes(self) -> slice:
        """The range of the facts that say a person likes a category itself, although it has children."""
        return self._blocks[1]

    @property
    def dislikes(self) -> slice:
        """The range of the facts that say a person dislikes a category."""
        return self._blocks[2]

    @property
    def interests(self) -> slice:
        """The range of all the facts about categories: memberships, broad likes and dislikes."""
        return slice(0, self.reachable)

    @property
    def reachable(self) -> int:
        """The index of the fact that is true of everyone, whose total is therefore the number of people."""
        return int(self._blocks[3].start)

    @property
    def bands(self) -> slice:
        """The range of the facts that say which band of activity a person is in."""
        return self._blocks[4]

    @property
    def band_count(self) -> int:
        """The number of bands of activity that a person can reach with this schema's categories."""
        return int(np.searchsorted(BAND_STARTS, len(self.schema.taxonomy), side="right"))

    @property
    def any_broad_like(self) -> int:
        """The index of the fact that a person likes some category that has children."""
        return int(self._blocks[5].start)

    @property
    def any_dislike(self) -> int:
        """The index of the fact that a person dislikes some category."""
        return int(self._blocks[6].start)

    @property
    def attributes(self) -> list[slice]:
        """The range of each attribute's facts: that it is unknown, and then one for each value."""
        return self._blocks[7:]

    @property
    def values(self) -> slice:
        """The range of the facts of all the attributes together."""
        return slice(self.any_dislike + 1, len(self))

    @property
    def unknowns(self) -> Bools:
        """A mask of the facts that say an attribute is unknown."""
        return np.isin(np.arange(len(self)), [block.start for block in self.attributes])

    @cached_property
    def sensitive(self) -> Bools:
        """A mask of the sensitive facts. They are true of nobody, because what is sensitive never enters a Person."""
        marks = np.zeros(len(self), bool)
        marks[self.interests] = np.tile(self.schema.taxonomy.sensitive, 3)
        for attribute, block in zip(self.schema.attributes, self.attributes, strict=True):
            marks[block.start + 1 : block.stop] = attribute.sensitive
        return marks

    @property
    def profile(self) -> list[slice]:
        """The ranges of the facts that are not interests. A person has at most one fact from each range."""
        return self._blocks[3:]

    @cached_property
    def broad(self) -> Bools:
        """A mask of the categories that have a child which is not sensitive."""
        taxonomy = self.schema.taxonomy
        parents = taxonomy.parents[~taxonomy.sensitive]
        return np.bincount(parents[parents != NO_PARENT], minlength=len(taxonomy)) > 0

    def shares(self, people: People) -> Floats:
        """Return the share of people with each fact, kept off 0 and 1 by half a person."""
        return np.asarray((np.bincount(self.of(people)[1], minlength=len(self)) + 0.5) / (len(people) + 1))

    def of(self, people: People) -> tuple[Ints, Ints]:
        """Return every true fact of some people, as an array of people's indices and one of facts', in no order."""
        everyone = np.arange(len(people))
        inside = people.likes.with_ancestors(self.schema.taxonomy)
        is_broad = self.broad[people.likes.items]
        broad = Pairs(people.likes.owners[is_broad], people.likes.items[is_broad])
        with_broad = np.flatnonzero(people.counts(broad))
        with_dislikes = np.flatnonzero(people.counts(people.dislikes))
        parts = [
            (inside.owners, inside.items),
            (broad.owners, self.broad_likes.start + broad.items),
            (people.dislikes.owners, self.dislikes.start + people.dislikes.items),
            (everyone, np.full_like(everyone, self.reachable)),
            (everyone, self.bands.start + band_of(people)),
            (with_broad, np.full_like(with_broad, self.any_broad_like)),
            (with_dislikes, np.full_like(with_dislikes, self.any_dislike)),
            *(
                (everyone, block.start + 1 + values)
                for block, values in zip(self.attributes, people.attributes.T, strict=True)
            ),
        ]
        return np.concatenate([owners for owners, _ in parts]), np.concatenate([facts for _, facts in parts])
