"""The training round, and the step that it takes for every objective: Newton's method, shrunk by the known noise.

Row j's Hessian is taken to be h_j M: one shape M for all rows, and a size h_j in proportion to p_j (1 - p_j)
for its popularity p_j. With g_j its summed gradient, the row's parameters plus M^-1 g_j / h_j are then a
Gaussian measurement of their optimum. The measurements are added to those of earlier rounds and pooled along
the tree, and each row moves a limited way toward the result. A noisy round is an imprecise measurement, so it
changes little. Phones send only the rows that a round can measure, and pooling moves the others.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from horoball import limits
from horoball.arrays import Arrays, Floats
from horoball.model import geometry
from horoball.model.item_matrix import WEIGHTS, ItemMatrix
from horoball.model.item_model import ItemModel
from horoball.model.objectives.objective import CONTRAST
from horoball.model.objectives.queries import Queries
from horoball.model.objectives.scaling import RARE, Scaling, Sums
from horoball.private_sum.protocol import NoisySum
from horoball.tasks.training import TrainingInputs, some_rows
from horoball_server.learning.item_model.evidence import Evidence, pool
from horoball_server.learning.item_model.rounding import rounded
from horoball_server.learning.step import ITEM_MODEL, Knowledge, RoundForecast

TRAINING_EVIDENCE = "training_evidence"
"""The name under which the accumulated measurements of all training rounds are stored."""

# Tuned on two splits of Ta-Feng, and checked on Complete Journey and the Young People Survey.
LEAST_WORTH = 0.115
"""How much a round must teach about a row for it to be trained, over what it teaches about an average like's."""
FEWEST_ROWS = 440
"""The fewest rows that a round trains. What weak rounds show of a row adds up, and so small a report costs little."""
MOST_RARITY_EXPONENT = 0.5
"""The limit on the exponent in a row's emphasis. At it, rare and common rows take equal parts of the clip norm."""
ACTIVITY_SHORTFALL = 0.15
"""How far a round's measurement of the weight of activity is taken to fall short.

Clipping weighs the busiest people least. Without this, people with 50 to 100 likes were expected a tenth too few.
"""
CAUTION = 1.5
"""The damping of a Newton step, which overshoots on odds: a length s is shortened to log(1 + CAUTION s) / CAUTION."""

MOST_EMPHASIS = 255
"""The emphasis of the rarest trained row, which is the most that a byte holds."""

# Priors. Chosen, not tuned.
DRIFT = 0.01
"""A guess at the variance, between a category and its parent, of one feature's effect on the log odds of a like."""
BIAS_DRIFT = 0.03
"""A guess at the variance between a row's bias and its parent's.

It is greater than a feature's, because a bias also has the census's error to make up.
"""
CLIPPED_SHARE = 0.5
"""The factor by which clipping is assumed to scale a typical phone's training update."""

# Bounds on what noise or a bad phone can do. Chosen, not tuned.
LEAST_CURVATURE = 0.15
"""A floor on the Hessian's relative size and on its shape's eigenvalues. Lower ones would magnify a Newton step."""
MOST_CURVATURE = 50.0
"""A cap on each second moment's departure from its expectation. It can be loose, as excess only shortens a step."""
PLAUSIBLE_STEP = 1.0
"""The size of a plausible Newton step, in log odds per feature.

A measured step is clipped at 3 sqrt(PLAUSIBLE_STEP^2 + its variance).
"""
MAX_WEIGHT_STEP = 1.0
"""The most that one training round can change a weight of the item matrix."""
MAX_POINT_STEP = 1.0
"""The greatest hyperbolic distance that one training round can move a point of the item matrix."""
LEAST_AXIS = 1e-4
"""The least variance of the item model's points along any axis, so that training loses no dimension for good."""


