"""An experiment's part of the results vector: each person's outcome, sent whole once their window has closed.

A person is therefore counted as entered and as converted in the same report or in none, so no late or missing report
can move a rate. The most that an outcome can cost is set aside at entry, before the arm has had any effect, and nothing
else may spend it. Only an outcome whose report was lost has to find budget again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from horoball import limits
from horoball.arrays import Arrays, Floats, checked
from horoball.errors import InvalidError
from horoball.offers.experiment import Experiment
from horoball.offers.goals import Goal

ENTERED, REACHED, ACCEPTED = range(3)
WIDTH = 3 + 2 * limits.MAX_GOALS
"""The number of values for one arm of an experiment: entered, reached and accepted, then two for each goal."""
CONVERTED = range(3, WIDTH, 2)
"""The places, among an arm's values, that say whether each goal was met."""
AMOUNT = range(4, WIDTH, 2)
"""The places, among an arm's values, that say how much was spent on each goal."""

# Each cost is a fraction of a phone's whole budget for results. They are chosen so that a phone can be in three
# experiments on purchases at once, and one release can show a doubling of 120 buyers, which is the size of
# Hillstrom's experiment.
PERSON_COSTS = (0.015, 0.004, 0.02)
"""The privacy costs of reporting that a person entered an experiment, was reached, and accepted the offer.

Nearly everyone pays the first two.
"""
EVENT_COST = 0.04
"""The privacy cost of reporting that a person met a goal that is an event."""
PURCHASE_COST = 0.12
"""The privacy cost of reporting that a person met a purchase goal. Buyers are few, and can bear little noise."""
AMOUNT_COST = 0.05
"""The greatest privacy cost of reporting how much a buyer spent on a goal."""
GOALS_COST = 0.21
"""The greatest privacy cost of all an experiment's goals. Goals that would cost more are scaled down to it."""
LEAST_RESERVE = 0.079
"""The least budget that a phone sets aside for an experiment, which is what the cheapest one costs.

Whatever a listing says, a phone then waits on at most eight outcomes.
"""
KEPT_FROM_EXPERIMENTS = 0.35
"""The part of a phone's budget for results that experiments may not reserve.

A phone that would have less left after a reserve is not counted in that experiment.
"""


@dataclass(frozen=True)
class ArmOutcome:
    """What one person did during their window in an experiment, with the arm that they were in."""

    campaign_id: int
    arm: int
    values: tuple[float, ...]


def outcome_values(
    goals: Sequence[Goal], spent_minor: Sequence[int | None], *, reached: bool, accepted: bool
) -> tuple[float, ...]:
    """Encode what a person did in an experiment as an arm's values. `spent_minor` is None for a goal not met.

    A buyer's amount runs from -1 for nothing to 1 for the cap. That halves the noise of a range from 0 to 1.
    """
    values = [1.0, float(reached), float(accepted)] + [0.0] * (WIDTH - 3)
    for place, (goal, spent) in enumerate(zip(goals, spent_minor, strict=True)):
        if spent is not None:
            values[CONVERTED[place]] = 1.0
            if cap := goal.revenue_cap_minor:
                values[AMOUNT[place]] = 2 * min(spent, cap) / cap - 1
    return tuple(values)


def outcome_costs(experiment: Experiment) -> Floats:
    """Return the privacy cost of each of an arm's values, which is its squared weight. An unused value costs zero."""
    costs = np.zeros(WIDTH)
    for place, goal in enumerate(experiment.goals):
        costs[CONVERTED[place]] = EVENT_COST if goal.event else PURCHASE_COST
        costs[AMOUNT[place]] = AMOUNT_COST if goal.revenue_cap_minor else 0
    costs *= min(GOALS_COST / costs.sum(), 1)
    costs[: len(PERSON_COSTS)] = PERSON_COSTS
    return costs


def reserve_for(experiment: Experiment | None) -> float:
    """Return the budget that a phone reserves for an experiment: the most that one person's outcome can cost."""
    return float(outcome_costs(experiment).sum()) if experiment else 0.0


def outcome_inputs(experiments: Mapping[int, Experiment]) -> Arrays:
    """Return the public inputs that add these experiments, by campaign id, to a round of results."""
    costs = [outcome_costs(experiment) for experiment in experiments.values()]
    return {
        "experiment_ids": np.array(list(experiments), np.int64),
        "arms": np.array([len(experiment.percents) for experiment in experiments.values()], np.int64),
        "outcome_weights": np.sqrt(costs).reshape(-1, WIDTH),
    }


class OutcomeLayout:
    """The places of a round's experiments in the results vector: one experiment after another, arm by arm."""

    def __init__(self, inputs: Arrays) -> None:
        inputs = inputs if "experiment_ids" in inputs else outcome_inputs({})
        ids = checked(inputs, "experiment_ids", np.int64, None).tolist()
        arms = checked(inputs, "arms", np.int64, len(ids))
        weights = checked(inputs, "outcome_weights", np.float64, len(ids), WIDTH)
        if not (
            len(set(ids)) == len(ids) <= limits.MAX_CAMPAIGNS
            and ((arms > 1) & (arms <= 1 + limits.MAX_VARIANTS)).all()
            and ((weights >= 0) & (weights <= 1)).all()
        ):
            message = "Experiments must be distinct, with 2 to 5 arms and weights from 0 to 1."
            raise InvalidError("BAD_PUBLIC_INPUTS", message)
        self.weights: dict[int, Floats] = dict(zip(ids, weights, strict=True))
        self.rows = {
            campaign_id: range(end - count, end)
            for campaign_id, count, end in zip(ids, arms.tolist(), arms.cumsum().tolist(), strict=True)
        }
        self.length = int(arms.sum()) * WIDTH

    def weighted(self, outcome: ArmOutcome) -> Floats | None:
        """Return an outcome's values as they are sent, or None if the round has no place for it."""
        if outcome.arm >= len(self.rows.get(outcome.campaign_id, ())):
            return None
        return np.asarray(self.weights[outcome.campaign_id] * outcome.values)

    def vector(self, outcomes: Sequence[ArmOutcome]) -> Floats:
        """Return the experiments' part of a phone's results vector, with each outcome at its arm."""
        values = np.zeros((self.length // WIDTH, WIDTH))
        for outcome in outcomes:
            values[self.rows[outcome.campaign_id][outcome.arm]] = self.weighted(outcome)
        return values.ravel()
