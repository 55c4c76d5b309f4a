"""The private sum, step by step. No step stores or sends anything, and the servers' noise is passed in.

phone        shard       a vector -> a report: a sealed share of it, and of its proof, for each server
each server  verify      its share -> its evaluations of the proof, at a point that the helper derives
coordinator  decide      both servers' evaluations -> whether the vector is within the bound
each server  aggregate   its shares of the accepted reports -> their sum
each server  release     that sum -> the sum with noise
coordinator  unshard     both noisy sums -> the noisy sum of the vectors
"""

import hmac
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.private_sum import field as prime_field
from horoball.private_sum import proof, shares
from horoball.private_sum.field import PRIME, Elements
from horoball.private_sum.primitives import NATIVE, Primitives
from horoball.private_sum.proof import Layout
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import PrivateKeys, Recipient, SealedShare, binding, seal, unseal
from horoball.private_sum.shares import SEED_BYTES, WORD, Words
from horoball.private_sum.terms import Terms

REPORT_ID_BYTES = 16
VALUES_PER_GROUP = 2**19
"""How many values of reports a server verifies together. Tuned on reports of 58,000: larger groups were no faster."""

Item = TypeVar("Item")
Noise = Callable[[int, int], Words]
"""A source of a server's noise. Given a count and a scale, it draws that many independent discrete Gaussians."""


@dataclass(frozen=True)
class Report:
    """What a phone uploads to one round: a share of its vector and proof, sealed to each of the two servers."""

    id: bytes
    terms_digest: bytes
    coordinator_share: SealedShare
    helper_share: SealedShare


@dataclass(frozen=True, eq=False)
class InputShare:
    """One server's share of a report, after that server has decrypted it."""

    words: Words = field(repr=False)
    """One server's additive share of the phone's vector, and then of the vector's slack."""
    seed: bytes = field(repr=False)
    proof: Elements = field(repr=False)


@dataclass(frozen=True, eq=False)
class VerifierShare:
    """One server's evaluations of a report's proof at a point.

    They say nothing of the vector, as long as the report is only ever evaluated at one point.
    """

    point: int
    evaluations: Elements


@dataclass(frozen=True, eq=False)
class NoisySum:
    """The sum of a cohort's clipped vectors plus both servers' noise, in units of the clip norm."""

    values: Floats
    noise: float
    """The standard deviation of the privacy noise on each value of the sum."""
    cohort: int
    """The number of reports in the sum. It is public, and includes phones that sent zeros."""
    population: int
    """The number of phones that the cohort stands for: all that were there, whether or not they reported."""
    released_at: float = 0.0
    """When the sum was released, in Unix seconds."""


def shard(
    vector: Ints, terms: Terms, *, coordinator_key: bytes, helper_key: bytes, primitives: Primitives = NATIVE
) -> Report:
    """Make a phone's report: prove its vector's bound, and split both between the servers under fresh seeds.

    The report's size depends on the terms alone.
    """
    seeds = secrets.token_bytes(SEED_BYTES), secrets.token_bytes(SEED_BYTES)
    matrix = proof.with_slack(vector, terms.bound)
    proved = proof.prove(matrix, *seeds, primitives)
    return seal_shares(matrix, proved, seeds, terms, (coordinator_key, helper_key), primitives)


def seal_shares(
    matrix: Words,
    proved: Elements,
    seeds: tuple[bytes, bytes],
    terms: Terms,
    keys: tuple[bytes, bytes],
    primitives: Primitives = NATIVE,
) -> Report:
    """Split a vector's matrix and proof into two shares, and seal them into a report.

    The coordinator's seed and key come first. The helper gets only its seed, from which its shares follow.
    """
    coordinators_seed, helpers_seed = seeds
    helpers_words = shares.helpers_words(helpers_seed, matrix.size, primitives)
    masked = (matrix.ravel() - helpers_words).astype(WORD, copy=False)
    contents = b"".join([masked.data, coordinators_seed, proved.data]), helpers_seed
    report_id = secrets.token_bytes(REPORT_ID_BYTES)
    infos = (binding(recipient, report_id, terms.digest) for recipient in Recipient)
    return Report(report_id, terms.digest, *map(partial(seal, primitives=primitives), contents, keys, infos))


