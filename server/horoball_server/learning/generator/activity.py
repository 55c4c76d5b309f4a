"""How much the busiest people like.

Clipping all but hides them from the critic, and their bands of activity hold fewer people than the noise. So the
busier half of the bands is fitted with a Weibull tail, share(more than n likes) = 2^-((n / median)^shape), which
the well-filled bands pin down, and the generator is kept from passing it.
"""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats
from horoball.tasks.facts import BAND_STARTS

# Chosen, not tuned.
SHAPE_ERROR = 0.7
"""The prior standard deviation of the shape's log, about an exponential tail."""
FIT_ERROR = 0.05
"""The relative error of a band's share, for a tail that is only roughly Weibull's."""
CLEAR_DEVIATIONS = 3.0

SHAPES = np.geomspace(0.3, 10, 96)[:, None, None]
MEDIANS = np.geomspace(0.5, BAND_STARTS[-1], 256)[:, None]


@dataclass(frozen=True, eq=False)
class Activity:
    shares: Floats
    """The measured share of people in each band."""
    noise: float

    def ceilings(self, tops: Floats) -> Floats:
        """Return the numbers of likes that only these small shares of people pass.

        Where a band above the tail clearly holds more people than that, they are believed.
        """
        edges = np.append(BAND_STARTS[: len(self.shares)] - 0.5, np.inf).clip(0)
        first = max(int(np.searchsorted(np.cumsum(self.shares), 0.5)) - 1, 0)
        shares = self.shares[first:]
        fitted = -np.diff(0.5 ** ((edges[first:] / MEDIANS) ** SHAPES))
        misfit = ((fitted - shares) ** 2 / (self.noise**2 + (FIT_ERROR * shares) ** 2)).sum(axis=-1)
        loss = misfit + (np.log(SHAPES[..., 0]) / SHAPE_ERROR) ** 2
        shape, median = np.unravel_index(loss.argmin(), loss.shape)
        tail = MEDIANS[median] * (-np.log2(tops)) ** (1 / SHAPES[shape, 0])

        bands = np.arange(len(self.shares), 0, -1)
        clearly_above = np.cumsum(self.shares[::-1])[::-1] - CLEAR_DEVIATIONS * self.noise * np.sqrt(bands)
        believed = np.where(clearly_above > tops[:, None], edges[1:], 0).max(axis=1)
        return np.asarray(np.maximum(tail, believed))
