"""An experiment's statistics: from its noisy sums to each arm's figures, and each arm's gains over the others.

The 5% chance of error is divided among all comparisons and all batches of results (Bonferroni). Batch k gets
1 / (k (k + 1)) of it, which adds up to 1. So the gains' intervals all hold together, however often the marketer looks,
and a verdict is simply whether an interval is clear of zero. The sums are taken to be normal.

An arm's counts are put in order, starting from those with the least noise. The estimates of rates and gains are worked
out from those counts, so that the figures agree, and their intervals come from the sums themselves.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations, product
from statistics import NormalDist

import numpy as np

from horoball.arrays import Floats
from horoball.offers.experiment import HOLDOUT, HOLDOUT_NAME, Experiment
from horoball.private_sum.plausibility import possible_counts
from horoball.tasks.outcomes import ACCEPTED, AMOUNT, CONVERTED, ENTERED, REACHED, WIDTH
from horoball_server.coordinator.rules.ordering import at_least, at_most
from horoball_server.figures import Figure

NEVER_RAN = "There is no verdict, since nobody was counted in the experiment."
ERROR_RATE = 0.05
"""The chance that any of an experiment's intervals misses the truth, over all its comparisons and all time."""
LEAST_DEVIATIONS = 3
"""An arm of an experiment has a mean only once its count of people is this many deviations of the noise."""
LEAST_PEOPLE = 30
"""The fewest people for whom an arm's mean is near enough to normal. The tests check the error rate from here up."""


@dataclass(frozen=True)
class Mean:
    """An outcome's mean for each person who entered an arm of an experiment, with the variance of that mean."""

    value: float
    variance: float


@dataclass(frozen=True, eq=False)
class ArmTally:
    """An experiment's noisy sums, arm by arm. A person adds 0 to 1 to each, so revenue is in units of its cap."""

    sums: Floats
    """The sums, with a row for each arm and the columns of `horoball.tasks.outcomes`."""
    variances: Floats
    """The variance of the noise on each column of the sums."""

    def mean(self, arm: int, column: int, beside: int | None = None) -> Mean | None:
        """Return one sum divided by its arm's people, or None while they are too few to divide by.

        With n people and a true mean m, the sum less m times the count of people has the variance

            n m (1 - m) + the sum's noise + m^2 times the count's noise

        The first term is exact for a rate, and the most that it can be for any amount from 0 to 1. Noise that lowers a
        small arm's mean would lower its variance too, so `beside` another arm it is at least that at their pooled mean.
        """
        people = float(self.sums[arm, ENTERED])
        people_noise = float(self.variances[ENTERED])
        if people < max(LEAST_DEVIATIONS * math.sqrt(people_noise), LEAST_PEOPLE):
            return None
        own = self.sums[arm]
        pools = np.array([own] if beside is None else [own, own + self.sums[beside]])
        # Two more people of each kind keep a rate of 0 or 1 from looking certain (Agresti and Coull's adjustment).
        counts = np.maximum(pools[:, ENTERED], 0)
        means = (np.clip(pools[:, column], 0, counts) + 2) / (counts + 4)
        variances = people * means * (1 - means) + self.variances[column] + means**2 * people_noise
        return Mean(float(own[column]) / people, float(variances.max()) / people**2)


class Verdict(StrEnum):
    """How one arm of an experiment did beside another."""

    TOO_EARLY_TO_TELL = "too early to tell"
    BETTER = "better"
    WORSE = "worse"
    NO_CLEAR_DIFFERENCE = "no clear difference"


@dataclass(frozen=True)
class Conversions:
    """How many people in one arm of an experiment met one goal, and the revenue from them if the goal counts it."""

    goal: str
    converted: Figure
    rate: Figure
    revenue_minor: Figure | None


@dataclass(frozen=True)
class ArmResults:
    """The figures of one arm of an experiment."""

    name: str
    entered: Figure
    reached: Figure
    accepted: Figure
    goals: list[Conversions]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One arm's gain over a baseline arm on one goal. campaign.proto describes each field."""

    arm: str
    baseline: str
    goal: str
    verdict: Verdict
    rate_gain: Figure
    extra_conversions: Figure
    cost_per_extra_conversion_minor: Figure | None
    revenue_verdict: Verdict | None
    revenue_gain_minor: Figure | None
    extra_revenue_minor: Figure | None
    return_on_spend: Figure | None


@dataclass(frozen=True)
class ExperimentResults:
    """All that an experiment has shown: each arm, each comparison of two arms, and a summary in words."""

    arms: list[ArmResults]
    comparisons: list[Comparison]
    summary: str


