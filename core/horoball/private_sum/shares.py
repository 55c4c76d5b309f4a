"""Additive shares modulo 2^32. The helper's share is the expansion of a short seed."""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

Words = NDArray[np.uint32]
WORD = np.dtype("<u4")
SEED_BYTES = 16


def keystream(key: bytes, size: int) -> bytes:
    """AES-CTR from a zero counter. Each key is used for one stream only."""
    return Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor().update(bytes(size))


def expand(seed: bytes, length: int) -> Words:
    return words(keystream(seed, length * WORD.itemsize))


def mask(vector: NDArray[np.int32], seed: bytes) -> Words:
    """Return the coordinator's share. It and `expand(seed)` add up to the vector."""
    return vector.view(np.uint32) - expand(seed, len(vector))


def words(content: bytes) -> Words:
    return np.frombuffer(content, WORD)


def signed(total: Words) -> NDArray[np.int32]:
    """Read a sum of shares as the integers nearest zero."""
    return total.view(np.int32)
