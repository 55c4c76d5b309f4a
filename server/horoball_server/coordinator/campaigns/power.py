"""What an experiment could show, before it runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from horoball.errors import InvalidError
from horoball.offers.experiment import HOLDOUT, Experiment
from horoball.private_sum.accounting import greatest
from horoball.tasks.outcomes import (
    CONVERTED,
    ENTERED,
    KEPT_FROM_EXPERIMENTS,
    WIDTH,
    outcome_costs,
    reserve_for,
)
from horoball_server.coordinator.campaigns import lift
from horoball_server.coordinator.campaigns.arms import ArmTally

POWER = 0.8


@dataclass(frozen=True)
class GoalForecast:
    name: str
    base_rate: float
    smallest_gain: float | None


@dataclass(frozen=True)
class ExperimentForecast:
    goals: list[GoalForecast]
    warnings: list[str]


def check_base_rates(experiment: Experiment | None, base_rates: Sequence[float]) -> None:
    goals = len(experiment.goals) if experiment else 0
    if base_rates and not (len(base_rates) == goals and all(0 <= rate < 1 for rate in base_rates)):
        message = f"base_rates needs one rate for each goal, which is {goals}, each at least 0 and below 1."
        raise InvalidError("BAD_BASE_RATE", message, field="base_rates")


def forecast(
    experiment: Experiment,
    base_rates: Sequence[float],
    *,
    people: float | None,
    releases: int,
    noise: float,
    is_paced: bool,
    others: Sequence[Experiment] = (),
) -> ExperimentForecast:
    """`people` will enter, and `releases` will hold their outcomes, each with this `noise` in clip norms.

    `others` are the experiments for which phones may have budget set aside meanwhile.
    """
    if people is None:
        return ExperimentForecast(
            [], ["The audience's size is not known, so there is no saying what it can show."]
        )
    plan = _Plan(experiment, people, releases, noise)
    goals = [
        GoalForecast(goal.name, rate, plan.smallest_gain(place, rate))
        for place, (goal, rate) in enumerate(zip(experiment.goals, base_rates, strict=False))
    ]
    if plan.smallest_gain(0, 0.0) is None:
        warnings = [
            "It cannot succeed: an arm would have too few people. Widen the audience, or even the shares."
        ]
    else:
        warnings = [warning for goal in goals if (warning := _warning(goal))]
    if is_paced:
        warnings.append("The budget may hold people back, and then only a larger gain would show.")
    if sum(map(reserve_for, (experiment, *others))) > 1 - KEPT_FROM_EXPERIMENTS:
        warnings.append(
            "Other experiments run at the same time. People who are already in two or three may be shown this one, "
            "and not counted in it."
        )
    return ExperimentForecast(goals, warnings)


@dataclass(frozen=True)
class _Plan:
    experiment: Experiment
    people: float
    releases: int
    noise: float

    def smallest_gain(self, goal: int, base_rate: float) -> float | None:
        """For the smallest variant beside the holdout or, without one, beside the next smallest."""
        experiment, column = self.experiment, CONVERTED[goal]
        variants = sorted(experiment.percents[HOLDOUT + 1 :])
        percents = experiment.holdout_percent or variants[1], variants[0]
        costs = outcome_costs(experiment)
        variances = np.divide(self.releases * self.noise**2, costs, out=np.zeros(WIDTH), where=costs > 0)
        needed = lift.deviations(experiment, self.releases) + NormalDist().inv_cdf(POWER)

        def is_missed(gain: float) -> bool:
            sums = np.zeros((2, WIDTH))
            sums[:, ENTERED] = np.array(percents) * self.people / 100
            sums[:, column] = sums[:, ENTERED] * (base_rate, base_rate + gain)
            baseline, variant = (ArmTally(sums, variances).mean(arm, column, 1 - arm) for arm in range(2))
            return not (baseline and variant) or gain < needed * math.sqrt(
                baseline.variance + variant.variance
            )

        return None if is_missed(1 - base_rate) else greatest(is_missed, 0, 1 - base_rate)


def _warning(goal: GoalForecast) -> str:
    if goal.smallest_gain is None:
        return f"It cannot succeed on {goal.name}: even if everyone converted, the gain might not show."
    if goal.smallest_gain > goal.base_rate:
        return f"It is unlikely to succeed on {goal.name}: the offer would have to more than double the rate."
    return ""
