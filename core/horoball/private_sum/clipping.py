"""Clipping and rounding, which turn a task's real vector into integers within the round's bound."""

import math

import numpy as np
from numpy.typing import NDArray

from horoball.arrays import Floats, Ints

ROUNDING_DEVIATIONS = 6
"""The room that is left under the bound for rounding, in standard deviations. An unluckier phone sends zeros."""


def clip(vector: Floats) -> Floats:
    """Scale a vector down to norm 1 if it is longer. A vector with no finite norm becomes zeros."""
    with np.errstate(over="ignore", invalid="ignore"):
        norm = float(np.linalg.norm(vector))
    return vector / max(norm, 1.0) if math.isfinite(norm) else np.zeros_like(vector)


def unit(*, bound: int, length: int) -> float:
    """Return the norm, in integers, that a vector at the clip norm is scaled to: the bound, less room for rounding.

    Unbiased rounding adds at most length / 4 to the expected squared norm, with a standard deviation of
    at most norm + sqrt(length) / 2 (Kairouz, Liu and Steinke, 2021, on conditional rounding).
    """
    room = length / 4 + ROUNDING_DEVIATIONS * (bound + math.sqrt(length) / 2)
    return math.sqrt(max(bound**2 - room, 0))


def draw_uniforms(random: np.random.Generator, length: int) -> Floats:
    """Return uniform draws in (0, 1) for rounding a vector. Sixteen bits each are enough, and cheaper than NumPy's."""
    uniforms = random.bit_generator.random_raw(length // 4 + 1).view(np.uint16)[:length].astype(np.float32)
    uniforms += 0.5
    uniforms *= 2**-16
    return np.asarray(uniforms)


def quantise(vector: Floats, uniforms: Floats, *, bound: int) -> NDArray[np.int32]:
    """Clip a vector, scale it to the bound and round it to integers without bias.

    The bound is checked last, on the integers that will be sent. If they pass it, zeros are returned instead.
    """
    # In place, since fresh arrays of this size cost more than the arithmetic.
    scaled = clip(vector)
    scaled *= unit(bound=bound, length=len(vector))
    whole = np.floor(scaled)
    scaled -= whole
    rounded = whole.astype(np.int32)
    rounded += uniforms < scaled  # Each value is rounded up with a chance equal to its fraction.
    del scaled, whole
    return rounded if squared_norm(rounded) <= bound**2 else np.zeros_like(rounded)


def squared_norm(vector: Ints) -> int:
    """Return the squared norm of an integer vector. It is exact below 2^53, far above any bound of a round."""
    wide = vector.astype(np.float64)
    return int(wide @ wide)
