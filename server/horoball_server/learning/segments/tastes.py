"""Many people's tastes at once, and the fitting of what is usual at each level of activity."""

import numpy as np

from horoball.arrays import Floats
from horoball.model import geometry
from horoball.model.item_model import ItemModel
from horoball.schema.people import People
from horoball.tasks.segments import TasteSpace, interpolation
from horoball_server.learning.item_model.rounding import POINT_STEP, nearest_multiple

ACTIVITY_QUANTILES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
"""The quantiles of people's numbers of likes at which tables of what is usual have their rows. Chosen, not tuned."""
SMOOTHING = 1.0
"""The weight, in people, that draws a table's neighbouring rows together. It fills a row that nobody is near."""


def taste_space(model: ItemModel, people: People) -> TasteSpace:
    """Return the taste space of an item model, in which these people's mean taste is nil at each level of activity."""
    exact = geometry.to_hyperboloid(model.points.astype(np.float64))[:, 1:]
    points = nearest_multiple(exact, POINT_STEP)  # Phones download them, and rounded numbers deflate.
    points[model.schema.taxonomy.sensitive] = 0
    counts = people.counts(people.likes).astype(np.float64)
    active = counts > 0
    levels = np.quantile(counts[active], ACTIVITY_QUANTILES, method="nearest") if active.any() else np.ones(1)
    activities = np.unique(levels)
    means = _totals(points, people)[active] / counts[active, None]
    return TasteSpace(points, activities, usual(activities, counts[active], means))


def tastes_of(space: TasteSpace, people: People) -> Floats:
    """Return each person's taste, as their phone would work it out."""
    return space.tastes(_totals(space.points, people), people.counts(people.likes).astype(np.float64))


def usual(activities: Floats, counts: Floats, values: Floats) -> Floats:
    """Return the table, with a row for each level of activity, whose interpolation best fits people's values."""
    weights = interpolation(activities, counts)
    steps = np.diff(np.eye(len(activities)), axis=0)
    normal = weights.T @ weights + SMOOTHING * steps.T @ steps
    return np.asarray(np.linalg.lstsq(normal, weights.T @ values)[0])


def _totals(points: Floats, people: People) -> Floats:
    """Return the sum of each person's liked points."""
    likes = people.likes
    return np.stack([np.bincount(likes.owners, axis[likes.items], len(people)) for axis in points.T], axis=1)
