"""An invented shop, whose customers have what makes insights hard: hidden ties, empty shelves and a busy few."""

from dataclasses import replace
from functools import cache

import numpy as np

from horoball.private_sum.policy import Policy
from horoball.schema import Attribute, Schema
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.learning.generator.critic_round import CriticStep
from horoball_server.learning.item_model.census import CensusStep
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.segments.segments_round import SegmentsStep
from horoball_server.matching.matcher import Matcher
from horoball_simulator.evaluation.offline import run_plan

AISLES = 8
SHELVES = 15
CUSTOMERS = 2_500
NAMES = {"0.0": "Cat food", "1.0": "Cat litter", "2.0": "Nappies", "3.0": "Baby milk"}
TIED = ("0.0", "1.0"), ("2.0", "3.0")
"""The two pairs of shelves whose buyers go together.

The first pair's names give its tie away, and the second's do not.
"""
EMPTY = [f"{aisle}.{shelf}" for aisle in range(AISLES) for shelf in range(SHELVES - 5, SHELVES)]
IDS = (*map(str, range(AISLES)), *(f"{aisle}.{shelf}" for aisle in range(AISLES) for shelf in range(SHELVES)))
SCHEMA = Schema(
    Taxonomy(
        IDS,
        tuple(NAMES.get(category, f"Shelf {100 + number}") for number, category in enumerate(IDS)),
        np.array([int(category[0]) if "." in category else NO_PARENT for category in IDS]),
        np.zeros(len(IDS), bool),
    ),
    (Attribute("household", ("no children", "children")), Attribute("children", ("0", "1", "2 or more"))),
)
CRITIC = CriticStep(0.25, training_steps=120, people=8_192)


@cache
def customers(*, related=True):
    random = np.random.default_rng(0)
    people = []
    stocked = [category for category in IDS[AISLES:] if category not in EMPTY]
    rates = np.where(np.isin(stocked, TIED), 0.2, random.uniform(0.05, 0.3, len(stocked)))
    for activity in random.gamma(2, 0.5, CUSTOMERS):
        scaled = rates * activity
        for pair, boost in zip(TIED, (5, 3), strict=True):
            if related:
                scaled[np.isin(stocked, pair)] *= boost if random.random() < 0.2 else (1 - 0.2 * boost) / 0.8
        children = random.choice(3, p=[0.6, 0.2, 0.2])
        attributes = {
            "household": "children" if children else "no children",
            "children": ("0", "1", "2 or more")[children],
        }
        people.append(SCHEMA.person(np.compress(random.poisson(scaled), stocked).tolist(), (), attributes))
    return people


@cache
def trained(*, related=True, seed=0):
    steps = [CensusStep(0.2), CRITIC, SegmentsStep(0.02)]
    random = np.random.default_rng(seed)
    return run_plan(
        first_knowledge(SCHEMA), steps, customers(related=related), policy=Policy(), random=random
    )


def measured_again(knowledge):
    step = replace(CRITIC, training_steps=20)
    return run_plan(knowledge, [step], customers(), policy=Policy(), random=np.random.default_rng(1))


@cache
def matcher(*, related=True, seed=0):
    return Matcher(trained(related=related, seed=seed))


def buyers(category):
    """Return True for each customer who likes a category or something below it."""
    inside = SCHEMA.taxonomy.below(np.array([IDS.index(category)]))
    return np.array([inside[customer.likes].any() for customer in customers()])
