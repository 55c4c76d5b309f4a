"""Privacy accounting in zero-concentrated differential privacy (zCDP).

Neighbouring inputs differ by one person's data replaced with none, so a report's sensitivity is its norm.
The discrete Gaussian's guarantee and the conversion to (epsilon, delta) are Theorem 14 and Corollary 13 of
Canonne, Kamath and Steinke, "The Discrete Gaussian for Differential Privacy" (2020).
"""

import math
from collections.abc import Callable

BISECTION_STEPS = 100


def gaussian_rho(*, sensitivity: float, scale: float) -> float:
    """Return the zCDP cost, rho, of releasing a value of this sensitivity with Gaussian noise of this scale."""
    return sensitivity**2 / (2 * scale**2)


def gaussian_scale(*, sensitivity: float, rho: float) -> float:
    """Return the scale of Gaussian noise at which releasing a value of this sensitivity costs rho."""
    return sensitivity / math.sqrt(2 * rho)


def epsilon_of(rho: float, *, delta: float) -> float:
    """Return the least epsilon that rho-zCDP guarantees at this delta."""
    if rho <= 0:
        return 0.0
    surprise = -math.log(delta)
    # Every Renyi order gives a valid epsilon. The best is where the derivative of the bound is zero.
    order = greatest(lambda a: rho * (a - 1) ** 2 + math.log(a) < surprise, 1, 2 + math.sqrt(surprise / rho))
    return max(0.0, rho * order + (surprise - math.log(order)) / (order - 1) + math.log1p(-1 / order))


def rho_of(epsilon: float, *, delta: float) -> float:
    """Return the greatest zCDP budget, rho, that stays within (epsilon, delta)-differential privacy."""
    return greatest(lambda rho: epsilon_of(rho, delta=delta) <= epsilon, 0, epsilon + 1)


def greatest(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Bisect for the greatest value at which a condition that holds at `low` still holds."""
    for _ in range(BISECTION_STEPS):
        middle = (low + high) / 2
        if holds(middle):
            low = middle
        else:
            high = middle
    return low
