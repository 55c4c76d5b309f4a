"""The item model that a deployment starts with, from its schema alone."""

import numpy as np

from horoball import geometry
from horoball.arrays import Floats
from horoball.item_matrix import LEAST_POPULARITY, WEIGHTS, ItemMatrix, Rows, rows_of
from horoball.item_model import ItemModel
from horoball.schema import Schema

RADIUS = 0.3
"""The embedding keeps its directions and is drawn in to about here: a hint that data can overrule."""
JITTER = 0.02
"""It sets siblings apart, and gives a small tree something in every dimension."""
GUESSED_LIKES = 15.0
INNER_POPULARITY = 0.2
"""Beside a leaf's: people mostly state particular things."""


def first_model(schema: Schema, dimensions: int, objective: str) -> ItemModel:
    """Start from the taxonomy's embedding. The same schema gives the same model."""
    from horoball_server.learning.embedding import embed_taxonomy  # Only this needs torch.

    rows = rows_of(schema)
    embedded = embed_taxonomy(schema.taxonomy, dimensions)
    space = np.zeros((len(rows), dimensions))
    space[: rows.categories] = RADIUS * embedded / np.linalg.norm(embedded, axis=1, keepdims=True)
    points = geometry.mobius_add(geometry.from_space(space).astype(np.float32), jitter(*space.shape))
    weights = np.zeros((len(rows), WEIGHTS), np.float32)
    return ItemModel(ItemMatrix(rows, points, weights, guessed_popularity(rows)).centred(), objective)


def jitter(count: int, dimensions: int) -> Floats:
    """Return small, fixed offsets in scattered directions."""
    scale = JITTER / np.sqrt(dimensions)
    return np.random.default_rng(0).normal(scale=scale, size=(count, dimensions)).astype(np.float32)


def guessed_popularity(rows: Rows) -> Floats:
    """Return what stands in for popularity until there is a census."""
    likes = np.where(rows.leaves, 1, INNER_POPULARITY)
    values = 0.5 / np.bincount(rows.attribute_of)[rows.attribute_of]
    guess = np.append(np.minimum(likes * GUESSED_LIKES / likes.sum(), 0.3), values)
    return np.where(rows.usable, guess, LEAST_POPULARITY).astype(np.float32)
