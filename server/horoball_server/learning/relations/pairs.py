"""The pairs of categories that a critic's round measures: choosing them, and reading their sums."""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.schema.people import People
from horoball.tasks.critic import CriticTask
from horoball.tasks.facts import Facts, band_of
from horoball_server.learning.relations.beliefs import Beliefs
from horoball_server.learning.relations.evidence import PairEvidence, key
from horoball_server.learning.relations.memberships import Memberships

MOST_PAIRS = 1_024
"""The most pairs of categories that one critic round measures, which bounds a report's length and the work."""

# Tuned on Complete Journey and Ta-Feng, with other noise and questions than those reported.
PAIR_NOISE = 1.0
"""The noise on each measured pair, in usual spreads and before clipping, that sets how many pairs a round takes."""
LIKELY = 0.25
"""The weight of a pair's correlation among the drafted people, when pairs are ranked for measuring."""
LARGE_SHARE = 0.1
"""The share of people up to which a larger category makes its pairs more worth measuring."""
BROAD = 1.2
"""The factor by which a category that has children makes its pairs more worth measuring."""
CROWDING = 0.1
"""The power of a pair's ranks by which its worth is divided, so that measured pairs spread over many categories."""
CLIPPING_ERROR = 0.12
"""The relative error of a pair's measured gap, which arises since clipping weighs the busiest people least."""


@dataclass(frozen=True, eq=False)
class ChosenPairs:
    """The pairs of categories that a critic round will measure, as fields of `Features` not yet scaled to a norm."""

    paired: Ints
    centres: Floats
    scales: Floats
    pairs: Ints


def choose(facts: Facts, draft: People, drafted: Memberships, beliefs: Beliefs, noise: float) -> ChosenPairs:
    """Choose the pairs of categories of which most is left to learn. `noise` is per person, over the pairs' norm.

    Siblings, like names and pairs that the draft ties come first. A pair that has been measured falls behind them,
    and comes back as its evidence ages. Larger categories count for more, since more audiences name them.
    """
    commonest = beliefs.common
    sizes = np.minimum(drafted.shares[commonest], LARGE_SHARE) ** 0.25
    sizes[facts.broad[commonest]] *= BROAD
    sizes[drafted.shares[commonest] == 1] = 0
    likely = LIKELY * np.maximum(beliefs.drawn, 0)
    worth = np.triu(beliefs.errors * np.hypot(1, likely / beliefs.usual_spread) * np.outer(sizes, sizes), 1)
    worth /= _crowding(worth + worth.T)
    count = min(round((PAIR_NOISE * beliefs.usual_spread / noise) ** 2), MOST_PAIRS, np.count_nonzero(worth))
    best = np.argsort(-worth, axis=None, kind="stable")[:count]
    best_pairs = commonest[np.transpose(np.unravel_index(best, worth.shape))]
    paired, places = np.unique(best_pairs, return_inverse=True)

    # A band that few of the draft are in borrows from the nearest.
    bands = band_of(draft)
    held = drafted.marks(drafted.words[paired])
    weights = 100.0 ** -np.abs(np.arange(facts.band_count)[:, None] - bands)
    centres = weights @ held.T / weights.sum(axis=1, keepdims=True)
    return ChosenPairs(paired, centres, 1 / drafted.deviations[paired], places.reshape(-1, 2))


def _crowding(worth: Floats) -> Floats:
    """Return what divides each pair's worth, by its rank among its two categories' pairs, so that pairs spread out."""
    ranks = 1 + np.argsort(np.argsort(-worth, axis=1), axis=1)
    return np.asarray((ranks * ranks.T) ** CROWDING)


def measured(
    task: CriticTask, mean: Floats, noise: float, cohort: float, people: People, synthetic: Memberships
) -> PairEvidence:
    """Return the correlations of pairs that a released mean shows, read against what synthetic people would send.

    More people in both categories move the mean by what clipping keeps of such people's products, so

        real excess = synthetic excess + (real mean - synthetic mean) / (scales x kept)
    """
    features = task.features
    sent, squares, kept_squares = np.zeros((3, len(features.pairs)))
    for products, kept in task.pair_products(people):
        sent += kept @ products
        products *= products
        squares += products.sum(axis=0)
        kept_squares += kept @ products
    pairs = features.paired[features.pairs]
    scales = synthetic.deviations[pairs].prod(axis=1)
    feature_scales = features.pair_scales[features.pairs].prod(axis=1)
    gain = feature_scales * scales * (kept_squares + 1e-12) / (squares + 1e-12)
    gaps = (mean - sent / len(people)) / gain
    variances = (noise / gain) ** 2 + (CLIPPING_ERROR * gaps) ** 2 + 1 / cohort
    return PairEvidence(key(*pairs.T), synthetic.correlations(pairs) + gaps, variances)
