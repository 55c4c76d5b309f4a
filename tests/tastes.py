"""A small made-up population whose tastes cut across the tree, so that only training can find them."""

from functools import cache

import numpy as np

from horoball.model.item_model import ItemModel
from horoball.schema import Attribute, Schema
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.learning.step import ITEM_MODEL

TRIBES = 3


def tree(*widths, flagged=()):
    """Return a full taxonomy with these widths at each level. An id spells out its path, as in "2.0.1"."""
    ids = []
    level = [""]
    for width in widths:
        level = [f"{parent}.{child}".lstrip(".") for parent in level for child in range(width)]
        ids += level
    return taxonomy_of(ids, flagged)


def taxonomy_of(ids, flagged=()):
    index = {category_id: at for at, category_id in enumerate(ids)}
    parents = np.array([index.get(category_id.rpartition(".")[0], NO_PARENT) for category_id in ids])
    return Taxonomy(tuple(ids), tuple(ids), parents, np.isin(ids, flagged))


SCHEMA = Schema(
    tree(4, 3, 6, flagged=["3.2"]),
    (Attribute("tribe", ("0", "1", "2")), Attribute("faith", ("a", "b"), sensitive=True)),
)
LEAVES = np.array([category_id for category_id in SCHEMA.taxonomy.ids if category_id.count(".") == 2])
TRIBE_OF_LEAF = np.arange(len(LEAVES)) % TRIBES
APPEAL = np.random.default_rng(0).uniform(0.3, 1, len(LEAVES))


@cache
def people(count, seed=0):
    """Return made-up people. Each tribe likes its own third of every branch, and dislikes some of the rest."""
    random = np.random.default_rng(seed)
    made = []
    for tribe in random.integers(TRIBES, size=count):
        own = tribe == TRIBE_OF_LEAF
        liked = random.random(len(LEAVES)) < APPEAL * np.where(own, 0.45, 0.03)
        disliked = ~liked & ~own & (random.random(len(LEAVES)) < 0.1)
        stated = {"tribe": str(tribe)} if random.random() < 0.5 else {}
        made.append(SCHEMA.person(LEAVES[liked], LEAVES[disliked], stated))
    return tuple(made)


@cache
def untrained(objective="likelihood"):
    from horoball_server.learning.item_model.first_model import first_knowledge

    return first_knowledge(SCHEMA, dimensions=4, objective=objective)


def model_of(knowledge):
    return ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])


def random_model(objective="likelihood", radius=0.3):
    random = np.random.default_rng(0)
    rows = len(SCHEMA.taxonomy) + 5
    directions = random.normal(size=(rows, 4))
    points = radius * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    arrays = {
        "points": points.astype(np.float32),
        "weights": random.normal(scale=0.2, size=(rows, 4)).astype(np.float32),
        "popularity": random.uniform(0.01, 0.2, rows).astype(np.float32),
        "objective": np.frombuffer(objective.encode(), np.uint8),
    }
    return ItemModel.from_arrays(SCHEMA, arrays)
