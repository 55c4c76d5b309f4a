"""The planner, which chooses the learning rounds and divides a period's learning budget between them."""

import math
from collections.abc import Callable, Mapping

from horoball.private_sum.policy import BudgetShare, Policy
from horoball_server.learning.buyers.training import BuyersStep
from horoball_server.learning.generator.critic_round import CriticStep, critic_steps
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE
from horoball_server.learning.item_model.census import CensusStep, records_purchases
from horoball_server.learning.item_model.training import TrainingStep
from horoball_server.learning.joint_round import JointStep
from horoball_server.learning.segments.segments_round import SegmentsStep
from horoball_server.learning.step import Knowledge, Step

# Chosen values, with no record of tuning. docs/design/benchmarks.md measures the plans that they give.
SIGNAL_PER_DIMENSION = 8.0

# A period that is spent as one plan.
CRITIC_FRACTION = 0.25
CENSUS_EFFORT = 1.0
LEAST_CENSUS_FRACTION = 0.03
MOST_CENSUS_FRACTION = 0.3
TRAINING_ROUNDS = 3
"""The number of training rounds when a period is spent as one plan.

On Ta-Feng at epsilon 4, Recall@20 is 0.289, 0.298 and 0.300 after the first, second and third.
"""
SHOP_TRAINING_ROUNDS = 2
"""The same where phones hold purchases. The third round's budget and battery go to the round about those."""

# A period that is spent in instalments. These are parts of one instalment.
CENSUS_PART = 0.16
CRITIC_PART = 0.39
SPARE_FRACTION = 0.07
"""The fraction of the learning budget that instalments leave unspent, to pay for a round that must be run again."""

BUYERS_PART = 0.08
"""The part of any plan that trains likely buyers. On Ta-Feng and Complete Journey, more adds nothing to the ranking."""
HISTORIES_PART = 0.08
"""The part of a shop's plan that measures purchase histories. With more, the errors of likes would still dominate."""
SEGMENTS_PART = 0.02
"""The part of any plan in which phones check the segments. It is enough for two on Complete Journey."""

STEPS: Mapping[str, Callable[..., Step]] = {
    "census": CensusStep,
    "training": TrainingStep,
    "critic": CriticStep,
    "segments": SegmentsStep,
    "buyers": BuyersStep,
    "joint": JointStep,
}
"""The class of step for each task that a plan here can hold. Only `item_steps` gives buyers a round of their own.

The schedule stores a step's fields, so a new field needs a default.
"""


def plan(knowledge: Knowledge, *, population: int, policy: Policy, parts: int = 1) -> list[Step]:
    """Return the learning rounds of one of the `parts` plans into which a budget period is divided.

    A plan is a census, training, the critic and one last round, and training gets what the others leave. Its
    census does not depend on what has been learned, so the rest can be planned anew from that census's sum.

    The plan's size depends on the signal, which is the norm of everyone agreeing over that of a column's noise, were
    the whole learning budget spent at once:

        signal     = population / (noise x sqrt(categories))
        dimensions = signal / SIGNAL_PER_DIMENSION, and at least 2, since they share one clip norm

    A period's only plan spends the whole budget. Its census gets CENSUS_EFFORT / sqrt(signal), within limits, so a
    weak signal is spent more on popularity. With more parts, each plan is an instalment that adds its sums to the
    earlier ones, so phones that join late are heard too. Until Match has synthetic people, an instalment runs the
    critic before training.
    """
    noise = policy.sum_noise(BudgetShare.LEARNING, 1.0)
    signal = max(population, 1) / (noise * math.sqrt(len(knowledge.schema.taxonomy)))
    dimensions = max(2, round(signal / SIGNAL_PER_DIMENSION))
    if parts == 1:
        whole = 1.0
        fraction = min(max(CENSUS_EFFORT / math.sqrt(signal), LEAST_CENSUS_FRACTION), MOST_CENSUS_FRACTION)
        census = CensusStep(fraction)
        critic = critic_steps(CRITIC_FRACTION, population=population)
        rounds = SHOP_TRAINING_ROUNDS if records_purchases(knowledge) else TRAINING_ROUNDS
    else:
        whole = _instalment_fraction(1, parts)
        census = CensusStep(_instalment_fraction(CENSUS_PART, parts))
        critic = refresh(population, parts)
        rounds = 1
    last = _last_step(knowledge, whole)
    left = whole - sum(step.fraction for step in (census, *critic, last))
    training = [TrainingStep(left / rounds, dimensions)] * rounds
    if parts == 1 or SYNTHETIC_PEOPLE in knowledge.artefacts:
        return [census, *training, *critic, last]
    return [census, *critic, *training, last]


def _last_step(knowledge: Knowledge, whole: float) -> Step:
    """Return the round that ends a plan. `whole` is the plan's fraction of the learning budget."""
    if records_purchases(knowledge):
        return JointStep(BUYERS_PART * whole, HISTORIES_PART * whole, SEGMENTS_PART * whole)
    return SegmentsStep(SEGMENTS_PART * whole)


def item_steps(knowledge: Knowledge, *, population: int, policy: Policy) -> list[Step]:
    """Return the steps of a whole period's plan that make what phones download, and not those that serve Match."""
    *steps, last = plan(knowledge, population=population, policy=policy)
    steps += last.steps if isinstance(last, JointStep) else [last]
    return [step for step in steps if isinstance(step, CensusStep | TrainingStep | BuyersStep)]


def refresh(population: int, parts: int) -> list[Step]:
    """Return a plan of only an instalment's critic round, which gives Match new synthetic people."""
    return critic_steps(_instalment_fraction(CRITIC_PART, parts), population=population)


def training_plan(rounds: int) -> list[Step]:
    """Return a plan of nothing but training rounds, in all rows and dimensions, for load tests."""
    return [TrainingStep(1 / rounds, every_row=True) for _ in range(rounds)]


def least_fraction(parts: int) -> float:
    """Return a floor on the fraction of the learning budget that any round spends, with `parts` plans in a period."""
    least_part = min(LEAST_CENSUS_FRACTION, CENSUS_PART, CRITIC_PART, BUYERS_PART, SEGMENTS_PART)
    return _instalment_fraction(least_part, parts)


def _instalment_fraction(part: float, parts: int) -> float:
    """Return the fraction of a period's learning budget that is the given part of one of `parts` instalments."""
    return part * (1 - SPARE_FRACTION) / parts
