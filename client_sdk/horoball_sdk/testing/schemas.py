"""Small schemas and untrained item models, for tests."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from horoball.arrays import Arrays
from horoball.model.item_matrix import WEIGHTS, ItemMatrix, rows_of
from horoball.model.item_model import ItemModel
from horoball.schema import Attribute, Schema
from horoball.schema.taxonomy import NO_PARENT, PATH_SEPARATOR, Taxonomy


def schema_of(paths: Iterable[str], attributes: Mapping[str, Sequence[str]] | None = None) -> Schema:
    """Build a schema for tests from the paths of its categories.

    Args:
        paths: Paths such as "Food > Coffee". The categories above each one are added too.
        attributes: The values that each attribute may take, by the attribute's name.

    Returns:
        A schema in which each category's id is its path, and nothing is flagged as sensitive yet.

    Raises:
        InvalidError: The paths or attributes do not make a valid schema.
    """
    split = [path.split(PATH_SEPARATOR) for path in paths]
    ids = tuple(
        dict.fromkeys(PATH_SEPARATOR.join(parts[:n]) for parts in split for n in range(1, len(parts) + 1))
    )
    above, _, names = zip(*(id_.rpartition(PATH_SEPARATOR) for id_ in ids), strict=True)
    places = {id_: place for place, id_ in enumerate(ids)}
    parents = np.array([places.get(parent, NO_PARENT) for parent in above])
    vocabulary = tuple(Attribute(name, tuple(values)) for name, values in (attributes or {}).items())
    return Schema(Taxonomy(ids, names, parents, np.zeros(len(ids), bool)), vocabulary)


def blank_model(schema: Schema) -> Arrays:
    """Return an item model with every category at the origin and equally popular, so scores follow the tree alone."""
    rows = rows_of(schema)
    points = np.zeros((len(rows), 2), np.float32)
    weights = np.zeros((len(rows), WEIGHTS), np.float32)
    return ItemModel(ItemMatrix(rows, points, weights, np.full(len(rows), 0.05, np.float32))).to_arrays()
