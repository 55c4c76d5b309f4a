"""The bid by which phones rank a campaign: its price times its rate of acceptance for each view.

The rate comes from released counts alone. It is drawn toward a prior, by as much as its noise and its sample leave in
doubt. The prior is the rate of all recent campaigns, or that of the marketer's other campaigns if theirs is lower. So a
new campaign competes on price, a measured one on what it earns, and a copy does not shed a poor record.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from horoball.arrays import Floats
from horoball_server.coordinator.rules.results import Tally

FIRST_RATE = 0.1
"""The rate of acceptance that is assumed while no campaign has been measured. Chosen, not tuned."""
LEAST_VIEW_DEVIATIONS = 3
"""How far a count of views must clear its noise before a rate of acceptance is worked out from it."""
LEAST_PART_OF_PRIOR = 0.1
"""The least part of its prior that a rate can fall to while its error is larger, so that noise ends no delivery."""


class Bidder(NamedTuple):
    """The marketer of a listed campaign, and the part of the campaign's price that counts in ranking."""

    marketer: str
    price_minor: int


class TrackRecord(NamedTuple):
    """The total of one campaign's counts so far, with its marketer and its price."""

    campaign_id: int
    marketer: str
    price_minor: int
    tally: Tally


def bids(bidders: Mapping[int, Bidder], records: Sequence[TrackRecord]) -> dict[int, float]:
    """Return each listed campaign's bid, by its id. It is rounded to two digits, since every rival can read it."""
    ids = np.array([record.campaign_id for record in records], np.int64)
    prices = np.array([record.price_minor for record in records], float)
    evidence = np.array([_evidence(record.tally) for record in records]).reshape(-1, 4)
    rows_by_marketer = defaultdict(list)
    for row, record in enumerate(records):
        rows_by_marketer[record.marketer].append(row)
    marketers_rows = {marketer: np.array(rows) for marketer, rows in rows_by_marketer.items()}
    common_rate = _rate(evidence, np.ones(len(records)), FIRST_RATE)

    def bid(campaign_id: int, bidder: Bidder) -> float:
        rows = marketers_rows.get(bidder.marketer, np.empty(0, np.int64))
        is_own = ids[rows] == campaign_id
        # A cheaper campaign counts for less, or a popular one at the least price would mend a poor record.
        weights = np.where(is_own, 0, np.minimum(prices[rows] / bidder.price_minor, 1))
        prior = min(_rate(evidence[rows], weights, common_rate), common_rate)
        return float(f"{bidder.price_minor * _rate(evidence[rows], is_own.astype(float), prior):.2g}")

    return {campaign_id: bid(campaign_id, bidder) for campaign_id, bidder in bidders.items()}


def _evidence(tally: Tally) -> tuple[float, float, float, float]:
    """Return a tally's acceptances and views, and the variance of each.

    Repeat views take a place in a person's list too. They are far noisier, so only those clear of the noise count.
    """
    repeat_views = max(tally.repeat_views - LEAST_VIEW_DEVIATIONS * math.sqrt(tally.repeat_variance), 0)
    return tally.accepted, tally.first_views + repeat_views, tally.variance, tally.view_variance


def _rate(evidence: Floats, weights: Floats, prior: float) -> float:
    """Return the rate in weighted rows of evidence, drawn toward a prior whose deviation is as large as itself."""
    accepted, views = (weights @ evidence[:, :2]).tolist()
    accepted_variance, view_variance = (weights**2 @ evidence[:, 2:]).tolist()
    if views <= max(LEAST_VIEW_DEVIATIONS * math.sqrt(view_variance), 1):
        return prior
    variance = (accepted_variance + prior**2 * view_variance + prior * views) / views**2
    trust = prior**2 / (prior**2 + variance)
    rate: float = prior + trust * (accepted / views - prior)
    least = min(LEAST_PART_OF_PRIOR * prior, math.sqrt(variance))
    return min(max(rate, least), 1.0)
