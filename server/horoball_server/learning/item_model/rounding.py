"""Rounding the item model to the digits that training can tell, so that its download deflates to about a quarter.

The numbers stay float32, which every phone reads. The coordinator stores the rounded model, so it scores people exactly
as their phones do. The evidence behind the model is not rounded, so small changes still add up over rounds.
"""

from dataclasses import replace

import numpy as np

from horoball.arrays import Arrays, Floats
from horoball.model import geometry
from horoball.model.item_model import ItemModel

# On Ta-Feng, a point's narrowest coordinate varies by about 16 of its steps, and a weight by about 10.
POINT_STEP = 2**-10
WEIGHT_STEP = 2**-8
POPULARITY_BITS = 8
"""The significant bits that a row's popularity keeps. It spans six powers of ten, so no one step would suit it."""


def rounded(model: ItemModel) -> Arrays:
    """Return an item model's arrays, with every number rounded to its step."""
    matrix = model.matrix
    nearest = nearest_multiple(matrix.points, POINT_STEP)
    inward = np.trunc(matrix.points / POINT_STEP) * POINT_STEP
    points = np.where(geometry.inner(nearest, nearest) <= geometry.MAX_NORM**2, nearest, inward)
    weights = nearest_multiple(matrix.weights, WEIGHT_STEP)
    fractions, exponents = np.frexp(matrix.popularity)
    popularity = np.ldexp(nearest_multiple(fractions, 2**-POPULARITY_BITS), exponents)
    matrix = replace(matrix, points=points, weights=weights, popularity=popularity)
    return replace(model, matrix=matrix).to_arrays()


def nearest_multiple(values: Floats, step: float) -> Floats:
    """Return the nearest multiple of a step to each value."""
    return np.asarray(np.round(values / step) * step + 0.0)  # Adding zero turns -0.0 into 0.0.
