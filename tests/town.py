"""A small invented town with known structure, and a model trained on it once for all of Match's tests."""

from dataclasses import replace
from functools import cache

import numpy as np

from horoball.private_sum.policy import Policy
from horoball.schema import Attribute, Schema
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.plan import plan
from horoball_server.matching.matcher import Matcher
from horoball_simulator.evaluation.offline import run_plan

HOSTILE_NAME = "<img src=x onerror=alert(1)> [red]"
TREE = {
    "food": ("Food", ""),
    "coffee": ("Coffee", "food"),
    "espresso": ("Espresso", "coffee"),
    "filter": ("Filter", "coffee"),
    "tea": ("Tea", "food"),
    "soup": ("Soup", "food"),
    "beer": ("Beers/Ales", "food"),
    "insulin": ("Sugar-free", "food"),
    "deli": ("Deli", ""),
    "deli-soup": ("Soup", "deli"),
    "caviar": ("Caviar", "deli"),
    "sport": ("Sport", ""),
    "cycling": ("Cycling", "sport"),
    "running": ("Running", "sport"),
    "swimming": ("Swimming", "sport"),
    "music": ("Music", ""),
    "jazz": ("Jazz", "music"),
    "opera": ("Opera", "music"),
    "hostile": (HOSTILE_NAME, ""),
    "health": ("Health", ""),
    "asthma": ("Asthma", "health"),
}
IDS = tuple(TREE)
SCHEMA = Schema(
    Taxonomy(
        IDS,
        tuple(name for name, _ in TREE.values()),
        np.array([IDS.index(parent) if parent else NO_PARENT for _, parent in TREE.values()]),
        np.isin(IDS, ["insulin", "health"]),
    ),
    (Attribute("age", ("young", "old")), Attribute("religion", ("some", "none"), sensitive=True)),
)
# The chance of each like for the sporty, who are young, and for the others, who are old.
CHANCES = {
    "espresso": (0.3, 0.3),
    "filter": (0.2, 0.2),
    "tea": (0.1, 0.6),
    "soup": (0.2, 0.3),
    "beer": (0.4, 0.2),
    "insulin": (0.3, 0.3),
    "deli-soup": (0.1, 0.1),
    "cycling": (0.7, 0.05),
    "running": (0.7, 0.05),
    "swimming": (0.5, 0.1),
    "jazz": (0.1, 0.5),
    "opera": (0.03, 0.5),
    "hostile": (0.2, 0.2),
    "asthma": (0.3, 0.3),
}
UNKNOWN_AGES = 2 / 3


def townspeople(count, *, seed=0, dislikes=True):
    """Return invented people of two kinds, sporty and quiet.

    Nobody likes caviar, and some of the sporty dislike opera.
    """
    random = np.random.default_rng(seed)
    people = []
    for _ in range(count):
        kind = 1 if random.random() < 0.6 else 0
        likes = [category for category, chances in CHANCES.items() if random.random() < chances[kind]]
        objects = dislikes and kind == 0 and "opera" not in likes and random.random() < 0.5
        attributes = {"religion": "some"}
        if random.random() > UNKNOWN_AGES:
            attributes["age"] = ("young", "old")[kind]
        people.append(SCHEMA.person(likes, ["opera"] if objects else [], attributes))
    return people


PEOPLE = townspeople(2_000)


@cache
def trained():
    policy = Policy()
    knowledge = first_knowledge(SCHEMA)
    steps = plan(knowledge, population=len(PEOPLE), policy=policy)
    return run_plan(knowledge, steps, PEOPLE, policy=policy, random=np.random.default_rng(0))


@cache
def matcher():
    return Matcher(trained())


def before_the_critic():
    """Return the town's trained model without its synthetic people."""
    artefacts = {name: arrays for name, arrays in trained().artefacts.items() if name != SYNTHETIC_PEOPLE}
    return replace(trained(), artefacts=artefacts)
