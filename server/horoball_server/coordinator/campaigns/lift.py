"""What an experiment has shown: each arm's figures, and its gains over the others.

The 5% chance of error is divided among all comparisons and all releases (Bonferroni). Release k gets 1 / (k (k + 1))
of it, which adds up to 1. So the gains' intervals all hold together, however often the marketer looks, and a verdict
is simply whether an interval is clear of zero. The sums are taken to be normal.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations, product
from statistics import NormalDist

from horoball.offers.experiment import HOLDOUT, HOLDOUT_NAME, Experiment
from horoball.tasks.outcomes import ACCEPTED, AMOUNT, CONVERTED, ENTERED, REACHED
from horoball_server.coordinator.campaigns import arms
from horoball_server.coordinator.campaigns.arms import ArmTally, Mean
from horoball_server.figures import Figure

ERROR_RATE = 0.05


class Verdict(StrEnum):
    TOO_EARLY_TO_TELL = "too early to tell"
    BETTER = "better"
    WORSE = "worse"
    NO_CLEAR_DIFFERENCE = "no clear difference"


@dataclass(frozen=True)
class Conversions:
    goal: str
    converted: Figure
    rate: Figure
    revenue_minor: Figure | None


@dataclass(frozen=True)
class Arm:
    name: str
    entered: Figure
    reached: Figure
    accepted: Figure
    goals: list[Conversions]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The fields are those of its message, which describes them."""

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
class Lift:
    arms: list[Arm]
    comparisons: list[Comparison]
    summary: str


def deviations(experiment: Experiment, release: int) -> float:
    """Return the half-width of every interval at a release, counted from 1, in standard deviations."""
    measures = sum(2 if goal.revenue_cap_minor else 1 for goal in experiment.goals)
    comparisons = math.comb(len(experiment.arms), 2) * measures
    return -NormalDist().inv_cdf(ERROR_RATE / (release * (release + 1)) / comparisons / 2)


def lift(experiment: Experiment, tallies: Sequence[ArmTally], *, price_minor: int, is_final: bool) -> Lift:
    undecided = Verdict.NO_CLEAR_DIFFERENCE if is_final else Verdict.TOO_EARLY_TO_TELL
    if not tallies:
        return Lift([], [], _summary([], undecided))
    reading = _Reading(
        experiment, arms.total(tallies), deviations(experiment, len(tallies)), price_minor, undecided
    )
    comparisons = [
        reading.comparison(arm, baseline, goal)
        for goal in range(len(experiment.goals))
        for baseline, arm in combinations(experiment.arms, 2)
    ]
    summary = _summary(comparisons, undecided)
    if is_final and not all(reading.tally.mean(arm, ENTERED) for arm in experiment.arms):
        summary += " An arm had too few people counted to be compared."
    return Lift(list(map(reading.arm, experiment.arms)), comparisons, summary)


