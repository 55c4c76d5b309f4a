"""Which rounds a budget period holds, and how they share its learning budget."""

import math
from collections.abc import Callable, Mapping

from horoball.private_sum.policy import BudgetShare, Policy
from horoball_server.learning.generator.critic_round import CriticStep, critic_steps
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE
from horoball_server.learning.item_model.census import CensusStep
from horoball_server.learning.item_model.training import TrainingStep
from horoball_server.learning.step import Knowledge, Step

# Chosen values, with no record of tuning. docs/benchmarks.md measures the plan that they give.
CRITIC_FRACTION = 0.25
CENSUS_EFFORT = 1.0
LEAST_CENSUS_FRACTION = 0.03
MOST_CENSUS_FRACTION = 0.3
SIGNAL_PER_DIMENSION = 8.0
TRAINING_ROUNDS = 3
"""On Ta-Feng at epsilon 4, Recall@20 is 0.294, 0.305 and 0.307 after the first, second and third."""

INSTALMENT_PARTS = (0.16, 0.45, 0.39)
"""Of the census, training and the critic."""
SPARE_FRACTION = 0.07
"""Instalments leave this much, which pays for one round that has to be run again."""

STEPS: Mapping[str, Callable[..., Step]] = {
    "census": CensusStep,
    "training": TrainingStep,
    "critic": CriticStep,
}
"""By task. Their fields are stored in the schedule, so a new field needs a default."""


def plan(
    knowledge: Knowledge, *, population: int, policy: Policy, training_rounds: int | None = None
) -> list[Step]:
    """Return a whole period's rounds as one plan. Their fractions add up to 1, and depend on the arguments alone."""
    steps = item_steps(knowledge, population=population, policy=policy, training_rounds=training_rounds)
    return [*steps, *critic_steps(CRITIC_FRACTION, population=population)]


def item_steps(
    knowledge: Knowledge, *, population: int, policy: Policy, training_rounds: int | None = None
) -> list[Step]:
    """Return the part of the plan that makes the item model: a census, then equal training rounds.

        signal     = population / (noise x sqrt(categories)), were the whole learning share spent at once
        census     = CENSUS_EFFORT / sqrt(signal), within its least and most fractions
        dimensions = signal / SIGNAL_PER_DIMENSION, and at least 2

    So a weak signal is spent more on popularity, and on fewer dimensions, since they share one clip norm.
    """
    signal = _signal(knowledge, population, policy)
    rounds = TRAINING_ROUNDS if training_rounds is None else training_rounds
    if rounds == 0:
        return [CensusStep(1 - CRITIC_FRACTION)]
    census = min(max(CENSUS_EFFORT / math.sqrt(signal), LEAST_CENSUS_FRACTION), MOST_CENSUS_FRACTION)
    dimensions = _dimensions(signal)
    return [CensusStep(census), *[TrainingStep((1 - CRITIC_FRACTION - census) / rounds, dimensions)] * rounds]


def instalment(knowledge: Knowledge, *, population: int, policy: Policy, parts: int) -> list[Step]:
    """Return one of a period's `parts` small plans. Every phone that is there joins each, so late ones are heard too.

    Each step adds its sum to what the earlier ones showed. Until Match has people, the critic comes before training.
    """
    census, training, _ = (part * (1 - SPARE_FRACTION) / parts for part in INSTALMENT_PARTS)
    steps = [
        TrainingStep(training, _dimensions(_signal(knowledge, population, policy))),
        *refresh(population, parts),
    ]
    return [CensusStep(census), *(steps if SYNTHETIC_PEOPLE in knowledge.artefacts else reversed(steps))]


def refresh(population: int, parts: int) -> list[Step]:
    """Return an instalment's critic alone."""
    return critic_steps(INSTALMENT_PARTS[-1] * (1 - SPARE_FRACTION) / parts, population=population)


def training_plan(rounds: int) -> list[Step]:
    """Return a plan of nothing but training rounds, in all dimensions, for load tests."""
    return [TrainingStep(1 / rounds) for _ in range(rounds)]


def _signal(knowledge: Knowledge, population: int, policy: Policy) -> float:
    """Return the norm of everyone agreeing, over that of a column's noise."""
    return max(population, 1) / (
        policy.sum_noise(BudgetShare.LEARNING, 1.0) * math.sqrt(len(knowledge.schema.taxonomy))
    )


def _dimensions(signal: float) -> int:
    return max(2, round(signal / SIGNAL_PER_DIMENSION))
