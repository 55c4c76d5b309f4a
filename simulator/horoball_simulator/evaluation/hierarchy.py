"""How well an embedding holds the taxonomy, as in Han et al. (2023), Table 1.

The tasks are those of Nickel and Kiela (2017), reconstruction and link prediction, on the transitive closure.
"""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.learning.item_model.embedding import embed_links

HIDDEN_SHARE = 0.2
"""The chance that a category with two or more ancestors loses one random link. Chosen, not tuned."""
MAX_RANKED = 3_000
"""The most categories whose ancestors are ranked. Each is compared with all others, so a larger taxonomy is sampled."""


@dataclass(frozen=True)
class Ranks:
    """The mean rank and mean average precision of categories' ancestors, ranked by nearness among non-ancestors."""

    mean_rank: float
    map: float


@dataclass(frozen=True)
class Capacity:
    """How well an embedding of one geometry and size holds the taxonomy."""

    geometry: str
    dimensions: int
    reconstruction: Ranks | None
    """The ranks of ancestors when every link is trained on and ranked. None for a taxonomy without links."""
    link_prediction: Ranks | None
    """The ranks of only those links that were hidden from training and from its starting points."""


def capacity(taxonomy: Taxonomy, dimensions: int, *, hyperbolic: bool, seed: int) -> Capacity:
    """Embed a taxonomy with all its links and again with some hidden, and measure both embeddings."""

    def measure(trained: Ints, tested: Ints) -> Ranks | None:
        points = embed_links(trained, dimensions, hyperbolic=hyperbolic, seed=seed)
        return ranks(taxonomy, points, tested, hyperbolic=hyperbolic)

    ancestors = taxonomy.lineage[:, 1:]
    known, hidden = hide_links(taxonomy, np.random.default_rng(seed))
    geometry = "Poincaré" if hyperbolic else "Euclidean"
    return Capacity(geometry, dimensions, measure(ancestors, ancestors), measure(known, hidden))


def hide_links(taxonomy: Taxonomy, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Return each category's known ancestors, nearest first, and its hidden one, padded with NO_PARENT."""
    known = taxonomy.lineage[:, 1:].copy()
    hidden = np.full((len(taxonomy), 1), NO_PARENT)
    for category in np.flatnonzero((taxonomy.depths >= 2) & (random.random(len(taxonomy)) < HIDDEN_SHARE)):
        link = random.integers(taxonomy.depths[category])
        hidden[category] = known[category, link]
        known[category] = np.append(np.delete(known[category], link), NO_PARENT)
    return known, hidden


def ranks(taxonomy: Taxonomy, points: Floats, links: Ints, *, hyperbolic: bool = True) -> Ranks | None:
    """Rank each category's ancestors in `links` by their distance from it, or return None if there are none.

    With a_k the number of non-ancestors at most as far as the k-th nearest of them, its rank is a_k + 1. MAP
    is the mean over categories of the mean of k / (k + a_k).
    """
    linked = np.flatnonzero((links != NO_PARENT).any(axis=1))
    # From a fixed point, |x - y|^2 / (1 - |y|^2) puts the points y in the order of their Poincare distance.
    scale = 1 - (points**2).sum(axis=1) if hyperbolic else 1
    found = []
    precisions = []
    for category in np.random.default_rng(0).permutation(linked)[:MAX_RANKED]:
        distances = ((points - points[category]) ** 2).sum(axis=1) / scale
        wanted = np.sort(distances[links[category][links[category] != NO_PARENT]])
        ahead = (np.delete(distances, taxonomy.above(category)) <= wanted[:, None]).sum(axis=1)
        places = np.arange(1, len(wanted) + 1)
        found.append(ahead + 1)
        precisions.append(np.mean(places / (places + ahead)))
    return Ranks(float(np.concatenate(found).mean()), float(np.mean(precisions))) if found else None
