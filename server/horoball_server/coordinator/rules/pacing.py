"""Who is let in to a campaign: the threshold that sizes its audience, and the probability that keeps it on budget."""

import math
from collections.abc import Iterable
from dataclasses import replace

from horoball.clock import DAY_SECONDS
from horoball.tasks.results import VIEW_COST
from horoball_server.coordinator.rules.campaign import Campaign, CampaignState, Delivery
from horoball_server.coordinator.rules.fleet import Fleet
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


def beside(campaign: Campaign, own: Iterable[Campaign], now: float) -> Campaign:
    """Return a campaign whose pacing knows if any of its marketer's `own` campaigns has run at the same time."""
    starts_at = campaign.listing.starts_at
    has_company = starts_at < now and any(
        other.id != campaign.id
        and other.was_listed
        and other.listing.starts_at < now
        and other.shown_until > starts_at
        for other in own
    )
    return (
        replace(campaign, delivery=replace(campaign.delivery, may_be_hidden=True))
        if has_company
        else campaign
    )


def paced(campaign: Campaign, totals: Totals, fleet: Fleet, now: float) -> Campaign:
    """Return a campaign with the delivery probability that its results so far call for, noting any raise."""
    if now >= campaign.shown_until:
        return campaign
    probability = delivery_probability(campaign, totals, replace(fleet.showing(campaign.listing), now=now))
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
    waiting = _waiting_acceptances(campaign, totals, phones, estimate)
    by_estimate = min(on_budget(estimate + waiting), MOST_RAISE * measured)
    probability = max(on_budget(most_accepted + waiting), by_estimate)
    if delivery.restarted_at:
        batches = [time for time in totals.batch_times if time >= delivery.restarted_at + DAY_SECONDS]
        spare = max(campaign.affordable - most_accepted, 0) / reach
        probability = min(probability, max(delivery.restart_probability, safe) + len(batches) * spare)
    return min(max(probability, safe), 1.0)


def _waiting_acceptances(campaign: Campaign, totals: Totals, phones: Presence, accepted: float) -> float:
    """Return how many more of the people heard from would accept a campaign, if all who were let in came to see it.

    Pacing plans for that where the marketer could be hiding it behind their other offers. They could otherwise earn
    raises, and then end those. Noise that their many campaigns have added to the views counts against them.
    """
    if not campaign.delivery.may_be_hidden:
        return 0.0
    reach = campaign.most_reach if campaign.reach is None else campaign.reach
    let_in = max(totals.coverage.heard * campaign.shown_share * min(reach / max(phones.phones, 1), 1), 1)
    added_noise = math.sqrt(max(totals.tally.view_variance - totals.tally.variance / VIEW_COST, 0))
    views = max(totals.tally.first_views - DEVIATIONS_95 * added_noise, 0)
    return max(let_in - views, 0) * accepted / max(views, accepted)
