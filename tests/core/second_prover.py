"""A second implementation of the shares and the proof in docs/protocol/reports.md, in Python's integers alone.

It imports nothing from Horoball, and multiplies the polynomials out term by term.
"""

import hashlib
import hmac
import math
from collections import Counter

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

P = 2**160 - 47


def stream(seed, number, size):
    """Return a seed's keystream, with AES's counter mode spelt out block by block."""
    blocks = b"".join(bytes([number]) + block.to_bytes(15) for block in range(size // 16 + 1))
    return Cipher(algorithms.AES(seed), modes.ECB()).encryptor().update(blocks)[:size]


def words(content):
    return [int.from_bytes(content[at : at + 8], "little", signed=True) for at in range(0, len(content), 8)]


def elements(content):
    return [int.from_bytes(content[at : at + 20], "little") % P for at in range(0, len(content), 20)]


def encoded(integers, size=20):
    return b"".join((integer % 256**size).to_bytes(size, "little") for integer in integers)


def shape(length):
    m = max(1, math.isqrt(length) // 2)
    return m, (length + 8 + m - 1) // m


def with_slack(vector, bound):
    """Return the matrix's cells, row by row."""
    cells = list(vector)
    (m, k) = shape(len(vector))
    for _ in range(8):
        cells.append(math.isqrt(bound**2 - sum(cell**2 for cell in cells)))
    return cells + [0] * (m * k - len(cells))


def polynomials(cells, seeds, m):
    """Return every f and every g, each as coefficients by power, under the sum of these seeds' masks."""
    k = len(cells) // m
    mu, nu = (
        [
            sum(parts)
            for parts in zip(*(elements(stream(seed, number, 20 * k)) for seed in seeds), strict=True)
        ]
        for number in (2, 3)
    )
    columns = [dict(enumerate(cells[j::k], start=1)) for j in range(k)]
    fs = [{0: mask} | column for mask, column in zip(mu, columns, strict=True)]
    gs = [
        {-m - 1: mask} | {-i: x for i, x in column.items()} for mask, column in zip(nu, columns, strict=True)
    ]
    return fs, gs


def proof_powers(m):
    return [power for power in range(-m - 1, m) if power != 0]


def prove(cells, seeds, m):
    c = Counter()
    for f, g in zip(*polynomials(cells, seeds, m), strict=True):
        for i, a in f.items():
            for j, b in g.items():
                c[i + j] += a * b
    return [c[power] % P for power in proof_powers(m)]


def helpers_share(seed, length):
    """Return the helper's share of a report: its words, its seed and its share of the proof."""
    m, k = shape(length)
    return words(stream(seed, 1, 8 * m * k)), seed, elements(stream(seed, 4, 40 * m))


def coordinators_plaintext(vector, bound, coordinators_seed, helpers_seed):
    cells = with_slack(vector, bound)
    (m, _) = shape(len(vector))
    its_words, _, its_proof = helpers_share(helpers_seed, len(vector))
    proof = prove(cells, (coordinators_seed, helpers_seed), m)
    masked = encoded((x - s for x, s in zip(cells, its_words, strict=True)), size=8)
    return masked + coordinators_seed + encoded((c - s) % P for c, s in zip(proof, its_proof, strict=True))


def coordinators_share(plaintext, length):
    end = 8 * math.prod(shape(length))
    return words(plaintext[:end]), plaintext[end : end + 16], elements(plaintext[end + 16 :])


def point(private_key, terms_digest):
    digest = hmac.new(private_key, b"horoball v2 point" + terms_digest, hashlib.sha256).digest()
    return 1 + int.from_bytes(digest, "big") % (P - 1)


def evaluate(share, t):
    cells, seed, proof = share
    m = len(proof) // 2
    fs, gs = polynomials(cells, [seed], m)
    powers = {power: pow(t, power, P) for power in range(-m - 1, m + 1)}
    every = [*fs, *gs, dict(zip(proof_powers(m), proof, strict=True))]
    return [sum(value * powers[power] for power, value in polynomial.items()) % P for polynomial in every]


def accepts(coordinators, helpers, bound):
    *values, proved = (a + b for a, b in zip(coordinators, helpers, strict=True))
    k = len(values) // 2
    return (sum(values[j] * values[k + j] for j in range(k)) - proved - bound**2) % P == 0
