"""Limits on what honest phones and noise can add up to. A sum beyond them shows that the helper is faulty.

A correct sum exceeds these limits with a chance below 1e-10, so they bias nothing.
"""

import math

import numpy as np

from horoball.arrays import Floats

DEVIATIONS = 7.0
"""How many standard deviations of noise a released sum may stray by before it is implausible."""


def greatest_norm(*, cohort_norm: float, noise: float, length: int) -> float:
    """Return the norm that a sum of at most `cohort_norm` stays within once noise is added to each value.

    The noise's own squared norm obeys Lemma 1 of Laurent and Massart (2000).
    """
    squared_noise = length + DEVIATIONS * math.sqrt(2 * length) + DEVIATIONS**2
    return math.sqrt((cohort_norm + DEVIATIONS * noise) ** 2 + noise**2 * squared_noise)


def possible_counts(counts: Floats, *, most: Floats, noise: Floats) -> Floats:
    """Clip noisy counts to between zero and `most`, with room on both sides for any plausible noise."""
    return np.asarray(np.clip(counts, -DEVIATIONS * noise, most + DEVIATIONS * noise))
