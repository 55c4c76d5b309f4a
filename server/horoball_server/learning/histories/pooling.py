"""Pooling noisy measurements of one effect along the taxonomy's tree, by Bayesian linear regression.

    effect = level + slope x popularity + the sum of one step for the category and one for each above it

All the terms are normal. The spread of the steps is chosen from a few, by the likelihood of the measurements.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from horoball.arrays import Floats, Ints
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.learning.item_model.evidence import Evidence


@dataclass(frozen=True)
class Prior:
    """What is believed about an effect before it is measured."""

    level: float
    slope: float
    """The expected rise in the effect with the log of a category's share of people."""
    slope_spread: float
    step_spreads: tuple[float, ...]
    """The standard deviations that a step down the tree may have."""


class Pooling:
    """The regression of effects on a taxonomy's tree and on its categories' popularity."""

    def __init__(self, taxonomy: Taxonomy, popularity: Floats) -> None:
        """`popularity` is the log of each category's share of people, less that of the usual purchase's."""
        self._taxonomy = taxonomy
        self._popularity = popularity
        is_step = taxonomy.lineage != NO_PARENT
        places = np.nonzero(is_step)[0], taxonomy.lineage[is_step]
        self._steps = sparse.csr_array((np.ones(is_step.sum()), places), shape=(len(taxonomy),) * 2)

    def posterior(self, prior: Prior, measured: Ints, evidence: Evidence) -> tuple[Floats, Floats]:
        """Return every category's effect and its standard error, from evidence on the measured ones."""
        popularity = self._popularity[measured]
        steps = self._steps[measured]
        shared_steps = (steps @ steps.T).toarray()
        noises = 1 / evidence.precisions
        trend = 1 + prior.slope_spread**2 * np.outer(popularity, popularity) + np.diag(noises)
        gaps = evidence.means - prior.level - prior.slope * popularity

        factors = {
            spread: linalg.cho_factor(trend + spread**2 * shared_steps) for spread in prior.step_spreads
        }
        spread = min(factors, key=lambda spread: _misfit(factors[spread], gaps))
        pulls = linalg.cho_solve(factors[spread], gaps)
        slope = prior.slope + prior.slope_spread**2 * popularity @ pulls
        walks = self._steps @ (spread**2 * steps.T @ pulls)
        effects = prior.level + pulls.sum() + slope * self._popularity + walks

        inverse_diagonal = np.diag(linalg.cho_solve(factors[spread], np.eye(len(measured))))
        variances = np.maximum(noises - noises**2 * inverse_diagonal, 0)
        return effects, np.sqrt(self._inherited(measured, variances, spread))

    def _inherited(self, measured: Ints, variances: Floats, spread: float) -> Floats:
        """Return every category's variance. One that was not measured has its parent's and that of one more step."""
        taxonomy = self._taxonomy
        known = np.full(len(taxonomy), np.nan)
        known[measured] = variances
        inherited = np.zeros(len(taxonomy) + 1)  # The spare last entry is what NO_PARENT reads.
        for depth in range(taxonomy.lineage.shape[1]):
            level = np.flatnonzero(taxonomy.depths == depth)
            from_parent = inherited[taxonomy.parents[level]] + spread**2
            inherited[level] = np.where(np.isnan(known[level]), from_parent, known[level])
        return inherited[:-1]


def _misfit(factor: tuple[Floats, bool], gaps: Floats) -> float:
    """Return minus the log likelihood of normal gaps, but for a constant, given their covariance's Cholesky factor."""
    return float(gaps @ linalg.cho_solve(factor, gaps) / 2 + np.log(np.diag(factor[0])).sum())
