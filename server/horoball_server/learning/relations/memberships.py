"""Who is in each category, as sets of bits, and how many would be in two if only activity mattered.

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
"""Quantile bands of the number of likes. Chosen, not tuned."""
PAIRS_AT_ONCE = 512

Words = NDArray[np.uint64]
"""A set of people along the last axis: person i is bit i % 64 of word i // 64."""


class Memberships:
    def __init__(self, taxonomy: Taxonomy, people: People) -> None:
        self.size = len(people)
        inside, likes = people.likes.with_ancestors(taxonomy), people.counts(people.likes)
        self.words = packed(inside, len(taxonomy), self.size)
        """For each category."""
        self.shares: Floats = np.bincount(inside.items, minlength=len(taxonomy)) / self.size
        edges = np.quantile(likes, np.arange(1, ACTIVITY_BANDS) / ACTIVITY_BANDS)
        _, bands, sizes = np.unique(np.searchsorted(edges, likes), return_inverse=True, return_counts=True)
        self._bands = packed(Pairs(np.arange(self.size), bands), len(sizes), self.size)
        self._band_shares = sizes / self.size
        counts = np.bincount(
            inside.items * len(sizes) + bands[inside.owners], minlength=len(taxonomy) * len(sizes)
        )
        self._in_band = counts.reshape(len(taxonomy), len(sizes)) / sizes

    def share(self, people: Words) -> Floats:
        return np.asarray(np.bitwise_count(people).sum(axis=-1, dtype=np.uint32) / self.size)

    def by_chance(self, people: Words, categories: Ints) -> Floats:
        """Return the share of everyone who would be among these people and in each category, by activity alone."""
        return np.asarray(self._in_band[categories] @ self.share(self._bands & people))

    def excess(self, pairs: Ints) -> Floats:
        """Return the excess of each pair, which is a row of two categories."""
        first, second = pairs.T
        both = np.empty(len(pairs))
        for start in range(0, len(pairs), PAIRS_AT_ONCE):
            rows = slice(start, start + PAIRS_AT_ONCE)
            both[rows] = self.share(self.words[first[rows]] & self.words[second[rows]])
        return np.asarray(both - (self._in_band[first] * self._in_band[second]) @ self._band_shares)

    def both_among(self, categories: Ints) -> Floats:
        """Return the share of everyone in both, for every two of these categories."""
        words, both = self.words[categories], np.zeros((len(categories), len(categories)))
        for row, people in enumerate(words):
            both[row, row:] = both[row:, row] = self.share(words[row:] & people)
        return both

    def by_chance_among(self, categories: Ints) -> Floats:
        return np.asarray(self._in_band[categories] * self._band_shares @ self._in_band[categories].T)

    def marks(self, people: Words) -> Bools:
        return np.unpackbits(people.view(np.uint8), axis=-1, count=self.size, bitorder="little") > 0

    @cached_property
    def deviations(self) -> Floats:
        """sqrt(p (1 - p)) for each category, kept above zero. Two of them turn an excess into a correlation."""
        return np.asarray(np.sqrt(self.shares * (1 - self.shares) + 1 / self.size))


def packed(pairs: Pairs, items: int, people: int) -> Words:
    """Return the people who have each item."""
    words = np.zeros((items, -(-people // 64)), np.uint64)
    np.bitwise_or.at(words, (pairs.items, pairs.owners // 64), 1 << (pairs.owners % 64).astype(np.uint64))
    return words
