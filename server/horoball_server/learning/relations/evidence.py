"""The evidence that the critic's rounds have gathered on the correlations of single pairs of categories.

A generator with a few traits draws the broad pattern of tastes, and misses most of what ties two particular
categories. Each round therefore measures a few pairs directly. Their correlations change slowly, so the evidence
of all rounds is kept, and each round turns to pairs that are still unknown.
"""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Arrays, Bools, Floats, Ints
from horoball_server.learning.item_model.evidence import aged

DRIFT = 0.002
"""The error that a measured correlation gains per square root of a day. It was chosen, not tuned."""
MOST_PAIRS = 20_000
"""The most pairs of categories whose evidence is stored. The best measured are kept."""


@dataclass(frozen=True, eq=False)
class PairEvidence:
    """The measured correlations of some pairs of categories, with the variance of each.

    A correlation here is a pair's overlap beyond what activity explains, over the product of the two deviations.
    """

    keys: Ints
    """The number that `key` gives each measured pair of categories, in ascending order."""
    correlations: Floats
    variances: Floats

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "PairEvidence":
        return cls(arrays["pair_keys"], arrays["pair_correlations"], arrays["pair_variances"])

    def to_arrays(self) -> Arrays:
        return {
            "pair_keys": self.keys,
            "pair_correlations": self.correlations,
            "pair_variances": self.variances,
        }

    @property
    def pairs(self) -> Ints:
        """The measured pairs, each as a row of two categories."""
        return np.stack([self.keys >> 32, self.keys & 0xFFFFFFFF], axis=1)

    def places(self, rows: Ints, columns: Ints) -> Ints:
        """Return where each pair of a row and a column is in the arrays, or -1 if it has not been measured."""
        wanted = key(rows[:, None], columns)
        places = np.searchsorted(self.keys, wanted)
        return np.where(np.append(self.keys, -1)[places] == wanted, places, -1)

    def errors(self, rows: Ints, columns: Ints, spreads: Floats | float) -> Floats:
        """Return the standard error of the correlation of each row and column, given its spread before measuring."""
        precisions = np.append(1 / self.variances, 0)[self.places(rows, columns)]
        return np.asarray((precisions + np.power(spreads, -2.0)) ** -0.5)

    def only(self, kept: Bools | Ints) -> "PairEvidence":
        """Return the evidence on the pairs that a mask or an array of positions picks."""
        return PairEvidence(self.keys[kept], self.correlations[kept], self.variances[kept])

    def updated(self, days: float, measured: "PairEvidence") -> "PairEvidence":
        """Return the evidence on pairs, aged by some days and then averaged by precision with a new measurement."""
        keys, places = np.unique(np.append(self.keys, measured.keys), return_inverse=True)
        precisions = 1 / np.append(aged(self.variances, DRIFT, days), measured.variances)
        variances = 1 / np.bincount(places, precisions)
        weighted = np.bincount(places, precisions * np.append(self.correlations, measured.correlations))
        best = np.sort(np.argsort(variances)[:MOST_PAIRS])
        return PairEvidence(keys, weighted * variances, variances).only(best)


NO_PAIRS = PairEvidence(np.empty(0, np.int64), np.empty(0), np.empty(0))
"""The evidence before any pair of categories has been measured."""


def key(first: Ints, second: Ints) -> Ints:
    """Return one number for each pair of categories, whichever way round the pair is given."""
    return np.asarray(np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second))
