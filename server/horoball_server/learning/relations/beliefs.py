"""How far real people's correlations may be from the synthetic people's: a prior, and the evidence where there is any.

The measured pairs also show the generator's habits, which correct all the others:

    gap = a x (whether they are siblings) + b x (their synthetic correlation, up to a limit) + N(0, spread^2)

The spread is greater for siblings, and grows with the synthetic correlation. But a marketer does not ask about a pair
at random. They expect a tie, and the closest of a thousand pairs lies some four deviations out. So each pair has a
second prior, `SOUGHT` times as wide and wider still for like names, and an interval must hold under both.
"""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Bools, Floats, Ints
from horoball_server.learning.relations.evidence import Evidence
from horoball_server.learning.relations.kinship import Kinship
from horoball_server.learning.relations.memberships import Memberships

# Tuned on Complete Journey and Ta-Feng, with other noise and questions than those reported.
SIBLING_SPREAD = 0.6
LIKENESS_SPREAD = 3.0
"""Each adds this part of the usual spread: being siblings, and having the same words."""
DRAWN_SPREAD = 0.3
"""The relative error of a synthetic correlation."""
SOUGHT = 2.1
WIDE_ODDS = 0.25
"""The prior odds that a pair which was chosen to be measured follows the wider prior."""
HABIT_LIMIT = 3.0
"""In usual spreads. The generator overstates weak correlations, and not strong ones."""
HABITS, HABIT_ERRORS = np.array([0.5, -0.3]), np.array([0.7, 0.1])
"""The prior means and standard deviations of a, in usual spreads, and of b."""

# Bounds on work.
COMMON_WORDS = 2**19
MOST_COMMON = 1_024


@dataclass(frozen=True, eq=False)
class Gaps:
    """Real correlations less synthetic ones. Each array is a table of pairs."""

    mean: Floats
    error: Floats
    sought_mean: Floats
    sought_error: Floats
    """The mean and the standard error under the wider prior."""


class Beliefs:
    def __init__(
        self, kinship: Kinship, synthetic: Memberships, evidence: Evidence, usual_spread: float
    ) -> None:
        self.kinship, self.usual_spread, self._evidence = kinship, usual_spread, evidence
        count = min(COMMON_WORDS // synthetic.words.shape[1], MOST_COMMON, np.count_nonzero(synthetic.shares))
        self.common: Ints = np.argsort(-synthetic.shares, kind="stable")[:count]
        """The commonest categories. Any other's synthetic correlations count as zero in the prior."""
        self._places = np.full(len(synthetic.shares), -1)
        self._places[self.common] = np.arange(count)
        excess = synthetic.both_among(self.common) - synthetic.by_chance_among(self.common)
        deviations = synthetic.deviations[self.common]
        self._drawn = np.pad(excess / np.outer(deviations, deviations), (0, 1)).astype(np.float32)

        pairs = evidence.pairs
        gaps = evidence.correlations - synthetic.excess(pairs) / synthetic.deviations[pairs].prod(axis=1)
        # The last entry is that of every pair that has not been measured.
        self._gaps, self._precisions = np.append(gaps, 0), np.append(1 / evidence.variances, 0)
        self._habits = self._fitted_habits(gaps)

    def drawn(self, rows: Ints, columns: Ints) -> Floats:
        """Return the synthetic people's correlations, beyond what activity explains."""
        return np.asarray(self._drawn[np.ix_(self._places[rows], self._places[columns])])

    def gaps(self, rows: Ints, columns: Ints) -> Gaps:
        kinship, drawn = self.kinship, self.drawn(rows, columns)
        siblings, is_free = kinship.siblings(rows[:, None], columns), ~kinship.nested(rows, columns)
        usual = 1 + SIBLING_SPREAD * siblings
        sought = SOUGHT * (1 + np.hypot(usual - 1, LIKENESS_SPREAD * kinship.likeness(rows, columns)))
        expected = self._regressors(siblings, drawn) @ self._habits * is_free
        places = self._evidence.places(rows, columns)
        surprise, precision = self._gaps[places] - expected, self._precisions[places]

        def posterior(spread: Floats) -> tuple[Floats, Floats, Floats]:
            """Return the mean, the variance, and the log likelihood of the measurement without its constant."""
            prior = ((self.usual_spread * spread) ** 2 + (DRAWN_SPREAD * drawn) ** 2) * is_free
            ratio = 1 + prior * precision
            fit = -(surprise**2 * precision / ratio + np.log(ratio)) / 2
            return expected + prior / ratio * precision * surprise, prior / ratio, fit

        (mean, variance, fit), (wide_mean, wide_variance, wide_fit) = posterior(usual), posterior(sought)
        # A measurement that the usual spread cannot explain is believed.
        wide = (places >= 0) / (1 + np.exp(np.minimum(fit - wide_fit, 50)) / WIDE_ODDS)
        variance += wide * (wide_variance - variance + (1 - wide) * (wide_mean - mean) ** 2)
        return Gaps(mean + wide * (wide_mean - mean), np.sqrt(variance), wide_mean, np.sqrt(wide_variance))

    def _regressors(self, siblings: Bools, drawn: Floats) -> Floats:
        limit = HABIT_LIMIT * self.usual_spread
        return np.stack([self.usual_spread * siblings, drawn.clip(-limit, limit)], axis=-1)

    def _fitted_habits(self, gaps: Floats) -> Floats:
        """Return a and b, by ridge regression on the measured pairs."""
        first, second = self._evidence.pairs.T
        drawn = self._drawn[self._places[first], self._places[second]]
        regressors = self._regressors(self.kinship.siblings(first, second), drawn)
        weighted = regressors.T / (self._evidence.variances + (SOUGHT * self.usual_spread) ** 2)
        precision = weighted @ regressors + np.diag(HABIT_ERRORS**-2)
        return np.asarray(HABITS + np.linalg.solve(precision, weighted @ (gaps - regressors @ HABITS)))
