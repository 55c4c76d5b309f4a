"""A proof, checked on shares, that a vector's norm is within its bound B. docs/protocol/proof.md has the argument.

It is a fully linear proof (Boneh, Boyle, Corrigan-Gibbs, Gilboa and Ishai, 2019). Slack brings the squared norm to
exactly B^2, and the values are laid out as a matrix X of m rows. With masks mu and nu that neither server knows:

    f_j(t) = mu_j             + sum_i X_ij t^i      for i = 1 ... m
    g_j(t) = nu_j t^-(m+1)    + sum_i X_ij t^-i
    c(t)   = sum_j f_j(t) g_j(t)

The constant term of c is the squared norm, and the proof is its other 2m coefficients. Each server evaluates its
share of every f_j, every g_j and the proof at one point, and the report passes if c(t) = proof(t) + B^2.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from numpy.typing import NDArray

from horoball.arrays import Floats, Ints
from horoball.private_sum import clipping, field, shares
from horoball.private_sum.field import ELEMENT_BYTES, LIMB_BITS, LIMBS, PRIME, Elements
from horoball.private_sum.primitives import NATIVE, Primitives
from horoball.private_sum.shares import Stream, Words

SLACK = 8
"""The number of values appended to a vector to bring its squared norm to exactly B^2. Enough while B^2 < 4e13."""
_EXACT_ROWS = 128
"""The most products of a signed 32-bit half word and a signed 16-bit limb that float64 adds exactly."""
_EXACT_SINGLE = 2**24
"""The greatest integer up to which float32 is exact. It is the square of the usual bound."""


@dataclass(frozen=True)
class Layout:
    """The shape of the matrix in which a proof holds a vector, its slack and then zeros, row by row."""

    length: int

    @property
    def rows(self) -> int:
        return max(1, math.isqrt(self.length) // 2)

    @property
    def columns(self) -> int:
        return -(-(self.length + SLACK) // self.rows)

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @property
    def proof_bytes(self) -> int:
        """The size of one server's share of a norm proof, in bytes."""
        return 2 * self.rows * ELEMENT_BYTES

    @property
    def evaluations_bytes(self) -> int:
        """The size of one server's evaluations of a norm proof, in bytes."""
        return (2 * self.columns + 1) * ELEMENT_BYTES


def wrap_chance(*, bound: int, length: int) -> float:
    """Return the most that the chance of an honest report's rejection can depend on its vector.

    It is rejected where a word of the helper's lies so near the edge of its range that the other share wraps.
    """
    return bound * (math.sqrt(length + SLACK) + 1) / 2**64


def with_slack(vector: Ints, bound: int) -> Words:
    """Return the proof's matrix: the vector, then slack that brings its norm to exactly the bound.

    A vector over the bound is refused, since its proof would tell the coordinator its norm.
    """
    layout = Layout(len(vector))
    missing = bound**2 - clipping.squared_norm(vector)
    if missing < 0:
        raise ValueError("The vector is longer than the bound.")
    cells = np.zeros(layout.cells, shares.WORD)
    cells[: len(vector)] = vector
    for place in range(len(vector), len(vector) + SLACK):
        root = math.isqrt(missing)
        cells[place] = root
        missing -= root**2
    return cells.reshape(layout.rows, layout.columns)


def prove(
    matrix: Words, coordinators_seed: bytes, helpers_seed: bytes, primitives: Primitives = NATIVE
) -> Elements:
    """Return the coordinator's share of a norm proof: c's coefficients from t^-(m+1) to t^(m-1), less the constant."""
    m, k = matrix.shape
    values = matrix.astype(np.float64)
    coordinators_masks = _masks(coordinators_seed, k, primitives)
    mu, nu = np.add(coordinators_masks, _masks(helpers_seed, k, primitives), dtype=np.float64)
    limbs = np.zeros((2 * m + 1, LIMBS))  # Row e + m + 1 is the coefficient of t^e.
    limbs[0] = field.from_integers([field.dot(mu, nu)])[0]
    masked = values @ np.concatenate([mu, nu], axis=1)
    limbs[1 : m + 1] = masked[::-1, :LIMBS] + masked[:, LIMBS:]
    limbs[2:, 0] += np.bincount(_diagonals(m), _row_products(values).ravel())
    coefficients = np.delete(limbs, m + 1, axis=0) - helpers_proof(helpers_seed, m, primitives)
    return field.reduced(coefficients.T.astype(np.int64))


def helpers_proof(seed: bytes, rows: int, primitives: Primitives = NATIVE) -> Elements:
    """Return the helper's share of a norm proof, which its seed expands to."""
    return field.from_bytes(shares.expand(seed, Stream.PROOF, 2 * rows * ELEMENT_BYTES, primitives))


