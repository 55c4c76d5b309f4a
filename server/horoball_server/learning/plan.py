"""Which rounds a budget period holds, and how they share its learning budget."""

import math

from horoball.item_model import DEFAULT_OBJECTIVE
from horoball.private_sum.policy import Policy, Share
from horoball.schema import Schema
from horoball_server.learning.census import CensusStep
from horoball_server.learning.critic import critic_steps
from horoball_server.learning.first_model import first_model
from horoball_server.learning.step import ITEM_MODEL, Knowledge, Step
from horoball_server.learning.training import TrainingStep

DEFAULT_DIMENSIONS = 16
CRITIC_FRACTION = 0.25
CENSUS_EFFORT = 1.0
"""Over the root of the signal, it gives the census's fraction: weak signals are best spent on popularity."""
LEAST_CENSUS_FRACTION = 0.03
MOST_CENSUS_FRACTION = 0.3
SIGNAL_PER_DIMENSION = 8.0
"""Dimensions share the clip norm, so a weak signal trains only the first few."""
TRAINING_ROUNDS = 3
"""Fewer leave the model unconverged, and more divide the budget for no gain."""


def first_knowledge(
    schema: Schema, *, dimensions: int | None = None, objective: str = DEFAULT_OBJECTIVE
) -> Knowledge:
    """Return what a deployment knows before its first round: the taxonomy's embedding."""
    model = first_model(schema, DEFAULT_DIMENSIONS if dimensions is None else dimensions, objective)
    return Knowledge(schema, {ITEM_MODEL: model.to_arrays()})


def plan(
    knowledge: Knowledge, *, population: int, policy: Policy, training_rounds: int | None = None
) -> list[Step]:
    """Return one period's rounds. Their fractions add up to 1, and depend on the arguments alone."""
    steps = item_steps(knowledge, population=population, policy=policy, training_rounds=training_rounds)
    return [*steps, *critic_steps(CRITIC_FRACTION, population=population)]


def item_steps(
    knowledge: Knowledge, *, population: int, policy: Policy, training_rounds: int | None = None
) -> list[Step]:
    """Return the part of the plan that makes the item model: a census, then training."""
    noise = policy.sum_noise(Share.LEARNING, 1.0) * math.sqrt(len(knowledge.schema.taxonomy))
    signal = max(population, 1) / noise  # The norm of everyone agreeing, over that of a column's noise.
    rounds = TRAINING_ROUNDS if training_rounds is None else training_rounds
    if rounds == 0:
        return [CensusStep(1 - CRITIC_FRACTION)]
    census = min(max(CENSUS_EFFORT / math.sqrt(signal), LEAST_CENSUS_FRACTION), MOST_CENSUS_FRACTION)
    dimensions = max(2, round(signal / SIGNAL_PER_DIMENSION))
    return [CensusStep(census), *[TrainingStep((1 - CRITIC_FRACTION - census) / rounds, dimensions)] * rounds]


def training_plan(rounds: int) -> list[Step]:
    """Return a plan of nothing but training rounds, in all dimensions, for load tests."""
    return [TrainingStep(1 / rounds) for _ in range(rounds)]