@dataclass(frozen=True)
class _Reading:
    experiment: Experiment
    tally: ArmTally
    deviations: float
    price_minor: int
    undecided: Verdict

    def arm(self, arm: int) -> Arm:
        goals = [
            Conversions(
                goal.name,
                self._count(arm, CONVERTED[place]),
                self._rate(self._mean(arm, CONVERTED[place])),
                self._count(arm, AMOUNT[place], goal.revenue_cap_minor) if goal.revenue_cap_minor else None,
            )
            for place, goal in enumerate(self.experiment.goals)
        ]
        entered, reached, accepted = (self._count(arm, column) for column in (ENTERED, REACHED, ACCEPTED))
        return Arm(self.experiment.names[arm], entered, reached, accepted, goals)

    def comparison(self, arm: int, baseline: int, place: int) -> Comparison:
        goal, people = self.experiment.goals[place], self._count(arm, ENTERED)
        rate = self._gain(arm, baseline, CONVERTED[place])
        spend = self._gain(arm, baseline, ACCEPTED, self.price_minor)
        cap = goal.revenue_cap_minor
        revenue = self._gain(arm, baseline, AMOUNT[place], cap) if cap else None
        has_return = revenue and not revenue.too_few_to_tell and spend.low > 0
        return Comparison(
            arm=self.experiment.names[arm],
            baseline=self.experiment.names[baseline],
            goal=goal.name,
            verdict=self._verdict(rate),
            rate_gain=rate,
            extra_conversions=_times(rate, people),
            cost_per_extra_conversion_minor=_over(spend, rate) if rate.low > 0 else None,
            revenue_verdict=self._verdict(revenue) if revenue else None,
            revenue_gain_minor=revenue,
            extra_revenue_minor=_times(revenue, people) if revenue else None,
            return_on_spend=_over(revenue, spend) if revenue and has_return else None,
        )

    def _mean(self, arm: int, column: int, beside: int | None = None) -> Mean | None:
        return Mean(0.0, 0.0) if _is_known_zero(arm, column) else self.tally.mean(arm, column, beside)

    def _count(self, arm: int, column: int, unit: int = 1) -> Figure:
        if _is_known_zero(arm, column):
            return Figure(0, 0, 0)
        value = unit * float(self.tally.sums[arm, column])
        margin = unit * self.deviations * math.sqrt(self.tally.variances[column])
        estimate, low, high = (max(round(end), 0) for end in (value, value - margin, max(value, 0) + margin))
        return Figure(estimate, low, high, too_few_to_tell=low == 0)

    def _rate(self, mean: Mean | None) -> Figure:
        estimate, low, high = self._interval(mean, least=0.0)
        return Figure(estimate, low, high, too_few_to_tell=low == 0)

    def _gain(self, arm: int, baseline: int, column: int, unit: int = 1) -> Figure:
        ours, theirs = self._mean(arm, column, baseline), self._mean(baseline, column, arm)
        gain = ours and theirs and Mean(ours.value - theirs.value, ours.variance + theirs.variance)
        least = 0.0 if _is_known_zero(baseline, column) else -1.0
        estimate, low, high = (unit * end for end in self._interval(gain, least=least))
        return Figure(estimate, low, high, too_few_to_tell=low <= 0 <= high)

    def _interval(self, mean: Mean | None, *, least: float) -> list[float]:
        """Return the estimate and both ends, cut to what is possible. Without a mean, anything is."""
        if mean is None:
            return [0.0, least, 1.0]
        margin = self.deviations * math.sqrt(mean.variance)
        return [min(max(mean.value + step, least), 1.0) for step in (0, -margin, margin)]

    def _verdict(self, gain: Figure) -> Verdict:
        return Verdict.BETTER if gain.low > 0 else Verdict.WORSE if gain.high < 0 else self.undecided


def _is_known_zero(arm: int, column: int) -> bool:
    return arm == HOLDOUT and column in (REACHED, ACCEPTED)


def _times(gain: Figure, people: Figure) -> Figure:
    ends = [one * other for one, other in product((gain.low, gain.high), (people.low, people.high))]
    return Figure(gain.estimate * people.estimate, min(ends), max(ends), gain.too_few_to_tell)


def _over(top: Figure, bottom: Figure) -> Figure:
    """Divide by a figure that is above zero. The interval spans every quotient of the two intervals."""
    ends = [one / other for one, other in product((top.low, top.high), (bottom.low, bottom.high))]
    return Figure(top.estimate / bottom.estimate, min(ends), max(ends))


def _summary(comparisons: Sequence[Comparison], undecided: Verdict) -> str:
    findings = [
        f"{one.arm} did {verdict} than {'the ' * (one.baseline == HOLDOUT_NAME)}{one.baseline} on {measure}."
        for one in comparisons
        for verdict, measure in ((one.verdict, one.goal), (one.revenue_verdict, f"revenue from {one.goal}"))
        if verdict in (Verdict.BETTER, Verdict.WORSE)
    ]
    return " ".join(findings) or f"{undecided.capitalize()}."
