"""How far synthetic people may be from real ones, worked out from the noise that the critic saw."""

import math

import numpy as np

from horoball.arrays import Floats
from horoball.schema.people import People
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.measurement import Measurement
from horoball_server.learning.item_model.evidence import Evidence

# Chosen, not tuned. docs/benchmarks.md measures the coverage of the intervals that they give.
PRIOR_ERROR = 0.7
"""The relative error of a share when the noise is so great that only the generator's prior is left."""
CLIPPING_ERROR = 0.03
"""The relative error of undoing the clipping, which rests on the generator's picture of the most active."""

# The rule of thumb for correlations, fitted on Ta-Feng, Complete Journey and the Young People Survey.
LEAST_CORRELATION_ERROR = 0.008
"""What a generator with a few traits cannot express, however well it is measured."""
MOST_CORRELATION_ERROR = 0.2


def standard_errors(facts: Facts, people: People, measured: Evidence, measurement: Measurement) -> Floats:
    """Return the standard error of each fact's share p of the reachable people.

    The precision of all that was `measured` and the prior's add up:

        variance = 1 / (precision + 1 / (PRIOR_ERROR p (1 - p) + noise)^2) + (CLIPPING_ERROR p (1 - p))^2

    Only interests are clipped, so only they have the last term. The count of reachable people has no prior.
    A cohort of only some phones adds its sampling variance.
    """
    shares = facts.shares(people)
    spread = shares * (1 - shares)
    variance = 1 / (measured.precisions + (PRIOR_ERROR * spread + measurement.noise) ** -2)
    variance += measurement.sampling * spread
    variance[facts.interests] += (CLIPPING_ERROR * spread[facts.interests]) ** 2
    variance[facts.reachable] = 1 / measured.precisions[facts.reachable]
    return np.sqrt(variance)


def correlation_error(noise: float, people: int) -> float:
    """Return the standard error of the correlation between two facts, up to MOST_CORRELATION_ERROR.

        variance = LEAST_CORRELATION_ERROR^2 + noise per person + 1 / synthetic people

    No one correlation is measured well; they are shrunk together toward a few traits. That the variance
    left is about the noise, and not its square, is an observation on three populations and not a theorem.
    """
    variance = LEAST_CORRELATION_ERROR**2 + noise + 1 / people
    return min(math.sqrt(variance), MOST_CORRELATION_ERROR)
