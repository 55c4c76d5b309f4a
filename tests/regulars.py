"""An invented shop with dated purchases, made by other rules than those that draw synthetic people's."""

from functools import cache

import numpy as np

from horoball.private_sum.policy import Policy
from horoball.schema.people import People
from horoball_sdk.testing import schema_of
from horoball_server.learning.generator.critic_round import CriticStep
from horoball_server.learning.item_model.census import CensusStep
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.joint_round import JointStep
from horoball_server.matching.matcher import Matcher
from horoball_simulator.evaluation.offline import run_plan

CUSTOMERS = 3_000
DAYS = 200
SHELVES = [f"Aisle {aisle} > Shelf {aisle}.{shelf}" for aisle in range(5) for shelf in range(6)]
MILK, TREES, TELEVISIONS, BOATS = SHELVES[0], SHELVES[6], SHELVES[12], SHELVES[18]
"""Milk is bought again and again, trees only lately, and televisions dearly. Boats are liked, and never sold."""
SCHEMA = schema_of(SHELVES, {"age": ["young", "old"]})


def customer(random):
    """Return a customer who comes at their own pace, and may have stopped coming."""
    stopped = random.integers(DAYS - 1) if random.random() < 0.3 else 0
    visits = np.unique(random.integers(stopped, DAYS, 1 + random.poisson(random.gamma(2, 4))))
    chances = np.tile(0.04 * random.gamma(2, 0.5, len(SHELVES)), (len(visits), 1))
    chances[:, SHELVES.index(MILK)] = 0.6 * (random.random() < 0.4)
    chances[:, SHELVES.index(TREES)] = 0.3 * (visits < 30)
    chances[:, SHELVES.index(BOATS)] = 0
    rows, shelves = np.nonzero(random.random(chances.shape) < chances)
    ids = [SHELVES[shelf] for shelf in shelves]
    prices = np.where(shelves == SHELVES.index(TELEVISIONS), 4_000, 400)
    amounts = prices * random.lognormal(0, 0.6, len(ids))
    purchases = SCHEMA.purchases(ids, visits[rows], amounts.astype(int), recorded_days=DAYS)
    likes = [*ids, BOATS] if random.random() < 0.2 or not ids else ids
    return SCHEMA.person(likes, (), {"age": random.choice(["young", "old"])}, purchases=purchases)


@cache
def customers():
    random = np.random.default_rng(0)
    return [customer(random) for _ in range(CUSTOMERS)]


@cache
def people():
    return People.of(SCHEMA.taxonomy, customers())


@cache
def trained():
    """Return what a short plan learns: a census, the critic, and the round that ends a shop's plan."""
    steps = [CensusStep(0.2), CriticStep(0.3, training_steps=80, people=8_192), JointStep(0.08, 0.08, 0.02)]
    random = np.random.default_rng(0)
    return run_plan(first_knowledge(SCHEMA), steps, customers(), policy=Policy(), random=random)


@cache
def matcher():
    return Matcher(trained())
