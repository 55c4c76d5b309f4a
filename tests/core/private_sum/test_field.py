"""Tests of the prime field's arithmetic on limbs, against Python's integers."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from horoball.private_sum import field
from horoball.private_sum.field import LIMBS, PRIME
from tests.core.second_prover import encoded

QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=60)
ELEMENTS = st.sampled_from([0, 1, PRIME - 1, PRIME, 2**160 - 1]) | st.integers(0, 2**160 - 1)
GREATEST_LIMB = 2**62 - 1


def reduces_rightly(limbs):
    value = sum(limb << 16 * place for place, limb in enumerate(limbs))
    return field.reduced(np.array([limbs]).T).tobytes() == encoded([value % PRIME])


def test_the_modulus_is_prime():
    assert all(pow(base, PRIME - 1, PRIME) == 1 for base in (2, 3, 5, 7, 11, 13))


@QUICK
@given(st.lists(st.integers(-(2**330), 2**330), max_size=4))
def test_an_integer_is_stored_as_its_least_remainder(integers):
    assert field.from_integers(integers).tobytes() == encoded(integer % PRIME for integer in integers)


@QUICK
@given(ELEMENTS)
@example(PRIME)
@example(PRIME - 1)
def test_twenty_bytes_reduce_to_their_least_remainder(value):
    assert reduces_rightly(field.from_bytes(encoded([value]))[0].tolist())


def test_signed_limbs_of_any_size_reduce_to_the_least_remainder():
    random = np.random.default_rng(0)
    drawn = [
        random.integers(-(2**bits) + 1, 2**bits, LIMBS).tolist() for bits in range(8, 63) for _ in range(4)
    ]
    extremes = [[GREATEST_LIMB] * LIMBS, [-GREATEST_LIMB] * LIMBS, [-1] + [0] * 9, [0] * 9 + [2**16]]
    assert all(map(reduces_rightly, drawn + extremes))


@pytest.mark.parametrize("remainder", [-48, -47, -1, 0, 1, 46, 47, 48])
@pytest.mark.parametrize("wraps", [-1, 0, 1, 2])
def test_reducing_ends_where_a_carry_could_chase_a_borrow(remainder, wraps):
    assert reduces_rightly([remainder + 2**16, -1 + 2**32, -(2**16), *[0] * 6, wraps * 2**16])
    assert reduces_rightly([2**16 - 1 + remainder, -1, 2**16, *[2**16 - 1] * 6, wraps * 2**16 - 1])
