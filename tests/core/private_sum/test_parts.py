"""Tests of the private sum's accounting, clipping, terms and shares, each on its own."""

import math
import secrets
from dataclasses import replace

import numpy as np
import opendp.prelude as dp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from horoball import limits
from horoball.private_sum import accounting, clipping, proof, shares
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.terms import BOUND, noise_scale_for


@pytest.mark.parametrize("rho", [0.001, 0.05, 0.311, 2.0])
@pytest.mark.parametrize("delta", [1e-6, 1e-9])
def test_epsilon_agrees_with_opendp(rho, delta):
    dp.enable_features("contrib")
    space = dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float)
    gaussian = dp.m.make_gaussian(*space, scale=accounting.gaussian_scale(sensitivity=1, rho=rho))
    theirs = dp.c.make_zCDP_to_approxDP(gaussian).map(1.0).epsilon(delta)
    assert accounting.epsilon_of(rho, delta=delta) == pytest.approx(theirs, rel=1e-6)


def test_a_charge_is_what_opendp_says_of_one_servers_noise(fake):
    dp.enable_features("contrib")
    terms = fake.open_round()
    space = (dp.vector_domain(dp.atom_domain(T="i64")), dp.l2_distance(T=float))
    theirs = dp.m.make_gaussian(*space, scale=float(terms.noise_scale)).map(float(terms.bound))
    assert terms.charge(terms.bound**2) == pytest.approx(theirs)


def test_the_default_budget_and_what_four_periods_of_it_make():
    policy = Policy()
    assert policy.rho == pytest.approx(0.311, abs=0.0005)
    assert policy.epsilon_spent(policy.rho) <= 4
    assert sum(map(policy.budget, BudgetShare)) == pytest.approx(policy.rho)
    assert policy.epsilon_spent(4 * policy.rho) == pytest.approx(8.8, abs=0.06)


@pytest.mark.parametrize("epsilon", [0, -1, math.nan, math.inf])
def test_a_meaningless_epsilon_is_refused(epsilon, refused):
    with refused("BAD_POLICY", field="epsilon"):
        Policy(epsilon=epsilon)


@pytest.mark.parametrize("rounds", [1, 3, 7, 200])
def test_rounds_that_divide_a_share_always_fit_it(fake, rounds):
    budget = fake.config.policy.budget(BudgetShare.LEARNING)
    terms = replace(fake.open_round(), noise_scale=noise_scale_for(budget / rounds))
    assert 0.999 < sum([terms.charge(BOUND**2)] * rounds) / budget < 1


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("length", limits.MAX_VECTOR_LENGTH),
        ("bound", limits.MAX_BOUND),
        ("noise_scale", limits.MAX_NOISE_SCALE),
        ("greatest_cohort", limits.MAX_COHORT),
    ],
)
def test_terms_are_refused_just_outside_their_limits(fake, refused, name, most):
    replace(fake.open_round(), **{name: most}).validate()
    for value in 0, most + 1:
        with refused("BAD_TERMS"):
            replace(fake.open_round(), **{name: value}).validate()


def test_no_sum_within_the_limits_can_wrap():
    assert limits.MAX_COHORT * limits.MAX_BOUND + 2 * 40 * limits.MAX_NOISE_SCALE < 2**63


@pytest.mark.parametrize("version", [0, 3])
def test_terms_of_another_version_are_refused(fake, refused, version):
    with refused("UNKNOWN_PROTOCOL"):
        replace(fake.open_round(), protocol_version=version).validate()


def test_terms_whose_chance_of_wrapping_passes_its_part_of_delta_are_refused(fake, refused):
    longest = replace(fake.open_round(), length=limits.MAX_VECTOR_LENGTH)
    assert math.log2(proof.wrap_chance(bound=BOUND, length=longest.length)) == pytest.approx(-41, abs=0.01)
    longest.check(Policy(), deployment="fake", now=fake.clock.now())
    with refused("WEAK_TERMS"):
        replace(longest, bound=12 * BOUND).check(Policy(), deployment="fake", now=fake.clock.now())


def test_every_field_of_the_terms_changes_their_digest(fake):
    terms = fake.open_round()
    other = {int: lambda value: value + 1, str: lambda value: value + "x", bytes: lambda value: bytes(32)}
    fields = terms.__dataclass_fields__
    digests = {
        replace(terms, **{name: other[fields[name].type](getattr(terms, name))}).digest for name in fields
    }
    assert len(digests - {terms.digest}) == len(fields)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(arrays(np.float32, st.integers(1, 200), elements=st.floats(width=32)), st.sampled_from([0.0, 0.5]))
def test_no_vector_and_no_luck_in_rounding_passes_the_bound(vector, uniform):
    rounded = clipping.quantise(vector, np.full(len(vector), uniform, np.float32), bound=BOUND)
    assert sum(int(value) ** 2 for value in rounded) <= BOUND**2


def test_a_long_vector_keeps_its_direction_and_tiny_values_survive_rounding():
    random = np.random.default_rng(0)
    vector = np.append(50, np.full(50_000, 0.002)).astype(np.float32)
    rounded = clipping.quantise(vector, clipping.draw_uniforms(random, len(vector)), bound=BOUND)
    exact = clipping.clip(vector) * clipping.unit(bound=BOUND, length=len(vector))
    assert 0.99 * BOUND < rounded[0] <= BOUND
    assert exact[1] < 0.5
    assert rounded[1:].mean() == pytest.approx(exact[1], rel=0.03)


@pytest.mark.parametrize("stream", shares.Stream)
def test_a_seeds_streams_are_uniform_and_share_no_block(stream):
    seed = secrets.token_bytes(shares.SEED_BYTES)
    content = shares.expand(seed, stream, 2**16)
    others = set(shares.Stream) - {stream}
    assert stats.chisquare(np.bincount(np.frombuffer(content, np.uint8))).pvalue > 1e-8
    assert not any(shares.expand(seed, other, 16) in content for other in others)
