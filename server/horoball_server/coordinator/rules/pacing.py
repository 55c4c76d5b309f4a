"""Who is let in to a campaign: the threshold that sizes its audience, and the probability that keeps it on budget."""

import math
from collections.abc import Mapping
from dataclasses import replace

from horoball.clock import DAY_SECONDS
from horoball_server.coordinator.rules.campaign import Campaign, CampaignState, Delivery
from horoball_server.coordinator.rules.results import Totals
from horoball_server.figures import DEVIATIONS_95
from horoball_server.matching.answers import Targeting
from horoball_server.matching.presence import Presence

AIM = 0.9
"""The part of a campaign's budget that pacing aims to spend. Tuned on one-week campaigns on Ta-Feng's dates."""
MOST_RAISE = 3.0
"""How many times one batch of results may raise delivery on its estimate alone. Tuned with `AIM`.

A larger raise needs the support of the whole interval.
"""


def with_target(campaign: Campaign, target: Targeting, phones: Presence) -> Campaign:
    """Return a campaign with a target's threshold and reach. If no reach is known, it could be every phone."""
    everyone = phones.phones * (1 + 2 * phones.relative_error)
    most_reach = target.most if math.isfinite(target.most) else everyone
    reach = target.reach.estimate if target.reach else campaign.reach
    return replace(campaign.with_listing(threshold=target.threshold), reach=reach, most_reach=most_reach)


def seen_share(campaign: Campaign, totals: Totals, phones: Presence) -> float:
    """Return the least share that has seen a campaign, among the people who were let in and have been heard from."""
    least_views = totals.tally.first_views - DEVIATIONS_95 * math.sqrt(totals.tally.view_variance)
    return min(max(least_views, 0) / max(_possible_viewers(campaign, totals, phones), 1), 1.0)


def beside(campaign: Campaign, seen_shares: Mapping[int, float]) -> Campaign:
    """Return a campaign whose pacing knows the `seen_share` of each of its marketer's campaigns, by their ids."""
    others = (share for campaign_id, share in seen_shares.items() if campaign_id != campaign.id)
    best = max(others, default=0.0)
    delivery = replace(campaign.delivery, best_seen_share=max(best, campaign.delivery.best_seen_share))
    return replace(campaign, delivery=delivery)


def paced(campaign: Campaign, totals: Totals, phones: Presence, now: float) -> Campaign:
    """Return a campaign with the delivery probability that its results so far call for, noting any raise."""
    if now >= campaign.shown_until:
        return campaign
    probability = delivery_probability(campaign, totals, replace(phones, now=now))
    starts_at = campaign.listing.starts_at
    delivery = campaign.delivery
    if not campaign.was_listed:
        delivery = Delivery()
    elif now <= starts_at:
        delivery = replace(delivery, raises=())
    elif (
        campaign.state is not CampaignState.ACTIVE
    ):  # That nobody accepts a hidden offer is no reason to raise it.
        probability = min(probability, campaign.listing.delivery_probability)
    if probability > delivery.peak:
        new_raise = max(int(now), starts_at), probability - delivery.peak
        delivery = replace(delivery, raises=(*delivery.raises, new_raise))
    most_let_in = max(delivery.most_let_in, probability * campaign.most_reach)
    campaign = campaign.with_listing(delivery_probability=probability)
    return replace(campaign, delivery=replace(delivery, most_let_in=most_let_in))


def restarted(campaign: Campaign, now: float) -> Campaign:
    """Return a campaign whose results so far no longer show its rate, since it was hidden or showed something else.

    Otherwise a marketer could earn a raise with a pause or a poor creative, and then reach everyone on a small budget.
    """
    if not campaign.was_listed or now <= campaign.listing.starts_at:
        return campaign
    probability = campaign.listing.delivery_probability
    return replace(
        campaign, delivery=replace(campaign.delivery, restarted_at=int(now), restart_probability=probability)
    )


def delivery_probability(campaign: Campaign, totals: Totals, phones: Presence) -> float:
    """Return the part of a campaign's audience to let in, so that acceptances end near what its budget pays for.

    Until there are results, even an offer that everyone takes stays within its budget. After a restart, each further
    batch of results lets in only as many more as the rest of the budget could pay for if they all accepted.
    """
    accepted = max(totals.tally.accepted, 0)
    if accepted >= campaign.affordable:
        return 0.0
    reach = max(campaign.most_reach, 1)
    safe = campaign.affordable / reach
    heard = totals.coverage.heard
    if safe >= 1 or not heard or totals.coverage.ran_out:
        return min(safe, 1.0)
    delivery = campaign.delivery
    ends_at = campaign.listing.ends_at
    committed = sum(step * phones.seen_within(ends_at - raised_at) for raised_at, step in delivery.raises)

    def on_budget(acceptances: float) -> float:
        """Return the probability that ends on the budget, if this many of the phones heard from have accepted."""
        wanted = AIM * campaign.affordable * heard / max(acceptances, 1)
        if wanted < committed:
            return delivery.peak * wanted / committed
        return delivery.peak + (wanted - committed) / max(phones.seen_within(ends_at - phones.now), 1)

    most_accepted = accepted + DEVIATIONS_95 * math.sqrt(totals.tally.variance + accepted)
    measured = sum(step for raised_at, step in delivery.raises if raised_at <= max(totals.batch_times))
    # A count that noise could explain is taken to be as large as that noise.
    estimate = max(accepted, math.sqrt(totals.tally.variance), 1)
    hidden = _hidden_people(campaign, totals, phones)
    waiting = hidden * estimate / max(totals.tally.first_views, estimate)
    by_estimate = min(on_budget(estimate + waiting), MOST_RAISE * measured)
    probability = max(on_budget(most_accepted + waiting), by_estimate)
    if delivery.restarted_at:
        batches = [time for time in totals.batch_times if time >= delivery.restarted_at + DAY_SECONDS]
        spare = max(campaign.affordable - most_accepted, 0) / reach
        probability = min(probability, max(delivery.restart_probability, safe) + len(batches) * spare)
    return min(max(probability, safe), 1.0)


def _possible_viewers(campaign: Campaign, totals: Totals, phones: Presence) -> float:
    """Count the people heard from who are in a campaign's audience, were let in, and are in no holdout."""
    reach = campaign.most_reach if campaign.reach is None else campaign.reach
    experiment = campaign.listing.experiment
    shown_share = 1 - experiment.holdout_percent / 100 if experiment else 1
    return totals.coverage.heard * shown_share * min(reach / max(phones.phones, 1), 1)


def _hidden_people(campaign: Campaign, totals: Totals, phones: Presence) -> float:
    """Count the people heard from who would have seen a campaign, were it seen as much as its marketer's best.

    Pacing expects them to accept as the others did. Otherwise a marketer could hide a campaign behind dearer ones, earn
    raises, and then end those.
    """
    expected_views = campaign.delivery.best_seen_share * _possible_viewers(campaign, totals, phones)
    return max(expected_views - max(totals.tally.first_views, 0), 0)
