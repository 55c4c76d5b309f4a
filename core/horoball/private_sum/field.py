"""Vectors of integers modulo the prime 2^160 - 47, with NumPy doing the arithmetic.

An element is ten 16-bit limbs, least first, which is also its 20 little-endian bytes on the wire. A product of
limbs is small enough that a float64 matrix product adds thousands of them exactly.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from horoball.arrays import Floats, Ints

LIMB = np.dtype("<u2")
LIMB_BITS = 16
LIMBS = 10
ELEMENT_BYTES = LIMBS * LIMB.itemsize
WRAP = 47
"""The remainder of 2^160 modulo the field's prime, which is what a carry out of the last limb is worth."""
PRIME: int = 2 ** (LIMBS * LIMB_BITS) - WRAP
_LIMB_MASK = 2**LIMB_BITS - 1
_PAIR = np.dtype("<u4")
_PAIR_MASK = 2 ** (2 * LIMB_BITS) - 1
_DIAGONALS = np.add.outer(np.arange(LIMBS), np.arange(LIMBS)).ravel()

Elements = NDArray[np.uint16]
"""A vector of field elements, with a row of ten 16-bit limbs for each."""


def from_bytes(content: bytes) -> Elements:
    """Read field elements of 20 bytes each. A value of 2^160 - 47 or more stands for its remainder."""
    return np.frombuffer(content, LIMB).reshape(-1, LIMBS)


def from_integers(integers: Iterable[int]) -> Elements:
    """Return Python integers as field elements, each reduced modulo the prime."""
    return from_bytes(b"".join((integer % PRIME).to_bytes(ELEMENT_BYTES, "little") for integer in integers))


def to_integer(limbs: Floats | Ints) -> int:
    """Return one integer modulo the prime, given its limbs, which may be more than ten and wider than 16 bits."""
    wide = limbs.astype(np.int64).tolist()
    return int(sum(limb << LIMB_BITS * place for place, limb in enumerate(wide)) % PRIME)


def reduced(sums: NDArray[np.int64]) -> Elements:
    """Reduce integers modulo the prime to field elements. Each is given as a column of signed limbs below 2^62."""
    # Carrying between pairs of limbs takes half as many passes, over half as many numbers.
    pairs = sums[::2] + ((sums[1::2] & _LIMB_MASK) << LIMB_BITS)
    carries = sums[1::2] >> LIMB_BITS
    pairs[1:] += carries[:-1]
    # Wrapping the last pair first leaves so little to wrap later that one pass is nearly always enough.
    pairs[0] += WRAP * (carries[-1] + (pairs[-1] >> 2 * LIMB_BITS))
    pairs[-1] &= _PAIR_MASK
    # Carry one place at a time. If all carried at once, a carry and a borrow could chase each other for ever.
    while True:
        for lower, upper in pairwise(pairs):
            upper += lower >> 2 * LIMB_BITS
        wrapped = pairs[-1] >> 2 * LIMB_BITS
        pairs &= _PAIR_MASK
        pairs[0] += WRAP * wrapped
        if not (pairs[0] >> 2 * LIMB_BITS).any():
            break
    if pairs[0].max(initial=0) > _PAIR_MASK - WRAP:
        beyond = (pairs[0] > _PAIR_MASK - WRAP) & (pairs[1:] == _PAIR_MASK).all(axis=0)
        pairs[:, beyond] -= np.frombuffer(PRIME.to_bytes(ELEMENT_BYTES, "little"), _PAIR)[:, None]
    return np.ascontiguousarray(pairs.T, _PAIR).view(LIMB)


def multiplier(factors: Iterable[int]) -> Floats:
    """Return the matrix that multiplies each of some field elements by its factor, and adds them up.

    It takes their limbs end to end, and gives unreduced limbs, which are exact for up to 2^17 factors.
    """
    shifted = (factor << LIMB_BITS * place for factor in factors for place in range(LIMBS))
    return from_integers(shifted).T.astype(np.float64)


def dot(left: Floats | Elements, right: Floats | Elements) -> int:
    """Return the inner product of up to 2^15 field elements, each of which may be the limb-wise sum of two."""
    products = np.asarray(left, np.float64).T @ np.asarray(right, np.float64)
    return to_integer(np.bincount(_DIAGONALS, products.ravel()))
