"""The uncertainty of synthetic people: how far they may be from real ones, given the noise that the critic saw."""

import math

import numpy as np

from horoball.arrays import Floats
from horoball.schema.people import People
from horoball.tasks.census import LIKES_NORM
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.measurement import Measurement
from horoball_server.learning.item_model.census import CENSUS_EVIDENCE, SKEW
from horoball_server.learning.item_model.evidence import Evidence
from horoball_server.learning.step import ITEM_MODEL, Knowledge

# Chosen, not tuned. docs/benchmarks.md measures the coverage of the intervals that they give.
PRIOR_ERROR = 0.7
"""The relative error of a share when the noise is so great that only the generator's prior is left."""
CLIPPING_ERROR = 0.03
"""The relative error that a share gains when clipping is undone, which relies on the busiest synthetic people."""

# The rule of thumb for correlations, fitted on Ta-Feng, Complete Journey and the Young People Survey.
LEAST_CORRELATION_ERROR = 0.008
"""The least error of a synthetic correlation. A generator with few traits misses this much even without noise."""
MOST_CORRELATION_ERROR = 0.2

FLOOR_DEVIATIONS = 3.2
"""The standard deviations of noise that a category's count must pass before the category is told from empty.

It was tuned on Complete Journey and Ta-Feng, so that under 3% of all but empty categories pass.
"""
PRIOR_POINTS = 256
"""The number of quantiles of the leaves' shares that stand for their distribution when floors are computed."""


def standard_errors(facts: Facts, people: People, measured: Evidence, measurement: Measurement) -> Floats:
    """Return the standard error of each fact's share p of the reachable people.

    The precision of all that was `measured` and the prior's add up:

        variance = 1 / (precision + 1 / (PRIOR_ERROR p (1 - p) + noise)^2) + (CLIPPING_ERROR p (1 - p))^2

    Only interests are clipped, so only they have the last term. The count of reachable people has no prior.
    A cohort of only some phones adds its sampling variance. An attribute value adds its gap from what was measured,
    since it may have been given the people of a combination that was too rare to place.
    """
    shares = facts.shares(people)
    spread = shares * (1 - shares)
    variance = 1 / (measured.precisions + (PRIOR_ERROR * spread + measurement.noise) ** -2)
    variance += measurement.sampling * spread
    variance[facts.interests] += (CLIPPING_ERROR * spread[facts.interests]) ** 2
    variance[facts.values] += (shares - measured.means)[facts.values] ** 2
    variance[facts.reachable] = 1 / measured.precisions[facts.reachable]
    return np.sqrt(variance)


def surpluses(shares: Floats, measured: Floats, noises: Floats) -> Floats:
    """Return how far the sums put each share p above the synthetic people's, as far as the sums are to be believed.

    A generator that was trained on a noisy sum draws the commonest categories down toward the rest, by more than their
    errors allow. The sums have the weight that a prior of deviation PRIOR_ERROR p (1 - p) leaves them, which is next to
    none for a rare category.
    """
    prior_variances = (PRIOR_ERROR * shares * (1 - shares)) ** 2
    return np.asarray((measured - shares) * prior_variances / (prior_variances + noises**2))


def correlation_error(noise: float, people: int) -> float:
    """Return the standard error of the correlation between two facts, up to MOST_CORRELATION_ERROR.

        variance = LEAST_CORRELATION_ERROR^2 + noise per person + 1 / synthetic people

    No one correlation is measured well; they are shrunk together toward a few traits. That the variance
    left is about the noise, and not its square, is an observation on three populations and not a theorem.
    """
    variance = LEAST_CORRELATION_ERROR**2 + noise + 1 / people
    return min(math.sqrt(variance), MOST_CORRELATION_ERROR)


def floors(knowledge: Knowledge, shares: Floats, noises: Floats) -> Floats:
    """Return each category's floor, which is the share that noise alone could give it if nobody liked it.

    Match states no share that is not above its floor. The generator draws a noisy count toward the other categories'
    shares, so the floor is not a multiple of the noise. It is what a count of that multiple would be drawn to: its
    posterior mean, with the synthetic leaves' `shares` as the prior. `noises` is the critic's noise on each fact.
    """
    facts = Facts(knowledge.schema)
    noise = (noises[facts.memberships] ** -2 + _census_precisions(knowledge))[:, None] ** -0.5
    prior = np.quantile(shares[~facts.broad], np.linspace(0, 1, PRIOR_POINTS))
    misfits = (FLOOR_DEVIATIONS - prior / noise) ** 2 / 2
    weights = np.exp(misfits.min(axis=1, keepdims=True) - misfits)
    # Where all leaves are well above the noise, the prior says nothing of a count so low.
    return np.asarray(np.minimum(weights @ prior / weights.sum(axis=1), FLOOR_DEVIATIONS * noise[:, 0]))


def _census_precisions(knowledge: Knowledge) -> Floats:
    """Return the precision of the census's share of each category, which adds up those of its branch."""
    taxonomy = knowledge.schema.taxonomy
    if CENSUS_EVIDENCE not in knowledge.artefacts:
        return np.zeros(len(taxonomy))
    precisions = Evidence.from_arrays(knowledge.artefacts[CENSUS_EVIDENCE]).precisions[: len(taxonomy)]
    likes = knowledge.artefacts[ITEM_MODEL]["popularity"][: len(taxonomy)].sum()
    return 1 / taxonomy.roll_up(SKEW * likes / LIKES_NORM**2 / np.maximum(precisions, 1))
