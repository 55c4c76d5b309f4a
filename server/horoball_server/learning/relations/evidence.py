"""What the critic's rounds have measured of single pairs of categories.

A generator with a few traits draws the broad pattern of tastes, and misses most of what ties two particular
categories. Each round therefore measures a few pairs directly. Their correlations change slowly, so the evidence
of all rounds is kept, and each round turns to pairs that are still unknown.
"""

from dataclasses import dataclass, field, fields

import numpy as np

from horoball.arrays import Arrays, Bools, Floats, Ints

DRIFT = 0.002
"""The error that a correlation gains in the root of a day. Chosen, not tuned."""
MOST_PAIRS = 20_000
"""A bound on size. The best measured are kept."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """A correlation here is a pair's excess over what activity explains, over the product of their deviations."""

    keys: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Sorted. See `key`."""
    correlations: Floats = field(default_factory=lambda: np.empty(0))
    variances: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Evidence":
        """A model from 0.1.0 has none."""
        return cls(**{one.name: arrays[f"pair_{one.name}"] for one in fields(cls) if "pair_keys" in arrays})

    def to_arrays(self) -> Arrays:
        return {f"pair_{one.name}": getattr(self, one.name) for one in fields(self)}

    @property
    def pairs(self) -> Ints:
        return np.stack([self.keys >> 32, self.keys & 0xFFFFFFFF], axis=1)

    def places(self, rows: Ints, columns: Ints) -> Ints:
        """Return where each pair of a row and a column is in the arrays, or -1 if it has not been measured."""
        wanted = key(rows[:, None], columns)
        places = np.searchsorted(self.keys, wanted)
        return np.where(np.append(self.keys, -1)[places] == wanted, places, -1)

    def only(self, kept: Bools | Ints) -> "Evidence":
        return Evidence(self.keys[kept], self.correlations[kept], self.variances[kept])

    def updated(self, days: float, measured: "Evidence") -> "Evidence":
        """Age this evidence, and average it with a new measurement by precision."""
        keys, places = np.unique(np.append(self.keys, measured.keys), return_inverse=True)
        precisions = 1 / np.append(self.variances + DRIFT**2 * days, measured.variances)
        variances = 1 / np.bincount(places, precisions)
        weighted = np.bincount(places, precisions * np.append(self.correlations, measured.correlations))
        return Evidence(keys, weighted * variances, variances).only(
            np.sort(np.argsort(variances)[:MOST_PAIRS])
        )


NO_EVIDENCE = Evidence()


def key(first: Ints, second: Ints) -> Ints:
    """Return one number for each pair, whichever way round it is given."""
    return np.asarray(np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second))
