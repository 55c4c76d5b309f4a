"""The bid by which phones rank a campaign: its price times its rate of acceptance.

The rate comes from released counts alone. It is drawn toward the rate of all listed campaigns together, by as much as
its noise and its sample leave in doubt. So a new campaign competes on price, and a measured one on what it earns.
"""

import math
from collections.abc import Mapping
from dataclasses import astuple

from horoball_server.coordinator.rules.results import Tally

FIRST_RATE = 0.1
"""The rate of acceptance that is assumed while no campaign has been measured. Chosen, not tuned."""
LEAST_VIEW_DEVIATIONS = 3
"""How far a count of views must clear its noise before a rate of acceptance is worked out from it."""
LEAST_PART_OF_PRIOR = 0.1
"""The least part of the common rate that a campaign's rate can fall to, so that noise never ends its delivery."""


def bids(prices_minor: Mapping[int, int], tallies: Mapping[int, Tally]) -> dict[int, float]:
    """Return each campaign's bid, by its id, given the price that counts for each and the totals of those measured.

    A bid is rounded to two digits, since every phone and every rival can read it.
    """
    pooled = Tally(*map(math.fsum, zip(*map(astuple, tallies.values()), strict=True)))
    common_rate = _rate(pooled, FIRST_RATE)
    return {
        campaign_id: float(f"{price * _rate(tallies.get(campaign_id, Tally()), common_rate):.2g}")
        for campaign_id, price in prices_minor.items()
    }


def _rate(tally: Tally, prior: float) -> float:
    """Return a rate of acceptance, drawn toward a prior whose standard deviation is as large as itself."""
    views = tally.first_views
    if views <= max(LEAST_VIEW_DEVIATIONS * math.sqrt(tally.view_variance), 1):
        return prior
    variance = (tally.variance + prior**2 * tally.view_variance + prior * views) / views**2
    weight = prior**2 / (prior**2 + variance)
    rate = prior + weight * (tally.accepted / views - prior)
    return min(max(rate, LEAST_PART_OF_PRIOR * prior), 1.0)
