"""Embedding a taxonomy so that each category lies nearer to its ancestors than to anything else.

For each category u and each ancestor v, with d the distance and N the negative samples of u:

    loss = -log(exp(-SHARPNESS d(u, v)) / sum over w in {v} and N of exp(-SHARPNESS d(u, w)))

This is the loss of Nickel and Kiela (2017) with a temperature, minimised by Riemannian Adam (Becigneul and
Ganea, 2019). Two departures make a few dozen steps enough: each child starts beside its parent, and most
negative samples are relatives, the only ones that start close. N has a fixed size, so the cost is linear.
"""

import geoopt
import numpy as np
import torch
from torch import Tensor

from horoball import limits
from horoball.arrays import Floats, Ints
from horoball.errors import InvalidError
from horoball.schema.taxonomy import NO_PARENT, Taxonomy

DEFAULT_DIMENSIONS = 32
"""The default number of dimensions of a taxonomy's embedding.

It is enough for a MAP of 1.000 on Ta-Feng's tree and on IAB Audience 1.1.
"""

# The steps, the loss and the start were tuned together, for reconstruction in the ball. On which trees is not
# recorded; docs/design/benchmarks.md measures them on those two.
STEPS = 40
STEP_LENGTH = 0.06
SHARPNESS = 10.0
"""The inverse temperature of the embedding's loss. A negative sample stops mattering soon after it is outranked."""
HARD_NEGATIVES = 12
UNIFORM_NEGATIVES = 4
TOP_RADIUS = 1.0
"""The starting distance from the origin to a top category."""
BRANCH_LENGTH = 10.0
"""The starting distance from a top category to the deepest one.

Added to TOP_RADIUS, it stays inside geoopt's float64 limit of 12.2.
"""
EDGE_GROWTH = 1.7
"""The ratio of each level's starting edge length to the one above, so ancestors start nearer than children."""

BATCH = 2_048
"""The number of categories in one backward pass, which bounds memory and does not change the embedding."""


class _Flat(geoopt.Euclidean):  # type: ignore[misc]
    """Euclidean space in which Adam keeps one second moment per point, as in the ball, not one per axis."""

    component_inner = geoopt.Manifold.component_inner


def embed_taxonomy(taxonomy: Taxonomy, dimensions: int = DEFAULT_DIMENSIONS, *, seed: int = 0) -> Floats:
    """Return one float64 point of the Poincare ball per category. The same input gives the same points."""
    return embed_links(taxonomy.lineage[:, 1:], dimensions, seed=seed)


def embed_links(ancestors: Ints, dimensions: int, *, hyperbolic: bool = True, seed: int = 0) -> Floats:
    """Return a point for each category, given its known ancestors from the nearest up, padded with NO_PARENT."""
    if not 2 <= dimensions <= limits.MAX_DIMENSIONS:
        message = f"An embedding has 2 to {limits.MAX_DIMENSIONS} dimensions, not {dimensions}."
        raise InvalidError("BAD_DIMENSIONS", message, field="dimensions")
    random = np.random.default_rng(seed)
    manifold = geoopt.PoincareBall(torch.tensor(1.0, dtype=torch.float64)) if hyperbolic else _Flat(ndim=1)
    ancestors = np.pad(ancestors, ((0, 0), (0, 1)), constant_values=NO_PARENT)  # A flat tree has no column.
    points = geoopt.ManifoldParameter(_start(ancestors[:, 0], dimensions, manifold, random), manifold)
    optimiser = geoopt.optim.RiemannianAdam([points], lr=STEP_LENGTH)
    linked = np.flatnonzero(ancestors[:, 0] != NO_PARENT)
    for _ in range(STEPS):
        optimiser.zero_grad()
        negatives = _negative_samples(ancestors, random)
        for batch in np.split(linked, range(BATCH, len(linked), BATCH)):
            torch.autograd.backward(_loss(points, batch, ancestors[batch], negatives[batch], hyperbolic))
        optimiser.step()
    return np.array(points.detach().numpy())


def _start(parents: Ints, dimensions: int, manifold: geoopt.Manifold, random: np.random.Generator) -> Tensor:
    """Return the embedding's starting points, with each child a geodesic step from its parent.

    This follows Sarkar's construction (2011) loosely. That spaces children at equal angles in the plane;
    here directions are random, which in many dimensions makes them nearly orthogonal.
    """
    levels = [np.flatnonzero(parents == NO_PARENT)]
    while len(children := np.flatnonzero(np.isin(parents, levels[-1]))):
        levels.append(children)
    edges = EDGE_GROWTH ** np.arange(len(levels) - 1)
    points = torch.zeros(len(parents) + 1, dimensions, dtype=torch.float64)  # NO_PARENT reads the origin.
    for level, length in zip(levels, [TOP_RADIUS, *(edges * BRANCH_LENGTH / edges.sum())], strict=True):
        start = points[parents[level]]
        direction = torch.from_numpy(random.normal(size=points[level].shape))
        speed = manifold.norm(start, direction, keepdim=True)
        points[level] = manifold.expmap(start, direction * length / speed)
    return points[:-1]


def _negative_samples(ancestors: Ints, random: np.random.Generator) -> Ints:
    """Draw each category's negative samples. A draw of itself or of an ancestor becomes NO_PARENT.

    A hard one is a random child of a node drawn from the category, its ancestors and the root. The others
    are uniform over all categories.
    """
    count = len(ancestors)
    parents = ancestors[:, 0]
    lineage = np.column_stack([np.arange(count), ancestors])
    choices = (lineage != NO_PARENT).sum(axis=1, keepdims=True) + 1  # The padding stands for the top.
    elders = np.take_along_axis(lineage, random.integers(choices, size=(count, HARD_NEGATIVES)), axis=1)
    by_parent = np.argsort(parents, kind="stable")
    bounds = np.searchsorted(parents[by_parent], np.arange(NO_PARENT, count + 1))
    first, last = bounds[elders + 1], bounds[elders + 2]
    relatives = by_parent[random.integers(first, np.maximum(last, first + 1)) % count]
    negatives = np.column_stack([relatives, random.integers(count, size=(count, UNIFORM_NEGATIVES))])
    return np.where((negatives[:, :, None] == lineage[:, None, :]).any(axis=2), NO_PARENT, negatives)


def _loss(points: Tensor, batch: Ints, ancestors: Ints, negatives: Ints, hyperbolic: bool) -> Tensor:
    """Return the loss summed over a batch's links, each as softplus(logsumexp(negatives) - ancestor's logit)."""
    others = torch.from_numpy(np.column_stack([ancestors, negatives]))
    gaps = points[others] - points[batch][:, None]
    squared = gaps.square().sum(dim=-1).clamp_min(1e-24)
    if hyperbolic:
        room = 1 - points.square().sum(dim=-1)
        distances = 2 * torch.asinh((squared / (room[others] * room[batch][:, None])).sqrt())
    else:
        distances = squared.sqrt()
    real = others != NO_PARENT
    split = ancestors.shape[1]
    nearness = (-SHARPNESS * distances).masked_fill(~real, -1e6)
    margins = nearness[:, split:].logsumexp(dim=1, keepdim=True) - nearness[:, :split]
    return torch.nn.functional.softplus(margins)[real[:, :split]].sum()