def evaluate(proved: Iterable[tuple[Words, bytes, Elements]], point: int) -> list[Elements]:
    """Evaluate shares of norm proofs at a point. Each gives every f_j, then every g_j, then the proof itself.

    A share is a matrix, a seed and a proof. There is at least one, and all have the same layout. Each matrix is read
    once and let go, and the many small steps that follow are taken for all the shares at once.
    """
    column_sums = []
    masks = []
    proofs = []
    for matrix, seed, proof in proved:
        column_sums.append(_column_sums(matrix, point))
        masks.append(_masks(seed, matrix.shape[1], NATIVE))
        proofs.append(proof)
    mu, nu = np.stack(masks, axis=1)
    count, k, _ = mu.shape
    powers = _Powers.at(point, len(proofs[0]) // 2)
    sums = np.empty((LIMBS, count, 2 * k + 1), np.int64)
    np.stack(column_sums, axis=1, out=sums[..., :-1])
    sums[..., :k] += mu.transpose(2, 0, 1)
    g_masks = powers.of_mask @ nu.reshape(-1, LIMBS).astype(np.float64).T
    sums[..., k:-1] += g_masks.astype(np.int64).reshape(LIMBS, count, k)
    sums[..., -1] = powers.of_proof @ np.array(proofs, np.float64).reshape(count, -1).T
    return np.split(field.reduced(sums.reshape(LIMBS, -1)), count)


def holds(coordinators: Elements, helpers: Elements, *, bound: int) -> bool:
    """Return whether a norm proof passes: whether both servers' evaluations add up to c(t) = proof(t) + B^2."""
    total = np.add(coordinators, helpers, dtype=np.float64)
    f, g = total[:-1].reshape(2, -1, LIMBS)
    return field.dot(f, g) == (field.to_integer(total[-1]) + bound**2) % PRIME


def _column_sums(matrix: Words, point: int) -> NDArray[np.int64]:
    """Return the unreduced limbs of every f_j and then every g_j of one share, without their masks."""
    m, k = matrix.shape
    powers = _Powers.at(point, m)
    # Each word becomes two signed halves, and is 2^31 more than they say. `powers.offsets` makes up for that.
    halves = (matrix ^ 2**31).view("<i4").astype(np.float64)
    blocks = (slice(start, start + _EXACT_ROWS) for start in range(0, m, _EXACT_ROWS))
    products = reduce(np.add, ((powers.rows[:, block] @ halves[block]).astype(np.int64) for block in blocks))
    low, high = products.reshape(LIMBS, 2, k, 2).transpose(3, 0, 1, 2)
    sums: NDArray[np.int64] = low + powers.offsets
    sums[2:] += high[:-2]  # The high half is worth two limbs more.
    sums[:2] += field.WRAP * high[-2:]
    return sums.reshape(LIMBS, 2 * k)


def _row_products(values: Floats) -> Floats:
    """Return the inner product of every two rows of an integer matrix, exactly.

    No partial sum passes the matrix's squared norm. That is the round's bound squared whatever the vector, so the
    choice of the faster type tells nothing of it.
    """
    if np.vdot(values, values) <= _EXACT_SINGLE:
        values = values.astype(np.float32)
    return values @ values.T


def _masks(seed: bytes, count: int, primitives: Primitives) -> list[Elements]:
    streams = Stream.F_MASKS, Stream.G_MASKS
    return [
        field.from_bytes(shares.expand(seed, stream, count * ELEMENT_BYTES, primitives)) for stream in streams
    ]


@lru_cache(maxsize=4)
def _diagonals(size: int) -> Ints:
    """Number the diagonals of a square matrix, from its top right corner."""
    return np.asarray(np.subtract.outer(np.arange(size), np.arange(size)).ravel() + size - 1)


@dataclass(frozen=True, eq=False)
class _Powers:
    """The limbs of a point's powers, laid out for `evaluate`. One point serves all of a round's reports."""

    rows: Floats
    """The point's powers, with a row of t^i and a row of t^-i for each limb. Signed limbs are half the size."""
    offsets: Ints
    """The correction for signed half words: a column for 2^31 times the sum of t^i, and one for t^-i."""
    of_mask: Floats
    """The matrix that multiplies a field element by t^-(m+1), the power that a mask of g has."""
    of_proof: Floats
    """The matrix that multiplies each of a proof's coefficients by its power of the point, and adds them."""

    @staticmethod
    @lru_cache(maxsize=8)
    def at(point: int, m: int) -> "_Powers":
        power = {exponent: pow(point, exponent, PRIME) for exponent in range(-m - 1, m + 1)}
        both = [[power[sign * i] for i in range(1, m + 1)] for sign in (1, -1)]
        middle = sum(2**15 << LIMB_BITS * place for place in range(LIMBS))
        signed = field.from_integers(value + middle for side in both for value in side) - np.float64(2**15)
        return _Powers(
            rows=signed.T.reshape(2 * LIMBS, m),
            offsets=field.from_integers(2**31 * sum(side) for side in both).T[..., None].astype(np.int64),
            of_mask=field.multiplier([power[-m - 1]]),
            of_proof=field.multiplier(power[e] for e in range(-m - 1, m) if e),
        )