@dataclass(frozen=True)
class TrainingStep:
    """The step that runs one training round of Federated Reconstruction.

    It needs no census before it, and goes on from any model.
    """

    fraction: float
    dimensions: int | None = None
    """The number of leading coordinates that the round trains, or None for all. The rest stay as they are."""
    every_row: bool = False
    """True if the round trains every row, and not only those that its sum can say something about."""
    task: str = "training"

    def inputs(self, knowledge: Knowledge, forecast: RoundForecast) -> Arrays:
        """Return the item model that phones compute their updates on, cut to the trained dimensions, and its rows."""
        model = ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])
        matrix = replace(model.matrix, points=model.matrix.points[:, : self.dimensions])
        cut = replace(model, matrix=matrix)
        if self.every_row or forecast.has_old_phones:
            return cut.to_arrays()
        emphasis = _emphasis(matrix, forecast)
        return cut.to_arrays() if emphasis[matrix.rows.usable].all() else some_rows(cut, emphasis)

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        """Return the knowledge after one Newton step of the item model on the sum of phones' updates."""
        training = TrainingInputs.from_arrays(knowledge.schema, inputs)
        model = training.model
        untrained = knowledge.artefacts[ITEM_MODEL]["points"][:, model.points.shape[1] :]
        rows = len(untrained)
        width = WEIGHTS + model.points.shape[1]
        stored = knowledge.artefacts.get(TRAINING_EVIDENCE)
        whole = Evidence.from_arrays(stored) if stored else Evidence.none(rows, width + untrained.shape[1])
        matrix, evidence = _trained(training, whole.columns(slice(width)), total)
        evidence = evidence.beside(whole.columns(slice(width, None)))
        matrix = replace(matrix, points=geometry.capped(np.hstack([matrix.points, untrained])))
        trained = replace(model, matrix=matrix)
        return knowledge.updated(**{ITEM_MODEL: rounded(trained), TRAINING_EVIDENCE: evidence.to_arrays()})


def _emphasis(matrix: ItemMatrix, forecast: RoundForecast) -> NDArray[np.uint8]:
    """Return each row's emphasis in a round, or zero to leave it out. It follows from the census and the forecast.

    A row is left out if the round would teach less than LEAST_WORTH as much about it as about the row of an average
    like, unless it is among the FEWEST_ROWS that it would teach most about. So a stronger signal trains more rows. It
    also has more to spare for the rarer of them: with t for what it would teach about an average like's row,

        emphasis ~ (popularity + RARE)^-min(t, MOST_RARITY_EXPONENT)
    """
    learned = _learnable(matrix, forecast)
    categories = slice(matrix.rows.categories)
    typical = float(np.average(learned[categories], weights=matrix.popularity[categories]))
    least = min(LEAST_WORTH * typical, np.sort(learned)[-FEWEST_ROWS:][0])
    rarity = (matrix.popularity + RARE) ** -min(typical, MOST_RARITY_EXPONENT)
    rarity[learned < least] = 0
    return np.asarray(np.ceil(rarity / rarity.max() * MOST_EMPHASIS), np.uint8)


def _learnable(matrix: ItemMatrix, forecast: RoundForecast) -> Floats:
    """Return the part of the doubt about each row's point that a round of every row would be expected to remove.

    It is s / (1 + s), where s is DRIFT times the precision that the round would give the row's Newton step.
    """
    queries = Queries.every_row(matrix.rows)
    scaling = Scaling(matrix, queries)
    sums = scaling.unpack(np.zeros(scaling.length), forecast.noise)
    mass = _expected_mass(matrix, queries, forecast.cohort)
    steps = _newton_steps(matrix, queries, sums, mass, np.eye(len(scaling.spreads)))
    signal = DRIFT * steps.precisions[:, WEIGHTS:].mean(axis=1)
    return np.asarray(signal / (1 + signal))


def _trained(training: TrainingInputs, evidence: Evidence, total: NoisySum) -> tuple[ItemMatrix, Evidence]:
    """Return the item matrix and the training evidence after one Newton step on the sum of phones' updates.

    Evidence has a column for each weight, and then for CONTRAST times each space coordinate. The move toward
    its pooled mean is scaled by s / (1 + s), where s is the column's precision in this round times its
    drift, and is then damped by CAUTION, with lengths measured in M.
    """
    matrix = training.model.matrix
    queries = training.queries
    objective = training.objective()
    scaling = Scaling(matrix, queries)
    spreads = scaling.spreads.astype(np.float64)
    sums = scaling.unpack(total.values, total.noise)
    mass, moments = _curvature(sums, expected_mass=_expected_mass(matrix, queries, total.cohort))
    steps = _newton_steps(matrix, queries, sums, mass, moments)
    # Columns that the objective does not learn hold nothing but noise.
    steps.precisions[:, objective.learned_weights : WEIGHTS] = 0
    if not objective.learns_points:
        steps.precisions[:, WEIGHTS:] = 0

    space = geometry.to_hyperboloid(matrix.points.astype(np.float64))[:, 1:]
    current = np.column_stack([matrix.weights, CONTRAST * space])
    measured = current + steps.means / spreads
    measured[:, 1] += ACTIVITY_SHORTFALL
    evidence = evidence.plus(Evidence(measured, steps.precisions * spreads**2))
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
    means = evidence.means.copy()
    weights = new.weights.copy()
    change = new.popularity_log_odds - old.popularity_log_odds
    means[:, 0] -= change
    shift = pool(new.rows, Evidence(change[:, None], evidence.precisions[:, :1]), np.array([BIAS_DRIFT]))
    weights[:, 0] = np.clip(weights[:, 0] - shift[:, 0], -limits.MAX_WEIGHT, limits.MAX_WEIGHT)
    return replace(new, weights=weights), Evidence(means, evidence.precisions)


