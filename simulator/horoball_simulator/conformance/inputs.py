"""The model and the critic's inputs. Their numbers are arbitrary, and no two alike, so that every term counts."""

import numpy as np

from horoball.arrays import Arrays
from horoball.model.item_matrix import WEIGHTS, ItemMatrix, rows_of
from horoball.model.item_model import ItemModel
from horoball.schema import Schema
from horoball.tasks.critic_features import Features
from horoball.tasks.facts import Facts

DIMENSIONS = 3


def arbitrary_model(schema: Schema) -> ItemModel:
    rows, uniform = rows_of(schema), np.random.default_rng(0).uniform
    points, weights = (np.float32(uniform(-0.3, 0.3, (len(rows), width))) for width in (DIMENSIONS, WEIGHTS))
    popularity = uniform(0.05, 0.4, len(rows)).astype(np.float32)
    return ItemModel(ItemMatrix(rows, np.asarray(points), np.asarray(weights), popularity))


def arbitrary_features(schema: Schema) -> Arrays:
    facts, uniform = Facts(schema), np.random.default_rng(1).uniform
    some = np.arange(0, len(schema.taxonomy), 4)
    return Features(
        weights=uniform(0.1, 0.2, len(facts)) * (np.arange(len(facts)) % 7 != 6),
        crossed=some,
        centres=uniform(0.1, 0.6, len(some)),
        scales=uniform(0.5, 2, len(some)),
        probes=uniform(-1, 1, (len(some), 2)),
        norms=np.array([0.4, 0.5, 0.3, 0.2]),
        paired=some + 1,
        pair_centres=uniform(0.1, 0.6, (facts.band_count, len(some))),
        pair_scales=uniform(0.5, 1, len(some)),
        pairs=np.array([[0, 1], [0, 3], [2, 4]]),
        combined=np.array([1, 0]),
    ).to_arrays()
