"""Beliefs about how far real people's correlations are from synthetic people's, from a prior and any measured pairs.

The measured pairs also show the generator's bias, which is then corrected for all the other pairs:

    gap = a x (whether they are siblings) + b x (their synthetic correlation, up to a limit) + N(0, spread^2)

The spread is greater for siblings, and grows with the synthetic correlation. But a marketer does not ask about a pair
at random. They expect a tie, and the closest of a thousand pairs lies some four deviations out. So each pair has a
second prior, `SOUGHT` times as wide and wider still for like names, and an interval must hold under both.
"""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Bools, Floats, Ints
from horoball_server.learning.relations.evidence import PairEvidence
from horoball_server.learning.relations.memberships import Memberships
from horoball_server.learning.relations.similarity import Similarity

# Tuned on Complete Journey and Ta-Feng, with other noise and questions than those reported.
SIBLING_SPREAD = 0.6
"""The multiple of the usual spread that is added to a correlation's prior spread if its categories are siblings."""
LIKENESS_SPREAD = 3.0
"""The multiple of the usual spread that is added to the wider prior if two categories' names have the same words."""
DRAWN_SPREAD = 0.3
"""The relative error of a correlation among the synthetic people."""
SOUGHT = 2.1
"""The ratio of the wider prior's spread, for a pair that a marketer suspects of a tie, to the usual spread."""
WIDE_ODDS = 0.25
"""The prior odds that a pair of categories which was chosen to be measured follows the wider prior."""
BIAS_LIMIT = 3.0
"""The synthetic correlation, in usual spreads, at which its bias stops growing. Only weak ones are overstated."""
BIAS_MEANS = np.array([0.5, -0.3])
"""The prior means of the generator's bias for siblings, in usual spreads, and per unit of synthetic correlation."""
BIAS_ERRORS = np.array([0.7, 0.1])
"""The prior standard deviations of the two terms of the generator's bias."""

# Bounds on work.
COMMON_WORDS = 2**19
MOST_COMMON = 1_024


@dataclass(frozen=True, eq=False)
class Gaps:
    """The estimated gaps between real and synthetic correlations. Each array is a table over pairs of categories."""

    mean: Floats
    error: Floats
    sought_mean: Floats
    """The mean of each gap under the wider prior, which is for a pair that a marketer suspects of a tie."""
    sought_error: Floats
    """The standard error of each gap under the wider prior."""


class Beliefs:
    """The posterior of the gap between real and synthetic people's correlation, for any pair of categories."""

    def __init__(
        self, similarity: Similarity, synthetic: Memberships, evidence: PairEvidence, usual_spread: float
    ) -> None:
        self.similarity = similarity
        self.usual_spread = usual_spread
        self._evidence = evidence
        count = min(COMMON_WORDS // synthetic.words.shape[1], MOST_COMMON, np.count_nonzero(synthetic.shares))
        self.common: Ints = np.argsort(-synthetic.shares, kind="stable")[:count]
        """The commonest categories, in falling order. The prior takes any other's synthetic correlations as zero."""
        self._places = np.full(len(synthetic.shares), -1)
        self._places[self.common] = np.arange(count)
        excess = synthetic.both_among(self.common) - synthetic.by_chance_among(self.common)
        deviations = synthetic.deviations[self.common]
        self._drawn = np.pad(excess / np.outer(deviations, deviations), (0, 1)).astype(np.float32)

        pairs = evidence.pairs
        gaps = evidence.correlations - synthetic.excess(pairs) / synthetic.deviations[pairs].prod(axis=1)
        # The last entry is that of every pair that has not been measured.
        self._gaps = np.append(gaps, 0)
        self._precisions = np.append(1 / evidence.variances, 0)
        self._bias = self._fitted_bias(gaps)

    def drawn(self, rows: Ints, columns: Ints) -> Floats:
        """Return a table of the synthetic people's correlations between categories, beyond what activity explains."""
        return np.asarray(self._drawn[np.ix_(self._places[rows], self._places[columns])])

    def gaps(self, rows: Ints, columns: Ints) -> Gaps:
        """Return the estimated gap between the real and synthetic correlation of each row's and column's categories."""
        similarity = self.similarity
        drawn = self.drawn(rows, columns)
        siblings = similarity.siblings(rows[:, None], columns)
        is_free = ~similarity.nested(rows, columns)
        usual = 1 + SIBLING_SPREAD * siblings
        sought = SOUGHT * (1 + np.hypot(usual - 1, LIKENESS_SPREAD * similarity.likeness(rows, columns)))
        expected = self._regressors(siblings, drawn) @ self._bias * is_free
        places = self._evidence.places(rows, columns)
        surprise = self._gaps[places] - expected
        precision = self._precisions[places]

        def posterior(spread: Floats) -> tuple[Floats, Floats, Floats]:
            """Return the mean, the variance, and the log likelihood of the measurement without its constant."""
            prior = ((self.usual_spread * spread) ** 2 + (DRAWN_SPREAD * drawn) ** 2) * is_free
            ratio = 1 + prior * precision
            fit = -(surprise**2 * precision / ratio + np.log(ratio)) / 2
            return expected + prior / ratio * precision * surprise, prior / ratio, fit

        mean, variance, fit = posterior(usual)
        wide_mean, wide_variance, wide_fit = posterior(sought)
        # A measurement that the usual spread cannot explain is believed.
        wide = np.where(places >= 0, 1 / (1 + np.exp(np.minimum(fit - wide_fit, 50)) / WIDE_ODDS), 0)
        variance += wide * (wide_variance - variance + (1 - wide) * (wide_mean - mean) ** 2)
        return Gaps(mean + wide * (wide_mean - mean), np.sqrt(variance), wide_mean, np.sqrt(wide_variance))

    def _regressors(self, siblings: Bools, drawn: Floats) -> Floats:
        limit = BIAS_LIMIT * self.usual_spread
        return np.stack([self.usual_spread * siblings, drawn.clip(-limit, limit)], axis=-1)

    def _fitted_bias(self, gaps: Floats) -> Floats:
        """Return the two terms of the generator's bias, by ridge regression on the measured pairs."""
        first, second = self._evidence.pairs.T
        drawn = self._drawn[self._places[first], self._places[second]]
        regressors = self._regressors(self.similarity.siblings(first, second), drawn)
        weighted = regressors.T / (self._evidence.variances + (SOUGHT * self.usual_spread) ** 2)
        precision = weighted @ regressors + np.diag(BIAS_ERRORS**-2)
        return np.asarray(
            BIAS_MEANS + np.linalg.solve(precision, weighted @ (gaps - regressors @ BIAS_MEANS))
        )
