"""Noisy measurements: adding them up over rounds, ageing them, and pooling them along the taxonomy's tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from horoball.arrays import Arrays, Floats, Ints
from horoball.model.item_matrix import Rows

# Chosen, not tuned.
FORGETTING = 0.15
"""The greatest fraction of the earlier rounds' precision that one new round makes the evidence forget."""
MEMORY = 8
"""The ratio of old precision to a new round's above which the round makes the evidence forget less."""
VARIANCE_PSEUDO_ROWS = 0.5
"""The weight of the guessed variance in pooling, in well-measured rows. With no signal, the guess stands."""
VARIANCE_CEILING = 30.0
"""The greatest ratio of a fitted variance to the guessed one, which stops noise from being fitted as drift."""

VARIANCE_ITERATIONS = 8
"""The number of times that pooling refits its variances, which is a bound on work."""

Variance = TypeVar("Variance", float, Floats)


@dataclass(frozen=True, eq=False)
class Evidence:
    """An array of independent Gaussian measurements. An entry whose precision is zero has not been measured."""

    means: Floats
    precisions: Floats

    @classmethod
    def none(cls, *shape: int) -> "Evidence":
        """Return evidence of the given shape in which nothing has been measured."""
        return cls(np.zeros(shape), np.zeros(shape))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Evidence":
        return cls(arrays["means"].astype(np.float64), arrays["precisions"].astype(np.float64))

    def to_arrays(self) -> Arrays:
        return {"means": self.means.astype(np.float32), "precisions": self.precisions.astype(np.float32)}

    def columns(self, which: slice) -> "Evidence":
        """Return the measurements in a range of columns."""
        return Evidence(self.means[:, which], self.precisions[:, which])

    def beside(self, other: "Evidence") -> "Evidence":
        """Return the columns of this evidence followed by those of the other."""
        return Evidence(np.hstack([self.means, other.means]), np.hstack([self.precisions, other.precisions]))

    def plus(self, newer: "Evidence") -> "Evidence":
        """Return the precision-weighted mean of old and new measurements, after discounting the old precision.

            kept = max(old - FORGETTING MEMORY new, (1 - FORGETTING) old),  precision = kept + new

        So a round without signal erases nothing, and a long run of equal rounds gives the latest a weight of
        FORGETTING, which lets the model follow change.
        """
        kept = np.maximum(
            self.precisions - FORGETTING * MEMORY * newer.precisions, self.precisions * (1 - FORGETTING)
        )
        precisions = kept + newer.precisions
        weight = np.divide(newer.precisions, precisions, out=np.zeros_like(kept), where=precisions > 0)
        return Evidence(self.means + weight * (newer.means - self.means), precisions)


def aged(variance: Variance, drift: float | Variance, days: float) -> Variance:
    """Return the variance of a measurement that is some days old, if the true value has followed a random walk.

    `drift` is the standard deviation of the walk over one day.
    """
    return variance + drift**2 * days


def pool(rows: Rows, evidence: Evidence, guess: Floats) -> Floats:
    """Return each entry's posterior mean under a Gaussian random walk down the tree, column by column.

        root ~ N(0, guess),  row ~ N(parent, v[depth]),  measurement ~ N(row, 1 / precision)

    A well-measured row keeps its value, and a rare one takes its branch's. v starts at `guess` and is fitted
    by the evidence updates of MacKay (1992), here with a = VARIANCE_PSEUDO_ROWS rows of prior:

        v <- (sum of squared posterior mean drifts + a guess) / (gamma + a)

    gamma, the number of well-determined drifts, is the sum of 1 - (a drift's posterior variance) / v.
    """
    levels = [np.flatnonzero(rows.depths == depth) for depth in range(rows.depths.max() + 1)]
    drifts = np.tile(guess, (len(levels), 1))
    for _ in range(VARIANCE_ITERATIONS):
        _, squares, resolved = _posterior(rows.parents, levels, evidence, drifts, guess)
        drifts = (squares + VARIANCE_PSEUDO_ROWS * guess) / (resolved + VARIANCE_PSEUDO_ROWS)
        drifts = np.minimum(drifts, VARIANCE_CEILING * guess)
    return _posterior(rows.parents, levels, evidence, drifts, guess)[0]


def _posterior(
    parents: Ints, levels: Sequence[Ints], evidence: Evidence, drifts: Floats, root_variance: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the posterior means and, per depth, the sum of squared mean drifts and gamma.

    It is exact: a filtering pass up the tree and a smoothing pass down (Chou, Willsky and Benveniste, 1994).
    The upward pass is in information form, where `pulls` is precision times mean.
    """
    spare = ((0, 1), (0, 0))  # NO_PARENT reads a last row: the root that all branches share.
    precisions = np.pad(evidence.precisions, spare)
    pulls = np.pad(evidence.precisions * evidence.means, spare)
    for level, drift in zip(levels[::-1], drifts[::-1], strict=True):
        passed = 1 / (1 + drift * precisions[level])
        np.add.at(precisions, parents[level], precisions[level] * passed)
        np.add.at(pulls, parents[level], pulls[level] * passed)

    means = np.zeros_like(pulls)
    variances = np.zeros_like(pulls)
    variances[-1] = 1 / (precisions[-1] + 1 / root_variance)
    means[-1] = pulls[-1] * variances[-1]
    squares = []
    resolved = []
    for level, drift in zip(levels, drifts, strict=True):
        inherited = 1 / (1 + drift * precisions[level])
        above = parents[level]
        means[level] = inherited * (means[above] + drift * pulls[level])
        variances[level] = inherited * drift + inherited**2 * variances[above]
        squares.append(((means[level] - means[above]) ** 2).sum(axis=0))
        resolved.append(((1 - inherited) * (1 - (1 - inherited) * variances[above] / drift)).sum(axis=0))
    return means[:-1], np.array(squares), np.array(resolved)
