"""How the population has changed since its synthetic people were made, and the error that this adds to a share."""

import math
from dataclasses import dataclass

from horoball.clock import DAY_SECONDS
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.matching.presence import Presence

# Relative errors of a small share. Chosen, not tuned. docs/design/benchmarks.md measures the coverage that they give.
DRIFT_PER_DAY = 0.008
"""The relative error that a small share gains for each day since it was measured."""
NEWCOMER_ERROR = 0.4
"""The relative error that a small share gains, per unit fraction of today's phones that came after its measurement."""
UNHEARD_ERROR = 0.15
"""The relative error of a small share, per unit fraction of phones that did not report and so may differ."""


@dataclass(frozen=True)
class Today:
    """The changes in the population between the fitting of the synthetic people and today."""

    growth: float = 1.0
    """The number of phones that are present today, over the number when the synthetic people were fitted."""
    error: float = 0.0
    """The relative error of the estimated number of phones that are present today."""
    drift: float = 0.0
    """The relative error that a small share has gained, by age, by newcomers and by phones that did not report."""

    @classmethod
    def of(cls, synthetic: Synthetic, population: Presence) -> "Today":
        """Return the changes since the synthetic people were fitted.

        If either count of phones is unknown, only their age counts.
        """
        aged = DRIFT_PER_DAY * abs(population.now - synthetic.counted_at) / DAY_SECONDS
        if not (synthetic.phones and population.last_seen):
            return cls(drift=aged)
        growth = population.phones / synthetic.phones
        newcomers = 1 - 1 / max(growth, 1)
        unheard = 1 - synthetic.cohort / synthetic.phones
        drift = math.hypot(aged, NEWCOMER_ERROR * newcomers, UNHEARD_ERROR * unheard)
        return cls(growth, population.relative_error, drift)
