"""Fitting the model of purchase histories to a released sum, by the method of simulated moments.

Each pass draws purchases for a sample of the synthetic people, runs the phones' own task on them, and moves every
parameter by the gap in the one statistic that answers to it. Real and synthetic people are clipped and weighted by the
same code, so neither needs to be undone.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from horoball import limits
from horoball.arrays import Floats
from horoball.private_sum.protocol import NoisySum
from horoball.schema.people import People
from horoball.schema.taxonomy import Taxonomy
from horoball.tasks import histories
from horoball.tasks.histories import HistoriesTask, Score, Scores, Tally
from horoball_server.learning.histories.drawing import with_purchases
from horoball_server.learning.histories.history_model import Behaviour, Effect, HistoryModel
from horoball_server.learning.histories.pooling import Pooling, Prior
from horoball_server.learning.item_model.evidence import Evidence

# Bounds on work.
GAINS = (1, 1, 0.6, 0.4, 0.3)
"""The part of its step that each pass takes. The later ones take less, which averages out the chance in the draws."""
SAMPLED_PURCHASES = 250_000

# Tuned on Ta-Feng and Complete Journey.
PRIORS = {
    Effect.REPEATS: Prior(level=0, slope=0.3, slope_spread=0.3, step_spreads=(0.15, 0.3)),
    Effect.RECENCY: Prior(level=0, slope=0, slope_spread=0.05, step_spreads=(0.1, 0.2, 0.4)),
    Effect.AMOUNT: Prior(level=0, slope=0, slope_spread=0.2, step_spreads=(0.3, 0.6)),
    Effect.UNBOUGHT: Prior(level=0, slope=0, slope_spread=0.02, step_spreads=(0.002, 0.2)),
    Effect.TOGETHER: Prior(level=0, slope=0, slope_spread=0.2, step_spreads=(0.3,)),
}
RESPONSES = {Effect.REPEATS: 0.75, Effect.RECENCY: 0.75, Effect.TOGETHER: -0.4}
"""The standard deviations by which a category's score moves when one of these effects rises by 1."""

TAPER = 0.45
"""The usual ratio of a band to the one before, in the tail of a histogram of counts."""
CLEAR_DEVIATIONS = 3.0
"""The standard deviations of noise beyond which a band of a tail is believed, whatever the one before it holds."""

RANGES = {
    Effect.REPEATS: (-3, 3),
    Effect.RECENCY: (-2, 2),
    Effect.AMOUNT: (-8, 8),
    Effect.UNBOUGHT: (0, 1),
    Effect.TOGETHER: (-2.5, 1.5),
}
UNCLOSED_ERROR = 2.0
"""The error of an effect, over the step that is still wanted after the last pass. Such a score responds slowly."""
LEAST_SCORE_SPREAD = 0.2
"""The least standard deviation that is assumed of a score, so that a category whose sample agrees can still move."""

SCORES = {
    Effect.REPEATS: Score.REPEATS,
    Effect.RECENCY: Score.RECENCY,
    Effect.AMOUNT: Score.AMOUNT,
    Effect.UNBOUGHT: Score.UNBOUGHT,
    Effect.TOGETHER: Score.REPEATS,
}
"""The score that measures each effect. Repeats measure `TOGETHER` for a branch, and `REPEATS` for a leaf."""
RELATIVE = (Effect.REPEATS, Effect.RECENCY, Effect.AMOUNT)
"""The effects that average zero over purchases, since the histograms set their level."""


def fit(
    taxonomy: Taxonomy,
    task: HistoriesTask,
    total: NoisySum,
    people: People,
    *,
    reporters: float,
    earlier: HistoryModel | None = None,
) -> HistoryModel:
    """Return the model under which synthetic people's purchases give the released sum of a histories round.

    `reporters` is the number of real people in the sum whom the synthetic `people` stand for.
    """
    real = Tally.of(total.values / reporters)
    noise = total.noise / reporters
    real = replace(
        real,
        visits=_tapered(real.visits, noise / histories.VISITS_NORM),
        repeats=_tapered(real.repeats, noise / histories.REPEATS_NORM),
    )
    behaviour = _first_behaviour(real, len(taxonomy))
    purchases_per_like = np.diff(behaviour.repeat_cuts) @ histories.REPEAT_EDGES[:-1]
    likes_per_person = max(len(people.likes.items) / len(people), 1)
    sample = people.first(max(int(SAMPLED_PURCHASES / purchases_per_like / likes_per_person), 1))
    categories = _Categories(taxonomy, task, sample, earlier)
    for number, gain in enumerate(GAINS):
        drawn = with_purchases(taxonomy, sample, behaviour, seed=number)
        tally, scores = task.tally(drawn)
        synthetic = Tally.of(tally.to_vector() / len(sample))
        fitted = categories.fitted(behaviour.effects, real.scores - synthetic.scores, scores, noise)
        nearer = replace(_nearer(behaviour, real, synthetic, sample), effects=fitted.effects)
        behaviour = behaviour.toward(nearer, gain)
    weight = max(real.ages.sum(), noise)
    return HistoryModel(
        behaviour,
        errors=fitted.errors,
        means=fitted.evidence.means,
        precisions=fitted.evidence.precisions,
        pooled_error=min(noise / histories.AGES_NORM / weight, 1) if weight else 1,
        purchases_per_like=len(drawn.purchases.owners) / max(len(sample.likes.items), 1),
        measured_at=total.released_at,
    )


