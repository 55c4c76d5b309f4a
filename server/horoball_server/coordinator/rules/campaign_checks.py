"""What a campaign must obey beyond its own fields: no slip in its links or dates, a budget that can be measured, a link
that singles nobody out, and no edit that undoes what phones may already hold.
"""

import math
import re
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.errors import InvalidError, RefusedError
from horoball.offers.audience import Audience
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.matching.answers import Targeting
from horoball_server.matching.matcher import Matcher

MOST_UNMEASURED_CONDITIONS = 3
"""The most conditions in the audience of an offer with a link or a code, while no reach can be stated."""
LONGEST_PAST_START_SECONDS = DAY_SECONDS
"""How far in the past a new campaign's start may be. Today's date, with no time, is still taken to mean now."""
_DOMAIN_NAME = re.compile(r"((?!-)[a-z0-9_-]+(?<!-)\.)+([a-z]{2,}|xn--[a-z0-9-]+)\.?")


def check_link(link: str, *, field: str) -> None:
    """Refuse a link that can lead nowhere, such as one with a comma in its host or with its scheme typed twice."""
    if link and not _is_web_address(link):
        message = f"{field} must be a whole web address, such as https://example.com/offer."
        raise InvalidError("BAD_LINK", message, field=field)


def check_new_links(campaign: Campaign, old: Campaign | None = None) -> None:
    """Refuse a malformed link in any of a campaign's creatives, unless the `old` campaign already has it."""
    kept = {creative.link for creative in old.listing.creatives.values()} if old else set()
    for field, creative in campaign.listing.creatives.items():
        if creative.link not in kept:
            check_link(creative.link, field=f"{field}.link")


def _is_web_address(link: str) -> bool:
    try:
        parts = urlsplit(link)
        host = (parts.hostname or "").encode("idna").decode()
        has_bad_port = parts.port == 0 or parts.netloc.endswith(":")
    except ValueError:
        return False
    if has_bad_port or re.search(r"[\s\\]", link):
        return False
    with suppress(ValueError):
        return bool(ip_address(host))
    return bool(_DOMAIN_NAME.fullmatch(host))


def check_start(starts_at: int, now: float) -> None:
    """Refuse a new campaign's start that is long past or years away, as it is when its year is mistyped."""
    if starts_at < now - LONGEST_PAST_START_SECONDS:
        problem = "is in the past. Leave it out to start at once"
    elif starts_at > now + limits.MAX_CAMPAIGN_DAYS * DAY_SECONDS:
        problem = f"must be within {limits.MAX_CAMPAIGN_DAYS} days from now"
    else:
        return
    raise InvalidError("BAD_CAMPAIGN", f"start_time {problem}.", field="start_time")


def check_end(ends_at: int, now: float) -> None:
    """Refuse an end that has passed."""
    if ends_at <= now:
        raise InvalidError("BAD_CAMPAIGN", "end_time must be in the future.", field="end_time")


def check_least_budget(budget_minor: int, price_minor: int, least_acceptances: int) -> None:
    """Refuse a budget so small that its acceptances could not be told from noise, and so could not be paced."""
    if budget_minor < least_acceptances * price_minor:
        message = (
            f"budget_minor must be at least {least_acceptances * price_minor:,} at this price and "
            f"length. Fewer than {least_acceptances:,} acceptances cannot be told from noise."
        )
        raise RefusedError("BUDGET_TOO_SMALL", message, field="budget_minor")


def check_link_reach(campaign: Campaign, matcher: Matcher, target: Targeting, *, least: int) -> None:
    """Refuse an offer with a link or a code whose audience is so narrow that using it would single a person out."""
    if campaign.has_link_or_code:
        is_new = not campaign.is_cleared
        check_wide_enough(campaign.listing.audience, matcher, target, least=least, is_new=is_new)


def check_wide_enough(
    audience: Audience, matcher: Matcher, target: Targeting, *, least: int, is_new: bool
) -> None:
    """Refuse an audience that is too narrow for an offer with a link or a code.

    One that is not new, and so has been cleared, fails only once it is surely too narrow, so that noise stops none.
    """
    is_measured = matcher.reachable is not None
    reach = _launch_reach(audience, target) if is_new else target.most
    is_blind = is_new and not is_measured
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
        "audience. Launch it with a wider audience, or leave out the link and the code. One that is typed in the text "
        "counts too, and so does a picture, which could show one."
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