def open_as_coordinator(report: Report, terms: Terms, keys: PrivateKeys) -> InputShare | Rejection:
    """Decrypt the coordinator's share of a report, or return why the report is rejected."""
    layout = Layout(terms.length)
    info = binding(Recipient.COORDINATOR, report.id, terms.digest)
    seed_start = layout.cells * WORD.itemsize
    proof_start = seed_start + SEED_BYTES
    content = unseal(report.coordinator_share, keys, info, size=proof_start + layout.proof_bytes)
    if isinstance(content, Rejection):
        return content
    words = shares.words(memoryview(content)[:seed_start])
    return InputShare(words, content[seed_start:proof_start], prime_field.from_bytes(content[proof_start:]))


def open_as_helper(
    report_id: bytes, share: SealedShare, terms: Terms, keys: PrivateKeys
) -> bytes | Rejection:
    """Decrypt the helper's share of a report, which is a seed, or return why the report is rejected."""
    if len(report_id) != REPORT_ID_BYTES:
        return Rejection.UNREADABLE_SHARE
    return unseal(share, keys, binding(Recipient.HELPER, report_id, terms.digest), size=SEED_BYTES)


def helpers_share(seed: bytes, terms: Terms) -> InputShare:
    """Expand the helper's seed into its whole share of a report."""
    layout = Layout(terms.length)
    return InputShare(shares.helpers_words(seed, layout.cells), seed, proof.helpers_proof(seed, layout.rows))


def verification_point(private_key: bytes, terms: Terms) -> int:
    """Derive the point at which a round's proofs are evaluated, from the helper's key that opened a share.

    Evaluations at two points would cancel the masks. Whoever can open a share derives the same point, so there
    is nothing to store, and nothing that a restart, a rotation or a restore could lose.
    """
    digest = hmac.digest(private_key, b"horoball v2 point" + terms.digest, "sha256")
    return 1 + int.from_bytes(digest) % (PRIME - 1)


def verify(share: InputShare, terms: Terms, point: int) -> VerifierShare:
    """Evaluate one server's share of a report's proof at the verification point."""
    [verifier_share] = verify_all([(share, point)], terms)
    return verifier_share


def verify_all(shares_at: Iterable[tuple[InputShare, int]], terms: Terms) -> list[VerifierShare]:
    """Verify several shares, each at its own point. Neighbours that have the same point share part of the work."""
    rows = Layout(terms.length).rows
    verifier_shares = []
    for point, run in groupby(shares_at, key=itemgetter(1)):
        proved = ((share.words.reshape(rows, -1), share.seed, share.proof) for share, _ in run)
        verifier_shares += [
            VerifierShare(point, evaluations) for evaluations in proof.evaluate(proved, point)
        ]
    return verifier_shares


def in_groups(reports: Sequence[Item], terms: Terms) -> list[Sequence[Item]]:
    """Cut a batch of reports into the groups that `verify_all` is fastest on."""
    size = max(VALUES_PER_GROUP // terms.length, 1)
    return [reports[start : start + size] for start in range(0, len(reports), size)]


def decide(coordinators: VerifierShare, helpers: VerifierShare, terms: Terms) -> bool:
    """Return whether a report's vector is within the bound, given both servers' evaluations of its proof."""
    return proof.holds(coordinators.evaluations, helpers.evaluations, bound=terms.bound)


def aggregate(accepted: Iterable[Words], terms: Terms) -> Words:
    """Add one server's shares of reports, or sums of them. The slack is left out, since it would tell the norms."""
    total = np.zeros(terms.length, WORD)
    for words in accepted:
        total += words[: terms.length]
    return total


def release(total: Words, terms: Terms, noise: Noise) -> Words:
    """Add one server's noise to its sum. A second draw would let it be averaged away, so store the first."""
    return total + noise(terms.length, terms.noise_scale)


def unshard(coordinators: Words, helpers: Words) -> Words:
    """Combine both servers' noisy sums into the noisy sum of the phones' vectors."""
    return coordinators + helpers