def _first_behaviour(real: Tally, categories: int) -> Behaviour:
    """Return the behaviour that reads each measured histogram as it stands, with all categories alike."""
    recorded = real.recorded / real.visits.sum() if real.visits.sum() > 0 else 0
    return Behaviour(
        visit_cuts=_cumulative(real.visits),
        silence_cuts=_cumulative(real.silences),
        age_cuts=_cumulative(real.ages),
        repeat_cuts=_cumulative(real.repeats),
        all_or_none=0.0,
        log_amount=_centre(real.amounts),
        recorded_days=float(np.clip(recorded * limits.MAX_PURCHASE_DAYS, 1, limits.MAX_PURCHASE_DAYS)),
        effects=np.zeros((len(Effect), categories)),
    )


def _nearer(behaviour: Behaviour, real: Tally, synthetic: Tally, sample: People) -> Behaviour:
    """Return the behaviour with all but its effects moved toward what would make two mean tallies agree."""
    if not synthetic.visits.any():
        return behaviour
    unbought = behaviour.effects[Effect.UNBOUGHT][sample.likes.items].mean()
    all_or_none = behaviour.all_or_none + (real.non_buyers - synthetic.non_buyers) / max(unbought, 0.1)
    return replace(
        behaviour,
        visit_cuts=_recut(behaviour.visit_cuts, real.visits, synthetic.visits),
        silence_cuts=_recut(behaviour.silence_cuts, real.silences, synthetic.silences),
        age_cuts=_recut(behaviour.age_cuts, real.ages, synthetic.ages),
        repeat_cuts=_recut(behaviour.repeat_cuts, real.repeats, synthetic.repeats),
        all_or_none=float(np.clip(all_or_none, 0, 1)),
        log_amount=behaviour.log_amount + _centre(real.amounts) - _centre(synthetic.amounts),
    )


def _tapered(histogram: Floats, noise: float) -> Floats:
    """Return a histogram of counts with its tail drawn toward a steady fall, so that noise invents no heavy buyers."""
    tapered = histogram.copy()
    for band in range(int(histogram.argmax()) + 2, len(histogram)):
        expected = TAPER * max(tapered[band - 1], 0)
        spread = expected + max(histogram[band] - CLEAR_DEVIATIONS * noise, 0)
        trust = spread**2 / (spread**2 + noise**2) if noise else 1
        tapered[band] = expected + trust * (histogram[band] - expected)
    return tapered


def _cumulative(histogram: Floats) -> Floats:
    """Return the share below each edge of a noisy histogram, from the nearest one with no negative band.

    That is its projection onto the simplex: every band is lowered by one amount, and stops at zero.
    """
    total = histogram.sum()
    if total <= 0:
        return np.append(0, np.ones(len(histogram)))
    excesses = np.cumsum(np.sort(histogram)[::-1]) - total
    lowered = np.maximum(histogram - (excesses / np.arange(1, len(histogram) + 1)).max(), 0)
    below = np.append(0, np.cumsum(lowered))
    return np.asarray(below / below[-1])


def _recut(cuts: Floats, real: Floats, synthetic: Floats) -> Floats:
    """Return the ranks at which the edges would give the real histogram, given the one that these cuts gave."""
    wanted = _cumulative(real)
    moved = np.interp(wanted, _cumulative(synthetic), cuts)
    return np.where((wanted > 0) & (wanted < 1), moved, wanted)


