"""Keeping delivery near the budget, when counts come late and noisy."""

import math
from dataclasses import replace

from horoball_server.coordinator.campaigns.campaign import Campaign
from horoball_server.coordinator.campaigns.figures import Coverage, Tally, count
from horoball_server.figures import DEVIATIONS_95
from horoball_server.matching.presence import Presence

# Tuned on one-week campaigns on Ta-Feng's dates.
AIM = 0.9
"""The part of the budget that delivery aims for."""
MOST_RAISE = 3.0
"""On the estimate alone, one release raises delivery this many times at most. More needs the interval's support."""


def delivery_probability(
    campaign: Campaign, so_far: Tally, coverage: Coverage, phones: Presence, *, measured_at: float
) -> float:
    """Return the part of the audience to let in, so that acceptances end near what the budget pays for.

    Until there are results, even an offer that everyone takes stays within its budget. `measured_at` is when the
    last release's round opened.
    """
    if so_far.accepted >= campaign.affordable:
        return 0.0
    safe, delivery, ends_at = (
        campaign.affordable / max(campaign.most_reach, 1),
        campaign.delivery,
        campaign.listing.ends_at,
    )
    if safe >= 1 or not coverage.heard or coverage.ran_out:
        return min(safe, 1.0)
    committed = sum(step * phones.seen_within(ends_at - at) for at, step in delivery.raises)

    def enough(counted: float) -> float:
        """The probability that ends on the budget, if this many of the phones that were heard from have accepted."""
        wanted = AIM * campaign.affordable * coverage.heard / (max(counted, 1) * max(delivery.widened, 1))
        if wanted < committed:
            return delivery.peak * wanted / committed
        return delivery.peak + (wanted - committed) / max(phones.seen_within(ends_at - phones.now), 1)

    most = max(so_far.accepted, 0) + DEVIATIONS_95 * math.sqrt(so_far.variance + max(so_far.accepted, 0))
    measured = sum(step for at, step in delivery.raises if at <= measured_at)
    return min(max(safe, enough(most), min(enough(so_far.accepted), MOST_RAISE * measured)), 1.0)


def with_probability(campaign: Campaign, probability: float, now: float) -> Campaign:
    """Set the probability, and note it if it lets in people whom no earlier one did."""
    starts_at = campaign.listing.starts_at
    raises = campaign.delivery.raises if now > starts_at else ()
    if (step := probability - sum(step for _, step in raises)) > 0:
        raises = (*raises, (max(int(now), starts_at), step))
    let_in = max(campaign.delivery.most_let_in, probability * campaign.most_reach)
    delivery = replace(campaign.delivery, raises=raises, most_let_in=let_in)
    return replace(campaign.listed(delivery_probability=probability), delivery=delivery)


def most_owed_minor(campaign: Campaign, so_far: Tally, coverage: Coverage, held_until: float) -> int:
    """Return the most that a campaign may run up on the catalogs that phones can use until then.

    Before any results, all who were let in may accept.
    """
    if held_until < campaign.listing.starts_at or not campaign.was_approved:
        return 0
    delivery = campaign.delivery
    if coverage.heard:
        most = count(so_far.accepted, so_far.variance, coverage).high * max(delivery.widened, 1)
    else:
        most = max(campaign.most_reach * delivery.peak, delivery.most_let_in, so_far.accepted)
    return min(math.ceil(most) * campaign.price_minor, campaign.budget_minor)
