"""The item model that a deployment starts with, from its schema alone."""

import numpy as np

from horoball.model import geometry
from horoball.model.item_matrix import WEIGHTS, ItemMatrix, rows_of
from horoball.model.item_model import DEFAULT_OBJECTIVE, ItemModel
from horoball.schema import Schema
from horoball_server.learning.item_model.carry_over import guessed_popularity, jitter
from horoball_server.learning.item_model.rounding import rounded
from horoball_server.learning.step import ITEM_MODEL, Knowledge

# Chosen, not tuned.
DEFAULT_DIMENSIONS = 16
"""The default number of dimensions of the item model.

It is enough for a MAP of 1.000 on Ta-Feng's tree, and each further dimension would take a share of the clip norm.
"""
RADIUS = 0.3
"""The norm of a category's space coordinates in the first model. It is small, so data can overrule the taxonomy."""


def first_model(schema: Schema, dimensions: int, objective: str) -> ItemModel:
    """Return an untrained item model: the taxonomy embedding's directions at norm RADIUS, jittered and centred.

    Attribute values start near the origin. The same schema gives the same model.
    """
    from horoball_server.learning.item_model.embedding import embed_taxonomy  # noqa: PLC0415 (it loads torch)

    rows = rows_of(schema)
    embedded = embed_taxonomy(schema.taxonomy, dimensions)
    space = np.zeros((len(rows), dimensions))
    space[: rows.categories] = RADIUS * embedded / np.linalg.norm(embedded, axis=1, keepdims=True)
    points = geometry.mobius_add(geometry.from_space(space).astype(np.float32), jitter(*space.shape))
    weights = np.zeros((len(rows), WEIGHTS), np.float32)
    return ItemModel(ItemMatrix(rows, points, weights, guessed_popularity(rows)).centred(), objective)


def first_knowledge(
    schema: Schema, *, dimensions: int | None = None, objective: str = DEFAULT_OBJECTIVE
) -> Knowledge:
    """Return what a deployment knows before its first round: the taxonomy's embedding."""
    model = first_model(schema, DEFAULT_DIMENSIONS if dimensions is None else dimensions, objective)
    return Knowledge(schema, {ITEM_MODEL: rounded(model)})
