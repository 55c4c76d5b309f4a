"""Bringing an audience to a chosen size: the threshold is a quantile of the synthetic people's scores."""

import math
from dataclasses import dataclass

import numpy as np

from horoball.arrays import Bools, Floats, Ints
from horoball.offers.audience import ResolvedAudience
from horoball.offers.selection import STATED, Threshold, admitted, score
from horoball_server.matching.counting import Proportion
from horoball_server.matching.crowd import SyntheticCrowd
from horoball_server.matching.ranking import SyntheticRanking

# Both errors are tuned for the intervals' coverage, which benchmarks/size_accuracy.py
# measures, on two splits of Ta-Feng, on Complete Journey and on the Young People Survey.
SCALE_ERROR = 4.0
"""The error in real people's scores as a whole, as a multiple of the error of a correlation."""
MEMBERSHIP_ERROR = 2.6
"""The error in how people's scores go with being in the pool, as a multiple of the error of a correlation."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """The synthetic people who could be in an audience. The marks cover everyone, and the scores only the first few."""

    stated: Bools
    """True for each person who is in the plain audience, because they stated its interests."""
    guessed: Bools
    """True for each person who is not in the plain audience, but whom a threshold may let in."""
    scores: Floats

    @classmethod
    def of(cls, audience: ResolvedAudience, crowd: SyntheticCrowd, ranking: SyntheticRanking) -> "Candidates":
        """Return the synthetic people who could be in an audience, with their scores."""
        people = admitted(audience, crowd)
        stated = crowd.marks_of(people)
        guessed = crowd.marks_of(admitted(audience, crowd, guessing=True) & ~people)
        return cls(stated, guessed, score(audience, ranking, stated[: ranking.size].astype(np.float64)))

    def best_first(self, threshold: Threshold | None) -> Ints:
        """Return the scored people whom a threshold lets in, or else the plain audience's, highest score first."""
        is_selected = self.stated[: len(self.scores)]
        if threshold:
            is_selected = (is_selected | self.guessed[: len(self.scores)]) & (self.scores >= threshold.score)
        people = np.flatnonzero(is_selected)
        return people[np.argsort(-self.scores[people], kind="stable")]


def cut(
    candidates: Candidates, plain: Proportion, size: int, people: float, correlation_error: float
) -> tuple[Threshold, Proportion]:
    """Return the threshold that comes nearest to `size` of all the `people`, and the share of them that it gives.

    A size within the plain audience keeps the top of those who stated the interests. A greater one keeps them
    all and adds the top of the guessed. The scored sample gives only the quantile: the size of either pool
    is taken from all the synthetic people, which is more exact.
    """
    scores = candidates.scores
    wanted = size / people
    if wanted <= plain.value:
        pool = scores[candidates.stated[: len(scores)]]
        if not len(pool):
            return Threshold(STATED), plain
        part = wanted / plain.value
        error = _error(plain.value, part, len(pool), people, correlation_error)
        return _top(pool, part), plain.times(part).plus(0, error)
    pool = scores[candidates.guessed[: len(scores)]]
    if not len(pool):
        return Threshold(STATED), plain
    available = float(candidates.guessed.mean())
    part = min(1.0, (wanted - plain.value) / available)
    threshold = _top(pool, part) if part < 1 else Threshold(0.0)
    error = _error(available, part, len(pool), people, correlation_error)
    return threshold, plain.plus(part * available, error)


def _top(scores: Floats, part: float) -> Threshold:
    """Return the threshold that keeps the top `part` of the scores."""
    # Weibull's plotting position, k / (n + 1), is the expected share below the k-th of n scores.
    return Threshold(float(np.quantile(scores, 1 - part, method="weibull")))


def _error(pool: float, part: float, scored: int, people: float, correlation_error: float) -> float:
    """Return the standard error of s = part x pool, the share of everyone that is the top `part` of a pool.

        variance / s^2 = (1 - part) (1 / (part x scored) + 1 / (s x people)) + shift x log(part)^2
        shift          = correlation_error^2 (SCALE_ERROR^2 + MEMBERSHIP_ERROR^2 (1 - pool) / pool)

    The first term is binomial sampling, of the scored people and of the real ones. The second is a rule of
    thumb: an error in scores matters more the deeper the cut, and not at all with no cut.
    """
    share = part * pool
    sampling = (1 - part) * (1 / (part * scored) + 1 / (share * people))
    shift = correlation_error**2 * (SCALE_ERROR**2 + MEMBERSHIP_ERROR**2 * (1 - pool) / pool)
    return share * math.sqrt(sampling + shift * math.log(part) ** 2)
