"""Calibration, which puts the measured pairs of categories into the synthetic people.

A generator with a few traits misses most of what ties two particular categories. So after each critic round:

1. Each measured pair's gap, real less synthetic correlation, is shrunk by its noise (empirical Bayes).
2. The people are weighted to those overlaps, with every single fact held where it was (raking).
3. As many people are drawn again by those weights.

Nobody keeps a weight, so every figure is a plain count of the same people and cannot contradict another.
"""

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.schema import Schema
from horoball.schema.people import People
from horoball_server.learning.relations.evidence import PairEvidence
from horoball_server.learning.relations.memberships import Memberships

# The prior of a measured pair's gap. Chosen, not tuned.
DEGREES_OF_FREEDOM = 3
"""The degrees of freedom of a gap's t prior. A normal prior shrinks away the ties that marketers ask about."""
SCALES = np.geomspace(0.25, 4, 9)
"""The scales that a gap's prior may have, in usual errors of a correlation. The measured pairs choose among them."""
SLOPE_ERROR = 0.3
"""The prior standard deviation of the part of a synthetic correlation by which the generator is off in every pair."""
GRID = np.linspace(-1, 1, 401)
"""The gaps at which a posterior is worked out."""

MOST_RAKED = 2_048
"""The most measured pairs that the people are weighted to, which is a bound on work."""


def calibrated(schema: Schema, people: People, evidence: PairEvidence, usual_error: float) -> People:
    """Return as many people again, in random order, whose pairs of categories agree with the evidence.

    Each is a whole copy of one of the given people. `usual_error` is the standard error of an unmeasured correlation.
    The same arguments give the same people.
    """
    if not len(evidence.keys):
        return people
    # Deferred to keep SciPy out of the coordinator's process, which reads people that are calibrated already.
    from horoball_server.learning.relations.raking import raked  # noqa: PLC0415

    memberships = Memberships(schema.taxonomy, people)
    gaps = shrunk_gaps(memberships.correlations(evidence.pairs), evidence, usual_error)
    widest = np.argsort(-np.abs(gaps), kind="stable")[:MOST_RAKED]
    pairs = evidence.pairs[widest]
    weights = raked(schema, people, pairs, gaps[widest] * memberships.deviations[pairs].prod(axis=1))
    return People.of(schema.taxonomy, [people[index] for index in _resampled(people, weights)])


def shrunk_gaps(drawn: Floats, evidence: PairEvidence, usual_error: float) -> Floats:
    """Return the posterior mean of each measured pair's gap, given its correlation among the `drawn` people.

        gap = a + b x drawn + scale x Student's t

    a and b are fitted by ridge regression, and each of SCALES counts by how well it explains all the pairs.
    """
    gaps = evidence.correlations - drawn
    regressors = np.column_stack([np.full(len(drawn), usual_error), SLOPE_ERROR * drawn])
    weighted = regressors.T / (evidence.variances + usual_error**2)
    trend = regressors @ np.linalg.solve(weighted @ regressors + np.eye(2), weighted @ gaps)

    misfits = ((gaps - trend)[:, None] - GRID) ** 2 / (2 * evidence.variances[:, None])
    likelihoods = np.exp(misfits.min(axis=1, keepdims=True) - misfits)
    standardised = GRID / (usual_error * SCALES[:, None])
    priors = (1 + standardised**2 / DEGREES_OF_FREEDOM) ** (-(DEGREES_OF_FREEDOM + 1) / 2)
    priors /= priors.sum(axis=1, keepdims=True)
    fits = likelihoods @ priors.T
    means = likelihoods @ (priors * GRID).T / fits
    log_odds = np.log(fits).sum(axis=0)
    return np.asarray(trend + np.average(means, axis=1, weights=np.exp(log_odds - log_odds.max())))


def _resampled(people: People, weights: Floats) -> Ints:
    """Return the indices of as many people again, drawn systematically in order of activity and then shuffled."""
    order = np.argsort(people.counts(people.likes), kind="stable")
    marks = (np.arange(len(people)) + 0.5) / len(people)
    return np.random.default_rng(0).permutation(order[np.searchsorted(np.cumsum(weights[order]), marks)])
