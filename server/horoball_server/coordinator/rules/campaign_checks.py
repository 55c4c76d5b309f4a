"""What a campaign must obey beyond its own fields: a budget that can be measured, a link that singles nobody out, and
no edit that undoes what phones may already hold.
"""

import math

from horoball.errors import RefusedError
from horoball.offers.audience import Audience
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.matching.answers import Targeting
from horoball_server.matching.matcher import Matcher

MOST_UNMEASURED_CONDITIONS = 3
"""The most conditions in the audience of an offer with a link or a code, while no reach can be stated."""


def check_least_budget(campaign: Campaign, least_acceptances: int) -> None:
    """Refuse a budget so small that its acceptances could not be told from noise, and so could not be paced."""
    if campaign.affordable < least_acceptances:
        message = (
            f"budget_minor must be at least {least_acceptances * campaign.price_minor:,} at this price and "
            f"length. Fewer than {least_acceptances:,} acceptances cannot be told from noise."
        )
        raise RefusedError("BUDGET_TOO_SMALL", message, field="budget_minor")


def check_link_reach(campaign: Campaign, matcher: Matcher, target: Targeting, *, least: int) -> None:
    """Refuse an offer with a link or a code whose audience is so narrow that using it would single a person out.

    A campaign that already has a stated reach fails only once it is surely too narrow, so that noise stops none.
    """
    if not campaign.has_link_or_code:
        return
    is_measured = matcher.reachable is not None
    audience = campaign.listing.audience
    reach = _launch_reach(audience, target) if campaign.reach is None else target.most
    is_blind = not is_measured and campaign.reach is None
    if is_measured and reach < least:
        need = f"must reach at least {least:,} people"
        if audience.bought or audience.not_bought:
            need += " (with conditions on purchases, at the low end of its interval)"
    elif is_blind and _has_purchase_bounds(audience):
        need = "cannot be aimed by an amount or a number of purchases until its reach can be stated"
    elif is_blind and _count_conditions(audience) > MOST_UNMEASURED_CONDITIONS:
        need = f"can have at most {MOST_UNMEASURED_CONDITIONS} conditions until its reach can be stated"
    else:
        return
    message = (
        f"An offer with a link or a code {need}, since using it tells the sponsor that a person is in its "
        "audience. Widen the audience, or leave out the link and the code. One that is typed in the text counts too."
    )
    raise RefusedError("AUDIENCE_TOO_NARROW", message, field="audience")


def _launch_reach(audience: Audience, target: Targeting) -> float:
    """Return the reach by which a new offer is judged.

    Synthetic people's purchases are smoother than real ones, so a season or a price can leave a gap that only the
    interval allows for.
    """
    if target.reach is None:
        return 0
    return target.reach.low if audience.bought or audience.not_bought else target.reach.estimate


def _has_purchase_bounds(audience: Audience) -> bool:
    """Return True if an audience names an amount or a number of times. One that is high enough holds one person."""
    return any(bought.spend_minor or bought.times > 1 for bought in (*audience.bought, *audience.not_bought))


def _count_conditions(audience: Audience) -> int:
    """Count the ways in which an audience narrows."""
    kinds = audience.all_of, audience.none_of, audience.attributes, audience.bought, audience.not_bought
    return sum(map(len, kinds))


def check_edit(old: Campaign, new: Campaign, *, most_accepted: float) -> None:
    """Refuse an edit that would undo what phones may already hold: an experiment, an audience, or a budget.

    Whoever was let in under a budget stays billable under it. `most_accepted` is the most that results so far allow.
    """
    if not old.was_listed:
        return
    if new.listing.experiment != old.listing.experiment:
        message = (
            "Arms, their creatives and goals cannot change once phones may hold them at the start. End the "
            "campaign, and launch another."
        )
        raise RefusedError("EXPERIMENT_STARTED", message, field="experiment")
    if new.listing.audience != old.listing.audience or new.size != old.size:
        message = (
            "The audience and its size cannot change once phones may hold the campaign. End it, and launch "
            "another."
        )
        raise RefusedError("AUDIENCE_FIXED", message, field="audience" if new.size == old.size else "size")
    let_in = max(old.delivery.most_let_in, old.delivery.peak * new.most_reach, most_accepted)
    owed_minor = min(math.ceil(let_in) * old.price_minor, old.budget_minor)
    if new.budget_minor < owed_minor:
        message = (
            f"budget_minor cannot go below {owed_minor:,}, which may be owed. End or pause the campaign."
        )
        raise RefusedError("BUDGET_ALREADY_SPENT", message, field="budget_minor")
