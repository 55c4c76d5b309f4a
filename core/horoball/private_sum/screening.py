"""Screening: bounding a report's norm without seeing it.

After Talwar, "Differential Secrecy for Distributed Data and Applications to Robust Differentially Secure
Vector Summation" (2022). Each server projects its share through one random matrix and adds full noise.

The matrix has entries -1, 0 and 1 with chances 1/4, 1/2 and 1/4, so a projection of x is sub-Gaussian with
variance proxy |x|^2 / 2. A discrete Gaussian is sub-Gaussian with its squared scale. Sums of such squares
obey the chi-squared Chernoff bound, and both the sensitivity and the threshold below are that bound.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from horoball import limits
from horoball.private_sum import accounting, shares
from horoball.private_sum.policy import SCREENING_DELTA_FRACTION, Policy
from horoball.private_sum.shares import Words

PROJECTIONS = 32
NONCE_BYTES = 32
FALSE_REJECTION_CHANCE = 1e-7
_BLOCK_COLUMNS = 2_048
"""A block of the matrix and of a batch fits the processor's cache in float64."""


def commit(nonce: bytes) -> bytes:
    return hashlib.sha256(b"horoball v1 nonce" + nonce).digest()


def gain(policy: Policy) -> float:
    """Return the most that the matrix magnifies a report, but for a chance that is charged to delta."""
    # A coordinator could draw many matrices and show a phone the worst, so every one that it may draw counts.
    return math.sqrt(
        _chi_squared_bound(policy.delta * SCREENING_DELTA_FRACTION / limits.MAX_ROUNDS_PER_PERIOD) / 2
    )


def threshold(*, bound: int, scale: int) -> float:
    """Return the norm that an honest report's noisy projections exceed with FALSE_REJECTION_CHANCE."""
    return math.sqrt((bound**2 / 2 + 2 * scale**2) * _chi_squared_bound(FALSE_REJECTION_CHANCE))


def passes(projections: Words, *, bound: int, scale: int) -> list[bool]:
    """Judge reports by the sums of both servers' noisy projections, one row each."""
    norms = np.linalg.norm(shares.signed(projections).astype(np.float64), axis=1)
    return [bool(passed) for passed in norms <= threshold(bound=bound, scale=scale)]


@dataclass(frozen=True, eq=False)
class Matrix:
    entries: NDArray[np.int8]
    """One row of PROJECTIONS entries for each value of a report."""

    def project(self, batch: Sequence[Words]) -> Words:
        """Project shares modulo 2^32. Every partial sum is an integer that float64 holds exactly."""
        total = np.zeros((len(batch), PROJECTIONS))
        for start in range(0, len(self.entries), _BLOCK_COLUMNS):
            columns = slice(start, start + _BLOCK_COLUMNS)
            block = np.array([shares.signed(share[columns]) for share in batch], np.float64)
            total += block @ self.entries[columns].astype(np.float64)
        return total.astype(np.int64).astype(np.uint32)


@lru_cache(maxsize=4)
def matrix(terms_digest: bytes, coordinator_nonce: bytes, helper_nonce: bytes, length: int) -> Matrix:
    """Return a round's matrix. Neither server can choose it, and phones never see it."""
    key = hashlib.sha256(b"horoball v1 matrix" + terms_digest + coordinator_nonce + helper_nonce).digest()
    stream = np.frombuffer(shares.keystream(key, length * PROJECTIONS), np.int8)
    return Matrix(((stream & 1) - (stream >> 1 & 1)).reshape(length, PROJECTIONS))


@lru_cache(maxsize=16)
def _chi_squared_bound(chance: float) -> float:
    """Return what a sum of PROJECTIONS squared unit sub-Gaussians exceeds with at most this chance."""

    def likelier(ratio: float) -> bool:
        return PROJECTIONS / 2 * (math.log(ratio) + 1 - ratio) > math.log(chance)

    return PROJECTIONS * accounting.greatest(likelier, 1, 100)
