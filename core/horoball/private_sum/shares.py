"""Additive shares modulo 2^64, and the streams that a server's seed expands to."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from horoball.private_sum.primitives import NATIVE, Primitives

Words = NDArray[np.int64]
"""A vector of 64-bit additive shares. Its values wrap around when they are added."""
WORD = np.dtype("<i8")
SEED_BYTES = 16


class Stream(IntEnum):
    """One of the independent streams that a seed expands to. Its number is the first byte of the AES counter."""

    WORDS = 1
    F_MASKS = 2
    G_MASKS = 3
    PROOF = 4


def expand(seed: bytes, stream: Stream, size: int, primitives: Primitives = NATIVE) -> bytes:
    """Expand a seed into `size` pseudorandom bytes of one of its streams, with AES-128-CTR."""
    counter = bytes([stream]).ljust(16, b"\0")
    return primitives.aes_ctr(seed, counter, size)


def helpers_words(seed: bytes, count: int, primitives: Primitives = NATIVE) -> Words:
    """Return the helper's additive share of a vector, which its seed expands to."""
    return words(expand(seed, Stream.WORDS, count * WORD.itemsize, primitives))


def words(content: bytes | memoryview) -> Words:
    """Read bytes as little-endian 64-bit words, without copying them."""
    return np.frombuffer(content, WORD)