def arm_tally(values: Floats, weights: Floats, *, noise: float, cohort: int) -> ArmTally:
    """Read an experiment's part of a released sum. A value of weight zero is known to be zero."""
    scales = np.divide(1, weights, out=np.zeros(WIDTH), where=weights > 0)
    sums = values.reshape(-1, WIDTH) * scales
    variances = (noise * scales) ** 2
    sums[:, AMOUNT] = (sums[:, AMOUNT] + sums[:, CONVERTED]) / 2  # An amount is sent as 2 x - 1.
    variances[AMOUNT] = (variances[AMOUNT] + variances[CONVERTED]) / 4
    return ArmTally(possible_counts(sums, most=np.array(cohort), noise=np.sqrt(variances)), variances)


def deviations(experiment: Experiment, batches: int) -> float:
    """Return the half-width of an experiment's intervals after this many batches of results, in deviations."""
    measures = sum(2 if goal.revenue_cap_minor else 1 for goal in experiment.goals)
    comparisons = math.comb(len(experiment.arms), 2) * measures
    return -NormalDist().inv_cdf(ERROR_RATE / (batches * (batches + 1)) / comparisons / 2)


def analyse(
    experiment: Experiment, tallies: Sequence[ArmTally], *, price_minor: int, is_final: bool
) -> ExperimentResults:
    """Return what an experiment has shown, from the tallies of all its batches of results so far."""
    undecided = Verdict.NO_CLEAR_DIFFERENCE if is_final else Verdict.TOO_EARLY_TO_TELL
    if not tallies:
        return ExperimentResults([], [], NEVER_RAN if is_final else _summary([], undecided))
    total = ArmTally(
        np.sum([tally.sums for tally in tallies], axis=0),
        np.sum([tally.variances for tally in tallies], axis=0),
    )
    analysis = _Analysis(experiment, total, deviations(experiment, len(tallies)), price_minor, undecided)
    comparisons = [
        analysis.comparison(arm, baseline, goal)
        for goal in range(len(experiment.goals))
        for baseline, arm in combinations(experiment.arms, 2)
    ]
    summary = _summary(comparisons, undecided)
    if is_final and not all(total.mean(arm, ENTERED) for arm in experiment.arms):
        summary += " An arm had too few people counted to be compared."
    return ExperimentResults(list(map(analysis.arm, experiment.arms)), comparisons, summary)


