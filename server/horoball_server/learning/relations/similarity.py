"""The similarity of two categories by the taxonomy alone.

Siblings, and those with like names, are more often related.
"""

import re

import numpy as np

from horoball.arrays import Bools, Floats, Ints
from horoball.schema.taxonomy import Taxonomy
from horoball.text import fold

# Chosen, not tuned.
STEM_LETTERS = 5
MOST_WORDS = 6
PARENT_WEIGHT = 0.5
"""The weight of a word in a category's parent's name, which often says what a short name means."""

_WORD = re.compile(r"[^\W_]{2,}")


class Similarity:
    """Compares categories by the words of their names."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        vocabulary: dict[str, int] = {"": 0}
        words = np.zeros((len(taxonomy) + 1, MOST_WORDS), np.int32)  # The last row is that of no parent.
        for row, name in zip(words, taxonomy.names, strict=False):
            stems = list(dict.fromkeys(map(_stem, _WORD.findall(fold(name)))))
            row[: len(stems)] = [vocabulary.setdefault(stem, len(vocabulary)) for stem in stems[:MOST_WORDS]]
        rarity = np.log(len(words) / np.bincount(words.ravel()).clip(1))
        rarity[0] = 0
        own = words[:-1]
        inherited = words[taxonomy.parents]
        inherited = np.where((inherited[:, :, None] == own[:, None]).any(axis=2), 0, inherited)
        weights = np.hstack([rarity[own], PARENT_WEIGHT * rarity[inherited]])
        self._words = np.hstack([own, inherited])
        self._vocabulary = len(vocabulary)
        self._weights = weights / np.linalg.norm(weights, axis=1, keepdims=True).clip(1e-9)

    def likeness(self, rows: Ints, columns: Ints) -> Floats:
        """Return a table of the cosine between the words of categories' names, from 0 to 1, weighted by tf-idf."""
        found = np.empty((len(rows), len(columns)))
        weights = np.zeros(self._vocabulary)
        their_words = self._words[columns]
        their_weights = self._weights[columns]
        for row, category in zip(found, rows, strict=True):
            weights[self._words[category]] = self._weights[category]
            row[:] = np.einsum("ij,ij->i", weights[their_words], their_weights)
            weights[self._words[category]] = 0
        return found


def nested(taxonomy: Taxonomy, rows: Ints, columns: Ints) -> Bools:
    """Return a table that is True where one category is on or under the other, so sizes fix their overlap."""
    under = (taxonomy.lineage[rows][:, None] == columns[:, None]).any(axis=2)
    return np.asarray(under | (taxonomy.lineage[columns] == rows[:, None, None]).any(axis=2))


def siblings(taxonomy: Taxonomy, rows: Ints, columns: Ints) -> Bools:
    """Return a table that is True where two categories have the same parent.

    The children of a top category do not count where the tree goes deeper, since they are too varied.
    """
    is_deep = taxonomy.depths[rows] >= np.clip(taxonomy.depths.max(), 1, 2)
    return np.asarray(is_deep[:, None] & (taxonomy.parents[rows][:, None] == taxonomy.parents[columns]))


def _stem(word: str) -> str:
    """Return a word's first letters, without a plural s. A number stays whole, so "10011" is not like "10012"."""
    return word.removesuffix("s")[:STEM_LETTERS] if word.isalpha() else word
