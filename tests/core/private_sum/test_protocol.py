"""Tests of the private sum's whole protocol in memory, and of its decoders on any bytes."""

from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from horoball.errors import InvalidError
from horoball.private_sum import proof, protocol
from horoball.private_sum.field import PRIME
from horoball.private_sum.policy import Policy
from horoball.private_sum.proof import Layout
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import OVERHEAD_BYTES, Recipient, binding, by_id, seal
from horoball.private_sum.terms import BOUND, bound_for
from horoball.v1 import private_sum_pb2 as pb
from horoball.wire.private_sum import verifier_share_from_proto, verifier_share_to_proto
from horoball_sdk.testing import FakeCoordinator
from horoball_simulator.load.faults import KINDS, forged_report
from tests.harness import SCHEMA

QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=40)
TERMS = replace(FakeCoordinator(SCHEMA).open_round(), length=40)
COORDINATOR = X25519PrivateKey.generate()
HELPER = X25519PrivateKey.generate()
PUBLIC = tuple(key.public_key().public_bytes_raw() for key in (COORDINATOR, HELPER))
POINT = protocol.verification_point(HELPER.private_bytes_raw(), TERMS)


def shard(vector, terms=TERMS):
    return protocol.shard(np.asarray(vector), terms, coordinator_key=PUBLIC[0], helper_key=PUBLIC[1])


def opened(report, terms=TERMS):
    seed = protocol.open_as_helper(report.id, report.helper_share, terms, by_id([HELPER]))
    coordinators = protocol.open_as_coordinator(report, terms, by_id([COORDINATOR]))
    return coordinators, protocol.helpers_share(seed, terms)


def passes(report):
    ours, theirs = opened(report)
    answer = verifier_share_from_proto(verifier_share_to_proto(protocol.verify(theirs, TERMS, POINT)), TERMS)
    return protocol.decide(protocol.verify(ours, TERMS, answer.point), answer, TERMS)


def resealed(content):
    info = binding(Recipient.COORDINATOR, REPORT.id, TERMS.digest)
    return replace(REPORT, coordinator_share=seal(content, PUBLIC[0], info))


REPORT = shard(np.arange(40))
SHARE_BYTES = len(REPORT.coordinator_share.ciphertext) - OVERHEAD_BYTES
ANSWER_BYTES = Layout(TERMS.length).evaluations_bytes


def test_the_sum_is_the_honest_vectors_plus_both_servers_noise_and_holds_no_slack():
    vectors = np.random.default_rng(0).integers(-99, 99, (3, TERMS.length))
    vectors[0] = 0
    vectors[1] = -TERMS.bound * np.eye(TERMS.length)[5]
    reports = [*map(shard, vectors), *(forged_report(kind, TERMS, PUBLIC) for kind in KINDS)]
    accepted = [opened(report) for report in reports if passes(report)]
    assert len(accepted) == 3
    sums = (
        protocol.aggregate((share.words for share in side), TERMS) for side in zip(*accepted, strict=True)
    )
    released = (protocol.release(total, TERMS, np.full) for total in sums)
    assert protocol.unshard(*released).tolist() == (vectors.sum(axis=0) + 2 * TERMS.noise_scale).tolist()


@pytest.mark.parametrize("value", [0, 20])
def test_either_share_alone_is_uniform(value):
    terms = replace(TERMS, length=20_000)
    for share in opened(shard(np.full(terms.length, value), terms), terms):
        for column in share.words.view(np.uint8).reshape(-1, 8).T:
            assert stats.chisquare(np.bincount(column, minlength=256)).pvalue > 1e-9


def test_no_seed_is_used_twice():
    assert len({share.seed for _ in range(3) for share in opened(shard(np.arange(40)))}) == 6


def test_the_point_follows_from_the_key_and_from_the_terms():
    others = (
        (COORDINATOR.private_bytes_raw(), TERMS),
        (HELPER.private_bytes_raw(), replace(TERMS, round_id=9)),
    )
    assert len({POINT, *(protocol.verification_point(*other) for other in others)}) == 3


@QUICK
@given(st.binary(min_size=SHARE_BYTES, max_size=SHARE_BYTES) | st.just(b"\xff" * SHARE_BYTES))
def test_any_share_of_the_right_size_opens_and_fails_its_proof(content):
    assert not passes(resealed(content))


@QUICK
@given(st.sampled_from([-SHARE_BYTES, -20, -8, -1, 1, 8, 20]) | st.integers(-SHARE_BYTES, 100).filter(bool))
def test_a_share_with_too_few_or_too_many_bytes_is_unreadable(extra):
    assert opened(resealed(bytes(SHARE_BYTES + extra)))[0] is Rejection.UNREADABLE_SHARE


@QUICK
@given(st.integers(0, SHARE_BYTES), st.binary(min_size=16, max_size=32) | st.just(bytes(32)))
def test_an_altered_ciphertext_is_unreadable(start, patch):
    share = REPORT.coordinator_share
    altered = share.ciphertext[:start] + patch + share.ciphertext[start + len(patch) :]
    report = replace(REPORT, coordinator_share=replace(share, ciphertext=altered))
    assert opened(report)[0] is Rejection.UNREADABLE_SHARE


@QUICK
@given(st.integers(1, PRIME - 1), st.binary(min_size=ANSWER_BYTES, max_size=ANSWER_BYTES))
def test_any_well_formed_answer_is_read_back_and_decides_against_the_report(point, evaluations):
    message = pb.VerifierShare(point=point.to_bytes(20, "little"), evaluations=evaluations)
    answer = verifier_share_from_proto(message, TERMS)
    assert verifier_share_to_proto(answer) == message
    assert not protocol.decide(protocol.verify(opened(REPORT)[0], TERMS, point), answer, TERMS)


@QUICK
@given(
    st.sampled_from([-ANSWER_BYTES, 20 - ANSWER_BYTES, -40, -20, 20, 40]) | st.integers(-99, 99).filter(bool)
)
def test_an_answer_of_the_wrong_length_is_refused(extra):
    with pytest.raises(InvalidError, match="out of range"):
        verifier_share_from_proto(
            pb.VerifierShare(point=b"\1", evaluations=bytes(ANSWER_BYTES + extra)), TERMS
        )


@pytest.mark.parametrize("point", [0, PRIME, 2 * PRIME], ids=["0", "p", "2p"])
def test_a_point_that_is_zero_in_the_field_is_refused(point, refused):
    message = pb.VerifierShare(point=point.to_bytes(21, "little"), evaluations=bytes(ANSWER_BYTES))
    with refused("BAD_VERIFIER_SHARE"):
        verifier_share_from_proto(message, TERMS)


def test_the_proto_lists_the_same_rejections():
    assert pb.Rejection.keys()[1:] == [f"REJECTION_{rejection}" for rejection in Rejection]


def test_a_very_small_delta_gets_a_bound_that_its_phones_accept():
    policy = Policy(delta=1e-9)
    length = 31_260
    bound = bound_for(policy, length)
    assert bound_for(Policy(), length) == BOUND > bound
    assert proof.wrap_chance(bound=bound, length=length) <= policy.delta_per_report
