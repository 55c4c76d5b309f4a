"""Raking: weights for people under which chosen pairs of categories overlap by given amounts."""

import numpy as np
from scipy import optimize, sparse, special

from horoball.arrays import Floats, Ints
from horoball.schema import Schema
from horoball.schema.people import People
from horoball.tasks.facts import Facts

RIDGE = 0.05
"""The penalty on the multipliers, which keeps weights finite where targets disagree. It was chosen, not tuned."""
STEPS = 40
"""The most times that the weights are worked out, which is a bound on work."""


def raked(schema: Schema, people: People, pairs: Ints, shifts: Floats) -> Floats:
    """Return weights that add up to 1, move each pair's overlap by about its shift, and keep each fact's share."""
    facts = Facts(schema)
    owners, held = facts.of(people)
    singles = sparse.csr_array((np.ones(len(held), np.float32), (held, owners)), (len(facts), len(people)))
    table = sparse.vstack([singles, singles[pairs[:, 0]] * singles[pairs[:, 1]]], format="csr")
    shares = np.diff(table.indptr) / len(people)
    overlaps = np.clip(shares[len(facts) :] + shifts, 0, shares[pairs].min(axis=1))
    return _weights(table, shares, np.append(shares[: len(facts)], overlaps))


def _weights(table: sparse.csr_array, shares: Floats, targets: Floats) -> Floats:
    """Return the weights nearest to equal under which each row of a table of 0 and 1 has about its target as mean.

    A person's weight is in proportion to exp(m . x), for their standardised column x. The multipliers m minimise

        log sum exp(m . x) - m . targets + RIDGE |m|^2 / 2
    """
    deviations = np.sqrt(shares * (1 - shares))
    scales = np.divide(1, deviations, out=np.zeros(len(shares)), where=deviations > 0)

    def scores(multipliers: Floats) -> Floats:
        return np.asarray((multipliers * scales).astype(np.float32) @ table, np.float64)

    def loss_and_gradient(multipliers: Floats) -> tuple[float, Floats]:
        logits = scores(multipliers)
        misses = table @ special.softmax(logits).astype(np.float32) - targets
        penalty = RIDGE * multipliers @ multipliers / 2
        loss = special.logsumexp(logits) - multipliers * scales @ targets + penalty
        return loss, misses * scales + RIDGE * multipliers

    start = np.zeros(len(targets))
    options = {"maxfun": STEPS}
    found = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(special.softmax(scores(found.x)))
