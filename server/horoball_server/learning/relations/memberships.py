"""The members of each category as sets of bits, and the overlap that activity alone would give two categories.

Those who like much like more of everything, so any two categories overlap more than their shares multiply to. Two
are *related* if they overlap more than they do by chance among equally active people:

    excess = P(both) - sum over bands of activity of P(band) P(one | band) P(other | band)
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from horoball.arrays import Bools, Floats, Ints
from horoball.schema.people import Pairs, People
from horoball.schema.taxonomy import Taxonomy

ACTIVITY_BANDS = 20
"""The number of quantile bands into which people are divided by their number of likes. It was chosen, not tuned."""

# Bounds on work.
PAIRS_AT_ONCE = 512
COMMON_WORDS = 2**19
MOST_COMMON = 1_024

Words = NDArray[np.uint64]
"""A set of people along the last axis: person i is bit i % 64 of word i // 64."""


class Memberships:
    """The set of people in each category, with counts of how those sets overlap in fact and by chance."""

    def __init__(self, taxonomy: Taxonomy, people: People) -> None:
        self.size = len(people)
        inside = people.likes.with_ancestors(taxonomy)
        likes = people.counts(people.likes)
        self.words = packed(inside, len(taxonomy), self.size)
        """For each category, the set of people who like it or something below it."""
        self.shares: Floats = np.bincount(inside.items, minlength=len(taxonomy)) / self.size
        edges = np.quantile(likes, np.arange(1, ACTIVITY_BANDS) / ACTIVITY_BANDS)
        _, bands, sizes = np.unique(np.searchsorted(edges, likes), return_inverse=True, return_counts=True)
        self._bands = packed(Pairs(np.arange(self.size), bands), len(sizes), self.size)
        self._band_shares = sizes / self.size
        cells = inside.items * len(sizes) + bands[inside.owners]
        counts = np.bincount(cells, minlength=len(taxonomy) * len(sizes))
        self._in_band = counts.reshape(len(taxonomy), len(sizes)) / sizes

    def share(self, people: Words) -> Floats:
        """Return the share of everyone that each set of people holds."""
        return np.asarray(np.bitwise_count(people).sum(axis=-1, dtype=np.uint32) / self.size)

    def by_chance(self, people: Words, categories: Ints) -> Floats:
        """Return the share of everyone who would be among these people and in each category, by activity alone."""
        return np.asarray(self._in_band[categories] @ self.share(self._bands & people))

    def by_chance_in(self, people: Words, others: Words) -> float:
        """Return the share of everyone who would be in both of two sets of people, by activity alone."""
        return float(
            self.share(self._bands & people) @ (self.share(self._bands & others) / self._band_shares)
        )

    def correlations(self, pairs: Ints) -> Floats:
        """Return the correlation of each pair of categories, which is its excess over the two deviations."""
        first, second = pairs.T
        both = np.empty(len(pairs))
        for start in range(0, len(pairs), PAIRS_AT_ONCE):
            rows = slice(start, start + PAIRS_AT_ONCE)
            both[rows] = self.share(self.words[first[rows]] & self.words[second[rows]])
        by_chance = (self._in_band[first] * self._in_band[second]) @ self._band_shares
        return np.asarray((both - by_chance) / self.deviations[pairs].prod(axis=1))

    def correlations_among(self, categories: Ints) -> Floats:
        """Return the correlation of every two of these categories."""
        excess = self.both_among(self.words[categories]) - self.by_chance_among(categories)
        return np.asarray(excess / np.outer(self.deviations[categories], self.deviations[categories]))

    def both_among(self, sets: Words) -> Floats:
        """Return the share of everyone in both, for every two of these sets of people."""
        both = np.zeros((len(sets), len(sets)))
        for row, people in enumerate(sets):
            both[row, row:] = both[row:, row] = self.share(sets[row:] & people)
        return both

    def by_chance_among(self, categories: Ints) -> Floats:
        """Return the share of everyone who would be in both by activity alone, for every two of these categories."""
        return np.asarray(self._in_band[categories] * self._band_shares @ self._in_band[categories].T)

    def marks(self, people: Words) -> Bools:
        """Return a set of people as an array with one boolean for each person."""
        return np.unpackbits(people.view(np.uint8), axis=-1, count=self.size, bitorder="little") > 0

    @cached_property
    def commonest(self) -> Ints:
        """The categories among which relations are sought, by falling share. None is empty."""
        count = min(COMMON_WORDS // self.words.shape[1], MOST_COMMON, np.count_nonzero(self.shares))
        return np.argsort(-self.shares, kind="stable")[:count]

    @cached_property
    def deviations(self) -> Floats:
        """Each category's standard deviation, sqrt(p (1 - p)) for a share p, kept above zero."""
        return np.asarray(np.sqrt(self.shares * (1 - self.shares) + 1 / self.size))


def packed(pairs: Pairs, items: int, people: int) -> Words:
    """Return, for each item, the set of people who have it."""
    words = np.zeros((items, -(-people // 64)), np.uint64)
    np.bitwise_or.at(words, (pairs.items, pairs.owners // 64), 1 << (pairs.owners % 64).astype(np.uint64))
    return words