@dataclass(frozen=True)
class _Analysis:
    """Works out an experiment's figures from its total tally."""

    experiment: Experiment
    tally: ArmTally
    deviations: float
    price_minor: int
    undecided: Verdict

    def arm(self, arm: int) -> ArmResults:
        goals = [
            Conversions(
                goal.name,
                self._count(arm, CONVERTED[index]),
                self._rate(arm, CONVERTED[index]),
                self._count(arm, AMOUNT[index], goal.revenue_cap_minor) if goal.revenue_cap_minor else None,
            )
            for index, goal in enumerate(self.experiment.goals)
        ]
        entered = self._entered(arm)
        accepted = self._count(arm, ACCEPTED)
        reached = at_most(at_least(self._count(arm, REACHED), accepted), entered)
        return ArmResults(self.experiment.names[arm], entered, reached, accepted, goals)

    def comparison(self, arm: int, baseline: int, goal_index: int) -> Comparison:
        goal = self.experiment.goals[goal_index]
        people = self._entered(arm)
        rate = self._gain(arm, baseline, CONVERTED[goal_index])
        spend = self._gain(arm, baseline, ACCEPTED, self.price_minor)
        cap = goal.revenue_cap_minor
        revenue = self._gain(arm, baseline, AMOUNT[goal_index], cap) if cap else None
        has_return = revenue and not revenue.too_few_to_tell and spend.low > 0
        return Comparison(
            arm=self.experiment.names[arm],
            baseline=self.experiment.names[baseline],
            goal=goal.name,
            verdict=self._verdict(rate),
            rate_gain=rate,
            extra_conversions=_product(rate, people),
            cost_per_extra_conversion_minor=_quotient(spend, rate) if rate.low > 0 else None,
            revenue_verdict=self._verdict(revenue) if revenue else None,
            revenue_gain_minor=revenue,
            extra_revenue_minor=_product(revenue, people) if revenue else None,
            return_on_spend=_quotient(revenue, spend) if revenue and has_return else None,
        )

    def _mean(self, arm: int, column: int, beside: int | None = None) -> Mean | None:
        return Mean(0.0, 0.0) if _is_known_zero(arm, column) else self.tally.mean(arm, column, beside)

    def _entered(self, arm: int) -> Figure:
        """Return an arm's people, who include all that accepted or converted."""
        columns = (ACCEPTED, *CONVERTED[: len(self.experiment.goals)])
        return at_least(self._count(arm, ENTERED), *(self._count(arm, column) for column in columns))

    def _count(self, arm: int, column: int, unit: int = 1) -> Figure:
        """Return one of an arm's sums times a unit. Revenue is no more than the cap, its unit, for each buyer."""
        if _is_known_zero(arm, column):
            return Figure(0, 0, 0)
        value = unit * float(self.tally.sums[arm, column])
        margin = unit * self.deviations * math.sqrt(self.tally.variances[column])
        estimate, low, high = (max(round(end), 0) for end in (value, value - margin, max(value, 0) + margin))
        counted = Figure(estimate, low, high, too_few_to_tell=low == 0)
        if column not in AMOUNT:
            return counted
        buyers = self._count(arm, CONVERTED[AMOUNT.index(column)])
        most = Figure(unit * buyers.estimate, unit * buyers.low, unit * buyers.high, buyers.too_few_to_tell)
        return at_most(counted, most)

    def _per_person(self, arm: int, column: int, unit: int = 1) -> float:
        """Return one of an arm's counts over its people, as both are shown. The arm must have a mean."""
        if _is_known_zero(arm, column):
            return 0.0
        return self._count(arm, column, unit).estimate / self._entered(arm).estimate

    def _rate(self, arm: int, column: int) -> Figure:
        mean = self._mean(arm, column)
        if mean is None:
            return Figure(0.0, 0.0, 1.0, too_few_to_tell=True)
        estimate = self._per_person(arm, column)
        low, high = self._interval(mean, estimate, least=0.0)
        return Figure(estimate, low, high, too_few_to_tell=low == 0)

    def _gain(self, arm: int, baseline: int, column: int, unit: int = 1) -> Figure:
        ours = self._mean(arm, column, baseline)
        theirs = self._mean(baseline, column, arm)
        least = 0.0 if _is_known_zero(baseline, column) else -1.0
        if not (ours and theirs):
            return Figure(0.0, unit * least, unit, too_few_to_tell=True)
        gain = Mean(ours.value - theirs.value, ours.variance + theirs.variance)
        estimate = self._per_person(arm, column, unit) - self._per_person(baseline, column, unit)
        low, high = self._interval(gain, estimate, least=least, unit=unit)
        return Figure(estimate, low, high, too_few_to_tell=low <= 0 <= high)

    def _interval(self, mean: Mean, estimate: float, *, least: float, unit: int = 1) -> tuple[float, float]:
        """Return the ends of a mean's interval times a unit, cut to what is possible and holding the estimate."""
        margin = self.deviations * math.sqrt(mean.variance)
        low, high = (unit * min(max(mean.value + step, least), 1.0) for step in (-margin, margin))
        return min(low, estimate), max(high, estimate)

    def _verdict(self, gain: Figure) -> Verdict:
        if gain.low > 0:
            return Verdict.BETTER
        return Verdict.WORSE if gain.high < 0 else self.undecided


def _is_known_zero(arm: int, column: int) -> bool:
    return arm == HOLDOUT and column in (REACHED, ACCEPTED)


def _product(gain: Figure, people: Figure) -> Figure:
    """Multiply a gain per person by a number of people. The interval spans every product of the two intervals."""
    ends = list(map(math.prod, product((gain.low, gain.high), (people.low, people.high))))
    return Figure(gain.estimate * people.estimate, min(ends), max(ends), gain.too_few_to_tell)


def _quotient(top: Figure, bottom: Figure) -> Figure:
    """Divide a figure by one that is above zero. The interval spans every quotient of the two intervals."""
    ends = [above / below for above, below in product((top.low, top.high), (bottom.low, bottom.high))]
    return Figure(top.estimate / bottom.estimate, min(ends), max(ends))


def _summary(comparisons: Sequence[Comparison], undecided: Verdict) -> str:
    findings = []
    for comparison in comparisons:
        baseline = f"the {HOLDOUT_NAME}" if comparison.baseline == HOLDOUT_NAME else comparison.baseline
        verdicts = {
            comparison.goal: comparison.verdict,
            f"revenue from {comparison.goal}": comparison.revenue_verdict,
        }
        for measure, verdict in verdicts.items():
            if verdict in (Verdict.BETTER, Verdict.WORSE):
                findings.append(f"{comparison.arm} did {verdict} than {baseline} on {measure}.")
    return " ".join(findings) or f"{undecided.capitalize()}."
