"""The coordinator's step for every objective: Newton's method, shrunk by the known noise.

Row j's Hessian is taken to be h_j M: one shape M for all rows, and a size h_j in proportion to p_j (1 - p_j)
for its popularity p_j. With g_j its summed gradient, the row's parameters plus M^-1 g_j / h_j are then a
Gaussian measurement of their optimum. The measurements are added to those of earlier rounds and pooled along
the tree, and each row moves a limited way toward the result. A noisy round is an imprecise measurement, so it
changes little.
"""

from dataclasses import replace

import numpy as np

from horoball import limits
from horoball.arrays import Floats
from horoball.model import geometry
from horoball.model.item_matrix import WEIGHTS, ItemMatrix
from horoball.model.item_model import ItemModel
from horoball.model.objectives.objective import CONTRAST
from horoball.model.objectives.scaling import Scaling, Sums
from horoball.private_sum.protocol import NoisySum
from horoball_server.learning.item_model.evidence import Evidence, pool

# Priors and damping. Chosen, not tuned.
DRIFT = 0.01
"""A guess at the variance, between a row and its parent, of one feature's effect on the log odds."""
BIAS_DRIFT = 0.03
"""The same for the bias. It is greater, because a bias also has the census's error to make up."""
CLIPPED_SHARE = 0.5
"""The factor by which clipping is assumed to scale a typical update."""
CAUTION = 3.0
"""Newton's method overshoots on odds, so a step of length s is shortened to log(1 + CAUTION s) / CAUTION."""

# Bounds on what noise or a bad phone can do. Chosen, not tuned.
LEAST_CURVATURE = 0.15
"""A floor on the curvature over its expected size, and on M's eigenvalues. Lower ones would magnify a step."""
MOST_CURVATURE = 50.0
"""A cap on each moment's departure from its expectation. Excess only shortens a step, so it can be loose."""
PLAUSIBLE_STEP = 1.0
"""In log odds, per feature. A measured step is clipped at 3 sqrt(PLAUSIBLE_STEP^2 + its variance)."""
MAX_WEIGHT_STEP = 1.0
MAX_POINT_STEP = 1.0
"""A hyperbolic distance. With MAX_WEIGHT_STEP, the most that one round can move a row."""
LEAST_AXIS = 1e-4
"""The least variance of the space coordinates along any axis, so that no dimension is lost for good."""


def step(model: ItemModel, evidence: Evidence, total: NoisySum) -> tuple[ItemMatrix, Evidence]:
    """Return the matrix and the evidence after a sum of the model's updates.

    Evidence has a column for each weight, and then for CONTRAST times each space coordinate. The move toward
    its pooled mean is scaled by s / (1 + s), where s is the column's precision in this round times its
    drift, and is then damped by CAUTION, with lengths measured in M.
    """
    matrix, scaling = model.matrix, Scaling(model.matrix)
    spreads = scaling.spreads.astype(np.float64)
    sums = scaling.unpack(total.values, total.noise)
    per_person = CLIPPED_SHARE * max(float(matrix.variances[: matrix.rows.categories].sum()), 1)
    mass, moments = _curvature(sums, expected_mass=per_person * max(total.cohort, 1))
    steps = _newton_steps(matrix, sums, mass, moments)
    # Columns that the objective does not learn hold nothing but noise.
    steps.precisions[:, model.objective.learned_weights : WEIGHTS] = 0
    steps.precisions[:, WEIGHTS:] *= model.objective.learns_points

    space = geometry.to_hyperboloid(matrix.points.astype(np.float64))[:, 1:]
    current = np.column_stack([matrix.weights, CONTRAST * space])
    evidence = evidence.plus(Evidence(current + steps.means / spreads, steps.precisions * spreads**2))
    drifts = np.append(BIAS_DRIFT, np.full(len(spreads) - 1, DRIFT))
    moves = pool(matrix.rows, evidence, drifts / spreads**2) - current
    # Without evidence, pooling gives zeros. A round of pure noise must not drag the first model there.
    signal = steps.precisions.sum(axis=0) * drifts
    moves *= signal / (1 + signal)
    lengths = CAUTION * np.sqrt(geometry.inner(moves * spreads @ moments, moves * spreads)) + geometry.TINY
    moves *= np.log1p(lengths) / lengths

    weights = matrix.weights + np.clip(moves[:, :WEIGHTS], -MAX_WEIGHT_STEP, MAX_WEIGHT_STEP)
    weights = np.clip(weights, -limits.MAX_WEIGHT, limits.MAX_WEIGHT).astype(np.float32)
    return _moved(replace(matrix, weights=weights), evidence, space, space + moves[:, WEIGHTS:] / CONTRAST)


