"""The round that trains the weights of likely buyers, by one Newton step inside a Kalman filter.

Near the best weights, a round's gradient is its curvature times the way still to go, plus noise. The filter keeps how
unsure the weights are. So a clear sum gives the whole Newton step, a noisy one moves only the directions that it
resolves, and instalments add up.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from horoball import limits
from horoball.arrays import Arrays, Floats
from horoball.model.buyers import LikelyBuyers
from horoball.model.item_model import BUYER_WEIGHTS, ItemModel
from horoball.private_sum.protocol import NoisySum
from horoball.tasks.buyers import CURVATURE_SCALE, GRADIENT_SCALE, UPPER_TRIANGLE
from horoball_server.learning.step import ITEM_MODEL, Knowledge, RoundForecast

BUYER_EVIDENCE = "buyer_evidence"
"""The name under which the covariance of the buyers' weights is stored."""
CONSTANTS = [0, 4]
"""The places of the two constant features, of which each category has exactly one."""

# Chosen values, checked on Ta-Feng and Complete Journey.
STARTING_ERROR = 0.3
"""How far each starting weight is taken to be from a shop's own, as a standard deviation."""
LEVEL_ERROR = 1.0
"""The same for both constants together, since shops differ most in how often their customers come."""
FORGETTING = 0.15
"""The part of the starting uncertainty that returns before each round, which lets the weights follow change."""
PHONE_SPREAD = 0.15
"""The standard deviation of one phone's gradient in each weight, in clip norms, which is noise even without privacy."""
BENDING = 0.03
"""The gradient's relative error for each unit of shift. With it, a far-off round mends the level before the rest."""
MOST_STEP = 3.0
"""The greatest distance that one round can move the weights, whatever noise or modified phones add."""


@dataclass(frozen=True)
class BuyersStep:
    """The step that runs a round of likely buyers, and stores the new weights in the item model."""

    fraction: float
    task: str = "buyers"

    def inputs(self, knowledge: Knowledge, forecast: RoundForecast) -> Arrays:
        return knowledge.artefacts[ITEM_MODEL]

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        """Return the knowledge after one step from the weights that phones were given."""
        weights = LikelyBuyers(ItemModel.from_arrays(knowledge.schema, inputs)).weights
        gradient, curvature = _derivatives(total)
        shift = _shift(gradient, curvature)
        if shift:  # Curvature grows with the chances, so the step meets its mean over the shift.
            curvature = curvature * math.expm1(shift) / shift
        before = _covariance(knowledge)
        noise = (total.noise**2 + max(total.cohort, 1) * PHONE_SPREAD**2) / GRADIENT_SCALE**2
        # Errors in the curvature reach the gradient too: its noise, and its change over a long shift.
        noise += (total.noise / CURVATURE_SCALE) ** 2 * np.trace(before)
        noise += (BENDING * shift) ** 2 * (gradient @ gradient)
        expected = curvature @ before @ curvature + noise * np.eye(BUYER_WEIGHTS)
        gain = np.linalg.solve(expected, curvature @ before).T
        step = gain @ gradient
        step *= MOST_STEP / max(float(np.linalg.norm(step)), MOST_STEP)

        moved = np.clip(weights + step, -limits.MAX_WEIGHT, limits.MAX_WEIGHT)
        model = ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])
        learned = {
            ITEM_MODEL: replace(model, buyer_weights=moved).to_arrays(),
            BUYER_EVIDENCE: {"covariance": before - gain @ curvature @ before},
        }
        return knowledge.updated(**learned)


def _derivatives(total: NoisySum) -> tuple[Floats, Floats]:
    """Return the gradient and the curvature in a round's sum, without the curvature that noise could have made."""
    values = total.values.astype(np.float64)
    upper = np.zeros((BUYER_WEIGHTS, BUYER_WEIGHTS))
    upper[UPPER_TRIANGLE] = values[BUYER_WEIGHTS:]
    sizes, axes = np.linalg.eigh(upper, "U")
    sizes[sizes <= math.sqrt(BUYER_WEIGHTS) * total.noise] = 0  # The typical size of the noise's eigenvalues.
    return values[:BUYER_WEIGHTS] / GRADIENT_SCALE, axes * sizes @ axes.T / CURVATURE_SCALE


def _shift(gradient: Floats, curvature: Floats) -> float:
    """Return about how far all log odds must move for the predicted purchases to add up to the real ones."""
    predicted = max(curvature.diagonal()[CONSTANTS].sum(), 1)
    excess = gradient[CONSTANTS].sum() / predicted
    return math.copysign(min(math.log1p(abs(excess)), MOST_STEP), excess)


def _covariance(knowledge: Knowledge) -> Floats:
    """Return the covariance of the weights before a round: what earlier rounds left, and some of the start's."""
    starting = STARTING_ERROR**2 * np.eye(BUYER_WEIGHTS)
    starting[np.ix_(CONSTANTS, CONSTANTS)] += LEVEL_ERROR**2
    stored = knowledge.artefacts.get(BUYER_EVIDENCE)
    if stored is None:
        return starting
    return np.asarray((1 - FORGETTING) * stored["covariance"] + FORGETTING * starting)
