"""Searching for the categories that are nearest in meaning to a query.

The model puts nonsense, and every word that it does not know, close to one direction. By cosine alone, any such query
would be near every such name. So *nearness* is the product of two vectors without their parts in that direction: it is
high only where the model understood both.
"""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Bools, Floats
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.sentence_model.name_vectors import NameVectors

# Tuned for the default model, on about sixty model-written queries to the demo's taxonomy and Google's English one.
PARENT_WEIGHT = 0.1
"""The fraction of a category's meaning that comes from its parent's name."""
LEAST_NEARNESS = 0.38
LEAST_SHARE_OF_BEST = 0.7
MOST_RESULTS = 20


@dataclass(frozen=True, eq=False)
class SearchIndex:
    """The meaning of each category of a taxonomy as a vector, for finding those nearest to a query."""

    taxonomy: Taxonomy
    meanings: Floats
    """A row for each category: its name's vector mixed with its parent's, less their parts along nonsense."""

    @classmethod
    def of(cls, taxonomy: Taxonomy, vectors: NameVectors) -> "SearchIndex":
        names = vectors.of(taxonomy.names)
        names -= np.outer(names @ vectors.nonsense, vectors.nonsense)
        parents = np.where(taxonomy.parents == NO_PARENT, np.arange(len(taxonomy)), taxonomy.parents)
        return cls(taxonomy, (1 - PARENT_WEIGHT) * names + PARENT_WEIGHT * names[parents])

    def nearest(self, query: Floats, among: Bools) -> list[int]:
        """Return the targetable categories among those marked that are near a query's vector, nearest first.

        A sensitive category still counts as the best, so that a query for one is not answered with stand-ins.
        """
        nearness = np.where(among, self.meanings @ query, 0)
        least = max(LEAST_NEARNESS, LEAST_SHARE_OF_BEST * nearness.max())
        near = np.flatnonzero((nearness >= least) & ~self.taxonomy.sensitive)
        return [int(category) for category in near[np.argsort(-nearness[near], kind="stable")][:MOST_RESULTS]]