def rebased(old: ItemMatrix, new: ItemMatrix, evidence: Evidence) -> tuple[ItemMatrix, Evidence]:
    """Subtract a census's change in log odds from the biases, which add to it and must not count it again.

    The evidence loses the whole change. The biases lose its pooled value, as far as training measured them.
    """
    means, weights = evidence.means.copy(), new.weights.copy()
    change = new.popularity_log_odds - old.popularity_log_odds
    means[:, 0] -= change
    shift = pool(new.rows, Evidence(change[:, None], evidence.precisions[:, :1]), np.array([BIAS_DRIFT]))
    weights[:, 0] = np.clip(weights[:, 0] - shift[:, 0], -limits.MAX_WEIGHT, limits.MAX_WEIGHT)
    return replace(new, weights=weights), Evidence(means, evidence.precisions)


def _curvature(sums: Sums, *, expected_mass: float) -> tuple[float, Floats]:
    """Return the sum of h_j over the categories, and M.

    Features are in units of their spreads, so moments / expected_mass should be near the identity. Each
    entry's gap g from it, with noise n, is shrunk by the factor g^2 / ((g^2 + 4 n^2) (1 + n^2)).
    """
    expected = np.eye(len(sums.moments))
    gap, noise = sums.moments / expected_mass - expected, sums.moments_noise / expected_mass
    trust = gap**2 / (gap**2 + (2 * noise) ** 2 + geometry.TINY) / (1 + noise**2)
    believed = expected + trust * np.clip(gap, -MOST_CURVATURE, MOST_CURVATURE)
    scale = max(float(believed[0, 0]), LEAST_CURVATURE)
    values, axes = np.linalg.eigh(believed / scale)
    return expected_mass * scale, axes * np.maximum(values, LEAST_CURVATURE) @ axes.T


def _newton_steps(matrix: ItemMatrix, sums: Sums, mass: float, moments: Floats) -> Evidence:
    """Return each row's step M^-1 g_j / h_j and its precision, in units of the features' spreads.

    The variance is the privacy noise carried through M^-1 / h_j, plus the sampling variance
    CLIPPED_SHARE diag(M^-1) / h_j. Covariances between a row's parameters are ignored.
    """
    variances = matrix.variances.astype(np.float64)
    curvatures = (variances * mass / variances[: matrix.rows.categories].sum())[:, None]
    inverse = np.linalg.inv(moments)
    steps = sums.gradient @ inverse / curvatures
    sampling = CLIPPED_SHARE * np.diag(inverse) / curvatures
    errors = sums.gradient_noise**2 @ inverse**2 / curvatures**2 + sampling
    limit = 3 * np.sqrt(PLAUSIBLE_STEP**2 + errors)
    precisions = matrix.rows.usable[:, None] / errors
    precisions[matrix.rows.categories :, 1:WEIGHTS] = 0  # Attribute values have no such features.
    return Evidence(np.clip(steps, -limit, limit), precisions)


def _moved(
    matrix: ItemMatrix, evidence: Evidence, space: Floats, wanted: Floats
) -> tuple[ItemMatrix, Evidence]:
    """Move the points along geodesics toward a symmetric factor of what was learned, on its principal axes.

    `wanted` (W, once centred) fits people whose points were rebuilt from `space` (S). Moving a row also moves
    everyone who likes it, so taking W itself would overshoot: what was learned is the product W S^T. With
    rows weighted by popularity, let U D V^T be its singular value decomposition. The target is U sqrt(D),
    which can stand on both sides, and equals W @ mixing.
    """
    shares = matrix.shares.astype(np.float64)
    centre = shares @ wanted
    wanted = wanted - centre
    values, axes = np.linalg.eigh(space.T * shares @ space)
    root = axes * np.sqrt(np.maximum(values, 0)) @ axes.T
    squares, axes = np.linalg.eigh(root @ (wanted.T * shares @ wanted) @ root)
    singular, axes = np.sqrt(np.maximum(squares[::-1], geometry.TINY**2)), axes[:, ::-1]
    mixing = root @ axes * np.sqrt(np.maximum(singular, LEAST_AXIS)) / np.maximum(singular, LEAST_AXIS**2)
    targets = geometry.capped(geometry.from_space(wanted @ mixing))
    points = geometry.toward(matrix.points @ axes, targets, max_distance=MAX_POINT_STEP)

    # The evidence is about the same coordinates, so it is mixed in the same way.
    means, precisions = evidence.means.copy(), evidence.precisions.copy()
    means[:, WEIGHTS:] = (means[:, WEIGHTS:] - CONTRAST * centre) @ mixing
    errors = 1 / np.maximum(precisions[:, WEIGHTS:], geometry.TINY) @ mixing**2
    precisions[:, WEIGHTS:] = 1 / np.maximum(errors, geometry.TINY)
    return replace(matrix, points=points.astype(np.float32)), Evidence(means, precisions)