def _expected_mass(matrix: ItemMatrix, queries: Queries, cohort: int) -> float:
    """Return the sum of h_j over the trained categories that is expected of a cohort."""
    return CLIPPED_SHARE * max(_category_variance(matrix, queries), 1) * max(cohort, 1)


def _category_variance(matrix: ItemMatrix, queries: Queries) -> float:
    """Return the sum of p (1 - p) over the trained categories."""
    return float(matrix.variances[queries.rows[: queries.categories]].sum())


def _curvature(sums: Sums, *, expected_mass: float) -> tuple[float, Floats]:
    """Return the size and the shape of the Hessian: the sum of h_j over the trained categories, and the matrix M.

    Features are in units of their spreads, so moments / expected_mass should be near the identity. Each
    entry's gap g from it, with noise n, is shrunk by the factor g^2 / ((g^2 + 4 n^2) (1 + n^2)).
    """
    expected = np.eye(len(sums.moments))
    gap = sums.moments / expected_mass - expected
    noise = sums.moments_noise / expected_mass
    trust = gap**2 / (gap**2 + (2 * noise) ** 2 + geometry.TINY) / (1 + noise**2)
    believed = expected + trust * np.clip(gap, -MOST_CURVATURE, MOST_CURVATURE)
    scale = max(float(believed[0, 0]), LEAST_CURVATURE)
    values, axes = np.linalg.eigh(believed / scale)
    return expected_mass * scale, axes * np.maximum(values, LEAST_CURVATURE) @ axes.T


def _newton_steps(matrix: ItemMatrix, queries: Queries, sums: Sums, mass: float, moments: Floats) -> Evidence:
    """Return each row's Newton step M^-1 g_j / h_j and its precision, in units of the features' spreads.

    The variance is the privacy noise carried through M^-1 / h_j, plus the sampling variance
    CLIPPED_SHARE diag(M^-1) / h_j. Covariances between a row's parameters are ignored. A row that was not
    among the queries has no precision, so pooling gives it what its relatives showed.
    """
    variances = matrix.variances[queries.rows].astype(np.float64)
    curvatures = (variances * mass / _category_variance(matrix, queries))[:, None]
    inverse = np.linalg.inv(moments)
    steps = sums.gradient @ inverse / curvatures
    sampling = CLIPPED_SHARE * np.diag(inverse) / curvatures
    errors = sums.gradient_noise**2 @ inverse**2 / curvatures**2 + sampling
    limit = 3 * np.sqrt(PLAUSIBLE_STEP**2 + errors)
    measured = Evidence.none(len(matrix.rows), len(moments))
    measured.means[queries.rows] = np.clip(steps, -limit, limit)
    measured.precisions[queries.rows] = 1 / errors
    measured.precisions[~matrix.rows.usable] = 0
    measured.precisions[matrix.rows.categories :, 1:WEIGHTS] = 0  # Attribute values have no such features.
    return measured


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
    singular = np.sqrt(np.maximum(squares[::-1], geometry.TINY**2))
    axes = axes[:, ::-1]
    mixing = root @ axes * np.sqrt(np.maximum(singular, LEAST_AXIS)) / np.maximum(singular, LEAST_AXIS**2)
    targets = geometry.capped(geometry.from_space(wanted @ mixing))
    points = geometry.toward(matrix.points @ axes, targets, max_distance=MAX_POINT_STEP)

    # The evidence is about the same coordinates, so it is mixed in the same way.
    means = evidence.means.copy()
    precisions = evidence.precisions.copy()
    means[:, WEIGHTS:] = (means[:, WEIGHTS:] - CONTRAST * centre) @ mixing
    errors = 1 / np.maximum(precisions[:, WEIGHTS:], geometry.TINY) @ mixing**2
    precisions[:, WEIGHTS:] = 1 / np.maximum(errors, geometry.TINY)
    return replace(matrix, points=points.astype(np.float32)), Evidence(means, precisions)
