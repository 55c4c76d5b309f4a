"""Carrying the item model over to a new schema, and the starting values of rows about which nothing is known."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.model import geometry
from horoball.model.item_matrix import LEAST_POPULARITY, ItemMatrix, Rows, rows_of
from horoball.model.item_model import ItemModel
from horoball.schema import Schema
from horoball_server.learning.buyers.training import BUYER_EVIDENCE
from horoball_server.learning.item_model.census import BUYER_COUNT, CENSUS_EVIDENCE
from horoball_server.learning.item_model.training import TRAINING_EVIDENCE
from horoball_server.learning.step import ITEM_MODEL, Knowledge

NEW = -1
"""The marker that stands in place of an old row's index, for a row that the old item matrix does not have."""

# Chosen values, with no record of tuning.
JITTER = 0.02
"""The typical norm of a new point's random offset, which sets siblings apart and gives every axis some variance."""
GUESSED_LIKES = 15.0
"""The number of likes that a person is assumed to have until there is a census."""
INNER_POPULARITY = 0.2
"""The guessed popularity of an inner category over that of a leaf. People mostly state particular things."""


def carry_over(knowledge: Knowledge, new_schema: Schema) -> Knowledge:
    """Return the item model and its evidence in the new schema. Other artefacts are dropped.

    A category whose id is kept keeps its point, weights and statistics, as does a kept attribute value. A
    new category starts beside its parent. What was learned about a row that is now sensitive is erased.
    """
    model = ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])
    old = model.matrix
    rows = rows_of(new_schema)
    known = {key: row for row, key in enumerate(_keys(old.rows)) if old.rows.usable[row]}
    sources = np.where(rows.usable, [known.get(key, NEW) for key in _keys(rows)], NEW)

    points = _taken(old.points, sources)
    weights = _taken(old.weights, sources)
    offsets = jitter(*points.shape)
    for depth in range(rows.depths.max() + 1):
        new = np.flatnonzero((sources == NEW) & (rows.depths == depth))
        if depth:
            points[new] = points[rows.parents[new]]
            weights[new, 1:] = weights[rows.parents[new], 1:]
        points[new] = geometry.capped(geometry.mobius_add(points[new], offsets[new]))
    popularity = np.where(sources == NEW, guessed_popularity(rows), old.popularity[sources])
    popularity[~rows.usable] = LEAST_POPULARITY

    matrix = ItemMatrix(rows, points, weights, popularity)
    artefacts = {ITEM_MODEL: replace(model, matrix=matrix).to_arrays()}
    census_sources = np.append(sources, len(old.rows))  # The census has one entry more than there are rows.
    for name, entries in (TRAINING_EVIDENCE, sources), (CENSUS_EVIDENCE, census_sources):
        if stored := knowledge.artefacts.get(name):
            artefacts[name] = {key: _taken(array, entries) for key, array in stored.items()}
    for name in BUYER_COUNT, BUYER_EVIDENCE:  # Neither depends on the schema.
        if stored := knowledge.artefacts.get(name):
            artefacts[name] = stored
    return Knowledge(new_schema, artefacts)


def _keys(rows: Rows) -> list[Hashable]:
    """Return what identifies each row across schemas: a category's id, or an attribute's name and value."""
    values = [(attribute.name, value) for attribute in rows.schema.attributes for value in attribute.values]
    return [*rows.schema.taxonomy.ids, *values]


def _taken(array: Floats, sources: Ints) -> Floats:
    """Return `array[sources]`, with zeros where the source is NEW."""
    taken = array[sources]
    taken[sources == NEW] = 0
    return taken


def jitter(count: int, dimensions: int) -> Floats:
    """Return a small offset for each new point, from N(0, JITTER^2 / dimensions) per coordinate, with a fixed seed."""
    scale = JITTER / np.sqrt(dimensions)
    return np.random.default_rng(0).normal(scale=scale, size=(count, dimensions)).astype(np.float32)


def guessed_popularity(rows: Rows) -> Floats:
    """Return a guess at each row's popularity, which is used until there is a census.

    Categories share GUESSED_LIKES, with at most 0.3 each. An attribute's values share half of the people.
    """
    likes = np.where(rows.leaves, 1, INNER_POPULARITY)
    values = 0.5 / np.bincount(rows.attribute_of)[rows.attribute_of]
    guess = np.append(np.minimum(likes * GUESSED_LIKES / likes.sum(), 0.3), values)
    return np.where(rows.usable, guess, LEAST_POPULARITY).astype(np.float32)
