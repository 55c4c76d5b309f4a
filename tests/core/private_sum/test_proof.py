"""Tests of the norm proof: its NumPy arithmetic against Python's integers, and what it accepts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from horoball import limits
from horoball.private_sum import field, proof, shares
from horoball.private_sum.field import PRIME
from horoball.private_sum.shares import Stream
from tests.core import second_prover
from tests.core.second_prover import elements

QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=40)
SEEDS = b"the coordinators", b"the helper's own"
POINT = 3**100 % PRIME
POINTS = st.sampled_from([1, 2, PRIME - 1]) | st.integers(1, PRIME - 1)
EDGES = [-(2**63), -1, 2**63 - 1, 2**31, -(2**31), 2**32 - 1]
BOUND = 4_096


def evaluations(matrix, proved, point=POINT):
    """Return the coordinator's and the helper's evaluations of a proof at a point."""
    words = shares.helpers_words(SEEDS[1], matrix.size).reshape(matrix.shape)
    helpers_proof = proof.helpers_proof(SEEDS[1], len(matrix))
    return proof.evaluate([(matrix - words, SEEDS[0], proved), (words, SEEDS[1], helpers_proof)], point)


def passes(matrix, proved=None, bound=BOUND, point=POINT):
    proved = proof.prove(matrix, *SEEDS) if proved is None else proved
    return proof.holds(*evaluations(matrix, proved, point), bound=bound)


def evaluates_rightly(matrix, point):
    proved = field.from_bytes(b"\xff" * 40 * len(matrix))
    theirs = second_prover.evaluate((matrix.ravel().tolist(), SEEDS[0], elements(proved.tobytes())), point)
    [ours] = proof.evaluate([(matrix, SEEDS[0], proved)], point)
    return ours.tobytes() == second_prover.encoded(theirs)


@QUICK
@given(st.lists(st.integers(-400, 400), min_size=1, max_size=100), POINTS)
def test_any_vector_within_the_bound_gets_the_second_provers_proof_and_passes(vector, point):
    matrix = proof.with_slack(np.array(vector), BOUND)
    proved = proof.prove(matrix, *SEEDS)
    assert second_prover.coordinators_plaintext(vector, BOUND, *SEEDS).endswith(SEEDS[0] + proved.tobytes())
    assert passes(matrix, proved, point=point)


@QUICK
@given(st.integers(0, limits.MAX_BOUND), st.integers(0, limits.MAX_BOUND))
def test_slack_brings_any_vector_to_exactly_the_bound(first, second):
    value, bound = sorted([first, second])
    assert (proof.with_slack(np.array([value]), bound) ** 2).sum() == bound**2


def test_no_bound_within_the_limits_needs_more_slack():
    least = 3  # The least number that greedy squares take three values to reach, and then each next.
    for _ in range(3, proof.SLACK + 1):
        least += ((least + 1) // 2) ** 2
    assert least > limits.MAX_BOUND**2


def test_a_vector_over_the_bound_is_never_proved():
    with pytest.raises(ValueError, match="longer than the bound"):
        proof.with_slack(np.array([BOUND, 1]), BOUND)


@QUICK
@given(st.lists(st.sampled_from(EDGES) | st.integers(-(2**63), 2**63 - 1), min_size=12, max_size=12), POINTS)
def test_any_words_evaluate_as_pythons_integers_do(words, point):
    assert evaluates_rightly(np.array(words, np.int64).reshape(3, 4), point)


@pytest.mark.parametrize("point", [1, PRIME - 1, 2**159, POINT], ids=["1", "-1", "2^159", "any"])
def test_the_most_rows_of_the_greatest_words_evaluate_exactly(point):
    rows = proof.Layout(limits.MAX_VECTOR_LENGTH).rows
    matrix = np.tile(np.array([*EDGES, -(2**63), 2**63 - 4], np.int64), (rows, 1))
    matrix[:, -2:] += np.random.default_rng(0).integers(0, 4, (rows, 2))
    assert evaluates_rightly(matrix, point)


def test_the_longest_vector_at_the_greatest_bound_passes_and_one_unit_more_does_not():
    vector = np.full(limits.MAX_VECTOR_LENGTH, 512)
    matrix = proof.with_slack(vector, limits.MAX_BOUND)
    assert passes(matrix, bound=limits.MAX_BOUND)
    matrix[-1, -1] = 1
    assert not passes(matrix, bound=limits.MAX_BOUND)


@pytest.mark.parametrize("bound", [BOUND - 1, BOUND, BOUND + 1, 2 * BOUND + 1])
def test_proofs_are_exact_on_both_sides_of_the_bound_at_which_single_precision_ends(bound):
    vector = np.zeros(100, np.int64)
    vector[::22] = bound * np.array([0.71, 0.7, 0.05, -0.03, 0.01])  # One column, so that the rows overlap.
    for values in vector, bound * np.eye(100, dtype=np.int64)[0], np.zeros(100, np.int64):
        assert passes(proof.with_slack(values, bound), bound=bound)


@pytest.mark.parametrize("extra", [1, 2**32, -(2**63)])
@pytest.mark.parametrize("place", [1, 100, -1], ids=["vector", "slack", "padding"])
def test_any_excess_anywhere_fails_even_if_its_square_wraps_to_zero(place, extra):
    matrix = proof.with_slack(BOUND * np.eye(100, dtype=np.int64)[0], BOUND)
    honest = proof.prove(matrix, *SEEDS)
    assert passes(matrix, honest)
    matrix.ravel()[place] += extra
    share = elements(proof.helpers_proof(SEEDS[1], len(matrix)).tobytes())
    exact = second_prover.prove(matrix.ravel().tolist(), SEEDS, len(matrix))
    assert not passes(matrix, honest)
    assert not passes(matrix, field.from_integers(a - b for a, b in zip(exact, share, strict=True)))


def test_a_proof_with_any_coefficient_altered_fails():
    matrix = proof.with_slack(np.arange(100), BOUND)
    proved = proof.prove(matrix, *SEEDS)
    assert not any(passes(matrix, proved ^ row[:, None]) for row in np.eye(len(proved), dtype=np.uint16))


@pytest.mark.parametrize("seed", SEEDS, ids=["coordinator", "helper"])
@pytest.mark.parametrize("stream", [Stream.F_MASKS, Stream.G_MASKS])
def test_each_mask_stream_of_each_server_hides_all_of_its_own_evaluations(monkeypatch, seed, stream):
    matrix = proof.with_slack(np.arange(100), BOUND)
    expand = shares.expand

    def opened():
        return np.add(*evaluations(matrix, proof.prove(matrix, *SEEDS)), dtype=np.int64)[:-1]

    def changed(key, number, *rest):
        return expand(bytes(16) if (key, number) == (seed, stream) else key, number, *rest)

    before = opened()
    monkeypatch.setattr(shares, "expand", changed)
    moved = (opened() != before).any(axis=1).reshape(2, -1)
    assert (moved == [[stream is Stream.F_MASKS], [stream is Stream.G_MASKS]]).all()


def test_no_two_evaluations_of_zeros_share_a_mask():
    zeros = np.zeros((5, 22), np.int64)
    proved = field.from_integers([0] * 10)
    both = proof.evaluate([(zeros, seed, proved) for seed in SEEDS], 1)
    masks = [elements(evaluated[:-1].tobytes()) for evaluated in both]
    assert len({0, *masks[0], *masks[1]}) == 1 + 4 * 22
