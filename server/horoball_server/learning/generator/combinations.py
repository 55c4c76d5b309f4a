"""Ruling out the combinations of attribute values that real people do not seem to have.

A smooth fit to a noisy table leaves a few people in every cell, however impossible. Two rules empty such cells.

1. Where some attributes all but determine each other, as a household's size, composition and children do, people
   have few combinations of them. Only those that the sums need are kept.
2. Elsewhere, two values are kept apart if they meet clearly less than chance gives, and no more than noise could.

A real combination that is too rare to tell from noise is ruled out too, and its people go to the others.
"""

import itertools
import math
from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import entr

from horoball.arrays import Bools, Floats
from horoball_server.learning.generator.measurement import CLEAR_DEVIATIONS
from horoball_server.learning.relations.tables import AttributeTable

# Tuned on Complete Journey.
TIED = 0.45
"""The fraction of an attribute's entropy that a table's other attributes must explain for it to be tied to them."""
COMBINATION_COST = 8.0
"""The log likelihood that a combination of tied attributes costs each time that its share grows by a factor of e."""
AVOIDED = 0.6
"""The fraction of their chance overlap that two attribute values must stay under to be taken as exclusive."""
EMPTY_DEVIATIONS = 2.0
"""The standard deviations of noise that two attribute values' overlap must stay under to be taken as exclusive."""

# Chosen, not tuned.
NEGLIGIBLE = 0.1
"""The share at which a combination counts as empty, in standard deviations of a cell's noise."""
STARTS = 32
"""The number of random starts of the sparse fit, which has many local optima."""
ITERATIONS = 200
ANNEALING = 0.2
"""The fraction of the iterations over which a combination's cost rises from nothing, so that weak ones go first."""

LEAST_ENTROPY = 0.01
"""The least entropy, in nats, that ties an attribute. One that is all but constant is tied to nothing."""
TINY = 1e-30


def ruled_out(table: AttributeTable, fitted: Floats, value_noise: float) -> Bools:
    """Mark the combinations that nobody should have, given a measured table and a smooth fit to it.

    `fitted` has an axis for each attribute, with unknown first. `value_noise` is the noise on one value's share.
    """
    fitted = fitted + TINY
    tied = _tied(fitted)
    barred = np.zeros(fitted.shape, bool)
    if len(tied) > 1:
        barred |= _unneeded(table, fitted, tied, value_noise)
    for pair in itertools.combinations(range(fitted.ndim), 2):
        if not set(pair) <= set(tied):
            barred |= _avoided(fitted, pair, math.sqrt(table.variance))
    return barred


def _tied(fitted: Floats) -> list[int]:
    """Return the axes of the attributes that others largely determine, and of those that largely determine one."""
    known = fitted[(slice(1, None),) * fitted.ndim]
    known = known / known.sum()
    every = set(range(known.ndim))

    def entropy(axis: int, given: set[int]) -> float:
        return float(entr(_margin(known, {axis, *given})).sum() - entr(_margin(known, given)).sum())

    tied = set()
    for axis in every:
        alone = entropy(axis, set())
        left = entropy(axis, every - {axis})
        enough = TIED * alone + LEAST_ENTROPY
        if alone - left > enough:
            tied.add(axis)
            for other in every - {axis}:
                by_itself = alone - entropy(axis, {other})
                beyond_the_rest = entropy(axis, every - {axis, other}) - left
                if max(by_itself, beyond_the_rest) > enough:
                    tied.add(other)
    return sorted(tied)


def _unneeded(table: AttributeTable, fitted: Floats, tied: Sequence[int], value_noise: float) -> Bools:
    """Mark the combinations of the tied attributes that a sparse fit leaves empty.

    Each combination has a share w, spread over the other attributes as in the smooth fit. The shares minimise

        misfit to the table / 2 + misfit to each value's share / 2 + COMBINATION_COST sum(log(w + negligible))

    which is the log-sum penalty of sparse regression, by multiplicative updates that keep them positive. The largest
    combination of a value that someone clearly has is free, so that the value is not lost.
    """
    margin = _margin(fitted, tied)
    spread = fitted / margin
    squares = _margin(spread**2, tied).ravel() / table.variance
    products = _margin(spread * table.shares.reshape(fitted.shape), tied).ravel() / table.variance
    # For each value of each attribute, the fraction of each combination's people who have it.
    places = np.indices(fitted.shape)
    having = np.array(
        [
            _margin(spread * (places[axis] == value), tied).ravel()
            for axis, values in enumerate(fitted.shape)
            for value in range(values)
        ]
    )
    value_shares = having @ margin.ravel()
    pulls = np.maximum(products + value_shares @ having / value_noise**2, 0)
    is_clear = value_shares > CLEAR_DEVIATIONS * value_noise
    protected = [np.flatnonzero(row) for row in np.isclose(having[is_clear], 1) if row.any()]
    negligible = NEGLIGIBLE * math.sqrt(table.variance)

    def pushes(shares: Floats) -> Floats:
        return np.asarray(squares * shares + shares @ having.T @ having / value_noise**2)

    shares = margin.ravel() * np.random.default_rng(0).lognormal(size=(STARTS, margin.size))
    for iteration in range(1, ITERATIONS + 1):
        costs = np.full(shares.shape, COMBINATION_COST * min(iteration / (ANNEALING * ITERATIONS), 1))
        for cells in protected:
            costs[np.arange(STARTS), cells[shares[:, cells].argmax(axis=1)]] = 0
        shares = shares * pulls / (pushes(shares) + costs / (shares + negligible) + TINY)
    losses = shares * (pushes(shares) / 2 - pulls) + COMBINATION_COST * np.log(shares + negligible)
    best = shares[losses.sum(axis=1).argmin()]
    return np.asarray(best.reshape(margin.shape) < negligible)


def _avoided(fitted: Floats, pair: Sequence[int], noise: float) -> Bools:
    """Mark the known values of two attributes that the smooth fit keeps apart, unless it is sure that some meet."""
    both = _margin(fitted, pair)
    is_known = np.ones(both.shape, bool)
    for axis in pair:
        is_known &= np.indices(both.shape)[axis] > 0
    known = both * is_known
    by_chance = _margin(known, pair[:1]) * _margin(known, pair[1:]) / known.sum()
    return np.asarray((known < AVOIDED * by_chance) & (known < EMPTY_DEVIATIONS * noise))


def _margin(table: Floats, axes: Collection[int]) -> Floats:
    """Return a table summed over all but the given axes. The others stay, with a length of 1."""
    others = tuple(axis for axis in range(table.ndim) if axis not in axes)
    return np.asarray(table.sum(axis=others, keepdims=True))