def _centre(amounts: Floats) -> float:
    """Return the mean of the normal curve that best fits a histogram of log amounts, which noise barely moves."""
    edges = histories.LOG_AMOUNT_EDGES
    means = np.arange(0, edges[-1], 0.02)
    spreads = np.geomspace(0.3, 3, 12)[:, None, None]
    below = ndtr((edges[1:-1] - means[:, None]) / spreads)
    curves = np.diff(below, prepend=0, append=1)
    agreements = curves @ amounts / np.linalg.norm(curves, axis=-1)
    return float(means[agreements.max(axis=0).argmax()])


@dataclass(frozen=True, eq=False)
class _Fitted:
    """Every category's effects, with their standard errors and the evidence for them. Each has a row an `Effect`."""

    effects: Floats
    errors: Floats
    evidence: Evidence


class _Categories:
    """The part of the fit that tells categories apart."""

    def __init__(
        self, taxonomy: Taxonomy, task: HistoriesTask, sample: People, earlier: HistoryModel | None
    ) -> None:
        self._measured = task.measured
        self._size = len(sample)
        self._is_branch = np.isin(np.arange(len(taxonomy)), taxonomy.parents[~taxonomy.sensitive])
        self._likes = np.bincount(sample.likes.items, minlength=len(taxonomy)) + 1e-9
        members = np.bincount(sample.likes.with_ancestors(taxonomy).items, minlength=len(taxonomy))
        popularity = np.log(members + 0.5)
        self._pooling = Pooling(taxonomy, popularity - np.average(popularity, weights=self._likes))
        self._earlier = Evidence.none(len(Effect), len(taxonomy))
        if earlier:
            self._earlier = Evidence(earlier.means.astype(np.float64), earlier.precisions.astype(np.float64))
            self._earlier.precisions[Effect.RECENCY] = 0  # What sold lately says little a few weeks on.

    def fitted(self, effects: Floats, gaps: Floats, scores: Scores, noise: float) -> _Fitted:
        """Return the effects after one Newton step on the gaps between real and synthetic people's mean scores."""
        evidence = self._earlier.plus(self._evidence(effects, gaps, scores, noise))
        moved = np.zeros_like(effects)
        errors = np.zeros_like(effects)
        for effect in Effect:
            known = self._measured[evidence.precisions[effect, self._measured] > 0]
            measurements = Evidence(evidence.means[effect, known], evidence.precisions[effect, known])
            moved[effect], errors[effect] = self._pooling.posterior(PRIORS[effect], known, measurements)
            # A gap that noise cannot explain, and that the drawing has not closed, is an error too.
            left = np.abs(measurements.means - effects[effect, known]) - 2 * measurements.precisions**-0.5
            errors[effect, known] = np.maximum(errors[effect, known], UNCLOSED_ERROR * left)
            if effect in RELATIVE:
                moved[effect] -= np.average(moved[effect], weights=self._likes)
            moved[effect] = moved[effect].clip(*RANGES[effect])
        errors[Effect.REPEATS, self._is_branch] = 0
        errors[Effect.TOGETHER, ~self._is_branch] = 0
        return _Fitted(moved, errors, evidence)

    def _evidence(self, effects: Floats, gaps: Floats, scores: Scores, noise: float) -> Evidence:
        """Return what this round alone says of each effect: where it stands, and its gap over its score's response."""

        def mean(values: Floats) -> Floats:
            return np.bincount(scores.cells, values, gaps.size).reshape(gaps.shape) / self._size

        weights = mean(scores.weights)
        centres = mean(scores.weights * scores.values) / np.maximum(weights, 1e-12)
        squares = mean(scores.weights * scores.values**2) / np.maximum(weights, 1e-12)
        spreads = np.sqrt(np.maximum(squares - centres**2, LEAST_SCORE_SPREAD**2))
        sampling = mean((scores.weights * scores.values) ** 2) / self._size
        variances = (noise / histories.SCORES_NORM) ** 2 + sampling + 1e-12
        responses = {effect: RESPONSES[effect] * spreads[SCORES[effect]] for effect in RESPONSES}
        responses[Effect.REPEATS] *= ~self._is_branch[self._measured]
        responses[Effect.TOGETHER] *= self._is_branch[self._measured]
        responses[Effect.AMOUNT] = np.full(len(self._measured), histories.AMOUNT_WEIGHT)
        responses[Effect.UNBOUGHT] = np.ones(len(self._measured))

        evidence = Evidence.none(*effects.shape)
        for effect, score in SCORES.items():
            slopes = responses[effect] * weights[score]
            steps = np.divide(gaps[score], slopes, out=np.zeros(len(slopes)), where=slopes != 0)
            evidence.means[effect, self._measured] = effects[effect, self._measured] + steps
            evidence.precisions[effect, self._measured] = slopes**2 / variances[score]
        return evidence
