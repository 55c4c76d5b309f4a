"""Which combinations of attribute values are ruled out, given a noisy table and a smooth fit that leaks."""

import numpy as np
import pytest

from horoball_server.learning.generator.combinations import ruled_out
from horoball_server.learning.relations.tables import AttributeTable

NOISE = 0.002


def barred(known, *, leak=0.1, seed=0):
    """Return the marks on the known values, when a fraction `leak` of the fit is spread as if they were independent."""
    known = known / known.sum()
    independent = np.ones(known.shape)
    for axis in range(known.ndim):
        independent = independent * known.sum(tuple(set(range(known.ndim)) - {axis}), keepdims=True)
    real = np.pad(known, (1, 0))
    fitted = np.pad((1 - leak) * known + leak * independent, (1, 0))
    shares = real.ravel() + np.random.default_rng(seed).normal(0, NOISE, real.size)
    table = AttributeTable(tuple(range(known.ndim)), shares, NOISE**2)
    return ruled_out(table, fitted, 3 * NOISE)[(slice(1, None),) * known.ndim]


@pytest.mark.parametrize("seed", range(3))
def test_a_total_goes_only_with_its_parts_whatever_else_the_table_holds(seed):
    adults, children, total, _ = np.indices((2, 3, 4, 3))
    possible = adults + children == total
    assert (barred(possible * 1.0, seed=seed) == ~possible).all()


def test_three_values_that_cannot_meet_are_ruled_out_although_every_two_can():
    first, second, third = np.indices((3, 3, 3))
    possible = (first + second) % 3 == third
    assert (barred(possible * 1.0) == ~possible).all()


def test_a_small_town_keeps_its_country():
    towns = np.array([[40, 25, 2, 0, 0], [0, 0, 0, 30, 3.0]])
    assert (barred(towns) == (towns == 0)).all()


def test_one_impossible_pair_is_ruled_out_between_attributes_that_are_otherwise_free():
    married_by_age = np.array([[10, 20, 20, 20], [0, 10, 10, 10.0]])
    assert (barred(married_by_age, leak=0.05) == (married_by_age == 0)).all()


def test_nothing_is_ruled_out_among_independent_attributes_however_rare():
    shares = np.array([0.7, 0.25, 0.04, 0.01])
    assert not barred(np.einsum("i,j,k", shares, shares, shares)).any()


def test_an_attribute_with_one_value_rules_nothing_out():
    assert not barred(np.ones((1, 3))).any()
